"""Waits on a service's shape."""

from dataclasses import replace
from functools import partial
from typing import ClassVar

from providers.aws.client.clients import Aws
from providers.aws.ecs.protection import all_protected
from providers.aws.ecs.services import describe_service, read_sizings, services_matching
from providers.aws.ecs.sizing import Sizing
from providers.aws.ecs.tasks import describe_tasks, is_alive, last_listed, tasks_of
from providers.aws.elb.poll_hints import until_drained
from providers.aws.group_wait import GroupWait
from providers.steps import Pending


class ServiceWait(GroupWait):
    ecs_cluster: str


class AwaitEcsSizing(ServiceWait):
    """Confirms writes by reading them back."""

    timeout_code: ClassVar[str] = "NOT_CONFIRMED"

    sizing: Sizing
    # Others may move an enabled service's count at once, so any but this former one will do. None if it was not set.
    former_count: int | None = None

    def summary(self) -> str:
        return f"Confirm the size of {self.group} in {self.at}"

    def check(self, aws: Aws) -> Pending | None:
        raw = describe_service(aws, self.ecs_cluster, self.group)
        if raw is None:
            return self.unseen()
        actual, wanted = read_sizings(aws, [raw])[0], self.sizing
        untouched = self.former_count is None and wanted.count > 0
        moved_on = untouched or (not wanted.held_back and actual.count != self.former_count)
        if (actual.bounds, actual.parked) == (wanted.bounds, wanted.parked) and (
            actual.count == wanted.count or moved_on
        ):
            return None
        return Pending(detail=f"the service at desired {actual.count}, {actual.bounds or 'no auto scaling'}")


class AwaitEcsTasksDrained(ServiceWait):
    """ECS stops a task only once its load balancers have let go of it."""

    timeout_code: ClassVar[str] = "DRAIN_TIMED_OUT"

    # None leaves as many as the service desires.
    remaining: int | None
    # Whether tasks with scale-in protection may stay beyond that.
    spares_protected: bool = False

    def summary(self) -> str:
        return f"Wait for tasks of {self.group} in {self.at} to drain and stop"

    def is_urgent(self) -> bool:
        return False

    def check(self, aws: Aws) -> Pending | None:
        raw = describe_service(aws, self.ecs_cluster, self.group)
        if raw is None:
            return self.unseen()
        allowed = raw["desiredCount"] if self.remaining is None else self.remaining
        target_groups = [each["targetGroupArn"] for each in raw.get("loadBalancers", []) if "targetGroupArn" in each]

        def glance(aws: Aws, listed: list[str]) -> str | None:
            left = [task for task in describe_tasks(aws, self.ecs_cluster, listed) if is_alive(task)]
            may_be_protected = self.spares_protected and all(task["desiredStatus"] == "RUNNING" for task in left)
            return said(len(left)) if len(left) > allowed and not may_be_protected else None

        def said(alive: int) -> str:
            return f"{alive} tasks not stopped and {raw['desiredCount']} desired"

        def draining(detail: str, listed: list[str]) -> Pending:
            # Once ECS is stopping them, they go whatever becomes of the service, so only they need be looked at.
            staying = sum(task["desiredStatus"] == "RUNNING" for task in describe_tasks(aws, self.ecs_cluster, listed))
            thorough = bool(target_groups) and staying <= allowed
            hint = until_drained(target_groups, partial(glance, listed=listed))
            return Pending(detail=detail, hint=replace(hint, sparing=True, thorough=thorough))

        listed = last_listed(aws, raw)
        if raw["desiredCount"] <= allowed and (detail := glance(aws, listed)):
            return draining(detail, listed)
        tasks = [task for task in tasks_of(aws, raw) if is_alive(task)]
        listed = [task["taskArn"] for task in tasks]
        alive = max(len(listed), raw["runningCount"] + raw["pendingCount"])
        if max(alive, raw["desiredCount"]) <= allowed:
            return None
        if raw["desiredCount"] > allowed:
            return self.enabled_again()
        if self.spares_protected and alive == len(tasks) and all_protected(aws, self.ecs_cluster, tasks):
            return None
        return draining(said(alive), listed)


class AwaitEcsServiceGone(ServiceWait):
    # False when it is enough that ECS has begun.
    completely: bool

    def summary(self) -> str:
        return f"Wait for the service {self.group} in {self.at} to be deleted"

    def check(self, aws: Aws) -> Pending | None:
        raw = describe_service(aws, self.ecs_cluster, self.group)
        if raw is None or (raw["status"] != "ACTIVE" and not self.completely):
            return None
        return Pending(detail=f"the service {raw['status']} with {raw['runningCount']} tasks")


class AwaitOnlyEnabledEcsService(GroupWait):
    timeout_code: ClassVar[str] = "NOT_CONFIRMED"

    pattern: str
    # None looks in all of them.
    ecs_cluster: str | None = None

    def summary(self) -> str:
        return f"Confirm that the service {self.group} alone is enabled in {self.at}"

    def check(self, aws: Aws) -> Pending | None:
        active = [raw for raw in services_matching(aws, self.pattern, self.ecs_cluster) if raw["status"] == "ACTIVE"]
        if all(raw["serviceName"] != self.group for raw in active):
            return self.unseen()
        # Its own size comes in the same call, and is wanted next.
        sizings = zip(active, read_sizings(aws, active), strict=True) if len(active) > 1 else ()
        return self.rivals(raw["serviceName"] for raw, sizing in sizings if not sizing.disabled)
