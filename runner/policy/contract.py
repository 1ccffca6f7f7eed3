"""Freezes and refusals, on the wire."""

from datetime import datetime
from typing import Annotated

from pydantic import AwareDatetime, ConfigDict, Field, StringConstraints

from runner.approvals.wording import moment
from runner.contract import Justification, Wire
from runner.identity import Identity

FROZEN = "FROZEN"
NOT_ALLOWED = "NOT_ALLOWED"
NOT_APPROVED = "NOT_APPROVED"
APPROVAL_DENIED = "APPROVAL_DENIED"

# One workflow for the namespace. Its memo lists the freezes that people have set, so any client can read them.
FREEZES_WORKFLOW = "Freezes"
LIST_WORKFLOW = "DescribeFreezes"
FREEZES_ID = "freezes"
FREEZES_MEMO = "freezes"
MAX_FREEZE_SECONDS = 366 * 24 * 3600

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=255, pattern=r"^\P{C}*$")]


class Freeze(Wire):
    account: str
    # It holds under every name of this AWS account.
    account_id: str
    # None for the whole account.
    service: str | None = None
    reason: str
    # None for one that the settings schedule.
    by: str | None = None
    since: datetime
    # None until someone lifts it.
    until: datetime | None = None

    def holds_at(self, now: datetime) -> bool:
        return self.until is None or now < self.until

    @property
    def subject(self) -> str:
        return f"the service {self.service} in {self.account}" if self.service else f"the account {self.account}"

    def sentence(self) -> str:
        until = f"until {moment(self.until)}" if self.until else "until someone unfreezes it"
        by = f" by {self.by}" if self.by else ""
        return f"{self.subject.replace('the', 'The', 1)} is frozen{by} {until} ({self.reason})."


class FreezeList(Wire):
    freezes: list[Freeze] = []


class FreezeChange(Wire):
    model_config = ConfigDict(extra="forbid")

    account: Name
    service: Name | None = None
    reason: Justification | None = None
    actor: str | None = None
    # Set by `cloudops serve`, for a caller who has signed in.
    identity: Identity | None = None


class UnfreezeRequest(FreezeChange):
    # Lift only the freeze that began at this time.
    since: AwareDatetime | None = None


class FreezeRequest(FreezeChange):
    reason: Justification
    # None until someone lifts it.
    seconds: Annotated[float, Field(gt=0, le=MAX_FREEZE_SECONDS)] | None = None


class Unfrozen(Wire):
    lifted: list[Freeze]
    # What still holds in the account: another service's freeze, or a scheduled one.
    remaining: list[Freeze]
