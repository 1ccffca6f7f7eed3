import pytest

from orchestrator.local.testing import LocalStack
from tests.support.browser import Console, chromium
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
