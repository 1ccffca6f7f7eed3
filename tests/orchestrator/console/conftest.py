import pytest

from orchestrator.console import shared_reads
from orchestrator.local.testing import LocalStack
from tests.support.browser import Console, chromium
from tests.support.pages import Pages
from tests.support.serve import served
from tests.support.sign_in import issuing, team_settings


@pytest.fixture(scope="module")
def _console(_cloudops_servers):
    stack = LocalStack(_cloudops_servers)
    with issuing() as issuer, chromium() as browser:
        settings = team_settings(issuer, tokens={})
        console = Console(browser, stack, issuer, settings)
        with stack._worker(settings):
            try:
                yield console
            finally:
                console.stop()


@pytest.fixture
def console(_console):
    """A module's tests share the cloud, so each uses a service of its own. The account needs an approval from ana."""
    yield _console
    _console.close_pages()
    errors, _console.script_errors[:] = [*_console.script_errors], []
    assert errors == []


@pytest.fixture
def always_due(monkeypatch):
    monkeypatch.setattr(shared_reads, "FRESH_SECONDS", {})
    for name in ("USUAL_SECONDS", "CHANGING_SECONDS", "REST_FACTOR"):
        monkeypatch.setattr(shared_reads, name, 0)


@pytest.fixture
def soon_due(monkeypatch):
    """Each read of the cloud takes a workflow, so a test that keeps looking should not repeat them all."""
    monkeypatch.setattr(shared_reads, "FRESH_SECONDS", {shared_reads.runs.status: 0, shared_reads.workers.workers: 60})
    monkeypatch.setattr(shared_reads, "CHANGING_SECONDS", 0)


@pytest.fixture
def pages(local_stack, soon_due):
    """The console of `local_stack`, with no sign-in."""
    with served(local_stack) as http:
        yield Pages(http)
