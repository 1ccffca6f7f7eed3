"""The list of approvals, and one approval to read and decide."""

from collections.abc import Mapping

from starlette.responses import Response

from orchestrator.auth.caller import CallerKind
from orchestrator.client.calls import approvals
from orchestrator.console.visit import Visit, action, page, redirect
from orchestrator.errors import Refused, Unavailable
from providers.outcomes import INVALID_INPUT
from runner.approvals.contract import (
    ALREADY_DECIDED,
    NOT_REQUESTED,
    Approval,
    ApprovalStatus,
    Attachment,
    Decision,
    requester_name,
)
from runner.identity import person

PAGE_SIZE = 30


@page("/approvals")
async def approvals_page(visit: Visit) -> Response:
    query = approvals.ApprovalQuery(ended_too=True, limit=PAGE_SIZE, cursor=visit.query.get("cursor"))
    listed = await visit.read("Earlier approvals", approvals.list_approvals, query)
    waiting = await visit.waiting_approvals()
    return await visit.show(
        "approvals.html",
        every=5,
        waiting=waiting[::-1],
        all_read="Approvals" in visit.read_at,
        ended=[each for each in listed.approvals if each.ended] if listed else [],
        next_cursor=listed and listed.next_cursor,
    )


@page("/approval")
async def approval_page(visit: Visit) -> Response:
    if not (key := visit.query.get("key")):
        raise Refused(NOT_REQUESTED, "The link names no approval. Find it under Approvals.")
    approval = await visit.read("The approval", approvals.approval, approvals.ApprovalKey(key=key))
    if approval is None:
        raise Unavailable("NO_ANSWER", visit.gaps[0].why or "The approval is still being read.")
    pending = approval.status is ApprovalStatus.PENDING
    return await visit.show(
        "approval.html",
        every=3,
        settled=approval.ended,
        approval=approval,
        pending=pending,
        why_no_yes=await _why_not_decide(visit, approval, approved=True) if pending else None,
        why_no_no=await _why_not_decide(visit, approval, approved=False) if pending else None,
        why_no_note=await visit.why_not(approvals.attach, approvals.Attach(attachment=_note(visit, approval, "?"))),
    )


@action("decide")
async def decide(visit: Visit, form: Mapping[str, str]) -> Response:
    if form.get("verdict") not in ("approve", "deny"):
        raise Refused(INVALID_INPUT, "Press Approve or Deny.")
    own, approved = requester_name(visit.caller.name), form["verdict"] == "approve"
    name = form.get("name", own) if visit.caller.kind is CallerKind.LOCAL else own
    decision = Decision(
        key=form.get("key", ""),
        approved=approved,
        decided_by=name,
        reason=form.get("reason"),
        input=form.get("input") if approved else None,
        submitted_by=None if person(name) == person(own) else own,
    )
    try:
        await visit.client.decide(decision)
    except Refused as refusal:
        if refusal.code != ALREADY_DECIDED:
            raise
        # A second click finds its own decision. Anyone else's must not pass for the viewer's.
        earlier = await visit.client.approval(decision.key)
        if (earlier.decided_by, earlier.status is ApprovalStatus.APPROVED) != (name, approved):
            return redirect("/approval", key=decision.key, late="yes")
    return redirect("/approval", key=decision.key)


@action("note")
async def add_note(visit: Visit, form: Mapping[str, str]) -> Response:
    approval = await visit.client.approval(form.get("key", ""))
    await visit.client.attach(_note(visit, approval, form.get("note")))
    return redirect("/approval", key=approval.key)


def _note(visit: Visit, approval: Approval, text: str | None) -> Attachment:
    author = requester_name(visit.caller.name)
    return Attachment(key=approval.key, subject=approval.subject, requester=author, note=text)


async def _why_not_decide(visit: Visit, approval: Approval, *, approved: bool) -> str | None:
    if visit.caller.kind is CallerKind.LOCAL:
        # It depends on the name that they will type.
        return None
    choice = approval.inputs[0] if approved and approval.inputs else None
    decision = Decision(key=approval.key, approved=approved, decided_by=requester_name(visit.caller.name), input=choice)
    return await visit.why_not(approvals.decide, approvals.Decide(decision=decision))
