import asyncio
import base64
import json
import subprocess
import sys
from unittest.mock import patch

import pytest
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from orchestrator import Client, PipelineRequest, Refused, Unavailable
from orchestrator.encryption import KEYS_VARIABLE, Unreadable, data_converter
from orchestrator.local.testing import LocalStack
from runner import search_attributes
from runner.worker import RUNNER_WORKFLOWS
from tests.support.cli import cloudops, eventually, timed, with_settings
from tests.support.runs import everything_stored, history, start, status, until_doing, wait
from tests.support.serve import served, submit
from tests.support.shop import deploy, groups, succeeded

OLD, NEW = (base64.b64encode(bytes([n]) * 32).decode() for n in (1, 2))
MARKER = "zq7marker"
MARKED = deploy(
    application=MARKER,
    stack=MARKER,
    tags={MARKER: MARKER},
    base64UserData=base64.b64encode(MARKER.encode()).decode(),
    delayBeforeDisableSec=0.1,
)


def test_a_marker_in_the_stage_context_is_stored_nowhere(_cloudops_servers, monkeypatch):
    monkeypatch.setenv(KEYS_VARIABLE, OLD)
    stack = LocalStack(_cloudops_servers)
    assert not stack.call(search_attributes.register(stack._temporal))
    with stack._worker():
        # A step that keeps failing, with the marker in its error, its heartbeat and its summary, and a second run
        # that waits for its lock.
        stack.faults.refuse("autoscaling:CreateAutoScalingGroup", "Throttling", f"Slow down, {MARKER}")
        first = start(stack, "createServerGroup", MARKED, reason=MARKER)
        eventually(lambda: (step := status(stack, first).activity) and MARKER in (step.last_error or ""))
        second = start(stack, "createServerGroup", MARKED)
        until_doing(stack, second, "cluster lock")
        eventually(lambda: b"ClusterLock" in everything_stored(stack))
        stored = everything_stored(stack)
        stack.faults.clear()
        succeeded(wait(stack, first))
        succeeded(wait(stack, second))
        stages = [
            MARKED | {"type": "createServerGroup", "name": MARKER},
            {"type": "wait", "waitTime": 0.1, "name": MARKER},
        ]
        pipeline = {"application": MARKER, "name": MARKER, "limitConcurrent": True, "stages": stages}
        succeeded(stack.call(stack.client.run_pipeline(PipelineRequest(pipeline=pipeline))))
        unread = stack.run("createServerGroup", MARKED | {"amiName": MARKER})
        stack.faults.refuse("ec2:CreateLaunchTemplate", "InvalidParameterValue", MARKER)
        refused = stack.run("createServerGroup", MARKED)
    with stack._worker(timed(retry_window_seconds=0.5)):
        stack.faults.refuse("*:Describe*", "Throttling", MARKER)
        # On a busy machine, the window can close before the first attempt.
        exhausted = eventually(
            lambda: MARKER in (run := stack.run("createServerGroup", MARKED)).errors[0].message and run
        )
    eventually(lambda: len(stack.call(stack.client.list(application=MARKER))) >= 7)
    stored += everything_stored(stack)

    assert [(each.status, MARKER in each.errors[0].message) for each in (unread, refused, exhausted)] == [
        ("FAILED", True),
        ("FAILED", True),
        ("WORKFLOW_FAILED", True),
    ]
    assert len(groups(stack)) == 3
    assert stored.count(b"binary/encrypted") > 100
    assert MARKER.encode() not in stored
    assert MARKED["base64UserData"].encode() not in stored


def test_runs_from_before_encryption_and_under_the_previous_key_carry_on(idle_stack, monkeypatch):
    stack = idle_stack

    def use_keys(keys):
        monkeypatch.setenv(KEYS_VARIABLE, keys)
        stack._temporal = stack.call(stack._servers.temporal.connect(stack._temporal.namespace))
        stack.client = Client(stack._temporal)

    plain = start(stack, "createServerGroup", MARKED, atomic=True)
    assert MARKER.encode() in eventually(lambda: everything_stored(stack)), "the search can find it"
    use_keys(OLD)
    with stack._worker():
        succeeded(wait(stack, plain))
        finished = succeeded(stack.run("createServerGroup", deploy(), atomic=True)).operation_id
    queued = start(stack, "createServerGroup", deploy(), atomic=True)
    use_keys("")
    with stack._worker():
        handle = stack._temporal.get_workflow_handle(queued)
        eventually(lambda: "WORKFLOW_TASK_FAILED" in stack.call(handle.fetch_history()).to_json())
    use_keys(f"{NEW},\n{OLD}\n")
    with stack._worker():
        succeeded(wait(stack, queued))

    assert succeeded(wait(stack, finished)).output["serverGroupNames"] == ["us-east-1:shop-main-v000"]
    replayer = Replayer(
        workflows=RUNNER_WORKFLOWS, data_converter=data_converter(), workflow_runner=UnsandboxedWorkflowRunner()
    )
    stack.call(replayer.replay_workflow(history(stack, finished)))
    for keys, id in [(NEW, finished), (OLD, queued), ("", finished)]:
        ran = cloudops("wait", id, env=stack.environment | {KEYS_VARIABLE: keys})
        assert (ran.code, f"not in {KEYS_VARIABLE}" in ran.err) == (5, True)


