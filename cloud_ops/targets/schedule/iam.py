"""The IAM actions behind each thing that operations ask of a scheduled task."""

from cloud_ops.release.target import Ability
from cloud_ops.targets.aws.monitoring import WATCH_READS
from cloud_ops.targets.aws.record_store import RECORD_READS, RECORD_WRITES
from cloud_ops.targets.ecs.iam import SCHEDULE_READS, SCHEDULING

IAM_ACTIONS: dict[Ability, tuple[str, ...]] = {
    "read": (
        *SCHEDULE_READS,
        "ecr:BatchGetImage",
        "ecs:DescribeServices",
        "ecs:DescribeTaskDefinition",
        "ecs:ListServices",
    ),
    "versions": RECORD_READS,
    "record": (*RECORD_READS, *RECORD_WRITES),
    "update": (*SCHEDULING, "iam:SimulatePrincipalPolicy"),
    "watch": WATCH_READS,
}
