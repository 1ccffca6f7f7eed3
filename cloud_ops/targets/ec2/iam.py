"""What each ability of the auto scaling provider needs to be allowed."""

from cloud_ops.release.target import Ability
from cloud_ops.targets.aws.monitoring import WATCH_READS
from cloud_ops.targets.aws.record_store import RECORD_READS, RECORD_WRITES
from cloud_ops.targets.aws.weights import TWIN_REMOVAL_ACTIONS, WEIGHT_READS, WEIGHT_WRITES

BALANCER_MEMBERSHIP_ACTIONS = (
    "elasticloadbalancing:DeregisterInstancesFromLoadBalancer",
    "elasticloadbalancing:DeregisterTargets",
    "elasticloadbalancing:RegisterInstancesWithLoadBalancer",
    "elasticloadbalancing:RegisterTargets",
    # Elastic Load Balancing makes these calls in the name of whoever registers an instance.
    "ec2:DescribeAccountAttributes",
    "ec2:DescribeInternetGateways",
    "ec2:DescribeSubnets",
    "ec2:DescribeVpcClassicLink",
    "ec2:DescribeVpcs",
)
TRAFFIC_ACTIONS = (
    *WEIGHT_WRITES,
    *BALANCER_MEMBERSHIP_ACTIONS,
    "autoscaling:ResumeProcesses",
    "autoscaling:SetInstanceHealth",
    "autoscaling:SuspendProcesses",
)


LAUNCH_ACTIONS = (
    "ec2:CreateLaunchTemplate",
    "ec2:CreateTags",
    "ec2:DescribeSecurityGroups",
    "ec2:DescribeSubnets",
    # Auto Scaling checks that the caller could launch from the template itself.
    "ec2:RunInstances",
    "iam:CreateServiceLinkedRole",
    "iam:PassRole",
    # For a template whose image is resolve:ssm:PARAMETER.
    "ssm:GetParameters",
)

IAM_ACTIONS: dict[Ability, tuple[str, ...]] = {
    "read": (
        *WEIGHT_READS,
        "autoscaling:DescribeAutoScalingGroups",
        "autoscaling:DescribeLaunchConfigurations",
        "autoscaling:DescribeScalingActivities",
        "ec2:DescribeImages",
        # These two for classic load balancers, which look their instances up in the caller's name.
        "ec2:DescribeClassicLinkInstances",
        "ec2:DescribeInstances",
        "ec2:DescribeLaunchTemplateVersions",
        "elasticloadbalancing:DescribeInstanceHealth",
        "elasticloadbalancing:DescribeTargetGroupAttributes",
        "elasticloadbalancing:DescribeTargetHealth",
    ),
    "versions": RECORD_READS,
    "record": (
        *RECORD_READS,
        *RECORD_WRITES,
        # To tell what a scaling policy added to a doubled group, and to put back what a stopped run left.
        "autoscaling:DescribePolicies",
        "autoscaling:SetInstanceProtection",
        "autoscaling:UpdateAutoScalingGroup",
    ),
    "create": (
        *LAUNCH_ACTIONS,
        "autoscaling:CreateAutoScalingGroup",
        "autoscaling:CreateOrUpdateTags",
        "autoscaling:DeleteTags",
        "autoscaling:DescribeInstanceRefreshes",
        "autoscaling:DescribeNotificationConfigurations",
        "autoscaling:DescribeScheduledActions",
        "autoscaling:EnableMetricsCollection",
        "autoscaling:PutLifecycleHook",
        "autoscaling:PutNotificationConfiguration",
        "autoscaling:PutScalingPolicy",
        "autoscaling:PutScheduledUpdateGroupAction",
        # For a copy of a predictive policy with metrics of its own.
        "cloudwatch:GetMetricData",
        "cloudwatch:PutMetricAlarm",
        "ec2:CreateLaunchTemplateVersion",
        "elasticloadbalancing:DescribeLoadBalancers",
        "elasticloadbalancing:DescribeTargetGroups",
    ),
    "update": (
        *LAUNCH_ACTIONS,
        # These four let a rollback past an instance refresh or a warm pool.
        "autoscaling:CancelInstanceRefresh",
        "autoscaling:DeleteWarmPool",
        "autoscaling:DescribeInstanceRefreshes",
        "autoscaling:PutWarmPool",
        "autoscaling:UpdateAutoScalingGroup",
        "ec2:CreateLaunchTemplateVersion",
        "ec2:DeleteLaunchTemplate",
        "ec2:DeleteLaunchTemplateVersions",
        "ec2:DescribeLaunchTemplates",
        # For a group that follows its template's default version.
        "ec2:ModifyLaunchTemplate",
    ),
    "enable": (*TRAFFIC_ACTIONS, "autoscaling:CreateOrUpdateTags", "autoscaling:DeleteTags"),
    "disable": TRAFFIC_ACTIONS,
    "resize": (
        "autoscaling:ResumeProcesses",
        "autoscaling:SetInstanceHealth",
        "autoscaling:SetInstanceProtection",
        "autoscaling:SuspendProcesses",
        "autoscaling:UpdateAutoScalingGroup",
    ),
    "watch": WATCH_READS,
    "destroy": (
        "autoscaling:DeleteAutoScalingGroup",
        "autoscaling:DeleteLaunchConfiguration",
        "autoscaling:DescribeLifecycleHooks",
        "autoscaling:DescribePolicies",
        # These three empty a group that has termination hooks.
        "autoscaling:ResumeProcesses",
        "autoscaling:SetInstanceProtection",
        "autoscaling:UpdateAutoScalingGroup",
        "cloudwatch:DeleteAlarms",
        "cloudwatch:DescribeAlarms",
        "ec2:DeleteLaunchTemplate",
        "ec2:DescribeLaunchTemplates",
    ),
}
IAM_ACTIONS["mend"] = (*IAM_ACTIONS["destroy"], *TWIN_REMOVAL_ACTIONS)
