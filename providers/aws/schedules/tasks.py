"""Reads scheduled tasks as server groups that have no capacity."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import ClassVar

from pydantic import BaseModel

from providers.aws.client.clients import Aws
from providers.aws.client.errors import explain
from providers.aws.ecs.definitions import definition_of, describe_definition
from providers.aws.ecs.tasks import Raw, last_part
from providers.aws.ecs.versions import version_of
from providers.aws.group_wait import GroupWait
from providers.aws.schedules.targets import TaskTarget, list_targets, read_target
from providers.aws.steps import Read
from providers.outcomes import Notice
from providers.server_groups import CHANGED_MEANWHILE, EMPTY, ServerGroup
from providers.service_names import NameSearch, NamesFound
from providers.steps import Pending
from providers.versions import Version

# ECS does not say when its oldest revisions were registered.
LONG_AGO = datetime(2015, 1, 1, tzinfo=UTC)


class ScheduledTask(ServerGroup):
    """The targets of one name that run one family in one ECS cluster. Turning them off does not make it `disabled`."""

    ecs_cluster: str
    targets: list[TaskTarget]
    # For each target, the ARN of the revision that it would run now. It is empty where there is none.
    revisions: list[str]
    # Of those revisions, the newest first.
    versions: list[Version]
    task_definition: str

    @property
    def launches_from(self) -> str:
        return self.task_definition

    @property
    def turned_off(self) -> bool:
        return not any(each.enabled for each in self.targets)


def by_service(targets: Sequence[TaskTarget]) -> dict[tuple[str, str], list[TaskTarget]]:
    """By name and ECS cluster. Where one name runs several families, each is a service called NAME.FAMILY."""
    families: dict[tuple[str, str], dict[str, list[TaskTarget]]] = {}
    for each in targets:
        families.setdefault((each.address.name, each.ecs_cluster), {}).setdefault(each.family, []).append(each)
    return {
        (name if len(own) == 1 else f"{name}.{family}", ecs_cluster): members
        for (name, ecs_cluster), own in families.items()
        for family, members in own.items()
    }


def scheduled_task(name: str, targets: list[TaskTarget], described: Callable[[str], Raw]) -> ScheduledTask:
    # ECS describes a family by its name, and a revision by its name or its ARN.
    definitions = [described(last_part(each.task_definition)) for each in targets]
    known = sorted(filter(None, definitions), key=lambda each: -each["revision"])
    return ScheduledTask(
        name=name,
        created=known[0].get("registeredAt", LONG_AGO) if known else LONG_AGO,
        capacity=EMPTY,
        disabled=False,
        ecs_cluster=targets[0].ecs_cluster,
        targets=targets,
        revisions=[each.get("taskDefinitionArn", "") for each in definitions],
        versions=list(dict.fromkeys(version_of(each, name, None, {}) for each in known)),
        task_definition=known[0]["taskDefinitionArn"] if known else "",
    )


def _services(aws: Aws, name: str | None) -> dict[tuple[str, str], list[TaskTarget]]:
    """All of them, or those whose names start as this one does. A denial matters only if nothing is found."""
    prefix = (name.rpartition(".")[0] or name) if name else ""
    if not re.fullmatch(r"[\w.-]{0,64}", prefix, re.ASCII):
        return {}
    targets, denial = list_targets(aws, prefix)
    found = by_service(targets)
    if denial and not any(name in (None, each) for each, _ in found):
        raise denial
    return found


class FindScheduledTaskNames(Read[NamesFound]):
    search: NameSearch

    def run(self, aws: Aws) -> NamesFound:
        name = self.search.service
        services = _services(aws, name)
        if places := sorted(ecs_cluster for each, ecs_cluster in services if each == name):
            return NamesFound(groups=[name], ecs_clusters=places)
        return NamesFound(near=sorted({each for each, _ in services}))


class ListScheduledTasks(Read[list[ScheduledTask]]):
    """Those whose whole name matches."""

    pattern: str
    # The one name that the pattern matches, which saves calls.
    name: str | None = None
    # None looks in all of them.
    ecs_cluster: str | None = None

    def run(self, aws: Aws) -> list[ScheduledTask]:
        described = partial(definition_of, aws)
        return [
            scheduled_task(name, targets, described)
            for (name, ecs_cluster), targets in _services(aws, self.name).items()
            if re.fullmatch(self.pattern, name) and self.ecs_cluster in (None, ecs_cluster)
        ]


def read_again(aws: Aws, name: str, targets: Sequence[TaskTarget]) -> ScheduledTask | None:
    """None if any of its targets is gone."""
    fresh = []
    for known in targets:
        if (now := read_target(aws, known.address)) is None:
            return None
        of_the_rule = {"enabled": known.enabled, "managed_by": known.managed_by} if known.address.id else {}
        fresh.append(now.model_copy(update=of_the_rule))
    return scheduled_task(name, fresh, partial(definition_of, aws))


class ReadScheduledTask(Read[ScheduledTask | None]):
    group: str
    targets: list[TaskTarget]

    def run(self, aws: Aws) -> ScheduledTask | None:
        return read_again(aws, self.group, self.targets)


class AwaitScheduledRevision(GroupWait):
    targets: list[TaskTarget]
    # None is content with any.
    task_definition: str | None

    def summary(self) -> str:
        return f"Confirm the task definition of {self.group} in {self.at}"

    def check(self, aws: Aws) -> Pending | None:
        if (task := read_again(aws, self.group, self.targets)) is None:
            return self.unseen()
        if self.task_definition is None or not (others := set(task.revisions) - {self.task_definition}):
            return None
        # One that follows its family may have the same version from a later release of a service.
        own = describe_definition(aws, self.task_definition) if all(each.follows for each in task.targets) else {}
        if own and task.versions and version_of(own, self.group, None, {}).same_as(task.versions[0]):
            return None
        detail = f"{last_part(min(others)) or 'no active revision'} in place of {last_part(self.task_definition)}"
        message = f"{self.group} in {self.at} would run {detail}. See who else deploys there."
        return Pending(detail=detail, give_up=Notice(code=CHANGED_MEANWHILE, message=message), may_mend=True)


class FollowersFound(BaseModel):
    targets: list[TaskTarget]
    # Why there may be more.
    denial: str | None = None


class FindFollowers(Read[FollowersFound]):
    """The targets that run whichever revision of the family is the newest."""

    # A worker whose network does not reach EventBridge must still be able to deploy.
    retry_limit_seconds: ClassVar[float | None] = 120

    family: str

    def summary(self) -> str:
        return f"Look for schedules that follow {self.family} in {self.at}"

    def run(self, aws: Aws) -> FollowersFound:
        targets, denial = aws.share("scheduled tasks", lambda: list_targets(aws))
        following = [each for each in targets if each.follows and each.family == self.family]
        return FollowersFound(targets=following, denial=explain(denial) if denial else None)


class FindFollowersBriefly(FindFollowers):
    retry_limit_seconds: ClassVar[float | None] = 15
