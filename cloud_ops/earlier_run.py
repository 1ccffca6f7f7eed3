"""What a retry is told about the run that it follows."""

from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from providers.outcomes import Change


class EarlierRun(BaseModel):
    """The lasting part of a run of the same request that did not succeed. A retry finishes it, and never repeats it."""

    model_config = ConfigDict(frozen=True, alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True)

    # Empty unless some of the work had committed.
    output: dict[str, Any] = {}
    left_behind: list[Change] = []

    def __bool__(self) -> bool:
        return bool(self.output or self.left_behind)
