"""Alarms evaluate each minute, keep a history, and drive scaling policies. In moto they never change by themselves.

Sources: botocore's PutMetricAlarm, PutCompositeAlarm, SetAlarmState, DescribeAlarms and DescribeAlarmHistory, and the
CloudWatch guide's "Using Amazon CloudWatch alarms". An alarm on a metric expression sees no data.
"""

import json
import operator
from collections.abc import Callable
from datetime import UTC, timedelta
from typing import Any

from moto.cloudwatch.exceptions import ResourceNotFound, ValidationError
from moto.cloudwatch.models import CloudWatchBackend
from moto.cloudwatch.responses import CloudWatchResponse
from moto.core.responses import ActionResult, EmptyResult

from providers.local.patches import alarm_rules, replaces, wraps
from providers.local.patches.metric_data import SeriesKey, is_supplied, measure
from providers.local.patches.policy_actions import apply_policy
from providers.local.simulation import simulation

COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "GreaterThanOrEqualToThreshold": operator.ge,
    "GreaterThanThreshold": operator.gt,
    "LessThanThreshold": operator.lt,
    "LessThanOrEqualToThreshold": operator.le,
}
ACTIONS = {"ALARM": "alarm_actions", "OK": "ok_actions", "INSUFFICIENT_DATA": "insufficient_data_actions"}
STATE = ("state_value", "state_reason", "state_reason_data", "state_updated_timestamp", "state_transitioned_timestamp")


def wake(backend: Any) -> None:
    """Has the region's alarms evaluated at the next round. Rounds stop while no alarm could change or act."""
    if backend.alarms and not getattr(backend, "round_is_due", False):
        backend.round_is_due = True
        simulation.after(simulation.delays.alarm, _round, backend)


def hold(backend: Any, name: str, state: str | None) -> None:
    """Keeps the alarm in that state, as if its metric said so. With None, its metric decides again."""
    alarm = backend.alarms[name]
    alarm.held = state
    if state:
        _enter(backend, alarm, state, "Threshold Crossed")
    wake(backend)


def _round(backend: Any) -> None:
    backend.round_is_due = False
    for alarm in [each for each in backend.alarms.values() if each.rule is None]:
        values = _datapoints(backend, alarm)
        latest = next((each for each in reversed(values) if each is not None), None)
        state = alarm.held or _verdict(alarm, values)
        if state == alarm.state_value:
            # An Auto Scaling action is repeated for each minute that the alarm stays in its state.
            _act(backend, alarm, latest)
        else:
            _enter(backend, alarm, state, "Threshold Crossed" if latest is not None else "No datapoints", latest)
        drives_a_policy = any(":scalingPolicy:" in arn for arn in getattr(alarm, ACTIONS[state]) or [])
        if latest is not None or drives_a_policy or is_supplied(backend, _series(alarm)):
            wake(backend)


def _series(alarm: Any) -> SeriesKey:
    return SeriesKey(
        alarm.namespace, alarm.metric_name, frozenset((each.name, each.value) for each in alarm.dimensions)
    )


def _datapoints(backend: Any, alarm: Any) -> list[float | None]:
    """Oldest first. The window slides, and does not follow the clock's minutes."""
    if not alarm.metric_name or alarm.comparison_operator not in COMPARISONS:
        return [None]
    period, now, series = timedelta(seconds=alarm.period), simulation.now(), _series(alarm)
    statistic = alarm.statistic or alarm.extended_statistic
    starts = [now - period * count for count in range(alarm.evaluation_periods, 0, -1)]
    return [measure(backend, series, statistic, start, start + period) for start in starts]


def _verdict(alarm: Any, values: list[float | None]) -> str:
    present = [each for each in values if each is not None]
    treatment = alarm.treat_missing_data or "missing"
    if not present:
        by_treatment = {"breaching": "ALARM", "notBreaching": "OK", "ignore": alarm.state_value}
        return str(by_treatment.get(treatment, "INSUFFICIENT_DATA"))
    breaching = sum(COMPARISONS[alarm.comparison_operator](each, alarm.threshold) for each in present)
    needed = alarm.datapoints_to_alarm or alarm.evaluation_periods
    if treatment == "breaching":
        breaching += len(values) - len(present)
    elif treatment != "notBreaching" and breaching == len(present) < needed:
        # Too few datapoints, all breaching: that is an alarm only once the oldest of them is old enough.
        return "ALARM" if any(each is not None for each in values[: len(values) - needed + 1]) else alarm.state_value
    return "ALARM" if breaching >= needed else "OK"


def _enter(backend: Any, alarm: Any, state: str, reason: str, value: float | None = None, *path: str) -> None:
    """`path` names the alarms whose change led here: evaluation stops at a cycle."""
    if state == alarm.state_value:
        return
    old = {"stateValue": alarm.state_value, "stateReason": alarm.state_reason}
    data = {"version": "1.0", "oldState": old, "newState": {"stateValue": state, "stateReason": reason}}
    _note(backend, alarm, "StateUpdate", f"Alarm updated from {alarm.state_value} to {state}", data)
    alarm.state_value, alarm.state_reason = state, reason
    alarm.state_updated_timestamp = alarm.state_transitioned_timestamp = simulation.now()
    _act(backend, alarm, value)
    for parent in backend.alarms.values():
        if parent.rule and parent.name not in path and alarm.name in alarm_rules.children(parent.rule):
            _enter(
                backend,
                parent,
                _composite_state(backend, parent.rule),
                f"{alarm.name} changed",
                None,
                *path,
                alarm.name,
            )


