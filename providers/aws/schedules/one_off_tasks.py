"""Runs one task as a schedule would, but for its command."""

from typing import Any

from providers.aws.client.clients import Aws, accepted_arguments
from providers.aws.ecs.one_off_tasks import BORROWED, ReadEcsTaskSettings, RunEcsTask
from providers.aws.ecs.tasks import Raw
from providers.aws.schedules.targets import Address, container_overrides, describe, run_task_arguments
from providers.outcomes import OperationFailed

SPELLINGS = {"placementConstraint": "placementConstraints", "enableEcsManagedTags": "enableECSManagedTags"}


def _arguments(aws: Aws, address: Address) -> dict[str, Any]:
    if not (found := describe(aws, address)):
        raise OperationFailed("NOT_FOUND", f"Someone has taken the task off {address} in {aws.region}.")
    return {SPELLINGS.get(key, key): each for key, each in run_task_arguments(found[0]).items()}


class ReadScheduledTaskSettings(ReadEcsTaskSettings):
    address: Address

    def service(self, aws: Aws) -> Raw:
        given = _arguments(aws, self.address)
        borrowed = {key: given[key] for key in (*BORROWED, "propagateTags") if key in given}
        return {**accepted_arguments(aws.ecs, "RunTask", borrowed), "serviceName": self.group}


class RunScheduledTaskOnce(RunEcsTask):
    """It reads the schedule's overrides itself, since they may hold secrets."""

    address: Address

    def overrides(self, aws: Aws) -> Raw:
        given = _arguments(aws, self.address)
        by_name = {each["name"]: each for each in container_overrides(given)}
        own = self.settings.container
        by_name[own] = {**by_name.get(own, {}), "name": own, "command": self.command}
        overrides = {**(given.get("overrides") or {}), "containerOverrides": list(by_name.values())}
        fitted: Raw = accepted_arguments(aws.ecs, "RunTask", {"overrides": overrides})["overrides"]
        return fitted
