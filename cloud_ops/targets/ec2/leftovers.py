"""Finds and deletes the alarms and templates that were made for one group alone."""

import re
from dataclasses import dataclass, field
from functools import partial
from typing import Self

from cloud_ops.core.context import Context
from cloud_ops.core.naming import cluster_of
from cloud_ops.core.saga import CleanupTask
from providers.aws.cloudwatch.alarms import DeleteAlarm
from providers.aws.ec2.auto_scaling_groups import AutoScalingGroup
from providers.aws.ec2.scaling import ReadGroupScaling
from providers.aws.ec2.templates import (
    AwaitLaunchTemplateGone,
    DeleteLaunchConfiguration,
    DeleteLaunchTemplate,
    ListLaunchConfigurationUsers,
    ListLaunchTemplateUsers,
)
from providers.aws.steps import Read
from providers.outcomes import Change
from providers.steps import Location

TO_DELETE = "still to be deleted"


def _prefix(group: str) -> str:
    # Templates allow fewer characters than groups do.
    return re.sub(r"[^A-Za-z0-9().\-/_]", "_", group)[-110:]


def template_name(group: str, token: str) -> str:
    return f"{_prefix(group)}-{token[:12]}"


def twin_template_name(twin: str) -> str:
    """With no token, so that a later run can delete it though the twin was never made."""
    return _prefix(twin)


def named_for(name: str, group: str) -> bool:
    """Whether a template or launch configuration is named after the group.

    Ours end in part of a token, Spinnaker's in a time. Only a numbered group's name says enough by itself.
    """
    ending = "(-.*)?" if cluster_of(group) != group else r"-([0-9a-f]{12}|\d{14})"
    return any(re.fullmatch(re.escape(start) + ending, name) for start in (group, _prefix(group)))


@dataclass
class Leftovers:
    alarms: list[str] = field(default_factory=list)
    template: str | None = None
    launch_configuration: str | None = None

    @classmethod
    async def of(cls, context: Context, at: Location, group: AutoScalingGroup) -> Self:
        async def if_private(kind: str, name: str, users: Read[list[str]]) -> str | None:
            if not named_for(name, group.name):
                why = "its name does not say that it was made for this group"
            elif others := [each for each in await context.read(users) if each != group.name]:
                why = f"it is also used by {', '.join(others)}"
            else:
                return name
            context.warn("TEMPLATE_KEPT", f"Launch {kind} {name} in {at} is kept: {why}.")
            return None

        scaling = await context.read(ReadGroupScaling(at=at, group=group.name, scheduled_actions=False))
        found = cls(scaling.private_alarms(group.name))
        if template := group.template:
            users = ListLaunchTemplateUsers(at=at, template_id=template.id)
            found.template = await if_private("template", template.name, users)
        elif name := group.launch_configuration:
            step = ListLaunchConfigurationUsers(at=at, name=name)
            found.launch_configuration = await if_private("configuration", name, step)
        return found

    @classmethod
    def listed_as(cls, change: Change) -> Self:
        """Reads back one entry of `leftBehind` that `cleanups` made. Any other entry gives nothing."""
        named = {change.type: change.name} if change.detail == TO_DELETE else {}
        alarms = [change.name] if "alarm" in named else []
        return cls(alarms, named.get("launchTemplate"), named.get("launchConfiguration"))

    def cleanups(self, context: Context, at: Location) -> list[CleanupTask]:
        async def delete_template(name: str) -> None:
            await context.write(DeleteLaunchTemplate(at=at, name=name))
            await context.wait(AwaitLaunchTemplateGone(at=at, name=name))

        owed = TO_DELETE
        cleanups = [
            CleanupTask(at.change("alarm", alarm, owed), partial(context.write, DeleteAlarm(at=at, name=alarm)))
            for alarm in self.alarms
        ]
        if name := self.template:
            cleanups.append(CleanupTask(at.change("launchTemplate", name, owed), partial(delete_template, name)))
        if name := self.launch_configuration:
            step = DeleteLaunchConfiguration(at=at, name=name)
            cleanups.append(CleanupTask(at.change("launchConfiguration", name, owed), partial(context.write, step)))
        return cleanups
