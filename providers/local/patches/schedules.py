"""Scheduled actions fire, on auto scaling groups and on ECS services. moto only stores them.

Sources: the Auto Scaling guide's "Scheduled scaling", and botocore's PutScheduledUpdateGroupAction and
PutScheduledAction. A cron expression that uses L, W or # in a way that cronsim lacks never fires.
"""

import re
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError
from moto.applicationautoscaling.models import ApplicationAutoscalingBackend
from moto.autoscaling.exceptions import ValidationError
from moto.autoscaling.responses import AutoScalingResponse
from moto.core.exceptions import ServiceException
from moto.core.responses import ActionResult, EmptyResult

from providers.local.patches import replaces, wraps
from providers.local.patches.ecs_scaling import DESIRED_COUNT, scale_service
from providers.local.patches.group_members import is_live, runs
from providers.local.patches.group_scaling import asked_about, rule_arn
from providers.local.patches.groups import named_group
from providers.local.simulation import simulation

SIZES = {"MinSize", "MaxSize", "DesiredCapacity"}


def _aware(time: datetime | float | None) -> datetime | None:
    if isinstance(time, int | float):
        return datetime.fromtimestamp(time, UTC)
    return time and (time if time.tzinfo else time.replace(tzinfo=UTC))


def _occurrence(expression: str, zone: str | None, after: datetime) -> datetime | None:
    found = next(CronSim(expression, after.astimezone(ZoneInfo(zone or "UTC"))), None)
    return found and found.astimezone(UTC)


def _at(when: datetime, *call: Any) -> None:
    simulation.after((when - simulation.now()).total_seconds(), *call)


@replaces(AutoScalingResponse)
def put_scheduled_update_group_action(self: Any) -> ActionResult:
    """A start in the past is refused, as is one that another action has."""
    group, action = named_group(self), dict(self.params)
    name, start = action["ScheduledActionName"], _aware(action.get("StartTime"))
    if not SIZES & set(action):
        raise ValidationError("At least one of max size, min size or desired capacity must be specified.")
    if start and start < simulation.now():
        raise ValidationError("Given start time is in the past")
    try:
        first = _next_for_group(action)
    except (CronSimError, ZoneInfoNotFoundError):
        raise ValidationError(f"Given recurrence string: {action['Recurrence']} is invalid") from None
    action |= {"StartTime": start or first, "EndTime": _aware(action.get("EndTime"))}
    taken = {other["StartTime"] for key, other in group.scheduled_actions.items() if key != name} - {None}
    if action["StartTime"] in taken and (start or simulation.unknowns.recurrences_collide):
        raise ServiceException("AlreadyExists", "Scheduled action with this scheduled start time already exists")
    action["ScheduledActionARN"] = rule_arn(group, "scheduledUpdateGroupAction", "scheduledActionName", name)
    group.scheduled_actions[name] = action
    if action["StartTime"]:
        _at(action["StartTime"], _fire_on_group, group, action)
    return EmptyResult()


def _next_for_group(action: dict[str, Any]) -> datetime | None:
    recurrence = action.get("Recurrence")
    return _occurrence(recurrence, action.get("TimeZone"), simulation.now()) if recurrence else None


def _fire_on_group(group: Any, action: dict[str, Any]) -> None:
    """Its StartTime moves on to the next occurrence. With none left, it is no longer listed."""
    name = action["ScheduledActionName"]
    if not is_live(group) or group.scheduled_actions.get(name) is not action:
        return
    minimum, maximum = action.get("MinSize", group.min_size), action.get("MaxSize", group.max_size)
    desired = action.get("DesiredCapacity", min(max(group.desired_capacity, minimum), maximum))
    if runs(group, "ScheduledActions") and minimum <= desired <= maximum:
        group.min_size, group.max_size = minimum, maximum
        group.set_desired_capacity(desired)
    action["StartTime"] = following = _next_for_group(action)
    if following and following <= (action["EndTime"] or following):
        _at(following, _fire_on_group, group, action)
    else:
        del group.scheduled_actions[name]


@replaces(AutoScalingResponse)
def describe_scheduled_actions(self: Any) -> ActionResult:
    names = self._get_param("ScheduledActionNames")
    actions = [each for group in asked_about(self) for each in group.scheduled_actions.values()]
    chosen = [each for each in actions if not names or each["ScheduledActionName"] in names]
    return ActionResult({"ScheduledUpdateGroupActions": chosen})


@replaces(AutoScalingResponse)
def delete_scheduled_action(self: Any) -> ActionResult:
    if named_group(self).scheduled_actions.pop(self.params["ScheduledActionName"], None) is None:
        raise ValidationError("Scheduled action name not found")
    return EmptyResult()


@replaces(AutoScalingResponse, "batch_put_scheduled_update_group_action")
@replaces(AutoScalingResponse, "batch_delete_scheduled_action")
def batch_of_scheduled_actions(self: Any) -> ActionResult:
    raise NotImplementedError("put or delete scheduled actions one at a time")


@wraps(ApplicationAutoscalingBackend)
def put_scheduled_action(original: Any, self: Any, **given: Any) -> None:
    original(self, **given)
    key = (given["resource_id"], given["scheduled_action_name"])
    for action in self.scheduled_actions:
        if (action.resource_id, action.scheduled_action_name) == key and action.scalable_dimension == DESIRED_COUNT:
            _plan_for_service(self, action)


def _plan_for_service(backend: Any, action: Any) -> None:
    now = simulation.now()
    action.due = due = _next_for_service(action.schedule, action.timezone, max(_aware(action.start_time) or now, now))
    if due and now < due <= (_aware(action.end_time) or due):
        _at(due, _fire_on_service, backend, action, due)


def _next_for_service(schedule: str, zone: str | None, after: datetime) -> datetime | None:
    if found := re.fullmatch(r"at\((.+)\)", schedule):
        return datetime.fromisoformat(found[1]).replace(tzinfo=ZoneInfo(zone or "UTC"))
    if found := re.fullmatch(r"rate\((\d+) (minute|hour|day)s?\)", schedule):
        return after + timedelta(**{f"{found[2]}s": int(found[1])})
    if found := re.fullmatch(r"cron\(((?:\S+ ){4})(\S+) \S+\)", schedule.replace("?", "*")):
        # AWS counts the days of the week from 1, and cron from 0. The year is not looked at.
        weekdays = re.sub(r"(?<![#/])\d", lambda day: str(int(day[0]) - 1), found[2])
        try:
            return _occurrence(found[1] + weekdays, zone, after)
        except CronSimError:
            return None
    return None


def _fire_on_service(backend: Any, action: Any, due: datetime) -> None:
    target = backend.targets.get(DESIRED_COUNT, {}).get(action.resource_id)
    if target is None or action not in backend.scheduled_actions or action.due != due:
        return
    if not (target.suspended_state or {}).get("ScheduledScalingSuspended"):
        target.min_capacity = action.scalable_target_action.get("MinCapacity", target.min_capacity)
        target.max_capacity = action.scalable_target_action.get("MaxCapacity", target.max_capacity)
        scale_service(backend, action.resource_id)
    _plan_for_service(backend, action)
