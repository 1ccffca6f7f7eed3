"""Scaling policies and scheduled actions, in the form that EC2 and ECS share."""

import re
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from providers.aws.cloudwatch.alarms import Alarm


class Policy(BaseModel):
    name: str
    arn: str
    # The remaining arguments of the call that would make it again; likewise below.
    settings: dict[str, Any]


class ScheduledAction(BaseModel):
    name: str
    start: datetime | None = None
    end: datetime | None = None
    settings: dict[str, Any]


class Scaling(BaseModel):
    policies: list[Policy] = []
    # Without those of target tracking, which AWS makes and deletes itself.
    alarms: list[Alarm] = []
    scheduled_actions: list[ScheduledAction] = []

    def private_alarms(self, group: str | None = None) -> list[str]:
        """Those that do nothing but drive these policies, and those named after the group that drive no others."""
        arns = {policy.arn for policy in self.policies}
        named = re.compile(rf"(?<![A-Za-z0-9]){re.escape(group)}(?![A-Za-z0-9])") if group else None
        return [
            alarm.name
            for alarm in self.alarms
            if not (others := alarm.actions() - arns)
            or (named and named.search(alarm.name) and not any(":scalingPolicy:" in arn for arn in others))
        ]
