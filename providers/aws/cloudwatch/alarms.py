"""Reads, writes and deletes metric alarms."""

from graphlib import TopologicalSorter
from typing import Any

from pydantic import BaseModel

from providers.aws.client.clients import Aws, accepted_arguments
from providers.aws.client.errors import Kind, ignoring
from providers.aws.edits import Edit, ReadCache, Value
from providers.aws.steps import Write
from providers.batching import batches
from providers.outcomes import Change

ALARM_ACTIONS = ("AlarmActions", "OKActions", "InsufficientDataActions")


class Alarm(BaseModel):
    name: str
    settings: dict[str, Any]

    def actions(self) -> set[str]:
        return {arn for key in ALARM_ACTIONS for arn in self.settings.get(key, [])}


def read_alarms(aws: Aws, names: list[str]) -> list[Alarm]:
    return [
        Alarm(name=raw["AlarmName"], settings=accepted_arguments(aws.cloudwatch, "PutMetricAlarm", raw, "AlarmName"))
        for batch in batches(names, 100)
        for page in aws.cloudwatch.get_paginator("describe_alarms").paginate(AlarmNames=batch)
        for raw in page["MetricAlarms"]
    ]


class PutAlarm(Write[None]):
    alarm: Alarm

    def change(self) -> Change:
        return self.at.change("alarm", self.alarm.name, "set")

    def run(self, aws: Aws) -> None:
        aws.cloudwatch.put_metric_alarm(AlarmName=self.alarm.name, **self.alarm.settings)


class DeleteAlarm(Write[None]):
    name: str

    def change(self) -> Change:
        return self.at.change("alarm", self.name, "present -> deleted")

    def is_destructive(self) -> bool:
        return True

    def run(self, aws: Aws) -> None:
        with ignoring(Kind.MISSING):
            aws.cloudwatch.delete_alarms(AlarmNames=[self.name])


class SetMetricAlarm(Edit):
    kind = "alarm"

    def current(self, read: ReadCache) -> Value | None:
        return read(_alarm, self.name)

    def put(self, aws: Aws, value: Value) -> None:
        aws.cloudwatch.put_metric_alarm(AlarmName=self.name, **value)

    def remove(self, aws: Aws, value: Value) -> None:
        DeleteAlarm(at=self.at, name=self.name).run(aws)


def _alarm(aws: Aws, name: str) -> Value | None:
    return next((alarm.settings for alarm in read_alarms(aws, [name])), None)


class DeleteAlarmsOfTwin(Write[None]):
    """Deletes every alarm whose name begins with the twin's."""

    twin: str

    def change(self) -> Change:
        return self.at.change("alarm", f"{self.twin}-*", "deleted, if there are any")

    def is_destructive(self) -> bool:
        return True

    def run(self, aws: Aws) -> None:
        pages = aws.cloudwatch.get_paginator("describe_alarms").paginate(
            AlarmNamePrefix=f"{self.twin}-", AlarmTypes=["MetricAlarm", "CompositeAlarm"]
        )
        listed: list[Any] = [(page.get("CompositeAlarms", []), page.get("MetricAlarms", [])) for page in pages]
        # An alarm cannot go while a composite one names it, and a call may delete only one composite alarm.
        rules = {raw["AlarmName"]: raw["AlarmRule"] for composites, _ in listed for raw in composites}
        users = {name: [other for other, rule in rules.items() if other != name and name in rule] for name in rules}
        calls = [[name] for name in TopologicalSorter(users).static_order()]
        for names in [*calls, *batches([raw["AlarmName"] for _, plain in listed for raw in plain], 100)]:
            with ignoring(Kind.MISSING):
                aws.cloudwatch.delete_alarms(AlarmNames=list(names))
