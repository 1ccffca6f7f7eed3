"""Prints what a red/black costs when AWS takes as long as it really does. It runs on the code of any release."""

import json
import random
import sys
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from ruamel.yaml import YAML

from providers.local.cloud import LocalCloud
from tests.support.inline import INLINE_DELAYS, Inline, InlineRuntime

BOOT, HEALTH, DRAIN = 180, 60, 300
EXAMPLES = {"EC2": ("deploy.yaml", "CreateAutoScalingGroup"), "ECS": ("ecs.yaml", "CreateService")}
CAPACITY = {"min": 2, "desired": 3, "max": 6}


class AtAWorkersPace(InlineRuntime):
    def _poll(self, step, attempt):
        # The runner's own look shares nothing with the activity that follows it.
        if self.executor.poll(step, type(attempt)(run_id=self.run_id)):
            return
        for pause in self.pauses():
            polling = getattr(attempt, "polling", None)
            self.clock.sleep(max(pause, polling.rest_seconds if polling else 0))
            if self.executor.poll(step, attempt):
                return


def stage_for(provider):
    return YAML(typ="safe").load(Path("docs/examples", EXAMPLES[provider][0])) | {"capacity": CAPACITY}


def deploy_once(cloud, provider, jitter):
    stage, creation = stage_for(provider), EXAMPLES[provider][1]
    cloud.reset()
    inline = Inline(cloud)
    assert inline.run("createServerGroup", stage).succeeded
    inline.settle()
    # So that the polls fall anywhere.
    cloud.delays = replace(INLINE_DELAYS, boot=BOOT + jitter, health_check=HEALTH, drain=DRAIN)
    inline.runtime_class, first = AtAWorkersPace, len(cloud.calls)
    assert inline.run("createServerGroup", stage).succeeded
    calls = cloud.calls[first:]
    created = next(call.at for call in calls if call.action.endswith(f":{creation}"))
    healthy = created + timedelta(seconds=BOOT + jitter + HEALTH)
    reaction = next(call.at for call in calls if call.write and call.at > healthy) - healthy
    return {"calls": [call.action for call in calls], "reaction": reaction.total_seconds()}


if __name__ == "__main__":
    source = random.Random(1)
    with LocalCloud() as cloud:
        jitters = [source.uniform(0, 15) for _ in range(int(sys.argv[1]))]
        print(json.dumps({name: [deploy_once(cloud, name, jitter) for jitter in jitters] for name in EXAMPLES}))