def _composite_state(backend: Any, rule: str) -> str:
    states = {name: alarm.state_value for name, alarm in backend.alarms.items()}
    return "ALARM" if alarm_rules.holds(rule, lambda name: states.get(name, "INSUFFICIENT_DATA")) else "OK"


def _act(backend: Any, alarm: Any, value: float | None) -> None:
    if alarm.actions_enabled:
        for arn in getattr(alarm, ACTIONS[alarm.state_value]) or []:
            apply_policy(backend, arn, alarm, value)


def _kind(alarm: Any) -> str:
    return "MetricAlarm" if alarm.rule is None else "CompositeAlarm"


def _note(backend: Any, alarm: Any, kind: str, summary: str, data: dict[str, Any]) -> None:
    """The history outlives the alarm."""
    item = {"AlarmName": alarm.name, "AlarmType": _kind(alarm), "Timestamp": simulation.now()}
    item |= {"HistoryItemType": kind, "HistorySummary": summary, "HistoryData": json.dumps(data)}
    vars(backend).setdefault("alarm_history", []).append(item)


@wraps(CloudWatchBackend)
def put_metric_alarm(original: Any, self: Any, *arguments: Any, **given: Any) -> Any:
    """A new alarm has INSUFFICIENT_DATA. An update leaves the state as it is."""
    former = self.alarms.get(arguments[0] if arguments else given["name"])
    alarm = original(self, *arguments, **given)
    alarm.state_value, alarm.held = "INSUFFICIENT_DATA", None
    alarm.state_updated_timestamp = alarm.state_transitioned_timestamp = simulation.now()
    for name in (*STATE, "held") if former else ():
        setattr(alarm, name, getattr(former, name))
    change = "Update" if former else "Create"
    _note(self, alarm, "ConfigurationUpdate", f'Alarm "{alarm.name}" {change.lower()}d', {"type": change})
    wake(self)
    return alarm


@replaces(CloudWatchResponse)
def put_composite_alarm(self: Any) -> ActionResult:
    """It is evaluated at once, and then whenever one of its children changes."""
    backend, rule = self.cloudwatch_backend, self._get_param("AlarmRule")
    state = _composite_state(backend, rule)
    if missing := [name for name in alarm_rules.children(rule) if name not in backend.alarms]:
        raise ValidationError(f"Could not save the composite alarm as alarms [{missing[0]}] in the rule do not exist")
    self.put_metric_alarm()
    alarm = backend.alarms[self._get_param("AlarmName")]
    alarm.alarm_rule = rule
    _enter(backend, alarm, state, f"{alarm.alarm_arn} was created and its alarm rule evaluates to {state}")
    return EmptyResult()


@wraps(CloudWatchBackend)
def put_metric_data(original: Any, self: Any, namespace: str, metric_data: list[dict[str, Any]]) -> None:
    original(self, namespace, [{"Timestamp": simulation.now()} | each for each in metric_data])
    wake(self)


@replaces(CloudWatchBackend)
def set_alarm_state(self: Any, alarm_name: str, reason: str, reason_data: str, state_value: str) -> None:
    """It acts only if the state differs, and a metric alarm goes back to its true state at the next round."""
    if alarm_name not in self.alarms:
        raise ResourceNotFound
    if state_value not in ACTIONS:
        raise ValidationError(f"Value '{state_value}' at 'stateValue' failed to satisfy constraint")
    _enter(self, self.alarms[alarm_name], state_value, reason)
    wake(self)


@wraps(CloudWatchResponse)
def describe_alarms(original: Any, self: Any) -> ActionResult:
    """Composite alarms are left out unless they are asked for, and the state narrows any other filter."""
    kinds, state = self._get_param("AlarmTypes") or ["MetricAlarm"], self._get_param("StateValue")
    return ActionResult(
        {
            key: [alarm for alarm in alarms if _kind(alarm) in kinds and state in (None, alarm.state_value)]
            for key, alarms in original(self).result.items()
        }
    )


@replaces(CloudWatchResponse)
def describe_alarm_history(self: Any) -> ActionResult:
    """Newest first, unless asked otherwise. Composite alarms are left out unless they are asked for."""
    asked = self.params
    start, end = (asked[key].replace(tzinfo=UTC) if asked.get(key) else None for key in ("StartDate", "EndDate"))
    items = [
        item
        for item in getattr(self.cloudwatch_backend, "alarm_history", [])
        if item["AlarmType"] in (asked.get("AlarmTypes") or ["MetricAlarm"])
        and all(asked.get(key) in (None, item[key]) for key in ("AlarmName", "HistoryItemType"))
        and (start or item["Timestamp"]) <= item["Timestamp"] <= (end or item["Timestamp"])
    ]
    if asked.get("ScanBy") != "TimestampAscending":
        items.reverse()
    first = int(asked.get("NextToken") or 0)
    last = first + (asked.get("MaxRecords") or 100)
    return ActionResult({"AlarmHistoryItems": items[first:last], "NextToken": str(last) if items[last:] else None})
