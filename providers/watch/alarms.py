"""Judges CloudWatch alarms by their state, and by their history for what happened between two looks."""

import json
from datetime import datetime
from typing import Any

from providers.aws.client.clients import Aws
from providers.watch.findings import Tripped, WatchFindings
from providers.watching import Phase, Reading, Sources

FIRING, NO_DATA = "ALARM", "INSUFFICIENT_DATA"
# Without this, CloudWatch lists only metric alarms.
ALARM_TYPES: Any = ["MetricAlarm", "CompositeAlarm", "LogAlarm"]


def describe_alarms(aws: Aws, names: list[str]) -> dict[str, Any]:
    """Reads at most 100 alarms. CloudWatch says nothing of a name that it does not know."""
    if not names:
        return {}
    pages = aws.cloudwatch.get_paginator("describe_alarms").paginate(AlarmNames=names, AlarmTypes=ALARM_TYPES)
    kinds = ("MetricAlarms", "CompositeAlarms", "LogAlarms")
    listed: list[Any] = [page.get(kind, []) for page in pages for kind in kinds]
    return {raw["AlarmName"]: raw for raws in listed for raw in raws}


def judge_alarms(
    aws: Aws, sources: Sources, phase: Phase, now: datetime, history_read: dict[str, datetime], found: WatchFindings
) -> None:
    """Trips on any alarm that has begun to fire since the release did, even if it has stopped again."""
    names = [name for name in sources.alarms if sources.counted_from.get(name, now) <= now]
    alarms = describe_alarms(aws, names)
    counted = [raw for name, raw in alarms.items() if raw["StateValue"] != FIRING and name not in sources.old_side]
    other_evidence = sources.min_requests or any(not each.allow_no_data for each in sources.thresholds)
    # An alarm that was made just before the phase has changed its state, but has had no data.
    since = max(phase.evidence_from, phase.start) if phase.evidence_from and not other_evidence else None
    if since and counted and all(_has_had_no_data(raw, since) for raw in counted):
        silent = ", ".join(raw["AlarmName"] for raw in counted)
        found.awaited.append(f"data in the alarm {silent} (if no data means well, set its TreatMissingData)")
    for name in names:
        if (raw := alarms.get(name)) is None:
            found.troubles.append(f"the alarm {name} no longer exists")
            continue
        state, transitioned = raw["StateValue"], raw.get("StateTransitionedTimestamp")
        if state == FIRING and name not in phase.already_firing:
            raise Tripped(f"the alarm {name} is firing ({_reason(raw.get('StateReason'))})")
        changed = transitioned or raw["StateUpdatedTimestamp"]
        counted_from = sources.counted_from.get(name, phase.alarms_from)
        if changed > history_read.get(name, counted_from):
            states = _states_since(aws, name, counted_from)
            # The state that a copy was made in is no change, and is not in its history.
            first = [NO_DATA] if name in sources.counted_from else []
            if transitioned and (states[-1:] or first) != [state]:
                found.awaited.append(f"the history of {name} to show its last change")
            else:
                history_read[name] = changed
        shown = f"{FIRING} from before, so left out" if state == FIRING else state
        found.readings.append(Reading(name=name, kind="alarm", state=shown))


def _has_had_no_data(raw: Any, since: datetime) -> bool:
    changed = raw.get("StateTransitionedTimestamp") or raw["StateUpdatedTimestamp"]
    return bool(raw["StateValue"] == NO_DATA and changed <= since)


def _states_since(aws: Aws, name: str, since: datetime) -> list[str]:
    pages = aws.cloudwatch.get_paginator("describe_alarm_history").paginate(
        AlarmName=name, AlarmTypes=ALARM_TYPES, HistoryItemType="StateUpdate", StartDate=since
    )
    items = sorted((item for page in pages for item in page["AlarmHistoryItems"]), key=lambda item: item["Timestamp"])
    states = []
    for item in items:
        data = json.loads(item["HistoryData"])
        old, new = data.get("oldState", {}).get("stateValue"), data["newState"]
        if new["stateValue"] == FIRING != old and item["Timestamp"] > since:
            raise Tripped(f"the alarm {name} fired at {item['Timestamp']:%X %Z} ({_reason(new.get('stateReason'))})")
        states.append(new["stateValue"])
    return states


def _reason(text: str | None) -> str:
    return " ".join((text or "it gives no reason").split())[:300].rstrip(".")
