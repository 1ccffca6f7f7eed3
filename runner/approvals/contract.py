"""The service on the wire. Callers in other namespaces and languages depend on these names, so they only ever grow."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Self

from pydantic import ConfigDict, Field, StrictBool, StringConstraints, model_validator

from runner.contract import OMITTED, Wire
from runner.identity import Identity

ENDPOINT = "cloudops-approvals"

# Temporal's own default limit on the callbacks of one workflow.
MAX_CALLERS = 32
MAX_NOTES = 50
MAX_REMINDERS = 1000
MAX_CHANNELS = 10
MAX_NAME = 200
MAX_SUBJECT = 1000
MAX_INSTRUCTIONS = 10_000
DAY_SECONDS = 24 * 3600
DEFAULT_EXPIRY_SECONDS = 3 * DAY_SECONDS
MAX_EXPIRY_SECONDS = 365 * DAY_SECONDS

NOT_REQUESTED = "NOT_REQUESTED"
NOT_DECIDED = "NOT_DECIDED"
ALREADY_DECIDED = "ALREADY_DECIDED"
SUBJECT_MISMATCH = "SUBJECT_MISMATCH"
TERMS_MISMATCH = "TERMS_MISMATCH"
NOT_AN_APPROVER = "NOT_AN_APPROVER"
SELF_APPROVAL = "SELF_APPROVAL"
TOO_MANY_CALLERS = "TOO_MANY_CALLERS"
LIMIT_REACHED = "LIMIT_REACHED"
NOT_SIGNED_IN = "NOT_SIGNED_IN"

# No control or invisible characters, with which two names could look alike.
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME, pattern=r"^\P{C}*$")]
Names = Annotated[list[Name], Field(max_length=100)]
Subject = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_SUBJECT)]
Instructions = Annotated[str, Field(max_length=MAX_INSTRUCTIONS)]
Remark = Annotated[str, Field(max_length=2000)]
Link = Annotated[str, Field(max_length=2000, pattern=r"^https?://\S+$")]


def requester_name(actor: str) -> str:
    """Any text, as a name that the service accepts."""
    return "".join(char if char.isprintable() else " " for char in actor.strip()[:MAX_NAME]).strip() or "unknown"


class Input(Wire):
    # A misspelt `approvers` must not open the approval to everyone.
    model_config = ConfigDict(extra="forbid")

    key: Name


class Opening(Input):
    """Enough to start an approval."""

    requester: Name
    subject: Subject


class ApprovalScope(Wire):
    """Whose approval it is, and what a yes allows in the `accounts` whose policy requires one."""

    # The id of the operation or pipeline.
    run: str
    accounts: list[str]
    images: list[str] = []
    commands: list[str] = []
    # Of a pipeline: as in its `ApprovalSubject`.
    stages: list[str] = []
    subjects: list[str] = []
    skipped: list[str] = []
    # The policy itself is asking, so `approvers` are its patterns. Otherwise this is a judgment that may count.
    required: bool = False
    verified_only: bool = False
    # Of a judgment: the accounts that it holds up, in every pipeline that waits for it. `*` is all of them.
    pipeline_accounts: Annotated[list[str] | None, OMITTED] = None


class ApprovalRequest(Opening):
    instructions: Instructions | None = None
    approvers: Names = []
    inputs: Names = []
    channels: Annotated[list[Annotated[str, Field(max_length=MAX_NAME)]], Field(max_length=MAX_CHANNELS)] = []
    expires_in_seconds: Annotated[float, Field(gt=0, le=MAX_EXPIRY_SECONDS, strict=True)] = DEFAULT_EXPIRY_SECONDS
    withdraw_on_cancel: StrictBool = False
    scope: ApprovalScope | None = None


class Attachment(Opening):
    note: Remark | None = None
    link: Link | None = None

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if not (self.note or self.link):
            raise ValueError("give a note, a link or both")
        return self


class Reminder(Input):
    pass


class Lookup(Input):
    pass


class Decision(Input):
    approved: StrictBool
    decided_by: Name
    reason: Remark | None = None
    input: Name | None = None
    # Set by `cloudops serve`, for a caller who has signed in. `decided_by` is then the same name.
    identity: Identity | None = None
    # Who sent it, where that is not `decided_by`.
    submitted_by: Name | None = None


class OutcomeNotice(Input):
    # By default, whoever asked first.
    requester: Name | None = None
    # By default, the id of the Nexus request.
    request_id: Name | None = None


class ApprovalStatus(StrEnum):
    UNREQUESTED = "UNREQUESTED"
    PENDING = "PENDING"
    APPROVED = "APPROVED"
    DENIED = "DENIED"
    EXPIRED = "EXPIRED"
    WITHDRAWN = "WITHDRAWN"


class Note(Wire):
    author: str
    note: str | None = None
    link: str | None = None


class ApprovalSummary(Wire):
    key: str
    subject: str
    status: ApprovalStatus = ApprovalStatus.UNREQUESTED
    requesters: list[str] = []
    requested_at: datetime | None = None
    expires_at: datetime | None = None
    decided_by: str | None = None
    decided_at: datetime | None = None

    @property
    def ended(self) -> bool:
        return self.status not in (ApprovalStatus.UNREQUESTED, ApprovalStatus.PENDING)


class Approval(ApprovalSummary):
    reason: str | None = None
    input: str | None = None
    instructions: str | None = None
    approvers: list[str] = []
    inputs: list[str] = []
    notes: list[Note] = []
    reminders: int = 0
    callers: int = 0
    scope: Annotated[ApprovalScope | None, OMITTED] = None
    # As on the decision.
    identity: Annotated[Identity | None, OMITTED] = None
    submitted_by: Annotated[str | None, OMITTED] = None
