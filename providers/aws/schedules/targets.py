"""Reads the targets that start ECS tasks. Their input may hold secrets, so it never leaves the step."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any, Literal, NamedTuple
from zoneinfo import ZoneInfo

from botocore.exceptions import ClientError
from pydantic import BaseModel

from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, classify, ignoring
from providers.aws.ecs.tasks import Raw, last_part

# A universal target calls RunTask itself, with the arguments in its input.
UNIVERSAL = ":aws-sdk:ecs:runTask"
ECS_CLUSTER = re.compile(r"arn:[^:]+:ecs:[^:]*:[^:]*:cluster/")
# In an input template, a variable may stand where a value would.
STRING_OR_VARIABLE = re.compile(r'("(?:\\.|[^"\\])*")|<[\w.-]+>')


class Address(NamedTuple):
    kind: Literal["rule", "schedule"]
    # The rule's event bus, or the schedule's group.
    within: str
    name: str
    # A rule may have five targets. A schedule has one, with no id.
    id: str = ""

    def __str__(self) -> str:
        path = self.name if self.within == "default" else f"{self.within}/{self.name}"
        return f"the {self.kind} {path}"


class TaskTarget(BaseModel):
    address: Address
    ecs_cluster: str
    # As it is written there: an ARN or a name, with a revision or without.
    task_definition: str
    role_arn: str = ""
    # By container that its input overrides, the variables that it sets.
    overrides: dict[str, list[str]] = {}
    enabled: bool = True
    # The AWS service that owns the rule.
    managed_by: str | None = None
    # When it fires for the last time, at the latest.
    ends: datetime | None = None

    @property
    def family(self) -> str:
        return last_part(self.task_definition).partition(":")[0]

    @property
    def follows(self) -> bool:
        """With no revision, ECS runs the family's newest active one."""
        return ":" not in last_part(self.task_definition)


def input_of(target: Raw) -> Raw:
    text = target.get("Input") or target.get("InputTransformer", {}).get("InputTemplate", "")
    with suppress(ValueError):
        parsed = json.loads(STRING_OR_VARIABLE.sub(lambda found: found[1] or "null", text))
        return parsed if isinstance(parsed, dict) else {}
    return {}


def in_ecs_spelling(value: Any) -> Any:
    """EventBridge and Scheduler capitalise most of the names that ECS does not."""
    if isinstance(value, dict):
        return {key[:1].lower() + key[1:]: in_ecs_spelling(each) for key, each in value.items()}
    return [in_ecs_spelling(each) for each in value] if isinstance(value, list) else value


def run_task_arguments(target: Raw) -> Raw:
    """What the target asks of RunTask. It has no `taskDefinition` if the target is not ECS."""
    given = in_ecs_spelling(input_of(target))
    if target["Arn"].endswith(UNIVERSAL):
        return {"cluster": "default", **given}
    parameters = in_ecs_spelling(target.get("EcsParameters", {}))
    definition = parameters.pop("taskDefinitionArn", None)
    return {**parameters, "cluster": target["Arn"], "taskDefinition": definition, "overrides": given}


def _objects(value: Any) -> list[Raw]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def container_overrides(arguments: Raw) -> list[Raw]:
    overrides = arguments.get("overrides")
    listed = _objects(overrides.get("containerOverrides")) if isinstance(overrides, dict) else []
    return [each for each in listed if isinstance(each.get("name"), str) and "<" not in each["name"]]


def parse_target(address: Address, target: Raw, owner: Raw) -> TaskTarget | None:
    """`owner` is its rule or schedule."""
    arguments = run_task_arguments(target)
    if not isinstance(arguments.get("taskDefinition"), str):
        return None
    return TaskTarget(
        address=address,
        ecs_cluster=last_part(str(arguments["cluster"])),
        task_definition=arguments["taskDefinition"],
        role_arn=target.get("RoleArn") or owner.get("RoleArn") or "",
        overrides={
            each["name"]: [str(variable.get("name")) for variable in _objects(each.get("environment"))]
            for each in container_overrides(arguments)
        },
        enabled=owner.get("State") != "DISABLED",
        managed_by=owner.get("ManagedBy"),
        ends=_end_of(owner),
    )


