"""A webhook calls what its author meant, only as often as they meant, and keeps their secrets."""

import base64
import threading
from urllib.parse import quote

import pytest

from orchestrator.pipelines.expressions.syntax import ExpressionError
from orchestrator.pipelines.findings import EarlyScope
from orchestrator.pipelines.webhooks.hosts import is_among, parsed
from orchestrator.pipelines.webhooks.redaction import redacted
from orchestrator.pipelines.webhooks.urls import render_url
from tests.support.cli import eventually
from tests.support.pipelines import ended, request, run, stage, start, statuses, web_server
from tests.support.shop import codes

HOST = "https://ci.example"
TOKEN = "t0k/en+S3cret=="
POLLED = {"waitForCompletion": True, "statusJsonPath": "$.state", "successStatuses": "done"}


@pytest.mark.parametrize(
    ("url", "value", "called"),
    [
        ("${v}", f"{HOST}/a?b=1", f"{HOST}/a?b=1"),
        ("${v}/run", f"{HOST}/job/a", f"{HOST}/job/a/run"),
        (HOST + "/job/${v}/run", "a/b", f"{HOST}/job/a/b/run"),
        (HOST + "/job/${v}/run", "feature%2Fx", f"{HOST}/job/feature%2Fx/run"),
        (HOST + "/job/${v}/run", "x?all=1#", f"{HOST}/job/x%3Fall=1%23/run"),
        (HOST + "/a/../job/${v}", "v1..2", f"{HOST}/a/../job/v1..2"),
        (HOST + "${v}", "/job/a", f"{HOST}/job/a"),
        (HOST + "/run?tag=${v}&dry=1", "a b+c&dry=0#", f"{HOST}/run?tag=a%20b%2Bc%26dry%3D0%23&dry=1"),
        (HOST + "/run?${v}", "a=1&b=2", f"{HOST}/run?a=1&b=2"),
        ("https://${v}.example/run", "ci", f"{HOST}/run"),
        (HOST + "/job/${v}/run", "../../admin/x?all=1#", None),
        (HOST + "/job/${v}/run", "%2e%2E%2fadmin", None),
        (HOST + "/job/${v}/run", "..;/admin", None),
        (HOST + "/job/.${v}/run", ".", None),
        ("https://${v}.example/run", "ci.example/admin?", None),
    ],
)
def test_a_value_stays_in_its_place_in_a_url(url, value, called):
    scope = EarlyScope({"v": value})
    if called:
        assert render_url(url, scope) == called
    else:
        with pytest.raises(ExpressionError):
            render_url(url, scope)


@pytest.mark.parametrize("prefix", ["", "a", "ab", "Bearer "])
@pytest.mark.parametrize(
    "echo",
    [
        lambda text: text,
        lambda text: quote(text, safe=""),
        lambda text: quote(quote(text)).replace("2B", "2b"),
        lambda text: base64.b64encode(text.encode()).decode(),
        lambda text: base64.urlsafe_b64encode(text.encode() + b"!").decode(),
        lambda text: quote(base64.b64encode(text.encode()), safe=""),
    ],
)
def test_a_secret_is_redacted_however_it_is_echoed(echo, prefix):
    left = redacted(f"<{echo(prefix + TOKEN)}>", ["", f"Bearer {TOKEN}"])
    assert "[secret]" in left and len(left) <= len(f"<{echo(prefix)}[secret]>") + 4


def test_the_login_inside_a_basic_header_is_redacted():
    assert redacted("hi ana, hunter2!", [f"Basic {base64.b64encode(b'ana:hunter2').decode()}"]) == "hi ana, [secret]!"


def test_a_backslash_does_not_put_a_host_inside_a_domain():
    assert not is_among(parsed("https://x.invalid\\.corp.example.com"), ["*.corp.example.com"])


def test_monitor_only_just_polls_and_a_status_has_its_own_retries(local_stack):
    answers = {"/job": [(404, {}), (200, {"state": "done"})], "/gone": [(404, {})] * 3}
    with web_server(lambda received: answers[received.path].pop(0)) as server:
        only = POLLED | {"monitorOnly": True, "retries": {"404": {"maxAttempts": 1}}, "failPipeline": False}
        job = stage("job", "webhook", url=f"{server.url}/start", statusEndpoint=f"{server.url}/job", **only)
        result = run(local_stack, job, stage("gone", "webhook", url=f"{server.url}/gone", **only))

    assert statuses(result) == {"job": "SUCCEEDED", "gone": "STOPPED"}
    assert (
        sorted((each.method, each.path) for each in server.received) == [("GET", "/gone")] * 2 + [("GET", "/job")] * 2
    )


def test_a_cancel_during_the_first_call_calls_the_job_off_or_says_that_it_could_not(local_stack):
    answering = threading.Event()

    def answer(received):
        if received.path == "/start":
            answering.wait()
        return 200, {}

    with web_server(answer) as server:
        hooks = [
            stage(ref, "webhook", url=f"{server.url}/start", cancelEndpoint=server.url + path, **POLLED)
            for ref, path in (("fixed", "/stop"), ("by id", "/stop/${webhook.body.id}"))
        ]
        id = start(local_stack, request(*hooks))
        eventually(lambda: len(server.received) == 2)
        local_stack.call(local_stack.client.cancel(id))
        result = ended(local_stack, id)
        answering.set()

    assert [each.path for each in server.received[2:]] == ["/stop"]
    assert codes(result.warnings) == ["WEBHOOK_UNANSWERED", "WEBHOOK_UNANSWERED", "WEBHOOK_FAILED"]