def test_where_workers_encrypt_a_client_with_no_key_sends_nothing(_cloudops_servers, monkeypatch, tmp_path):
    monkeypatch.setenv(KEYS_VARIABLE, OLD)
    stack = LocalStack(_cloudops_servers)
    monkeypatch.delenv(KEYS_VARIABLE)
    (file := tmp_path / "deploy.json").write_text(json.dumps(MARKED | {"type": "createServerGroup"}))
    with stack._worker():
        eventually(lambda: stack.call(stack.client.has_worker()))
        for command in (
            ["run", "-f", file, "--detach"],
            ["plan", "-f", file],
            ["pipeline", "run", file, "--detach"],
            ["route", "-f", file],
            ["deploy", MARKER, "--image", MARKER],
            ["freeze", "local", "--reason", MARKER],
            ["approval", "attach", "key", "--note", MARKER],
            ["approval", "deny", "key", "--reason", MARKER],
            ["history", MARKER],
        ):
            ran = cloudops(*command, env=stack.environment)
            assert (ran.code, f"not in {KEYS_VARIABLE}" in ran.err) == (5, True), (command, ran.err)
        keyless = stack.call(stack._servers.temporal.connect(stack._temporal.namespace))
        with patch.object(stack, "_temporal", keyless), served(stack) as http:
            request = {"request": {"operationType": "createServerGroup", "stageContext": MARKED}}
            replies = [submit(http, ("createServerGroup", MARKED)), http.post("/api/v1/operations", json=request)]
            assert [(each.status_code, KEYS_VARIABLE in each.text) for each in replies] == [(503, True)] * 2
        # It is listed after anything that came before it.
        last = succeeded(stack.run("createServerGroup", deploy(), plan=True)).operation_id

    assert MARKER.encode() not in eventually(lambda: last.encode() in (stored := everything_stored(stack)) and stored)


def test_off_loopback_a_client_with_no_key_sends_nothing_while_there_is_no_worker_to_ask(idle_stack, monkeypatch):
    monkeypatch.setattr("orchestrator.client.direct.plaintext.is_on_loopback", lambda address: False)
    with pytest.raises(Unavailable, match="Nothing was sent"):
        start(idle_stack, "createServerGroup", MARKED, id="early")
    assert not idle_stack.call(idle_stack.client.exists("early"))
    # These carry nothing to encrypt, and an incident may need them.
    assert idle_stack.call(idle_stack.client.end_sessions("dana")) == 0
    with pytest.raises(Refused, match="nothing with the id"):
        idle_stack.call(idle_stack.client.cancel("early"))


@pytest.mark.parametrize("command", ["worker", "serve"])
@pytest.mark.parametrize(
    ("address", "keys", "more", "connects"),
    [
        ("temporal.example.com:7233", "", "", False),
        ("localhost.example.com:7233", "", "", False),
        ("192.0.2.1:7233", "", "", False),
        ("temporal.example.com:7233", OLD, "", True),
        ("temporal.example.com:7233", "", "[encryption]\nplaintext = true", True),
        ("localhost:7233", "", "", True),
        ("[::1]:7233", "", "", True),
    ],
)
def test_a_temporal_on_another_machine_takes_keys_or_a_setting(tmp_path, command, address, keys, more, connects):
    env = with_settings({"TEMPORAL_ADDRESS": address, KEYS_VARIABLE: keys}, tmp_path, more=more)
    # No connection is opened.
    with patch("orchestrator.connection.Temporal.connect", side_effect=RuntimeError("stopped here")) as connect:
        ran = cloudops(command, env=env)

    assert (connect.called, ran.code, "plaintext = true" in ran.err) == (connects, 5 if connects else 2, not connects)


def test_an_altered_payload_is_refused(monkeypatch):
    monkeypatch.setenv(KEYS_VARIABLE, OLD)
    converter = data_converter()
    one, other = asyncio.run(converter.encode(["same", "same"]))
    assert one.data != other.data
    one.data = one.data[:-1] + bytes([one.data[-1] ^ 1])
    with pytest.raises(Unreadable, match="altered"):
        asyncio.run(converter.decode([one]))


@pytest.mark.parametrize("key", ["hunter2", OLD[:24], "é" * 44])
def test_a_bad_key_is_refused_and_not_shown(monkeypatch, key):
    monkeypatch.setenv(KEYS_VARIABLE, f"{NEW},{key}")
    with pytest.raises(Refused, match="Key 2 of") as refusal:
        data_converter()
    assert key not in str(refusal.value)


def test_running_without_keys_loads_nothing_heavy():
    code = """
import sys, orchestrator.cli.commands.run, orchestrator.encryption
orchestrator.encryption.data_converter()
print(sorted({"cryptography", "fastapi", "httpx", "uvicorn"} & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
