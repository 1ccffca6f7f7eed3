"""Every target, by its cloudProvider."""

from typing import Any

from cloud_ops.release.target import Target
from cloud_ops.targets.ec2.target import Ec2Target
from cloud_ops.targets.ecs.target import EcsTarget
from cloud_ops.targets.schedule.target import ScheduleTarget

TARGETS: dict[str, type[Target[Any]]] = {each.cloud_provider: each for each in (Ec2Target, EcsTarget, ScheduleTarget)}
# A name is looked for on it only where no other has that name, so that other services pay nothing for it.
LAST_RESORT = ScheduleTarget.cloud_provider
USUAL = [name for name in TARGETS if name != LAST_RESORT]
