"""The list of approvals, and one approval to read and decide."""

import re
from collections.abc import Mapping
from contextlib import suppress

from pydantic import ValidationError
from starlette.responses import Response

from orchestrator.auth.caller import CallerKind
from orchestrator.client.calls import approvals, runs
from orchestrator.console.forms import Form, mistakes_in
from orchestrator.console.page_request import PageRequest, action, page, redirect
from orchestrator.console.pages.run import read_outcome
from orchestrator.console.service_view import freezes_on
from orchestrator.errors import Refused
from providers.outcomes import INVALID_INPUT
from runner.approvals.contract import (
    ALREADY_DECIDED,
    NOT_AN_APPROVER,
    NOT_REQUESTED,
    SELF_APPROVAL,
    Approval,
    ApprovalStatus,
    Attachment,
    Decision,
    requester_name,
)
from runner.identity import person

PAGE_SIZE = 30


@page("/approvals")
async def approvals_page(page_request: PageRequest) -> Response:
    query = approvals.ApprovalQuery(ended_too=True, limit=PAGE_SIZE, cursor=page_request.query.get("cursor"))
    listed = await page_request.read("Earlier approvals", approvals.list_approvals, query)
    waiting = await page_request.waiting_approvals()
    return await page_request.show(
        "approvals.html",
        every=5,
        waiting=waiting[::-1],
        all_read="Approvals" in page_request.read_at,
        ended=[each for each in listed.approvals if each.ended] if listed else [],
        next_cursor=listed and listed.next_cursor,
    )


@page("/approval")
async def approval_page(page_request: PageRequest) -> Response:
    if not (key := page_request.query.get("key")):
        raise Refused(NOT_REQUESTED, "The link names no approval. Find it under Approvals.")
    approval = await page_request.require("The approval", approvals.approval, approvals.ApprovalKey(key=key))
    pending, scope, run = approval.status is ApprovalStatus.PENDING, approval.scope, None
    # An approver need not be able to see every account of the run that asks.
    with suppress(Refused):
        run = await page_request.read("Its run", runs.status, runs.RunAttempt(id=scope.run)) if scope else None
    accounts = [*scope.accounts, *(scope.pipeline_accounts or [])] if scope and not (run and run.result) else []
    return await page_request.show(
        "approval.html",
        every=3,
        settled=approval.ended and not page_request.gaps and not (run and run.result is None),
        run=run,
        outcome=await read_outcome(page_request, run) if run else None,
        freezes=await freezes_on(page_request, accounts, run.services if run else []) if accounts else [],
        approval=approval,
        pending=pending,
        why_no_yes=await _why_not_decide(page_request, approval, approved=True) if pending else None,
        why_no_no=await _why_not_decide(page_request, approval, approved=False) if pending else None,
        why_no_note=await page_request.why_not(
            approvals.attach, approvals.Attach(attachment=_note(page_request, approval, "?"))
        ),
    )


@action("decide")
async def decide(page_request: PageRequest, form: Mapping[str, str]) -> Response:
    if form.get("verdict") not in ("approve", "deny"):
        raise Refused(INVALID_INPUT, "Press Approve or Deny.")
    own, approved = requester_name(page_request.caller.name), form["verdict"] == "approve"
    name = form.get("name", own) if page_request.caller.kind is CallerKind.LOCAL else own
    key = form.get("key", "")
    try:
        decision = Decision(
            key=key,
            approved=approved,
            decided_by=name,
            reason=form.get("reason"),
            input=form.get("input") if approved else None,
            submitted_by=None if person(name) == person(own) else own,
        )
        await page_request.client.decide(decision)
    except (ValidationError, Refused) as error:
        if not (isinstance(error, Refused) and error.code == ALREADY_DECIDED):
            return await _with_mistakes(page_request, form, _mistakes(page_request, error))
        # A second click finds its own decision. Anyone else's must not pass for the viewer's.
        earlier = await page_request.client.approval(key)
        if (earlier.decided_by, earlier.status is ApprovalStatus.APPROVED) != (name, approved):
            return redirect("/approval", key=key, late="yes")
    return redirect("/approval", key=key)


@action("note")
async def add_note(page_request: PageRequest, form: Mapping[str, str]) -> Response:
    approval = await page_request.client.approval(form.get("key", ""))
    if "note" not in form:
        return await _with_mistakes(page_request, form, {"note": "Fill this in."})
    await page_request.client.attach(_note(page_request, approval, form["note"]))
    return redirect("/approval", key=approval.key)


def _mistakes(page_request: PageRequest, error: ValidationError | Refused) -> dict[str, str]:
    typed_a_name = page_request.caller.kind is CallerKind.LOCAL
    if isinstance(error, Refused) and typed_a_name and error.code in (SELF_APPROVAL, NOT_AN_APPROVER):
        return {"name": _without_key(str(error))}
    if isinstance(error, Refused) and error.code == INVALID_INPUT:
        return {"input": "Choose one of these to approve."}
    return {"name" if name == "decided_by" else name: why for name, why in mistakes_in(error, {}).items()}


async def _with_mistakes(page_request: PageRequest, form: Mapping[str, str], mistakes: dict[str, str]) -> Response:
    page_request.return_to("/approval", Form(form, mistakes), key=form.get("key"))
    return await approval_page(page_request)


def _without_key(refusal: str) -> str:
    """The API names the approval by its key."""
    return re.sub(r"(?<=requested|.. decide) '[^']*'", " this", refusal)


def _note(page_request: PageRequest, approval: Approval, text: str | None) -> Attachment:
    author = requester_name(page_request.caller.name)
    return Attachment(key=approval.key, subject=approval.subject, requester=author, note=text)


async def _why_not_decide(page_request: PageRequest, approval: Approval, *, approved: bool) -> str | None:
    if page_request.caller.kind is CallerKind.LOCAL:
        # It depends on the name that they will type.
        return None
    choice = approval.inputs[0] if approved and approval.inputs else None
    decision = Decision(
        key=approval.key, approved=approved, decided_by=requester_name(page_request.caller.name), input=choice
    )
    why = await page_request.why_not(approvals.decide, approvals.Decide(decision=decision))
    return why and _without_key(why)