def _end_of(owner: Raw) -> datetime | None:
    if once := re.fullmatch(r"at\((.+)\)", owner.get("ScheduleExpression") or ""):
        with suppress(ValueError, KeyError):
            zone = ZoneInfo(owner.get("ScheduleExpressionTimezone") or "UTC")
            return datetime.fromisoformat(once[1]).replace(tzinfo=zone)
    return owner.get("EndDate")


def _pages(client: Any, call: str, key: str, **arguments: Any) -> list[Any]:
    return [each for page in client.get_paginator(call).paginate(**arguments) for each in page[key]]


def _rule_targets(aws: Aws, bus: str, rule: str) -> list[Raw]:
    with ignoring(Kind.MISSING):
        return _pages(aws.client("events"), "list_targets_by_rule", "Targets", Rule=rule, EventBusName=bus)
    return []


def describe(aws: Aws, address: Address) -> tuple[Raw, Raw] | None:
    """The target, and a schedule's other settings. A rule's are not read, since no write of a target touches them."""
    if address.kind == "rule":
        targets = _rule_targets(aws, address.within, address.name)
        return next(((each, {}) for each in targets if each["Id"] == address.id), None)
    with ignoring(Kind.MISSING):
        schedule = aws.client("scheduler").get_schedule(Name=address.name, GroupName=address.within)
        return schedule["Target"], schedule
    return None


def read_target(aws: Aws, address: Address) -> TaskTarget | None:
    return parse_target(address, *found) if (found := describe(aws, address)) else None


@contextmanager
def _noting(denials: list[ClientError]) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        if classify(error) is not Kind.DENIED:
            raise
        denials.append(error)


def _in_schedules(aws: Aws, prefix: dict[str, str], denials: list[ClientError]) -> Iterator[TaskTarget | None]:
    for each in _pages(aws.client("scheduler"), "list_schedules", "Schedules", MaxResults=100, **prefix):
        if each["Target"]["Arn"].endswith(UNIVERSAL) or ECS_CLUSTER.match(each["Target"]["Arn"]):
            # One that is under another team's key must not hide the rest.
            with _noting(denials):
                yield read_target(aws, Address("schedule", each["GroupName"], each["Name"]))


def _in_rules(aws: Aws, prefix: dict[str, str]) -> Iterator[TaskTarget | None]:
    events = aws.client("events")
    replies = [events.list_event_buses()]
    while token := replies[-1].get("NextToken"):
        replies.append(events.list_event_buses(NextToken=token))
    for bus in [each["Name"] for reply in replies for each in reply["EventBuses"]]:
        for rule in _worth_reading(aws, bus, _pages(events, "list_rules", "Rules", EventBusName=bus, **prefix)):
            for target in _rule_targets(aws, bus, rule["Name"]):
                yield parse_target(Address("rule", bus, rule["Name"], target["Id"]), target, rule)


def _worth_reading(aws: Aws, bus: str, rules: list[Raw]) -> list[Raw]:
    """Reading a rule's targets takes a call, and so does asking which rules name an ECS cluster. It makes the fewer."""
    if len(rules) <= 2 or len(clusters := _pages(aws.ecs, "list_clusters", "clusterArns")) >= len(rules):
        return rules
    events, call = aws.client("events"), "list_rule_names_by_target"
    names = {name for arn in clusters for name in _pages(events, call, "RuleNames", TargetArn=arn, EventBusName=bus)}
    return [each for each in rules if each["Name"] in names]


def list_targets(aws: Aws, prefix: str = "") -> tuple[list[TaskTarget], ClientError | None]:
    """Those whose rule's or schedule's name starts so, and a denial if there may be more."""
    found: list[TaskTarget] = []
    denials: list[ClientError] = []
    starting = {"NamePrefix": prefix} if prefix else {}
    for listing in (_in_rules(aws, starting), _in_schedules(aws, starting, denials)):
        with _noting(denials):
            found += filter(None, listing)
    return sorted(found, key=lambda each: each.address), next(iter(denials), None)
