"""What Temporal Cloud answers and allows, where that differs from a server of one's own."""

import pytest
from temporalio.service import RPCError, RPCStatusCode

from orchestrator.approvals.client import ApprovalClient
from orchestrator.connection import require_namespace
from orchestrator.errors import Unavailable
from orchestrator.pipelines.validation import validate
from runner.approvals import endpoint
from runner.approvals.contract import Decision
from tests.support.cli import eventually
from tests.support.pipelines import ended, progress, request, stage, start
from tests.support.serve import served
from tests.support.shop import codes


def answering(status):
    async def call(*_, **__):
        raise RPCError("Request unauthorized.", status, b"")

    return call


def test_health_needs_only_what_an_api_key_may_do(idle_stack, monkeypatch):
    temporal = idle_stack._temporal
    monkeypatch.setattr(temporal.service_client, "check_health", answering(RPCStatusCode.PERMISSION_DENIED))
    with served(idle_stack) as http:
        assert http.get("/health").json() == {"status": "UP"}
        monkeypatch.setattr(temporal.workflow_service, "describe_namespace", answering(RPCStatusCode.UNAUTHENTICATED))
        assert "TEMPORAL_NOT_AUTHORIZED" in http.get("/health").json()["message"]


@pytest.mark.parametrize(
    ("status", "code", "advice"),
    [
        (RPCStatusCode.PERMISSION_DENIED, "TEMPORAL_NOT_AUTHORIZED", "TEMPORAL_API_KEY"),
        (RPCStatusCode.RESOURCE_EXHAUSTED, "TEMPORAL_BUSY", "raise the limit"),
    ],
)
def test_a_refusal_is_not_called_an_outage(idle_stack, monkeypatch, status, code, advice):
    monkeypatch.setattr(idle_stack._temporal.workflow_service, "describe_namespace", answering(status))
    with pytest.raises(Unavailable, match=advice) as refusal:
        idle_stack.call(require_namespace(idle_stack._temporal))
    assert refusal.value.code == code


def test_the_endpoint_can_be_made_and_found_without_the_operator_service(idle_stack, monkeypatch):
    monkeypatch.setattr(endpoint, "find_endpoint", answering(RPCStatusCode.PERMISSION_DENIED))
    monkeypatch.setenv("CLOUDOPS_APPROVALS_NAMESPACE", "approvals.a1b2c")

    assert idle_stack.call(endpoint.approvals_namespace(idle_stack._temporal)) == "approvals.a1b2c"
    assert "tcld nexus endpoint create" in (command := endpoint.create_command("prod.a1b2c"))
    assert "--allow-namespace prod.a1b2c" in command


def test_a_wait_longer_than_cloud_allows_is_warned_of():
    findings = validate(request(stage("ask", "manualJudgment", stageTimeoutMs=61 * 24 * 3600 * 1000)))
    assert (findings.verdict, codes(findings.warnings)) == ("runs", ["TEMPORAL_LIMIT"])


def test_judgments_past_the_limit_wait_their_turn(local_stack, monkeypatch):
    monkeypatch.setattr("orchestrator.pipelines.stages.judgment.MAX_ASKING", 1)
    id = start(local_stack, request(*(stage(key, "manualJudgment", approvalKey=key) for key in "ab"), actor="rita"))
    approvals = ApprovalClient(local_stack._temporal)

    eventually(lambda: local_stack.call(approvals.find("a")))
    assert progress(local_stack, id).stages[1].detail == "waiting for other approvals to end"
    for key in "ab":
        eventually(lambda key=key: local_stack.call(approvals.find(key)))
        local_stack.call(approvals.decide(Decision(key=key, approved=True, decided_by="ana"), f"yes to {key}"))

    assert ended(local_stack, id).succeeded
