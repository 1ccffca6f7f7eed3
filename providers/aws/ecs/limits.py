"""A service's own rules for a deployment, and the changes to them that a run borrows.

The record of a borrowed rule holds numbers only, so `alarms` is 1 where deployment alarms are on.
"""

from collections.abc import Mapping
from typing import Any

FLOOR, CEILING, ALARMS, BAKE = "minimumHealthyPercent", "maximumPercent", "alarms", "bakeTimeInMinutes"
# The minutes between two steps of a canary or linear strategy, and by strategy its table, its key and its default.
STEP_WAIT = "stepWaitInMinutes"
STEP_WAITS = {
    "CANARY": ("canaryConfiguration", "canaryBakeTimeInMinutes", 10),
    "LINEAR": ("linearConfiguration", "stepBakeTimeInMinutes", 6),
}
# ECS works a bake time out from the alarms' periods, and says only that it is shorter than this.
USUAL_BAKE_MINUTES = 5

Configuration = Mapping[str, Any]


def limits_of(configuration: Configuration) -> dict[str, int]:
    table, key, usual = STEP_WAITS.get(configuration.get("strategy", ""), ("", "", 0))
    return {
        STEP_WAIT: configuration.get(table, {}).get(key, usual),
        FLOOR: configuration.get(FLOOR, 100),
        CEILING: configuration.get(CEILING, 200),
        ALARMS: int(configuration.get(ALARMS, {}).get("enable", False)),
        BAKE: configuration.get(BAKE, 0),
    }


def with_limits(configuration: Configuration, limits: Mapping[str, int]) -> dict[str, Any]:
    changed = {**configuration, **limits}
    if ALARMS in limits:
        changed[ALARMS] = {**configuration[ALARMS], "enable": bool(limits[ALARMS])}
    if changed.pop(STEP_WAIT, None) is not None and (place := STEP_WAITS.get(configuration.get("strategy", ""))):
        changed[place[0]] = {**configuration.get(place[0], {}), place[1]: limits[STEP_WAIT]}
    return changed


def given_back(configuration: Configuration, borrowed: Mapping[str, int], own: Mapping[str, int]) -> dict[str, Any]:
    """The service's own rules, unless someone has set others since they were borrowed."""
    removed = ALARMS in own and not configuration.get(ALARMS, {}).get("alarmNames")
    as_left = borrowed.items() <= limits_of(configuration).items()
    own = {key: value for key, value in own.items() if not (removed and key == ALARMS)}
    return with_limits(configuration, own if as_left else {})


def bake_seconds(configuration: Configuration) -> int:
    """For how long, at most, ECS keeps a deployment open once its tasks have been replaced."""
    limits = limits_of(configuration)
    return 60 * (limits[BAKE] or USUAL_BAKE_MINUTES * limits[ALARMS])


def without_alarms(configuration: Configuration) -> dict[str, int]:
    """What to borrow so that ECS neither judges a deployment by its alarms nor bakes it, at any step."""
    return {key: 0 for key in (ALARMS, BAKE, STEP_WAIT) if limits_of(configuration)[key]}


def can_start_first(configuration: Configuration, desired: int) -> bool:
    """ECS rounds the ceiling down."""
    return desired * limits_of(configuration)[CEILING] // 100 > desired


def can_stop_first(configuration: Configuration, desired: int) -> bool:
    """ECS rounds the floor up."""
    return desired * limits_of(configuration)[FLOOR] <= (desired - 1) * 100
