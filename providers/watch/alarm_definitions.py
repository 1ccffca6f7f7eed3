"""Reads what alarms look at, through every level of a composite one, and writes a composite alarm."""

import re
from typing import Any

from providers.aws.client.clients import Aws, accepted_arguments
from providers.aws.steps import Read, Write
from providers.batching import batches
from providers.outcomes import Change
from providers.watch.alarms import describe_alarms

# In a composite alarm's rule: the state that it asks about, and the child's name or ARN, in quotes or not.
CHILD = re.compile(r'\b(ALARM|OK|INSUFFICIENT_DATA)\s*\(\s*(?:"([^"]*)"|([^)]*?))\s*\)')


def child_name(found: re.Match[str]) -> str:
    return re.sub(r"^arn:[^:]*:cloudwatch:[^:]*:[^:]*:alarm:", "", found[2] or found[3])


class ReadAlarmDefinitions(Read[dict[str, dict[str, Any]]]):
    """By name: a composite alarm's `AlarmRule`, a log alarm's `LogQuery`, or the settings of a metric alarm."""

    names: list[str]

    def run(self, aws: Aws) -> dict[str, dict[str, Any]]:
        found: dict[str, dict[str, Any]] = {}
        wanted = self.names
        while wanted:
            raws = {name: raw for batch in batches(wanted, 100) for name, raw in describe_alarms(aws, batch).items()}
            found |= {name: _definition(aws, raw) for name, raw in raws.items()}
            rules = " ".join(raw.get("AlarmRule", "") for raw in raws.values())
            wanted = sorted(set(map(child_name, CHILD.finditer(rules))) - set(found))
        return found


def _definition(aws: Aws, raw: Any) -> dict[str, Any]:
    if raw.get("AlarmRule"):
        return {"AlarmRule": raw["AlarmRule"]}
    if query := raw.get("ScheduledQueryConfiguration"):
        return {"LogQuery": query.get("QueryString", "")}
    settings = accepted_arguments(aws.cloudwatch, "PutMetricAlarm", raw, "AlarmName", "AlarmDescription")
    # A copy must neither page anyone nor scale anything.
    return {key: value for key, value in settings.items() if "Action" not in key}


class PutCompositeAlarm(Write[None]):
    """It has no actions."""

    name: str
    rule: str

    def change(self) -> Change:
        return self.at.change("alarm", self.name, "set")

    def run(self, aws: Aws) -> None:
        aws.cloudwatch.put_composite_alarm(AlarmName=self.name, AlarmRule=self.rule, ActionsEnabled=False)
