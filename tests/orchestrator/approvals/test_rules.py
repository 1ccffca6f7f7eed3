import pytest

from orchestrator.approvals import rules
from orchestrator.errors import Refused
from orchestrator.pipelines.stages.judgment import JudgmentFields, judgment_problems
from runner.approvals.contract import Approval, ApprovalRequest, Attachment, Decision, Note

OPENING = {"key": "k", "subject": "s", "requester": "sam"}


def pending(**fields):
    return Approval(**{"key": "k", "subject": "s", "status": "PENDING", "requesters": ["rita"]} | fields)


def refusal(check, *arguments):
    try:
        check(*arguments)
    except Refused as refused:
        return refused.code
    return None


@pytest.mark.parametrize(
    ("approval", "decision", "code"),
    [
        ({}, {}, None),
        ({}, {"decided_by": " Rita "}, "SELF_APPROVAL"),
        ({"requesters": ["rita (jenkins shop (main) 7)"]}, {"decided_by": "rita"}, "SELF_APPROVAL"),
        ({"requesters": ["rita (github 7)"]}, {"decided_by": "rita (github 8)"}, "SELF_APPROVAL"),
        ({"requesters": ["Ren\u00e9"]}, {"decided_by": "Rene\u0301"}, "SELF_APPROVAL"),
        ({}, {"decided_by": "rita", "approved": False}, None),
        ({"approvers": ["Alice"]}, {}, None),
        ({"approvers": ["bob"]}, {"approved": False}, "NOT_AN_APPROVER"),
        ({"inputs": ["a", "b"]}, {}, "INVALID_INPUT"),
        ({"inputs": ["a", "b"]}, {"input": "c"}, "INVALID_INPUT"),
        ({"inputs": ["a", "b"]}, {"approved": False}, None),
        ({"inputs": ["a"]}, {}, None),
        ({}, {"input": "a"}, "INVALID_INPUT"),
    ],
)
def test_who_may_decide_what(approval, decision, code):
    given = Decision(**{"key": "k", "approved": True, "decided_by": "alice"} | decision)

    assert refusal(rules.check_decision, pending(**approval), given) == code


@pytest.mark.parametrize(
    ("approval", "terms", "code"),
    [
        ({"approvers": ["alice"]}, {}, None),
        ({"approvers": ["alice"]}, {"approvers": ["alice", "bob"]}, None),
        ({"approvers": ["alice", "bob"]}, {"approvers": ["alice"]}, "TERMS_MISMATCH"),
        ({}, {"inputs": ["a"]}, "TERMS_MISMATCH"),
        ({"approvers": ["sam", "rita"]}, {}, "SELF_APPROVAL"),
        ({"status": "UNREQUESTED", "requesters": []}, {"approvers": ["sam"]}, "SELF_APPROVAL"),
        ({"status": "APPROVED", "decided_by": "alice", "input": "a"}, {"inputs": ["b"]}, "TERMS_MISMATCH"),
        ({"status": "DENIED", "decided_by": "alice"}, {"approvers": ["bob"]}, None),
    ],
)
def test_which_requests_may_join(approval, terms, code):
    assert refusal(rules.check_request, pending(**approval), ApprovalRequest(**OPENING, **terms)) == code


def test_notes_and_reminders_stop_at_their_limits():
    full = pending(notes=[Note(author="sam", note=str(number)) for number in range(50)], reminders=1000)

    assert refusal(rules.check_attachment, full, Attachment(**OPENING, note="one more")) == "LIMIT_REACHED"
    assert refusal(rules.check_attachment, full, Attachment(**OPENING, note="49")) is None
    assert refusal(rules.check_reminder, full) == "LIMIT_REACHED"


@pytest.mark.parametrize(
    ("stage", "field"),
    [
        ({"aprovers": ["alice"]}, "aprovers"),
        ({"approvers": ""}, "approvers"),
        ({"approvers": [None]}, "approvers"),
        ({"approvers": [{"name": "alice"}]}, "approvers.0"),
        ({"selectedStageRoles": [""]}, "selectedStageRoles"),
        ({"approvalKey": "k" * 201}, "approvalKey"),
        ({"approvalKey": "a\nb"}, "approvalKey"),
        ({"stageTimeoutMs": 0}, "stageTimeoutMs"),
        ({"stageTimeoutMs": True}, "stageTimeoutMs"),
    ],
)
def test_a_stage_that_would_gate_wrongly_is_invalid(stage, field):
    assert [problem.field for problem in judgment_problems(stage)] == [field]


def test_a_stage_is_read_as_people_and_spinnaker_write_it():
    stage = {
        "type": "manualJudgment",
        "approvers": "alice",
        "selectedStageRoles": None,
        "judgmentInputs": [{"value": "go"}, {}, {"value": ""}, 2, True],
        "stageTimeoutMs": str(60 * 24 * 3600 * 1000),
        "propagateAuthenticationContext": True,
    }
    read = JudgmentFields.model_validate(stage)

    assert judgment_problems(stage) == []
    assert (read.approvers, read.judgment_inputs) == (["alice"], ["go", "2", "true"])
    assert JudgmentFields().stage_timeout_ms == 3 * 24 * 3600 * 1000
