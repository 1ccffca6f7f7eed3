"""The IAM actions behind each thing that operations ask of ECS."""

from cloud_ops.release.target import Ability
from cloud_ops.targets.aws.monitoring import WATCH_READS
from cloud_ops.targets.aws.record_store import RECORD_READS, RECORD_WRITES
from cloud_ops.targets.aws.weights import TWIN_REMOVAL_ACTIONS, WEIGHT_READS, WEIGHT_WRITES

SIZING = (
    "application-autoscaling:DeregisterScalableTarget",
    "application-autoscaling:RegisterScalableTarget",
    "ecs:TagResource",
    "ecs:UntagResource",
    "ecs:UpdateService",
    "iam:CreateServiceLinkedRole",
)
SCHEDULE_READS = (
    "ecs:ListClusters",
    "events:ListEventBuses",
    "events:ListRuleNamesByTarget",
    "events:ListRules",
    "events:ListTargetsByRule",
    "scheduler:GetSchedule",
    "scheduler:ListSchedules",
)
# Giving a schedule another revision, as a release also does to those that follow its family.
SCHEDULING = (
    *SCHEDULE_READS,
    "ecs:DeregisterTaskDefinition",
    "ecs:ListTaskDefinitions",
    "ecs:RegisterTaskDefinition",
    "ecs:TagResource",
    "events:PutTargets",
    "iam:PassRole",
    "scheduler:UpdateSchedule",
)
DEFINING = (
    *SCHEDULING,
    "ec2:DescribeSecurityGroups",
    "ec2:DescribeSubnets",
    "ecs:DescribeClusters",
    "ecs:DescribeServiceRevisions",
    "elasticloadbalancing:DescribeTargetGroups",
    "iam:GetRole",
)
# Application Auto Scaling checks that the caller could manage a policy's alarms itself.
POLICIES = (
    "application-autoscaling:DescribeScalingPolicies",
    "cloudwatch:DeleteAlarms",
    "cloudwatch:DescribeAlarms",
)
PUTTING_POLICIES = (*POLICIES, "application-autoscaling:PutScalingPolicy", "cloudwatch:PutMetricAlarm")
OWN_STRATEGY = (
    "ecs:ContinueServiceDeployment",
    "ecs:DescribeServiceDeployments",
    "ecs:ListServiceDeployments",
    "ecs:StopServiceDeployment",
)

VERSION_READS = (
    *RECORD_READS,
    "ecs:DescribeServiceDeployments",
    "ecs:DescribeServiceRevisions",
    "ecs:ListServiceDeployments",
)

IMAGE_CHECKS = ("ecr:BatchGetImage", "ecr:DescribePullThroughCacheRules", "ecr:GetDownloadUrlForLayer")

IAM_ACTIONS: dict[Ability, tuple[str, ...]] = {
    "read": (
        *WEIGHT_READS,
        "application-autoscaling:DescribeScalableTargets",
        "ecs:DescribeContainerInstances",
        "ecs:DescribeServices",
        "ecs:DescribeTaskDefinition",
        "ecs:DescribeTasks",
        "ecs:GetTaskProtection",
        "ecs:ListClusters",
        "ecs:ListServices",
        "ecs:ListTasks",
        "elasticloadbalancing:DescribeInstanceHealth",
        "elasticloadbalancing:DescribeTargetGroupAttributes",
        "elasticloadbalancing:DescribeTargetHealth",
    ),
    "versions": VERSION_READS,
    "record": (*VERSION_READS, *RECORD_WRITES, *IMAGE_CHECKS),
    "create": (
        *DEFINING,
        *PUTTING_POLICIES,
        "application-autoscaling:DescribeScheduledActions",
        "application-autoscaling:PutScheduledAction",
        "ecs:CreateService",
    ),
    "update": (*DEFINING, *OWN_STRATEGY, "ecs:UpdateService"),
    "enable": (*SIZING, *WEIGHT_WRITES),
    "disable": (*SIZING, *WEIGHT_WRITES),
    "resize": SIZING,
    "watch": WATCH_READS,
    "destroy": (
        *POLICIES,
        "application-autoscaling:DeregisterScalableTarget",
        "ecs:DeleteService",
        "ecs:DeregisterTaskDefinition",
        "ecs:ListTaskDefinitions",
    ),
}
IAM_ACTIONS["mend"] = (*IAM_ACTIONS["destroy"], *TWIN_REMOVAL_ACTIONS)
