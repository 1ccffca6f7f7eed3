"""`cloudops approval`, run from a namespace other than the one that holds the approvals."""

import base64

import pytest

from orchestrator.local.testing import LocalStack
from tests.support.approvals import hooked, outsider_on
from tests.support.cli import cloudops, eventually
from tests.support.hook import Hook


@pytest.fixture
def approval(idle_stack):
    elsewhere = idle_stack.environment | {"TEMPORAL_NAMESPACE": "default"}
    return lambda *arguments: cloudops("approval", *arguments, env=elsewhere)


def test_from_a_note_to_a_decision(approval, idle_stack, _cloudops_servers):
    key = "shop 1.1"
    with idle_stack._worker(), outsider_on(_cloudops_servers) as them:
        early = approval("attach", key, "--note", "Canary \x1b[2Jpassed", "--subject", "To prod", "--as", "ci")
        assert early.out == "Attached to shop 1.1. Nobody has requested it yet.\n"
        caller = them.request(key, subject="To prod", approvers=["alice"], inputs=["all", "one"])
        assert approval("attach", key, "--link", "https://ci.example/7").code == 0
        assert approval("remind", key, "--json").json["reminders"] == 1
        eventually(lambda: "shop 1.1  PENDING  rita" in approval("list").out)
        assert "ci: Canary \\x1b[2Jpassed" in approval("show", key).out

        for arguments, code in [
            (("approve", key, "--as", "rita"), "SELF_APPROVAL"),
            (("deny", key, "--as", "bob"), "NOT_AN_APPROVER"),
            (("approve", key, "--as", "alice"), "INVALID_INPUT"),
            (("approve", key, "--as", ""), "INVALID_INPUT"),
            (("attach", key), "INVALID_INPUT"),
            (("attach", key, "--link", "javascript:1"), "INVALID_INPUT"),
            (("remind", "ghost"), "NOT_REQUESTED"),
            (("deny", "ghost"), "NOT_REQUESTED"),
            (("show", key, "--namespace", "default"), "NOT_REQUESTED"),
        ]:
            refused = approval(*arguments, "--json")
            assert (refused.code, refused.json["errors"][0]["code"]) == (2, code)

        decided = approval("approve", key, "--as", "alice", "--input", "one", "--reason", "Fine", "--json").json
        assert them.result(caller) == decided
        assert (decided["status"], decided["input"], len(decided["notes"])) == ("APPROVED", "one", 2)

    assert approval("show", key, "--json").json == decided
    assert "was approved by alice" in approval("deny", key, "--as", "alice").err
    eventually(lambda: approval("list", "--json").json == {"approvals": []})
    assert [each["decidedBy"] for each in approval("list", "--all", "--json").json["approvals"]] == ["alice"]


def test_with_no_worker_a_decision_fails_and_never_lands_later(approval, idle_stack, _cloudops_servers, monkeypatch):
    with idle_stack._worker(), outsider_on(_cloudops_servers) as them:
        them.request("k")
    with monkeypatch.context() as patched:
        patched.setattr("orchestrator.client.direct.approvals.ANSWER_SECONDS", 0.5)
        ran = approval("approve", "k", "--as", "alice")

    assert (ran.code, "No worker answered" in ran.err) == (5, True)
    with idle_stack._worker():
        assert approval("show", "k", "--json").json["status"] == "PENDING"


def test_with_encryption_on_only_the_key_is_stored_in_the_clear(_cloudops_servers, monkeypatch):
    monkeypatch.setenv("CLOUDOPS_ENCRYPTION_KEYS", base64.b64encode(bytes(range(32))).decode())
    stack = LocalStack(_cloudops_servers)
    with Hook() as hook, stack._worker(hooked(hook)), outsider_on(_cloudops_servers) as them:
        them.ask("attachApprovalContext", key="open-key", requester="hush-1", subject="hush-2", note="hush-3")
        caller = them.request("open-key", requester="hush-1", subject="hush-2", instructions="hush-4")
        refused = them.decide("open-key", by="hush-1")
        assert (refused["refused"], "hush-1 requested" in refused["message"]) == ("SELF_APPROVAL", True)
        eventually(lambda: "hush-2" in cloudops("approval", "list", env=stack.environment).out)
        assert them.decide("open-key", by="hush-5", reason="hush-6") == them.result(caller)
        assert them.result(them.request("open-key", subject="hush-2"))["reason"] == "hush-6"
        them.ask("notifyRequester", key="open-key")
        hook.heard("For hush-1")

    async def stored(temporal):
        histories = temporal.list_workflows().map_histories()
        return b"".join([event.SerializeToString() async for each in histories for event in each.events])

    ours, theirs = stack.call(stored(stack._temporal)), stack.call(stored(them._temporal))
    assert (b"open-key" in ours, b"cloudops-approvals" in theirs) == (True, True)
    assert b"hush-" not in ours + theirs
