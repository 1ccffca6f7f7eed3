"""Gives a target another task definition. AWS replaces it whole, so all else is read and sent back as it was."""

import json
import re
from datetime import datetime, timedelta
from typing import Any, ClassVar

from botocore.exceptions import ClientError
from pydantic import BaseModel

from providers.aws.client.clients import Aws, accepted_arguments
from providers.aws.client.errors import SERVICE_KEY
from providers.aws.ecs.tasks import Raw, last_part
from providers.aws.schedules.targets import UNIVERSAL, Address, TaskTarget, describe, parse_target, read_target
from providers.aws.steps import Read, Wait, Write
from providers.outcomes import Change, Notice, OperationFailed
from providers.server_groups import CHANGED_MEANWHILE
from providers.settings_diff import fingerprint
from providers.steps import Pending

IN_INPUT = re.compile(r'("[Tt]askDefinition"\s*:\s*)"[^"]*"')
RATE = re.compile(r"rate\(\s*(\d+)\s+(minute|hour|day)s?\s*\)")


def _running(target: Raw, task_definition: str) -> dict[str, Any]:
    if target["Arn"].endswith(UNIVERSAL):
        return {**target, "Input": IN_INPUT.sub(lambda found: f'{found[1]}"{task_definition}"', target["Input"])}
    return {**target, "EcsParameters": target["EcsParameters"] | {"TaskDefinitionArn": task_definition}}


def _settings(aws: Aws, target: Raw, schedule: Raw) -> dict[str, Any]:
    """As the write takes them: a rule's target, or the whole of a schedule."""
    if not schedule:
        return dict(target)
    return accepted_arguments(aws.client("scheduler"), "UpdateSchedule", {**schedule, "Target": target})


def _fingerprint(settings: Raw) -> str:
    def spelt(moment: datetime) -> int:
        return int(moment.timestamp())

    return fingerprint(json.loads(json.dumps(settings, default=spelt)))


def _later_start(schedule: Raw, now: datetime) -> dict[str, datetime]:
    """A rate counts from the start date, so that moves on by whole periods. To any other, a past one means nothing."""
    if not (rate := RATE.fullmatch(schedule["ScheduleExpression"])):
        return {}
    period, start = timedelta(**{f"{rate[2]}s": int(rate[1])}), schedule["StartDate"]
    return {"StartDate": start + ((now - start) // period + 1) * period}


class TargetWritten(BaseModel):
    # Of all that was sent.
    fingerprint: str = ""
    # Whether AWS would not take its start date back, for being in the past.
    start_changed: bool = False


class SetScheduledTaskDefinition(Write[TargetWritten]):
    address: Address
    before: str
    after: str
    now: datetime
    images: list[str] = []

    def change(self) -> Change:
        _, _, name, id = self.address
        detail = f"task definition {last_part(self.before)} -> {last_part(self.after)}"
        return self.at.change(self.address.kind, name, f"target {id}: {detail}" if id else detail)

    def shipped_images(self) -> list[str]:
        return self.images

    def planned(self) -> TargetWritten:
        return TargetWritten()

    def run(self, aws: Aws) -> TargetWritten:
        if not (found := describe(aws, self.address)) or not (current := parse_target(self.address, *found)):
            raise OperationFailed("NOT_FOUND", f"Someone has taken the task off {self.address} in {self.at}.")
        if current.task_definition not in (self.before, self.after):
            message = f"Someone else has given {self.address} in {self.at} {last_part(current.task_definition)}."
            raise OperationFailed(CHANGED_MEANWHILE, message)
        settings = _settings(aws, _running(found[0], self.after), found[1])
        return self._put_target(aws, settings) if self.address.kind == "rule" else self._update(aws, settings)

    def _put_target(self, aws: Aws, target: Raw) -> TargetWritten:
        _, bus, rule, _ = self.address
        reply = aws.client("events").put_targets(Rule=rule, EventBusName=bus, Targets=[target])
        if reply.get("FailedEntryCount"):
            # It comes in a success. As an error, the table says whether to try again.
            [entry] = reply.get("FailedEntries") or [{}]
            error = {"Code": entry.get("ErrorCode"), "Message": entry.get("ErrorMessage")}
            failure: Any = {"Error": error, "ResponseMetadata": {"HTTPStatusCode": 400}, SERVICE_KEY: "events"}
            raise ClientError(failure, "PutTargets")
        return TargetWritten(fingerprint=_fingerprint(target))

    def _update(self, aws: Aws, schedule: Raw) -> TargetWritten:
        update = aws.client("scheduler").update_schedule
        try:
            update(**schedule)
            return TargetWritten(fingerprint=_fingerprint(schedule))
        except ClientError as error:
            if "StartDate" not in str(error) or schedule.get("StartDate", self.now) >= self.now:
                raise
        schedule = {key: each for key, each in schedule.items() if key != "StartDate"} | _later_start(
            schedule, self.now
        )
        update(**schedule)
        return TargetWritten(fingerprint=_fingerprint(schedule), start_changed=True)


class AwaitScheduleAsWritten(Wait):
    timeout_code: ClassVar[str] = "NOT_CONFIRMED"

    address: Address
    task_definition: str
    fingerprint: str

    def summary(self) -> str:
        return f"Confirm {self.address} in {self.at}"

    def check(self, aws: Aws) -> Pending | None:
        found = describe(aws, self.address)
        if found and _fingerprint(_settings(aws, *found)) == self.fingerprint:
            return None
        message = (
            f"AWS does not show {self.address} in {self.at} with {last_part(self.task_definition)} and its other "
            "settings as they were. See who else changes it."
        )
        notice = Notice(code=CHANGED_MEANWHILE, message=message)
        return Pending(detail="other settings than were written", give_up=notice, may_mend=True)


class ReadScheduleTarget(Read[TaskTarget | None]):
    address: Address

    def run(self, aws: Aws) -> TaskTarget | None:
        return read_target(aws, self.address)
