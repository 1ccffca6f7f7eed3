"""Translates between the form of a change and the request that it stands for."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from pydantic import BaseModel, Field

from cloud_ops.release.last_release import LastRelease
from cloud_ops.release.watch_and_shift import Shift, Watch
from orchestrator.console.forms import WHOLE
from orchestrator.console.wording import for_a_page
from orchestrator.errors import Refused
from providers.durations import UNIT_SECONDS
from providers.outcomes import INVALID_INPUT, Notice
from runner.contract import OperationRequest

Verb = Literal["deploy", "promote", "rollback", "restart", "scale", "enable"]
VERBS: dict[Verb, str] = {
    "deploy": "Deploy",
    "promote": "Promote",
    "rollback": "Roll back",
    "restart": "Restart",
    "scale": "Scale",
    "enable": "Bring back",
}
A_LENGTH = "Write a length of time, such as 90s, 15m or 2h."
# By the start of the request's field: the form's own, and its words for a value that cannot be read.
FIELDS: dict[str, tuple[str, str | None]] = {
    "watch.duration": ("watch_for", A_LENGTH),
    "watch.alarms": ("alarms", None),
    "watch": ("kept", None),
    "shift.pause": ("pause", A_LENGTH),
    "shift.percentages": ("shift", "List rising percentages, such as 5, 25. Put manual after one to wait there."),
    "shift": ("shift", None),
    "desired": ("desired", "Give a whole number, 0 or more."),
    "min": ("min", "Give a whole number that is no more than the size."),
    "max": ("max", "Give a whole number that is no less than the size."),
    "image": ("image", None),
    "to": ("to", None),
}
# The refusals that a person may overrule, by ticking a box: its name, and the field that it stands beside.
OVERRULED_BY = {
    "KNOWN_BAD": ("allow_known_bad", "image"),
    "ALARM_ALREADY_FIRING": ("allow_firing", "alarms"),
    "ALREADY_ROLLED_BACK": ("further", "to"),
    "TRAFFIC_GUARD": ("force", "desired"),
}


class Proposal(BaseModel):
    """What a form asked for. It travels in the plan's address, and the ids of the plan and the run are made from it.

    So an address cannot show one plan and run another, and a second click finds the run that the first one started.
    Its values are as typed. The operation checks them, as it does the command line's.
    """

    verb: Verb
    account: str
    service: str
    # So that asking for the same thing tomorrow is a new run.
    nonce: str = ""
    provider: str | None = None
    ecs_cluster: str | None = None
    # One, or several with commas between them.
    region: str | None = None
    image: str | None = None
    # The account that a promotion takes its images from.
    source: str | None = None
    to: str | None = None
    group: str | None = None
    desired: str | None = None
    min: str | None = None
    max: str | None = None
    shift: str | None = None
    pause: str | None = None
    watch_for: str | None = None
    alarms: str | None = None
    # What the last release had that the form has no field for, as JSON.
    kept: str | None = Field(None, max_length=10_000)
    allow_known_bad: str | None = None
    allow_firing: str | None = None
    further: str | None = None
    force: str | None = None

    @property
    def fields(self) -> dict[str, str]:
        return self.model_dump(exclude_defaults=True)

    @property
    def ships(self) -> bool:
        return self.verb in ("deploy", "promote")

    @property
    def run_id(self) -> str:
        return f"{self.verb}-{hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:20]}"

    @property
    def plan_id(self) -> str:
        return f"plan-{self.run_id}"

    def request(self, **flags: Any) -> OperationRequest:
        regions = (self.region or "").replace(",", " ").split()
        where = {"account": self.account, "cloudProvider": self.provider, "regions": regions}
        if self.verb == "enable":
            bag = _given(where | {"serverGroupName": self.group})
            return OperationRequest(operation_type="enableServerGroup", stage_context=bag, **flags)
        own: dict[str, dict[str, Any]] = {
            "deploy": {"image": (self.image or "").split()},
            "promote": {"fromAccount": self.source},
            "rollback": {"to": self.to, "further": bool(self.further and not self.to)},
            "scale": {"desired": self.desired, "min": self.min, "max": self.max},
        }
        named = where | {"service": self.service, "ecsCluster": self.ecs_cluster} | own.get(self.verb, {})
        return OperationRequest(
            operation_type=f"{self.verb}Service",
            stage_context=(self._shipping() if self.ships else {}) | _given(named),
            force=self.verb == "scale" and bool(self.force),
            **flags,
        )

    def _shipping(self) -> dict[str, Any]:
        bag = kept_fields(self.kept)
        shift, watch = bag.pop("shift", {}), bag.pop("watch", {})
        if self.shift:
            steps = re.findall(r"[^\s,%]+", self.shift) or [self.shift]
            bag["shift"] = shift | _given({"percentages": steps, "pause": self.pause})
            bag.pop("strategy", None)
        alarms = [line.strip() for line in (self.alarms or "").splitlines() if line.strip()]
        if watch := watch | _given({"duration": self.watch_for, "alarms": alarms}):
            bag["watch"] = watch | _given({"allowFiring": bool(self.allow_firing)})
        return bag | _given({"allowKnownBad": bool(self.allow_known_bad)})


def as_last_released(last: LastRelease | None, regions: Sequence[str]) -> dict[str, str]:
    """The values with which the form of a deploy starts. `regions` are those that have the service."""
    rest = dict(last.fields or {}) if last else {}
    values: dict[str, str] = {}
    if "shift" in rest or rest.get("strategy") == "weighted":
        rest.pop("strategy", None)
        shift = Shift.model_validate(rest.get("shift", {}))
        values |= {"shift": ", ".join(map(str, shift.percentages or [100])), "pause": _as_typed(shift.pause)}
        rest["shift"] = _without(rest.get("shift", {}), "percentages", "pause")
    if "watch" in rest:
        watch = Watch.model_validate(rest["watch"])
        values |= {"watch_for": _as_typed(watch.duration), "alarms": "\n".join(watch.alarms)}
        rest["watch"] = _without(rest["watch"], "duration", "alarms")
    # Their order is worth keeping. That it went to only some of them is not.
    if len(regions) < 2 or {region for wave in rest.get("regions", []) for region in wave} != set(regions):
        rest.pop("regions", None)
    return values | ({"kept": json.dumps(_given(rest))} if _given(rest) else {})


def kept_fields(text: str | None) -> dict[str, Any]:
    try:
        kept = json.loads(text or "{}")
    except (ValueError, RecursionError):
        kept = None
    if not (isinstance(kept, dict) and all(isinstance(kept.get(key, {}), dict) for key in ("shift", "watch"))):
        raise Refused(INVALID_INPUT, "The address is not whole. Start again from the service's page.")
    return kept


def kept_in_words(text: str) -> Iterator[str]:
    """For what `as_last_released` gave."""
    kept = kept_fields(text)
    watch, shift = kept.pop("watch", {}), kept.pop("shift", {})
    yield from (f"the check {check['name']}" for check in watch.pop("checks", []))
    if waves := kept.pop("regions", None):
        yield ", then ".join(" with ".join(wave) for wave in waves)
    for key, value in (kept | shift | watch).items():
        shown = (
            ", ".join(map(str, value))
            if isinstance(value, list)
            else {True: "yes", False: "no"}[value]
            if isinstance(value, bool)
            else value
        )
        yield f"{re.sub(r'(?=[A-Z])', ' ', key).lower()}: {shown}"


def mistakes_of(verb: Verb, errors: Sequence[Notice]) -> tuple[dict[str, str], list[str]]:
    """Why a plan failed, by field, and the boxes with which a person could overrule that."""
    mistakes: dict[str, str] = {}
    boxes = []
    for error in errors:
        field = "shift.percentages" if "percentages should" in error.message else error.field or ""
        name, words = next((each for key, each in FIELDS.items() if f"{field}.".startswith(f"{key}.")), (WHOLE, None))
        if error.code in OVERRULED_BY and (error.code != "TRAFFIC_GUARD" or verb == "scale"):
            box, name = OVERRULED_BY[error.code]
            boxes.append(box)
        elif error.code == "AMBIGUOUS" and name == "to":
            words = f"{for_a_page(error.message)} Choose the version to go back to."
        message = words if words and error.code in (INVALID_INPUT, "AMBIGUOUS") else for_a_page(error.message)
        mistakes[name] = " ".join(dict.fromkeys(filter(None, [mistakes.get(name), message])))
    return mistakes, boxes


def _as_typed(seconds: float) -> str:
    unit = next((unit for unit, size in UNIT_SECONDS.items() if seconds and seconds % size == 0), "s")
    return f"{seconds / UNIT_SECONDS[unit]:.10g}{unit}"


def _without(values: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key not in keys}


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}
