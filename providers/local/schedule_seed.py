"""Makes scheduled ECS tasks, as a team's Terraform would."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any


def add_starting_role(iam: Any, name: str, may_run: str) -> str:
    """Adds a role with which EventBridge and Scheduler may run these revisions. Returns its ARN."""

    def document(statement: dict[str, Any]) -> str:
        return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]})

    trust = {"Principal": {"Service": ["events.amazonaws.com", "scheduler.amazonaws.com"]}, "Action": "sts:AssumeRole"}
    with suppress(iam.exceptions.EntityAlreadyExistsException):
        iam.create_role(RoleName=name, AssumeRolePolicyDocument=document(trust))
    policy = document({"Action": "ecs:RunTask", "Resource": may_run})
    iam.put_role_policy(RoleName=name, PolicyName="run-task", PolicyDocument=policy)
    return str(iam.get_role(RoleName=name)["Role"]["Arn"])


def task_target(client: Callable[[str], Any], name: str, task_definition: str) -> dict[str, Any]:
    """What a rule's target and a schedule's have in common, for a Fargate task in the ECS cluster `shop`."""
    [target_group] = client("elbv2").describe_target_groups(Names=["shop-ecs"])["TargetGroups"]
    subnets = client("ec2").describe_subnets(Filters=[{"Name": "vpc-id", "Values": [target_group["VpcId"]]}])["Subnets"]
    family = task_definition.rpartition("/")[2].partition(":")[0]
    return {
        "Arn": client("ecs").describe_clusters(clusters=["shop"])["clusters"][0]["clusterArn"],
        "RoleArn": add_starting_role(client("iam"), f"starts-{name}", f"arn:aws:ecs:*:*:task-definition/{family}:*"),
        "EcsParameters": {
            "TaskDefinitionArn": task_definition,
            "TaskCount": 1,
            "LaunchType": "FARGATE",
            "NetworkConfiguration": {"awsvpcConfiguration": {"Subnets": sorted(each["SubnetId"] for each in subnets)}},
        },
    }


def add_job_definition(ecs: Any, family: str, image: str) -> str:
    """Returns its ARN."""
    reply = ecs.register_task_definition(
        family=family,
        networkMode="awsvpc",
        requiresCompatibilities=["FARGATE"],
        cpu="256",
        memory="512",
        containerDefinitions=[{"name": "app", "image": image}],
    )
    return str(reply["taskDefinition"]["taskDefinitionArn"])


def add_scheduled_task(client: Callable[[str], Any], name: str, image: str) -> None:
    """Adds a schedule that runs the image every night."""
    client("scheduler").create_schedule(
        Name=name,
        ScheduleExpression="cron(0 2 * * ? *)",
        FlexibleTimeWindow={"Mode": "OFF"},
        Target=task_target(client, name, add_job_definition(client("ecs"), name, image)),
    )
