"""`cloudops serve` in this process, and a caller that behaves as Orca does."""

import hashlib
from contextlib import contextmanager

import httpx

from orchestrator.local.settings import LOCAL_SETTINGS
from orchestrator.server.serving import serving
from runner.settings import ServeSettings, Token
from tests.support.cli import eventually


def with_tokens(settings=LOCAL_SETTINGS, **scopes):
    """Each token's secret is its name."""
    tokens = {
        name: Token(sha256=hashlib.sha256(name.encode()).hexdigest(), access=access, accounts=accounts)
        for name, (access, *accounts) in scopes.items()
    }
    return settings.model_copy(update={"serve": ServeSettings(tokens=tokens)})


@contextmanager
def served(stack, settings=LOCAL_SETTINGS):
    with (
        stack._servers.entered(serving(stack._temporal, settings, "127.0.0.1", 0)) as url,
        httpx.Client(base_url=url, trust_env=False, verify=False, timeout=120) as http,
    ):
        yield http


def submit(http, *operations, path="/aws/ops", request_id=None, **options):
    params = {"clientRequestId": request_id} if request_id else {}
    return http.post(path, json=[dict([pair]) for pair in operations], params=params, **options)


def ended(http, reply, **options):
    assert reply.status_code == 200, reply.text

    def look():
        task = http.get(reply.json()["resourceUri"], **options).raise_for_status().json()
        return (task["status"]["failed"] or task["status"]["completed"]) and task

    return eventually(look)
