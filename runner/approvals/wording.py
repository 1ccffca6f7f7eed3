"""What people are told about an approval."""

import shlex
from datetime import datetime

from runner.approvals.contract import Approval, ApprovalStatus


def moment(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC" if time else ""


def outcome_phrase(approval: Approval) -> str:
    """Finishes a sentence that starts with the approval."""
    if approval.status is ApprovalStatus.EXPIRED:
        return f"expired at {moment(approval.expires_at)} with no decision"
    if approval.status is ApprovalStatus.WITHDRAWN:
        return f"was withdrawn at {moment(approval.decided_at)}, when its caller was cancelled"
    details = "".join(f" ({each})" for each in (approval.input, approval.reason) if each)
    typed = f", as typed by {approval.submitted_by}" if approval.submitted_by else ""
    return f"was {approval.status.lower()} by {approval.decided_by} at {moment(approval.decided_at)}{details}{typed}"


def approve_command(key: str) -> str:
    return f"cloudops approval approve {shlex.quote(key)}"


def request_message(approval: Approval) -> list[str]:
    heading = f"Reminder {approval.reminders}, approval still needed" if approval.reminders else "Approval needed"
    return [
        f"{heading}: {approval.subject}",
        f"Requested by {', '.join(approval.requesters)}. Expires at {moment(approval.expires_at)}.",
        f"Instructions: {approval.instructions}" if approval.instructions else "",
        f"Approvers: {', '.join(approval.approvers)}" if approval.approvers else "",
        f"Choose an --input: {', '.join(approval.inputs)}" if approval.inputs else "",
        f"To approve: {approve_command(approval.key)}",
    ]


def outcome(approval: Approval) -> list[str]:
    return [f"The approval {approval.key} {outcome_phrase(approval)}.", f"Subject: {approval.subject}"]


def outcome_for(requester: str, approval: Approval) -> list[str]:
    return [f"For {requester}: your request {approval.key} {outcome_phrase(approval)}.", f"Subject: {approval.subject}"]
