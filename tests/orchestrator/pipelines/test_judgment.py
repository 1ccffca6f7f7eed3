"""The `manualJudgment` stage, through real pipelines."""

import asyncio
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest
from temporalio.api.operatorservice.v1 import DeleteNexusEndpointRequest
from temporalio.service import RPCError, RPCStatusCode

from orchestrator.approvals.client import ApprovalClient
from orchestrator.errors import Refused
from orchestrator.local.settings import LOCAL_SETTINGS
from orchestrator.local.temporal_server import TemporalServer
from orchestrator.local.testing import LocalStack, Servers
from runner.approvals import asking, endpoint, reachability
from runner.approvals.contract import Decision
from runner.settings import ApprovalSettings
from tests.support.approvals import hooked
from tests.support.cli import cloudops, eventually
from tests.support.hook import Hook
from tests.support.pipelines import ended, progress, request, stage, stages_of, start, statuses, variables, wait


def impatient(**settings):
    return LOCAL_SETTINGS.model_copy(update={"approvals": ApprovalSettings(answer_seconds=0.3, **settings)})


def gated(header=None, **fields):
    after = variables("after", "gate", chosen="${#judgment('gate')}")
    return request(
        stage("gate", "manualJudgment", **{"judgmentInputs": ["go"]} | fields), after, header=header, actor="rita"
    )


def awaited(stack, id, service=None, callers=1):
    """The approval that the pipeline's progress names, once it has been requested."""
    current = eventually(lambda: "approve" in (line := progress(stack, id).current or "") and line)
    key, approvals = current.split()[-1].strip("`"), ApprovalClient((service or stack)._temporal)
    return eventually(lambda: (found := stack.call(approvals.find(key))) and found.callers == callers and found)


def decide(stack, verb, key, *more):
    ran = cloudops("approval", verb, key, "--as", "alice", *more, env=stack.environment)
    assert ran.code == 0, ran.err


def test_each_outcome_reaches_its_pipeline_across_namespaces_and_a_restart(cloud, tmp_path):
    servers = Servers(cloud)
    servers.temporal = TemporalServer(database=tmp_path / "temporal.db")
    with servers.entered(servers.temporal), Hook() as hook:
        team, service = LocalStack(servers), LocalStack(servers)
        hook.status = 503

        def workers():
            running = ExitStack()
            running.enter_context(service._worker(hooked(hook)))
            running.enter_context(team._worker(hooked(hook)))
            return running

        with workers():
            start(team, gated({"name": "yes"}, judgmentInputs=[{"value": "all"}, {"value": "one"}]), "yes")
            start(team, gated({"name": "no"}), "no")
            yes, no = awaited(team, "yes", service), awaited(team, "no", service)
            start(team, gated({"name": "late"}, stageTimeoutMs=2000, approvalKey="late"), "late")
            late = eventually(
                lambda: (found := team.call(ApprovalClient(service._temporal).find("late"))) and found.expires_at
            )
        servers.temporal.stop(kill=True)
        eventually(lambda: datetime.now(UTC) > late)
        servers.call(servers.temporal.start())
        with workers():
            decide(team, "approve", yes.key, "--input", "one")
            decide(team, "deny", no.key, "--reason", "Not today")
            approved, denied, expired = (ended(team, id) for id in ("yes", "no", "late"))
            assert hook.texts() == []
            hook.status = 200
            # For each pipeline: its start, its request, the outcome and its end.
            eventually(lambda: len(hook.texts()) == 12)

    assert (yes.expires_at - yes.requested_at).days == 3
    assert approved.status == "SUCCEEDED"
    assert stages_of(approved)["after"]["outputs"] == {"chosen": "one"}
    assert stages_of(approved)["gate"]["outputs"]["decidedBy"] == "alice"
    for result, words in ((denied, "denied by alice"), (expired, "expired")):
        assert (result.status, result.errors[0].code) == ("FAILED", "NOT_APPROVED")
        assert words in result.errors[0].message
        assert statuses(result)["after"] == "NOT_STARTED"
    assert sorted(text.split(" (")[0] for text in hook.texts() if text.startswith("Pipeline")) == [
        "Pipeline late of shop failed",
        "Pipeline late of shop started",
        "Pipeline no of shop failed",
        "Pipeline no of shop started",
        "Pipeline yes of shop started",
        "Pipeline yes of shop succeeded",
    ]


