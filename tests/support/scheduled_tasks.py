"""Scheduled ECS tasks made with boto3 alone, with every field that could be lost, and plain reads of what they run."""

import json
import re
from dataclasses import dataclass
from functools import partial

from providers.local.schedule_seed import add_job_definition, task_target

EAST = "us-east-1"
QUEUE = "arn:aws:sqs:us-east-1:123456789012:dead-letters"
OVERRIDES = {"command": ["./report"], "environment": [{"name": "TOKEN", "value": "hunter2"}]}
REVISION = re.compile(r"(task-definition/[\w-]+):\d+")


@dataclass(frozen=True)
class ScheduledTask:
    """`kind` is rule, schedule, or universal for a schedule that calls RunTask itself."""

    name: str
    kind: str = "rule"
    # Its event bus, or its group.
    within: str = "default"

    def __str__(self):
        return self.kind

    def image(self, version):
        return f"example.com/{self.name}:{version}"

    def stage(self, **fields):
        return {"account": "local", "service": self.name} | fields

    def deploy(self, version, **fields):
        return self.stage(image=self.image(version), **fields)

    def make(self, stack, region=EAST, image=None, family=None, follows=False, **settings):
        """It runs the newest revision of `family`, or one of its own. `follows` leaves the number out."""
        client = partial(stack.aws, region=region)
        if family is None:
            add_job_definition(client("ecs"), family := f"{self.name}-family", image or self.image("1.0"))
        definition = client("ecs").describe_task_definition(taskDefinition=family)["taskDefinition"]
        arn, container = definition["taskDefinitionArn"], definition["containerDefinitions"][-1]["name"]
        target = task_target(client, self.name, arn.rpartition(":")[0] if follows else arn) | {
            "Input": json.dumps({"containerOverrides": [{"name": container} | OVERRIDES]}, indent=1),
            "RetryPolicy": {"MaximumRetryAttempts": 3, "MaximumEventAgeInSeconds": 600},
            "DeadLetterConfig": {"Arn": QUEUE},
        }
        (self._make_rule if self.kind == "rule" else self._make_schedule)(client, target, settings)
        return self

    def _make_rule(self, client, target, settings):
        events, when = client("events"), {"ScheduleExpression": "cron(0 2 * * ? *)"}
        if self.within != "default":
            events.create_event_bus(Name=self.within)
            when = {"EventPattern": json.dumps({"source": ["shop"]})}
        events.put_rule(Name=self.name, EventBusName=self.within, Description="The report", **when | settings)
        events.put_targets(Rule=self.name, EventBusName=self.within, Targets=[{"Id": "job"} | target])

    def _make_schedule(self, client, target, settings):
        if self.within != "default":
            client("scheduler").create_schedule_group(Name=self.within)
        if self.kind == "universal":
            parameters, [override] = target.pop("EcsParameters"), json.loads(target["Input"])["containerOverrides"]
            arguments = {
                "Cluster": target["Arn"],
                "TaskDefinition": parameters["TaskDefinitionArn"],
                "LaunchType": "FARGATE",
                "NetworkConfiguration": {
                    "AwsvpcConfiguration": parameters["NetworkConfiguration"]["awsvpcConfiguration"]
                },
                "StartedBy": "<aws.scheduler.execution-id>",
                "Overrides": {"ContainerOverrides": [{"Name": override["name"], "Command": override["command"]}]},
            }
            target |= {"Arn": "arn:aws:scheduler:::aws-sdk:ecs:runTask", "Input": json.dumps(arguments, indent=1)}
        usual = {
            "ScheduleExpression": "cron(0 2 * * ? *)",
            "ScheduleExpressionTimezone": "Europe/Lisbon",
            "Description": "The report",
            "FlexibleTimeWindow": {"Mode": "FLEXIBLE", "MaximumWindowInMinutes": 15},
            "KmsKeyArn": "arn:aws:kms:us-east-1:123456789012:key/11111111-2222-3333-4444-555555555555",
            "ActionAfterCompletion": "DELETE",
        }
        client("scheduler").create_schedule(Name=self.name, GroupName=self.within, Target=target, **usual | settings)

    def described(self, stack, region=EAST):
        """The rule or the schedule, with its `Targets`."""
        if self.kind == "rule":
            events = stack.aws("events", region)
            whole = events.describe_rule(Name=self.name, EventBusName=self.within)
            whole["Targets"] = events.list_targets_by_rule(Rule=self.name, EventBusName=self.within)["Targets"]
        else:
            whole = stack.aws("scheduler", region).get_schedule(Name=self.name, GroupName=self.within)
            whole["Targets"] = [whole.pop("Target")]
        return {key: each for key, each in whole.items() if key not in ("ResponseMetadata", "LastModificationDate")}

    def settings(self, stack, region=EAST):
        """All that it has, but for the revision's number."""
        return REVISION.sub(r"\1:N", json.dumps(self.described(stack, region), default=str, sort_keys=True))

    def task_definitions(self, stack, region=EAST):
        """As each of its targets on ECS names it."""
        targets = self.described(stack, region)["Targets"]
        if self.kind == "universal":
            return [json.loads(each["Input"])["TaskDefinition"] for each in targets]
        return [each["EcsParameters"]["TaskDefinitionArn"] for each in targets if "EcsParameters" in each]

    def serving(self, stack, region=EAST):
        """The version that each target would start if it fired now. A deregistered revision would start nothing."""
        describe = stack.aws("ecs", region).describe_task_definition
        found = [describe(taskDefinition=each)["taskDefinition"] for each in self.task_definitions(stack, region)]
        images = [each["containerDefinitions"][-1]["image"] for each in found if each["status"] == "ACTIVE"]
        return [image.partition("@")[0].rpartition(":")[2] for image in images]


NIGHTLY_RULE = ScheduledTask("shop-nightly")
NIGHTLY_SCHEDULE = ScheduledTask("shop-report", "schedule", "reports")
NIGHTLY_UNIVERSAL = ScheduledTask("shop-export", "universal")
SCHEDULED_TASKS = [NIGHTLY_RULE, NIGHTLY_SCHEDULE, NIGHTLY_UNIVERSAL]
