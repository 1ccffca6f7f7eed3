"""One deploy when AWS takes as long as it really does. It uses a virtual clock."""

from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from ruamel.yaml import YAML

from tests.benchmarks.calls import calls_of
from tests.support.inline import INLINE_DELAYS, Inline, InlineRuntime
from tests.support.services import EAST, PLAIN_ECS
from tests.support.shop import succeeded

BOOT, HEALTH, DRAIN = 180, 60, 300
IN_PLACE, ON_ECS, ON_EC2 = "deploy in place on ECS", "red/black on ECS", "red/black on EC2"
EXAMPLES = {ON_ECS: "ecs.yaml", ON_EC2: "deploy.yaml"}
CAPACITY = {"min": 2, "desired": 3, "max": 6}


class AtAWorkersPace(InlineRuntime):
    def _poll(self, step, attempt):
        # The runner's own look shares nothing with the activity that follows it.
        if self.executor.poll(step, type(attempt)(run_id=self.run_id)):
            return
        for pause in self.pauses():
            self.clock.sleep(max(pause, attempt.polling.rest_seconds))
            if self.executor.poll(step, attempt):
                return


def stage_for(kind):
    return YAML(typ="safe").load(Path(__file__).parents[2] / "docs/examples" / EXAMPLES[kind]) | {"capacity": CAPACITY}


def made(cloud, kind):
    """Returns the service's `Inline`, and the request that deploys it again."""
    cloud.reset()
    inline = Inline(cloud)
    if kind == IN_PLACE:
        PLAIN_ECS.make(inline, size=CAPACITY["desired"])
        inline.settle()
        succeeded(inline.run("deployService", PLAIN_ECS.deploy("1.1")))
        request = "deployService", PLAIN_ECS.deploy("2", regions=[EAST], ecsCluster="shop")
    else:
        request = "createServerGroup", stage_for(kind)
        succeeded(inline.run(*request))
    inline.settle()
    return inline, request


def slow_down(cloud, jitter=0):
    """`jitter` lets the polls fall anywhere."""
    cloud.delays = replace(INLINE_DELAYS, boot=BOOT + jitter, health_check=HEALTH, drain=DRAIN)


def deploy_once(cloud, kind, jitter=0):
    """Returns its calls."""
    inline, request = made(cloud, kind)
    slow_down(cloud, jitter)
    inline.runtime_class = AtAWorkersPace
    return calls_of(inline, *request)


def reaction(calls, jitter):
    """In a red/black, the seconds from the last target turning healthy to the next write."""
    created = next(call.at for call in calls if call.action.endswith((":CreateAutoScalingGroup", ":CreateService")))
    healthy = created + timedelta(seconds=BOOT + jitter + HEALTH)
    return (next(call.at for call in calls if call.write and call.at > healthy) - healthy).total_seconds()
