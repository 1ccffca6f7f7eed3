"""Who may do what to an approval. Each check raises `Refused`, and changes nothing."""

import re
import unicodedata
from collections.abc import Iterable

from orchestrator.actor import CI_VARIABLES
from orchestrator.approvals import contract
from orchestrator.approvals.contract import (
    Approval,
    ApprovalRequest,
    ApprovalStatus,
    Attachment,
    Decision,
    Note,
    Opening,
)
from orchestrator.approvals.wording import outcome_phrase
from orchestrator.errors import Refused
from providers.outcomes import INVALID_INPUT

CI_JOB = re.compile(rf" \(({'|'.join(CI_VARIABLES)}) .*")


def person(name: str) -> str:
    """Alice is the same person in any case, and when one of her CI jobs asks."""
    return CI_JOB.sub("", unicodedata.normalize("NFKC", name).casefold())


def people(names: Iterable[str]) -> set[str]:
    return {person(name) for name in names}


def not_requested(key: str) -> Refused:
    message = f"Nobody has requested the approval {key!r}. `cloudops approval list` shows the keys."
    return Refused(contract.NOT_REQUESTED, message)


def too_many_callers(key: str) -> Refused:
    return Refused(
        contract.TOO_MANY_CALLERS,
        f"The approval {key!r} has as many callers as it can take ({contract.MAX_CALLERS} at most, cancelled ones "
        "included). Ask again after the decision, or use another key.",
    )


def check_request(approval: Approval, request: ApprovalRequest) -> None:
    _check_subject(approval, request)
    if approval.ended:
        if approval.status is ApprovalStatus.APPROVED:
            _check_terms(request, [approval.decided_by or ""], [approval.input] if approval.input else [])
        return
    approvers = request.approvers
    if approval.status is ApprovalStatus.PENDING:
        approvers = approval.approvers
        _check_terms(request, approvers, approval.inputs)
    if approval.callers >= contract.MAX_CALLERS:
        raise too_many_callers(approval.key)
    if approvers and people(approvers) <= people([*approval.requesters, request.requester]):
        raise Refused(
            contract.SELF_APPROVAL,
            f"Nobody could approve {approval.key!r}: every approver would also be a requester. "
            "Name another approver, or have someone else ask.",
        )


def check_decision(approval: Approval, decision: Decision) -> None:
    check_pending(approval)
    who = decision.decided_by
    if decision.approved and person(who) in people(approval.requesters):
        raise Refused(contract.SELF_APPROVAL, f"{who} requested {approval.key!r}, so someone else must approve it.")
    if approval.approvers and person(who) not in people(approval.approvers):
        message = f"{who} may not decide {approval.key!r}. Ask one of: {', '.join(approval.approvers)}."
        raise Refused(contract.NOT_AN_APPROVER, message)
    must_choose = decision.approved and len(approval.inputs) > 1
    if (decision.input or must_choose) and decision.input not in approval.inputs:
        offer = f"needs one of these inputs: {', '.join(approval.inputs)}" if approval.inputs else "takes no input"
        raise Refused(INVALID_INPUT, f"The approval {approval.key!r} {offer}.")


def check_reminder(approval: Approval) -> None:
    check_pending(approval)
    if approval.reminders >= contract.MAX_REMINDERS:
        message = f"The approval {approval.key!r} has had its {contract.MAX_REMINDERS} reminders. Ask in person."
        raise Refused(contract.LIMIT_REACHED, message)


def check_attachment(approval: Approval, attachment: Attachment) -> None:
    """Passes for a note that is there already, so that a repeat is harmless."""
    _check_subject(approval, attachment)
    if note_of(attachment) in approval.notes:
        return
    _check_open(approval)
    if len(approval.notes) >= contract.MAX_NOTES:
        message = f"The approval {approval.key!r} already holds {contract.MAX_NOTES} notes, which is the limit."
        raise Refused(contract.LIMIT_REACHED, message)


def check_pending(approval: Approval) -> None:
    _check_open(approval)
    if approval.status is ApprovalStatus.UNREQUESTED:
        raise not_requested(approval.key)


def check_ended(approval: Approval) -> None:
    if not approval.ended:
        check_pending(approval)
        raise Refused(contract.NOT_DECIDED, f"The approval {approval.key!r} has no outcome yet. Wait for it first.")


def note_of(attachment: Attachment) -> Note:
    return Note(author=attachment.requester, note=attachment.note, link=attachment.link)


def _check_open(approval: Approval) -> None:
    if approval.ended:
        raise Refused(
            contract.ALREADY_DECIDED, f"The approval {approval.key!r} {outcome_phrase(approval)}. That stands."
        )


def _check_subject(approval: Approval, opening: Opening) -> None:
    if opening.subject != approval.subject:
        raise Refused(
            contract.SUBJECT_MISMATCH,
            f"The approval {approval.key!r} is for {approval.subject!r}, not {opening.subject!r}. Use another key.",
        )


def _check_terms(request: ApprovalRequest, approvers: list[str], inputs: list[str]) -> None:
    """A caller must never be handed a yes that its own request would not have allowed."""
    for name, wanted, actual in (
        ("approvers", people(request.approvers), people(approvers)),
        ("inputs", set(request.inputs), set(inputs)),
    ):
        if wanted and not (actual and actual <= wanted):
            raise Refused(
                contract.TERMS_MISMATCH,
                f"The approval {request.key!r} was first requested with other {name} than this request allows. "
                f"Give the same {name}, or use another key.",
            )
