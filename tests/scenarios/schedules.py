"""Scheduled tasks as services, and an ECS service whose family a schedule follows."""

from tests.scenarios import arranges
from tests.support.scheduled_tasks import NIGHTLY_RULE, NIGHTLY_SCHEDULE, NIGHTLY_UNIVERSAL
from tests.support.services import PLAIN_ECS
from tests.support.shop import succeeded


def followed(inline):
    PLAIN_ECS.make(inline)
    NIGHTLY_SCHEDULE.make(inline, family=f"{PLAIN_ECS.name}-family", follows=True)
    inline.settle()
    return PLAIN_ECS


def to_deploy(make):
    return lambda inline, example: make(inline).deploy("1.1")


def deployed(make):
    def arrange(inline, example):
        succeeded(inline.run("deployService", (service := make(inline)).deploy("1.1")))
        return service.stage()

    return arrange


def following(inline):
    return NIGHTLY_UNIVERSAL.make(inline, follows=True)


arranges("listVersions", "schedule")(deployed(NIGHTLY_RULE.make))
arranges("runTask", "schedule")(lambda inline, example: NIGHTLY_RULE.make(inline).stage(command=["./check"]))
for operation, arrange in (("deployService", to_deploy), ("rollbackService", deployed)):
    arranges(operation, "schedule")(arrange(NIGHTLY_RULE.make))
    arranges(operation, "schedule", "scheduler")(arrange(NIGHTLY_SCHEDULE.make))
    arranges(operation, "schedule", "following")(arrange(following))
    arranges(operation, "ecs", "followed")(arrange(followed))
