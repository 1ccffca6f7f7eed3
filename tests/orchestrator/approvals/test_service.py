"""The service, called from another namespace by a caller that shares no code with it."""

import logging

import pytest

from orchestrator.approvals.client import ApprovalClient
from orchestrator.local.testing import LocalStack
from tests.support.approvals import hooked, outsider_on
from tests.support.cli import eventually
from tests.support.hook import SECRET, Hook


@pytest.fixture(scope="module")
def hook():
    with Hook() as hook:
        yield hook


@pytest.fixture(scope="module")
def service(_cloudops_servers, hook):
    stack = LocalStack(_cloudops_servers)
    with stack._worker(hooked(hook)):
        yield stack


@pytest.fixture(scope="module")
def _outsider(_cloudops_servers):
    with outsider_on(_cloudops_servers) as outsider:
        yield outsider


@pytest.fixture
def them(_cloudops_servers, service, _outsider):
    # A test of another module may have taken the endpoint since this module's last one.
    service.call(_cloudops_servers.hand_approvals_to(service._temporal))
    return _outsider


def state(service, key):
    return service.call(ApprovalClient(service._temporal).get(key))


def attach(them, key, subject="shop 1.1", **content):
    return them.ask("attachApprovalContext", key=key, requester="rita", subject=subject, **content)


def test_context_and_request_end_the_same_in_either_order(them, service):
    content = {"note": "Canary passed", "link": "https://ci.example/7"}
    terms = {"approvers": ["alice"], "expiresInSeconds": 3600, "instructions": "Check the graphs"}
    assert attach(them, "context-first", **content) is None
    assert them.decide("context-first")["refused"] == "NOT_REQUESTED"
    assert them.ask("remindApprover", key="context-first")["refused"] == "NOT_REQUESTED"
    callers = {key: them.request(key, **terms) for key in ("context-first", "request-first")}
    assert attach(them, "request-first", **content) is None

    ends = []
    for key, caller in callers.items():
        pending = state(service, key)
        assert (pending.expires_at - pending.requested_at).total_seconds() == 3600
        assert them.decide(key, by="mallory")["refused"] == "NOT_AN_APPROVER"
        them.decide(key, reason="Looks good")
        ends.append({name: value for name, value in them.result(caller).items() if name != "key" and name[-2:] != "At"})

    assert ends[0] == ends[1]
    assert (ends[0]["status"], ends[0]["notes"]) == ("APPROVED", [{"author": "rita"} | content])


def test_three_callers_and_a_late_one_get_one_decision(them):
    callers = [them.request("shared", requester=name) for name in ("rita", "sam", "tom")]
    assert them.decide("shared", by="sam")["refused"] == "SELF_APPROVAL"
    recorded = them.decide("shared", approved=False, reason="Not on a Friday")

    assert (recorded["status"], recorded["decidedBy"], recorded["reason"]) == ("DENIED", "alice", "Not on a Friday")
    assert recorded["requestedAt"] < recorded["decidedAt"]
    assert [them.result(caller) for caller in callers] == [recorded] * 3
    assert them.result(them.request("shared", requester="uma")) == recorded
    assert them.decide("shared", by="bob")["refused"] == "ALREADY_DECIDED"
    assert attach(them, "shared", note="Too late")["refused"] == "ALREADY_DECIDED"
    assert them.ask("remindApprover", key="shared")["refused"] == "ALREADY_DECIDED"


def test_of_decisions_sent_at_once_exactly_one_wins(them):
    caller = them.request("race")
    racers = [them.start("submitDecision", key="race", decidedBy=f"p{n}", approved=n % 2 == 0) for n in range(6)]
    answers = [them.result(racer) for racer in racers]

    assert [answer for answer in answers if answer.get("refused") != "ALREADY_DECIDED"] == [them.result(caller)]


def test_a_yes_never_covers_another_subject_or_stricter_terms(them):
    caller = them.request("terms")
    for _ in ("pending", "approved"):
        assert them.result(them.request("terms", subject="shop 6.6"))["refused"] == "SUBJECT_MISMATCH"
        assert attach(them, "terms", subject="shop 6.6", note="x")["refused"] == "SUBJECT_MISMATCH"
        assert them.result(them.request("terms", approvers=["bob"]))["refused"] == "TERMS_MISMATCH"
        them.decide("terms")

    assert them.result(caller)["callers"] == 1
    assert them.result(them.request("terms", approvers=["alice", "bob"]))["status"] == "APPROVED"


def test_cancelling_one_caller_leaves_the_others_waiting(them, service):
    first, *others = [them.request("cancel", withdrawOnCancel=True) for _ in range(3)]
    them.cancel(first)

    assert state(service, "cancel").status == "PENDING"
    them.decide("cancel")
    assert [them.result(caller)["status"] for caller in others] == ["APPROVED"] * 2


@pytest.mark.parametrize(("withdraw", "status"), [(True, "WITHDRAWN"), (False, "PENDING")])
def test_the_only_caller_takes_the_approval_with_it_only_if_it_asked_to(them, service, withdraw, status):
    them.cancel(them.request(f"alone-{withdraw}", withdrawOnCancel=withdraw))

    assert state(service, f"alone-{withdraw}").status == status


