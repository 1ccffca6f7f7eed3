"""AWS refuses a batch that is too large, and may end a page early though there is more. moto does neither."""

import sys
from functools import cache
from typing import Any

from botocore.exceptions import DataNotFoundError
from moto.autoscaling.responses import AutoScalingResponse
from moto.core.exceptions import ServiceException
from moto.core.responses import ActionResult, BaseResponse

from providers.local.patches import replaces, wraps
from providers.local.sessions import fake_session
from providers.local.simulation import simulation

# By service and call, the longest list or the largest number that each parameter may be.
LIMITS: dict[tuple[str, str], dict[str, int]] = {
    ("autoscaling", "AttachInstances"): {"InstanceIds": 20},
    ("autoscaling", "AttachLoadBalancers"): {"LoadBalancerNames": 10},
    ("autoscaling", "AttachLoadBalancerTargetGroups"): {"TargetGroupARNs": 10},
    ("autoscaling", "DescribeAutoScalingGroups"): {"AutoScalingGroupNames": 100, "MaxRecords": 100},
    ("autoscaling", "DescribeAutoScalingInstances"): {"InstanceIds": 50, "MaxRecords": 50},
    ("autoscaling", "DescribePolicies"): {"PolicyNames": 50, "MaxRecords": 100},
    ("autoscaling", "DescribeScalingActivities"): {"MaxRecords": 100},
    ("autoscaling", "DetachInstances"): {"InstanceIds": 20},
    ("autoscaling", "DetachLoadBalancers"): {"LoadBalancerNames": 10},
    ("autoscaling", "DetachLoadBalancerTargetGroups"): {"TargetGroupARNs": 10},
    ("autoscaling", "SetInstanceProtection"): {"InstanceIds": 50},
    ("cloudwatch", "DeleteAlarms"): {"AlarmNames": 100},
    ("cloudwatch", "DescribeAlarms"): {"AlarmNames": 100, "MaxRecords": 100},
    ("ec2", "DeleteLaunchTemplateVersions"): {"Versions": 200},
    ("ec2", "DescribeLaunchTemplates"): {"MaxResults": 200},
    ("elb", "DescribeTags"): {"LoadBalancerNames": 20},
    ("elbv2", "DeregisterTargets"): {"Targets": 200},
    ("elbv2", "DescribeLoadBalancers"): {"LoadBalancerArns": 20},
    ("elbv2", "DescribeTags"): {"ResourceArns": 20},
    ("elbv2", "RegisterTargets"): {"Targets": 200},
}
# moto ends these lists at 15, with no token for the rest.
CUT_OFF = ("DescribeLaunchTemplates", "DescribeLaunchTemplateVersions")
SHORT = "short-page-"


@cache
def _paging(service: str, call: str) -> tuple[str, str, str] | None:
    """The names of the token sent, the token returned and the list, where they are that simple."""
    try:
        found: Any = fake_session().get_paginator_model(service).get_paginator(call)
    except (DataNotFoundError, ValueError):
        return None
    lists = found["result_key"]
    names = found["input_token"], found["output_token"], lists if isinstance(lists, str) else lists[0]
    return names if all(isinstance(name, str) and name.isalnum() for name in names) else None


@wraps(BaseResponse)
def call_action(original: Any, self: Any) -> Any:
    service, call, params = self.boto3_service_name, self._get_action(), vars(self).get("params")
    if params is None:
        return original(self)
    for name, limit in LIMITS.get((service, call), {}).items():
        value = params.get(name) or 0
        if (value if isinstance(value, int) else len(value)) > limit:
            code = "InvalidParameterValue" if service == "ec2" else "ValidationError"
            return self.serialized(ActionResult(ServiceException(code, f"{name} may not exceed {limit}.")))
    # EC2 pages only when asked to.
    size = simulation.state.page_size if service != "ec2" or "MaxResults" in params else None
    if call in CUT_OFF:
        size = min(size or 200, params.get("MaxResults", 200))
        params["MaxResults"] = sys.maxsize
    if size and (names := _paging(service, call)):
        token = params.get(names[0]) or f"{SHORT}0"
        if token.startswith(SHORT):
            params.pop(names[0], None)
            self.short_page = int(token.removeprefix(SHORT)), size, *names[1:]
    return original(self)


@wraps(BaseResponse)
def serialized(original: Any, self: Any, outcome: ActionResult) -> Any:
    if hasattr(self, "short_page") and isinstance(result := outcome.result, dict):
        start, size, token, key = self.short_page
        if isinstance(result.get(key), list) and not result.get(token):
            more = f"{SHORT}{start + size}" if result[key][start + size :] else None
            outcome = ActionResult(result | {key: result[key][start : start + size], token: more})
    return original(self, outcome)


@replaces(AutoScalingResponse)
def describe_auto_scaling_groups(self: Any) -> ActionResult:
    """By name, so that paging goes on when the group that ended the last page has been deleted."""
    names, after, size = (
        self._get_param("AutoScalingGroupNames", []),
        self._get_param("NextToken", ""),
        self._get_param("MaxRecords", 50),
    )
    matching = self.autoscaling_backend.describe_auto_scaling_groups(names, self._get_param("Filters", []))
    groups = sorted((group for group in matching if group.name > after), key=lambda group: group.name)
    return ActionResult(
        {"AutoScalingGroups": groups[:size], "NextToken": groups[size - 1].name if groups[size:] else None}
    )
