"""The options that say how carefully a version is shipped. `deploy` and `promote` share them."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from orchestrator.errors import Refused
from orchestrator.files.service_file import listed
from providers.outcomes import INVALID_INPUT

VariablesOption = Annotated[
    list[str] | None, typer.Option(metavar="NAME=VALUE", help="The value of ${var.NAME}. May be repeated.")
]


@dataclass(frozen=True)
class GuardOptions:
    strategy: Annotated[
        str | None, typer.Option(help="By default in place, or redblack for numbered groups like shop-v001.")
    ] = None
    watch_alarm: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Undo the deploy if this alarm fires. May be repeated.")
    ] = None
    allow_firing: Annotated[
        bool, typer.Option("--allow-firing", help="Ship a fix though every alarm of the watch is firing already.")
    ] = False
    watch_for: Annotated[str | None, typer.Option(metavar="DURATION", help="How long to watch, as in 15m.")] = None
    shift: Annotated[
        str | None,
        typer.Option(metavar="5,25", help="Move the traffic in these percentages. A step of `manual` waits for you."),
    ] = None
    allow_known_bad: Annotated[
        bool, typer.Option("--allow-known-bad", help="Deploy it even if it was rolled back or failed its watch.")
    ] = False


def apply_guards(bag: dict[str, Any], given: GuardOptions) -> None:
    """Of several services, a watch or a shift is amended for those that have one, and otherwise added to all."""

    def having(key: str) -> list[dict[str, Any]]:
        return [each for each in (bag, *listed(bag)) if key in each]

    def parts(key: str) -> list[dict[str, Any]]:
        return [part(each, key) for each in having(key) or [bag]]

    for watch in parts("watch") if given.watch_alarm else []:
        own = watch.get("alarms") or []
        watch["alarms"] = [*(own if isinstance(own, list) else [own]), *(given.watch_alarm or [])]
    for watch in parts("watch") if given.allow_firing and having("watch") else []:
        watch["allowFiring"] = True
    for watch in parts("watch") if given.watch_for is not None else []:
        watch["duration"] = given.watch_for
    if given.shift is not None:
        for shift in parts("shift"):
            shift["percentages"] = [each.strip().removesuffix("%") for each in given.shift.split(",")]
    for key, value in (("strategy", given.strategy), ("allowKnownBad", given.allow_known_bad or None)):
        for each in [bag, *having(key)] if value is not None else []:
            each[key] = value


def part(bag: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(found := bag.setdefault(key, {}), dict):
        raise Refused(INVALID_INPUT, f"{key} should be an object.")
    return found
