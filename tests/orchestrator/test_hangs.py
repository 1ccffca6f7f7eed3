"""Nobody is left waiting on something that will never come."""

import socket
from contextlib import closing
from http.client import HTTPConnection

from orchestrator.client.direct.progress import progress_of
from orchestrator.server import timeouts
from runner import workflow
from tests.support.cli import cloudops, eventually
from tests.support.runs import start, status, wait
from tests.support.serve import served
from tests.support.shop import deploy, succeeded


def test_a_worker_that_has_just_stopped_is_not_waited_for(idle_stack, monkeypatch):
    with idle_stack._worker():
        assert cloudops("clusters", env=idle_stack.environment).code == 0
    monkeypatch.setattr("orchestrator.client.direct.liveness.PING_SECONDS", 0.3)
    monkeypatch.setattr("orchestrator.client.runs.WORKER_GRACE_SECONDS", 0)

    listed = cloudops("clusters", env=idle_stack.environment)
    ran = cloudops("run", "destroyServerGroup", "--set", "account=local", "--id", "x", env=idle_stack.environment)

    assert (listed.code, ran.code) == (5, 5)
    assert "Nothing was submitted" in ran.err
    assert not idle_stack.call(idle_stack.client.exists("x"))


def test_status_says_why_workers_cannot_carry_a_run_on(local_stack, monkeypatch):
    with monkeypatch.context() as bad_release:
        bad_release.setattr(workflow, "_job", lambda *_: {}["no such class"])
        id = start(local_stack, "createServerGroup", deploy())
        eventually(lambda: status(local_stack, id).workflow_task_failure)
        # A query resets the count of the workers' attempts.
        local_stack.call(progress_of(local_stack._temporal.get_workflow_handle(id)))
        assert all(status(local_stack, id).workflow_task_failure for _ in range(20))
        assert "cannot carry this run on, and keep trying: KeyError: 'no such class'" in (
            cloudops("status", id, env=local_stack.environment).out
        )
    succeeded(wait(local_stack, id))


def test_serve_closes_connections_whose_requests_never_arrive(idle_stack, monkeypatch):
    monkeypatch.setattr(timeouts, "HEADER_SECONDS", 1)
    monkeypatch.setattr(timeouts, "BODY_SECONDS", 0.2)
    unfinished_headers = b"POST /aws/ops HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
    beginnings = [b""] * 100 + [unfinished_headers, unfinished_headers + b"Content-Length: 9\r\n\r\n["]

    with served(idle_stack) as http:
        callers = [socket.create_connection(("127.0.0.1", http.base_url.port), timeout=60) for _ in beginnings]
        for caller, beginning in zip(callers, beginnings, strict=True):
            caller.sendall(beginning)
        for caller in callers:
            with caller:
                assert caller.recv(1) == b""
        assert http.get("/task/unknown").status_code == 404


def test_serve_leaves_closing_an_idle_connection_to_the_load_balancer(idle_stack, monkeypatch):
    # Longer than the five seconds for which uvicorn would keep one.
    monkeypatch.setattr(timeouts, "HEADER_SECONDS", 6)

    with served(idle_stack) as http, closing(HTTPConnection("127.0.0.1", http.base_url.port, timeout=60)) as kept:

        def ask():
            kept.request("GET", "/live")
            return kept.getresponse().read()

        first = ask()
        with socket.create_connection(("127.0.0.1", http.base_url.port), timeout=60) as silent:
            assert silent.recv(1) == b""
        assert ask() == first

        monkeypatch.setattr(timeouts, "HEADER_SECONDS", 0.2)
        kept.sock.sendall(b"GET /live HT")
        assert kept.sock.recv(1) == b""
