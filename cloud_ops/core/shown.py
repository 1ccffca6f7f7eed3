"""What a plan showed a person. The run that they then confirm or approve may do no more."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel

from providers.versions import Version

PLAN_CHANGED = "PLAN_CHANGED"


class Intent(BaseModel):
    """What an operation means to do to a service, or to one of its groups, in one region."""

    region: str
    name: str
    # Where it goes, if that is known before it is made.
    version: Version | None = None
    # When the version that it replaces was asked for.
    replaces_since: datetime | None = None
    # The units of capacity that it takes out of service, and puts nothing in the place of.
    removes: int = 0
    # Whether it is a group that the operation chose to shrink, disable or destroy. No other may then take its place.
    chosen: bool = False


class Shown(BaseModel):
    # When the change was asked for.
    at: datetime
    # None where the person saw no plan, as with a pipeline's judgment.
    intents: list[Intent] | None = None
    images: list[str] | None = None

    @classmethod
    def in_plan(cls, output: Mapping[str, Any], at: datetime) -> Self:
        """From a plan's output, which leaves it out where the plan ships and removes nothing."""
        return cls.model_validate(output.get("shown") or {"at": at, "intents": [], "images": []})

    def objection_to(self, intent: Intent) -> str | None:
        where = f"{intent.name} in {intent.region}"
        if objection := self._objection_to_destination(intent, where):
            return objection
        if intent.replaces_since and intent.replaces_since > self.at:
            return f"{where} has been given another version since this was asked for, and this would replace that"
        return None

    def _objection_to_destination(self, intent: Intent, where: str) -> str | None:
        if self.intents is None:
            return None
        here = [each for each in self.intents if each.region == intent.region]
        shown = next((each.version for each in here if each.version and each.name == intent.name), None)
        if (intent.chosen and intent.name not in (each.name for each in here)) or (intent.version and shown is None):
            return f"It would now change {where}, which the plan left as it was"
        if intent.version is None or shown is None or shown.same_as(intent.version):
            return None
        if shown.has_images_of(intent.version):
            return f"The settings that {where} would run with have changed"
        return f"{where} would now get {_images(intent.version)}, not {_images(shown)}"

    def objection_to_images(self, images: list[str]) -> str | None:
        unseen = sorted(set(images) - set(self.images)) if self.images is not None else []
        return f"It would now ship {', '.join(unseen)}" if unseen else None

    def objection_to_plan(self, plan: Self) -> str | None:
        """`plan` is the same operation's, made now."""
        before, now = self._removals(), plan._removals()
        more = [
            f"It would now take {units} out of service in {region}, not {before[region]}"
            for region, units in now.items()
            if units > before[region]
        ]
        objections = [*map(self.objection_to, plan.intents or []), self.objection_to_images(plan.images or []), *more]
        return next(filter(None, objections), None)

    def _removals(self) -> Counter[str]:
        removals: Counter[str] = Counter()
        for intent in self.intents or []:
            removals[intent.region] += intent.removes
        return removals


def _images(version: Version) -> str:
    return ", ".join(
        f"{each.name}@{each.digest}" if each.digest and "@" not in each.name else each.name for each in version.images
    )
