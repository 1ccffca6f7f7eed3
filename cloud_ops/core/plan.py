"""What a plan lists."""

from pydantic import BaseModel

from providers.outcomes import Change


class PlannedWrite(Change):
    # None when the write cannot be undone.
    undo: str | None
    destructive: bool


class PlannedWait(BaseModel):
    # How many of the plan's writes come before it.
    after: int
    text: str


class PlannedApproach(BaseModel):
    """How a release would go out in one region, in sentences for a person."""

    region: str
    name: str
    ships: str
    # None for a rollback, which is never watched.
    watched: str | None = None