def test_a_decision_that_waited_out_an_outage_is_refused_after_the_expiry(idle_stack):
    stack, approvals = idle_stack, ApprovalClient(idle_stack._temporal)
    with stack._worker():
        id = start(stack, gated(approvalKey="k", stageTimeoutMs=1500))
        expiry = eventually(lambda: (found := stack.call(approvals.find("k"))) and found.expires_at)
    eventually(lambda: datetime.now(UTC) > expiry)

    async def send():
        return asyncio.create_task(approvals.decide(Decision(key="k", approved=True, decided_by="alice"), "late"))

    async def answer(task):
        return await task

    sent = stack.call(send())
    with stack._worker():
        with pytest.raises(Refused, match="expired"):
            stack.call(answer(sent))
        assert ended(stack, id).status == "FAILED"


def test_one_decision_promotes_the_pipelines_that_share_a_key_but_not_a_cancelled_one(local_stack):
    ids = [start(local_stack, gated({"name": name}, approvalKey="shop-1.1")) for name in "abc"]
    assert awaited(local_stack, ids[0], callers=3).subject == "shop-1.1"
    local_stack.call(local_stack.client.cancel(ids[0]))
    assert ended(local_stack, ids[0]).status == "CANCELLED"
    decide(local_stack, "approve", "shop-1.1")
    ids.append(start(local_stack, gated(approvalKey="shop-1.1")))

    assert [ended(local_stack, id).status for id in ids[1:]] == ["SUCCEEDED"] * 3
    other = ended(local_stack, start(local_stack, gated(approvalKey="shop-1.1", subject="shop 6.6")))
    assert (other.status, "is for 'shop-1.1', not 'shop 6.6'" in other.errors[0].message) == ("FAILED", True)


def test_cancelling_withdraws_a_run_s_own_approval_and_a_resumed_run_asks_anew(idle_stack, monkeypatch):
    monkeypatch.setattr(asking, "WITHDRAW_SECONDS", 120)
    stack = idle_stack
    with Hook() as hook, stack._worker(hooked(hook)):
        id = start(stack, gated(notifications=[{"type": "slack", "address": "deploys"}]))
        first = awaited(stack, id)
        stack.call(stack.client.cancel(id))
        assert ended(stack, id).status == "CANCELLED"
        hook.heard(f"The approval {first.key} was withdrawn", "deploys")
        hook.heard("Pipeline test of shop failed")

        stack.call(stack.client.resume_pipeline(id))
        second = awaited(stack, id)
        assert second.key != first.key
        decide(stack, "approve", second.key)
        assert ended(stack, id).status == "SUCCEEDED"


def delete_endpoint(stack):
    if found := stack.call(endpoint.find_endpoint(stack._temporal)):
        removal = DeleteNexusEndpointRequest(id=found.id, version=found.version)
        stack.call(stack._temporal.operator_service.delete_nexus_endpoint(removal))


def assert_fails_at_its_start(stack, words):
    result = ended(stack, start(stack, request(wait("first"), stage("gate", "manualJudgment", "first"))))

    assert (result.status, result.errors[0].code, result.output) == ("FAILED", "APPROVALS_UNAVAILABLE", {})
    assert words in result.errors[0].message
    assert result.errors[0].message.endswith(endpoint.create_command(stack._temporal.namespace))


def test_with_no_endpoint_only_a_pipeline_that_needs_it_fails(idle_stack):
    delete_endpoint(idle_stack)
    with idle_stack._worker(impatient(create_endpoint=False)):
        assert_fails_at_its_start(idle_stack, "does not exist")
        assert ended(idle_stack, start(idle_stack, request(wait("only")))).status == "SUCCEEDED"


def test_a_worker_that_may_not_ask_about_endpoints_still_starts_and_never_hangs(idle_stack, monkeypatch, caplog):
    async def denied(_):
        raise RPCError("Request unauthorized.", RPCStatusCode.PERMISSION_DENIED, b"")

    delete_endpoint(idle_stack)
    monkeypatch.setattr(endpoint, "find_endpoint", denied)
    monkeypatch.setattr(reachability, "find_endpoint", denied)
    with idle_stack._worker(impatient()):
        assert_fails_at_its_start(idle_stack, "did not answer")

    assert "If it is missing, run: temporal operator nexus endpoint create" in caplog.text
    assert idle_stack.call(endpoint.approvals_namespace(idle_stack._temporal)) == idle_stack._temporal.namespace


def test_another_team_s_endpoint_is_left_alone_even_when_nothing_answers_there(idle_stack, _cloudops_servers):
    theirs = _cloudops_servers.new_namespace()
    delete_endpoint(idle_stack)
    idle_stack.call(endpoint.ensure_endpoint(theirs))
    with idle_stack._worker(impatient()):
        assert_fails_at_its_start(idle_stack, "did not answer")

    assert idle_stack.call(endpoint.approvals_namespace(idle_stack._temporal)) == theirs.namespace
