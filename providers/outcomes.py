"""What a step or an operation can report."""

from collections.abc import Iterable
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

INVALID_INPUT = "INVALID_INPUT"


class Notice(BaseModel):
    """An error or a warning: a stable code, what to do, and the field to blame."""

    model_config = ConfigDict(frozen=True)

    code: str
    message: str
    field: str | None = None


class Change(BaseModel):
    """Something done to one resource. `detail` gives its before and after."""

    model_config = ConfigDict(frozen=True)

    type: str
    account: str
    region: str
    name: str
    detail: str

    def noting(self, remark: str) -> Self:
        return self.model_copy(update={"detail": f"{self.detail} ({remark})"})


class OperationFailed(Exception):
    """A business failure: trying again would give the same answer."""

    def __init__(self, code: str, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.notices = [Notice(code=code, message=message, field=field)]
        # Set when the failing write is known to have had no effect, so that it needs no undo.
        self.untouched = False
        # What a step saw as it failed, as JSON, for an output that would otherwise have to read it again.
        self.evidence: Any = None

    @classmethod
    def of(cls, notices: Iterable[Notice]) -> Self:
        distinct = list(dict.fromkeys(notices))
        failure = cls(distinct[0].code, " ".join(notice.message for notice in distinct))
        failure.notices = distinct
        return failure


class NotYet(Exception):
    """The cloud is not ready for this step. It is retried for `busy_seconds`, then the operation fails."""


def invalid(field: str | None, message: str) -> Notice:
    return Notice(code=INVALID_INPUT, message=message, field=field)
