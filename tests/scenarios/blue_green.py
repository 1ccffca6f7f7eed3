"""A service that declares ECS's own canary strategy."""

from tests.scenarios import arranges
from tests.support.blue_green import BLUE_GREEN, CANARY, BlueGreenService

BRIEF = {"bakeTimeInMinutes": 1}
BRIEF_CANARY = CANARY | BRIEF | {"canaryConfiguration": {"canaryPercent": 5, "canaryBakeTimeInMinutes": 1}}


def made(inline, configuration, deployed_by_another_tool=None, seconds=600):
    service = BlueGreenService(inline, configuration)
    inline.clock.sleep(700)
    if deployed_by_another_tool:
        service.another_tool_deploys(deployed_by_another_tool)
        inline.clock.sleep(seconds)
    return service


@arranges("deployService", "ecs", "own-canary")
def canary(inline, example):
    return made(inline, BRIEF_CANARY).deploy("1.2")


@arranges("deployService", "ecs", "own-blue-green-swapped")
def swapped(inline, example):
    """An apply then sends the traffic to the new side, and not to the old."""
    return made(inline, BLUE_GREEN | BRIEF, "1.1").deploy("1.2")


@arranges("rollbackService", "ecs", "own-canary")
def going_back(inline, example):
    return made(inline, BRIEF_CANARY, "1.1").stage()
