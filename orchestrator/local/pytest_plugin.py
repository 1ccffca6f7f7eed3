"""The `local_stack` fixture. pytest loads this wherever the package is installed, so it imports lazily."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from orchestrator.local.testing import LocalStack, Servers
    from providers.local.cloud import LocalCloud


@pytest.fixture(scope="session")
def _cloudops_cloud() -> Iterator[LocalCloud]:
    from providers.local.cloud import LocalCloud

    with LocalCloud() as cloud:
        yield cloud


@pytest.fixture(scope="session")
def _cloudops_servers(_cloudops_cloud: LocalCloud) -> Iterator[Servers]:
    from orchestrator.local.testing import Servers

    servers = Servers(_cloudops_cloud)
    with servers.entered(servers.temporal):
        yield servers


@pytest.fixture
def local_stack(_cloudops_servers: Servers) -> Iterator[LocalStack]:
    """A real Temporal server, a worker and a freshly seeded local cloud."""
    from orchestrator.local.testing import LocalStack

    stack = LocalStack(_cloudops_servers)
    with stack._running:
        stack._running.enter_context(stack._worker())
        yield stack
