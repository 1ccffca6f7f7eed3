"""How a service was last deployed, kept in its record so that the next deploy can be offered the same safeguards."""

import json
from datetime import datetime
from itertools import chain
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

# The record must fit in one parameter, and a watch may have long queries.
MAX_KEPT_CHARACTERS = 2000
# Of a deploy's request: how it ships, as against what.
SHIPPING_FIELDS = {
    *("regions", "strategy", "shift", "watch", "target_percentages", "max_remaining_asgs"),
    *("delay_before_disable_sec", "scale_down", "delay_before_scale_down_sec"),
}


class LastRelease(BaseModel):
    model_config = ConfigDict(frozen=True)

    at: datetime
    # As a request spells them. None if they were too long to keep.
    fields: dict[str, Any] | None = None
    # How many tasks it ran first. Their commands may hold a secret, and are not kept.
    tasks: int = 0

    @classmethod
    def of(cls, request: BaseModel, at: datetime, tasks: int, earlier: "LastRelease | None") -> Self:
        """Leave to ship past a firing alarm was for that release alone.

        One that goes to only some of the regions says nothing of their order, so it keeps that of the `earlier` one.
        """
        fields = request.model_dump(
            mode="json",
            by_alias=True,
            exclude_defaults=True,
            include=SHIPPING_FIELDS,
            exclude={"watch": {"allow_firing"}},
        )
        order = (earlier.fields or {}).get("regions", []) if earlier else []
        if fields.get("regions") and set(chain(*fields["regions"])) < set(chain(*order)):
            fields["regions"] = order
        return cls(at=at, fields=fields if len(json.dumps(fields)) <= MAX_KEPT_CHARACTERS else None, tasks=tasks)
