"""The fixtures of the suite that runs on every provider."""

from importlib import import_module
from pathlib import Path

import pytest

from tests.support.providers import Ec2


def adapters():
    """Ec2, and the `ADAPTER` of each provider_<name>.py beside this file."""
    others = sorted(Path(__file__).parent.glob("provider_*.py"))
    return [Ec2, *(import_module(f"tests.support.{path.stem}").ADAPTER for path in others)]


@pytest.fixture(params=adapters(), ids=lambda adapter: adapter.cloud_provider)
def provider(request, inline):
    return request.param(inline)


@pytest.fixture
def ec2(inline):
    return Ec2(inline)
