import json

import pytest

from orchestrator.local.settings import LOCAL_SETTINGS
from orchestrator.pipelines.webhooks.hosts import is_among, parsed
from providers.outcomes import OperationFailed
from runner.settings import Pipelines, Secret
from tests.support.cli import eventually
from tests.support.pipelines import ended, request, run, stage, stages_of, start, variables, web_server
from tests.support.shop import codes, succeeded

POLLED = {
    "waitForCompletion": True,
    "statusUrlResolution": "webhookResponse",
    "statusUrlJsonPath": "$.links[0]",
    "statusJsonPath": "$.state",
    "successStatuses": "Passed",
    "terminalStatuses": "failed, error",
}


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://CI.example.com/x", True),
        ("http://ci.example.com:80", True),
        ("https://ci.example.com:8443", False),
        ("https://ci.example.com.example.net", False),
        ("https://example.net/#ci.example.com", False),
        ("https://a.b.corp.example:9", True),
        ("https://notcorp.example:9", False),
        ("http://[::1]:7", True),
        ("http://[::1]", False),
    ],
)
def test_allowed_hosts(url, allowed):
    assert is_among(parsed(url), ["ci.example.com", "*.corp.example:*", "[::1]:7"]) is allowed


@pytest.mark.parametrize("url", ["file:///x", "ci.example.com", "https://ci.example.com@example.net", "http://a:99999"])
def test_urls_that_are_not_plain_are_refused(url):
    with pytest.raises(OperationFailed):
        parsed(url)


def test_it_retries_under_one_key_then_polls_to_the_end(local_stack):
    answers = [
        (503, {}),
        (202, {"links": ["/job"]}),
        (200, {"state": "running"}),
        (500, {}),
        (200, {"state": "PASSED"}),
    ]
    with web_server(lambda _: answers.pop(0)) as server:
        hook = stage("hook", "webhook", url=server.url, payload={"n": "${1 + 1}"}, **POLLED)
        result = run(
            local_stack, hook, variables("v", "hook", state="${#stage('hook').context.webhook.monitor.body.state}")
        )

    assert stages_of(succeeded(result))["v"]["outputs"] == {"state": "PASSED"}
    assert [(each.method, each.path) for each in server.received] == [("POST", "/")] * 2 + [("GET", "/job")] * 3
    assert len({each.headers["idempotency-key"] for each in server.received[:2]}) == 1
    assert json.loads(server.received[1].body) == {"n": 2}


def test_every_way_to_fail(local_stack):
    answers = {
        "/refused": (403, b"no"),
        "/fast": (504, b""),
        "/huge": (200, b"x" * 70_000),
        "/moved": (302, b"", {"Location": "/elsewhere"}),
        "/loop": (307, b"", {"Location": "/loop"}),
        "/garbled": (200, {"links": ["ftp://127.0.0.1"]}),
        "/failed": (200, {"links": ["/failed"], "state": "Error"}),
        "/nowhere": (200, {}),
        "/stuck": (200, {"links": ["/stuck"], "state": "running"}),
    }
    with web_server(lambda received: answers[received.path]) as server:
        hooks = [stage(path, "webhook", url=server.url + path, failPipeline=False, **POLLED) for path in answers]
        hooks[-1]["stageTimeoutMs"] = 1
        result = run(local_stack, *hooks)

    causes = [
        "403",
        "504",
        "64 KiB",
        "final URL",
        "redirected more",
        "URL should be",
        "'error'",
        "no status URL",
        "timed out",
    ]
    for cause, each in zip(causes, stages_of(result).values(), strict=True):
        assert each["status"] == "STOPPED" and cause in each["errors"][0]["message"]


def test_cancelling_calls_the_job_off(local_stack):
    with web_server(lambda _: (200, {"links": ["/job"], "id": 7})) as server:
        cancel = {"cancelEndpoint": server.url + "/job/${webhook.body.id}", "cancelMethod": "DELETE"}
        id = start(local_stack, request(stage("hook", "webhook", url=server.url, **POLLED, **cancel)))
        eventually(lambda: len(server.received) > 1)
        local_stack.call(local_stack.client.cancel(id))

        assert ended(local_stack, id).status == "CANCELLED"
    assert [each.path for each in server.received if each.method == "DELETE"] == ["/job/7"]


def test_secrets_and_redirects_go_only_where_the_settings_say(idle_stack, monkeypatch):
    monkeypatch.setenv("SMOKE_TOKEN", "Bearer hunter2/xyz")
    targets = {}

    def answer(received):
        if received.path in targets:
            return 307, b"", {"Location": targets[received.path].url}
        return 200, json.dumps({"echo": received.headers.get("authorization")}).replace("/", "\\/").encode()

    with web_server(answer) as home, web_server(answer) as allowed, web_server(answer) as unlisted:
        targets |= {"/allowed": allowed, "/unlisted": unlisted}
        hosts = [each.url.removeprefix("http://") for each in (home, allowed)]
        table = Pipelines(webhook_hosts=hosts, secrets={"smoke": Secret(variable="SMOKE_TOKEN", hosts=hosts[:1])})
        fields = {
            "secretHeaders": {"Authorization": "smoke"},
            "customHeaders": {"X-Team": "shop"},
            "failPipeline": False,
        }
        hooks = [stage(path, "webhook", url=home.url + path, **fields) for path in ("/", *targets)]
        late = stage("late", "webhook", url=f"${{#currentStage().name == 'late' ? '{allowed.url}' : ''}}", **fields)
        with idle_stack._worker(LOCAL_SETTINGS.model_copy(update={"pipelines": table})):
            result = run(idle_stack, *hooks, late)

    assert {each.headers["authorization"] for each in home.received} == {"Bearer hunter2/xyz"}
    assert [{"authorization", "x-team"} & set(each.headers) for each in allowed.received] == [set()]
    assert (unlisted.received, codes(result.warnings)) == ([], ["HOST_NOT_ALLOWED"] * 2)
    assert stages_of(result)["/"]["outputs"]["webhook"]["body"] == {"echo": "Bearer [secret]"}
    history = idle_stack.call(idle_stack._temporal.get_workflow_handle(result.operation_id).fetch_history())
    assert not any(b"hunter2" in event.SerializeToString() for event in history.events)