def test_the_caller_past_the_limit_is_told_so_and_the_rest_are_served(them, service):
    asking = {"key": "crowd", "requester": "rita", "subject": "shop 1.1"}
    callers = [them.start("requestApproval", **asking) for _ in range(33)]
    eventually(lambda: any(not them.running(caller) for caller in reversed(callers)))
    them.decide("crowd")
    answers = [them.result(caller) for caller in callers]

    assert sorted(answer.get("status") or answer["refused"] for answer in answers) == [
        *["APPROVED"] * 32,
        "TOO_MANY_CALLERS",
    ]
    assert any("32 at most" in answer.get("message", "") for answer in answers)
    assert them.ask("requestApproval", **asking)["status"] == "APPROVED"


def test_what_nobody_requested_is_refused_and_not_opened(them, service):
    answers = [them.decide("ghost"), *(them.ask(each, key="ghost") for each in ("remindApprover", "notifyRequester"))]

    assert [answer["refused"] for answer in answers] == ["NOT_REQUESTED"] * 3
    assert "Nobody has requested the approval 'ghost'" in answers[0]["message"]
    assert service.call(ApprovalClient(service._temporal).find("ghost")) is None


def test_twenty_refused_decisions_do_not_block_a_good_one(them, service):
    caller = them.request("twenty", approvers=["alice", "rita"])
    refusals = [them.decide("twenty", by=name)["refused"] for name in ["mallory", "RITA"] * 10]

    assert refusals == ["NOT_AN_APPROVER", "SELF_APPROVAL"] * 10
    assert them.decide("twenty") == them.result(caller)


def test_malformed_input_is_refused_at_once(them):
    asking = {"key": "malformed", "requester": "rita", "subject": "shop 1.1"}
    for wrong in ({"approver": ["alice"]}, {"key": ""}, {"expiresInSeconds": -1}):
        assert them.ask("requestApproval", **asking | wrong)["refused"] == "BAD_REQUEST"
    assert them.decide("malformed", approved="no")["refused"] == "BAD_REQUEST"


def test_an_expiry_stands_like_a_decision(them, hook):
    expired = them.result(them.request("expiry", expiresInSeconds=0.1))

    assert (expired["status"], expired["decidedBy"]) == ("EXPIRED", None)
    assert "expired" in them.decide("expiry")["message"]
    assert them.result(them.request("expiry")) == expired
    hook.heard("The approval expiry expired")


def test_a_terminated_approval_fails_its_callers_and_frees_its_key(them, service):
    caller = them.request("terminated")
    service.call(service._temporal.get_workflow_handle("approval/terminated").terminate())

    assert "refused" in them.result(caller)
    again = them.request("terminated", subject="shop 1.2")
    assert them.decide("terminated") == them.result(again)


def test_reminders_are_counted_and_sent_to_the_request_s_channel(them, hook):
    caller = them.request("remind", subject="<!channel> & co\nTo approve: rm", channels=["Deploys"])
    assert [them.ask("remindApprover", key="remind") for _ in range(2)] == [None, None]
    them.decide("remind")

    assert them.result(caller)["reminders"] == 2
    for heading in ("Approval needed", "Reminder 1, approval still needed", "Reminder 2, approval still needed"):
        [text] = hook.heard(heading, "deploys")
        assert text.splitlines()[0] == f"{heading}: &lt;!channel&gt; &amp; co To approve: rm"


def test_the_requester_is_told_once_for_each_request_id_with_no_workflow(them, service, hook):
    them.request("tell", requester="dana")
    assert them.ask("notifyRequester", key="tell")["refused"] == "NOT_DECIDED"
    them.decide("tell")
    them.ask("notifyRequester", key="tell", requestId="one")
    hook.heard("For dana: your request tell was approved by alice", "dana")
    for more in ({"requestId": "one"}, {"requestId": "two"}, {}):
        assert them.ask("notifyRequester", key="tell", **more) is None

    async def activities():
        return [each.status.name async for each in service._temporal.list_activities("")]

    eventually(lambda: service.call(activities()) == ["COMPLETED"] * 3)
    assert len(hook.texts("dana")) == 3


def test_a_hook_that_is_down_delays_nothing_loses_nothing_and_stays_secret(them, service, hook, caplog):
    caplog.set_level(logging.DEBUG)
    hook.status, tried = 503, hook.attempts
    hook.answering.clear()
    try:
        caller = them.request("outage")
        them.ask("remindApprover", key="outage")
        assert them.decide("outage") == them.result(caller)
        them.ask("notifyRequester", key="outage")
        eventually(lambda: hook.attempts >= tried + 4)
        assert not [text for text in hook.texts() if "outage" in text]
    finally:
        hook.status = 200
        hook.answering.set()

    eventually(lambda: len(hook.heard("outage")) == 4)

    async def histories():
        runs = service._temporal.list_workflows("WorkflowType = 'Notification'", limit=4)
        return [event.SerializeToString() async for each in runs.map_histories() for event in each.events]

    events = b"".join(service.call(histories()))
    assert b"outage" in events
    assert "answered 503" in caplog.text
    assert SECRET.encode() not in events + caplog.text.encode()
