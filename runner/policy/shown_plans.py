"""Holds a run to what was shown to whoever confirmed, judged or approved it."""

from collections.abc import Iterable
from datetime import datetime

from cloud_ops.core.shown import PLAN_CHANGED, Intent, Shown
from providers.outcomes import OperationFailed


class ShownPlans:
    def __init__(self, shown: list[Shown]) -> None:
        self.shown = shown
        # How the plan has changed since. It is raised from inside the operation, which then records its refusal.
        self._objection: str | None = None
        # The run's own intents so far. They stand in for the plan, if that could not be made again.
        self._unplanned: list[Intent] | None = []

    @property
    def plans(self) -> list[Shown]:
        """A pipeline's judgment shows no plan."""
        return [each for each in self.shown if each.intents is not None]

    def planned_again(self, plan: Shown) -> None:
        self._unplanned, self._objection = None, self._objection_to(plan)

    def check_intent(self, intent: Intent, asked_at: datetime) -> None:
        self.refuse_if_changed(each.objection_to(intent) for each in self.shown)
        if self._unplanned is not None:
            self._unplanned.append(intent)
            self.refuse_if_changed([self._objection_to(Shown(at=asked_at, intents=self._unplanned))])

    def check_images(self, images: list[str]) -> None:
        self.refuse_if_changed(each.objection_to_images(images) for each in self.shown)

    def refuse_if_changed(self, objections: Iterable[str | None] = ()) -> None:
        if objection := self._objection or next(filter(None, objections), None):
            raise OperationFailed(PLAN_CHANGED, f"{objection}. That is not what was shown, so run it again.")

    def _objection_to(self, plan: Shown) -> str | None:
        return next(filter(None, (each.objection_to_plan(plan) for each in self.plans)), None)
