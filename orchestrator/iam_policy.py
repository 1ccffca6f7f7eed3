"""The least that a worker's role needs: what `cloudops operations --iam-policy` prints, and `doctor` looks for."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from cloud_ops.core.registry import OperationClass
from orchestrator.errors import Refused
from providers.aws.client.hooks import is_write

PASS_ROLE = "iam:PassRole"
# A deploy asks whether a schedule's role may run the new revision.
SIMULATE = "iam:SimulatePrincipalPolicy"
# The most that a managed policy may have, without white space. A role's inline policies may have 10,240.
MANAGED_CHARACTERS = 6144
READ_PARAMETERS = "ssm:GetParameters"
# Only a change of weights needs it, and it shows a client's secret.
PART_OF_A_WRITE = "cognito-idp:DescribeUserPoolClient"
# An account's other parameters hold secrets.
PUBLIC_PARAMETERS = "arn:*:ssm:*::parameter/aws/service/*"
VERSION_PARAMETERS = "arn:*:ssm:*:*:parameter/cloudops/versions/*"
# A role, or those whose path or name starts with something.
ROLE_ARN = re.compile(r"arn:aws[a-z-]*:iam::[0-9]{12}:role/[\w+=,.@-][\w+=,.@/*-]{0,600}", re.ASCII)
PASSED_TO = [
    "autoscaling.amazonaws.com",
    "ec2.amazonaws.com",
    "ec2.amazonaws.com.cn",
    "ecs-tasks.amazonaws.com",
    # The role with which a rule or a schedule starts its task.
    "events.amazonaws.com",
    "scheduler.amazonaws.com",
    # The infrastructure role of a service with EBS volumes, Service Connect's TLS or VPC Lattice.
    "ecs.amazonaws.com",
]
LINKED_ROLE = "iam:CreateServiceLinkedRole"
LINKED_TO = [
    "autoscaling.amazonaws.com",
    "ecs.amazonaws.com",
    "ecs.application-autoscaling.amazonaws.com",
    "elasticloadbalancing.amazonaws.com",
]
# By provider, the actions that are only for the other one. A service command lists both providers' actions, since it
# acts on whichever has the service. The reads that find out which that is are kept.
OF_THE_OTHER = {
    "aws": re.compile(
        r"ecs:(?!ListClusters$|ListServices$|DescribeServices$).*|(ecr|application-autoscaling|logs):.*"
        r"|(events|scheduler):(Put|Update).*|iam:Simulate.*"
    ),
    "ecs": re.compile(
        r"autoscaling:(?!DescribeAutoScalingGroups$).*|ec2:(?!Describe(SecurityGroups|Subnets|Vpcs)$).*"
        r"|elasticloadbalancing:(Register|Deregister).*"
    ),
}
OF_THE_OTHER["schedule"] = OF_THE_OTHER["ecs"]


def needed_actions(operations: Iterable[OperationClass], provider: str | None = None) -> set[str]:
    chosen = [each for each in operations if provider in (None, *each.providers())]
    unneeded = OF_THE_OTHER.get(provider or "")
    return {action for each in chosen for action in each.iam_actions if not (unneeded and unneeded.fullmatch(action))}


def only_reads(actions: Iterable[str]) -> set[str]:
    return {action for action in actions if not is_write(action.partition(":")[2])} - {PART_OF_A_WRITE}


def iam_policy(actions: Collection[str], passable_roles: Sequence[str] = ()) -> dict[str, Any]:
    """With no roles to pass it passes none: whoever may pass a role can run their own code as it."""
    for role in passable_roles:
        if not ROLE_ARN.fullmatch(role):
            example = "arn:aws:iam::123456789012:role/shop-*"
            raise Refused("USAGE", f"{role!r} names no role. Give its ARN, or how it starts, as in {example}.")
    parameters = {action for action in actions if action.startswith("ssm:")}
    statements = [
        _allow({*actions} - {*parameters, PASS_ROLE, SIMULATE, LINKED_ROLE}, "*"),
        _allow(parameters, VERSION_PARAMETERS),
        _allow(parameters & {READ_PARAMETERS}, PUBLIC_PARAMETERS),
        _allow({*actions} & {PASS_ROLE}, sorted(set(passable_roles)), {"iam:PassedToService": PASSED_TO}),
        _allow({*actions} & {SIMULATE}, sorted(set(passable_roles))),
        _allow({*actions} & {LINKED_ROLE}, "*", {"iam:AWSServiceName": LINKED_TO}),
    ]
    return {"Version": "2012-10-17", "Statement": [each for each in statements if each["Action"] and each["Resource"]]}


def is_too_long_to_manage(policy: dict[str, Any]) -> bool:
    return len(json.dumps(policy, separators=(",", ":"))) > MANAGED_CHARACTERS


def split(policy: dict[str, Any]) -> list[dict[str, Any]]:
    """Halves the policy until each part can be a managed one. Together they allow the same."""
    if not is_too_long_to_manage(policy):
        return [policy]
    whole = policy["Statement"]
    if len(whole) == 1:
        key = max(("Action", "Resource"), key=lambda each: len(str(whole[0][each])))
        whole = [whole[0] | {key: half} for half in _halves(whole[0][key])]
    return [part for half in _halves(whole) for part in split(policy | {"Statement": half})]


def _halves(items: list[Any]) -> tuple[list[Any], list[Any]]:
    return items[: len(items) // 2], items[len(items) // 2 :]


def _allow(actions: set[str], resource: str | list[str], equals: dict[str, list[str]] | None = None) -> dict[str, Any]:
    statement: dict[str, Any] = {"Effect": "Allow", "Action": sorted(actions), "Resource": resource}
    return statement | ({"Condition": {"StringEquals": equals}} if equals else {})
