"""Says why a task stopped, and where its log is."""

import shlex
from contextlib import suppress
from datetime import datetime

from providers.aws.client.clients import Aws
from providers.aws.client.errors import AWS_ERRORS
from providers.aws.ecs.definitions import describe_definition
from providers.aws.ecs.services import describe_service
from providers.aws.ecs.tasks import Raw, failures_since, last_part, stop_reason, tasks_of
from providers.aws.steps import Read
from providers.logs import LOG_LINES, LogExcerpt, last_lines

# CloudWatch Logs may answer with an empty page though there are earlier events.
MAX_PAGES = 5


def excerpt_of(aws: Aws, task: Raw, container: str | None, *, with_lines: bool) -> LogExcerpt:
    """The log gets one try: nothing that has to follow a failure should wait for it."""
    id = last_part(task["taskArn"])
    excerpt = LogExcerpt(source=f"Task {id}", reason=stop_reason(task))
    with suppress(*AWS_ERRORS):
        containers = describe_definition(aws, task["taskDefinitionArn"]).get("containerDefinitions", [])
        log: Raw = next((each.get("logConfiguration", {}) for each in containers if each["name"] == container), {})
        options = log.get("options", {}) if log.get("logDriver") == "awslogs" else {}
        # With no prefix, the stream is named after the container's id on its host.
        runtime_id = next((each.get("runtimeId") for each in task["containers"] if each["name"] == container), None)
        prefix = options.get("awslogs-stream-prefix")
        if (group := options.get("awslogs-group")) and (
            stream := f"{prefix}/{container}/{id}" if prefix else runtime_id
        ):
            region = options.get("awslogs-region", aws.region)
            words = ["aws", "logs", "get-log-events", "--region", region, "--log-group-name", group]
            excerpt.command = shlex.join([*words, "--log-stream-name", stream, "--output", "text"])
            if with_lines and region == aws.region:
                excerpt.lines = _tail(aws, group, stream)
    return excerpt


def _tail(aws: Aws, group: str, stream: str) -> list[str]:
    lines: list[str] = []
    page: dict[str, str] = {}
    for _ in range(MAX_PAGES):
        reply = aws.client("logs").get_log_events(logGroupName=group, logStreamName=stream, limit=LOG_LINES, **page)
        lines[:0] = [event["message"] for event in reply["events"]]
        if lines or reply.get("nextBackwardToken") in (None, page.get("nextToken")):
            break
        page = {"nextToken": reply["nextBackwardToken"]}
    return last_lines(lines)


class ReadFailedEcsTaskLog(Read[LogExcerpt | None]):
    """Of the task of a service that failed last."""

    ecs_cluster: str
    group: str
    container: str | None
    since: datetime
    with_lines: bool

    def run(self, aws: Aws) -> LogExcerpt | None:
        with suppress(*AWS_ERRORS):
            service = describe_service(aws, self.ecs_cluster, self.group)
            for task in failures_since(tasks_of(aws, service) if service else [], self.since)[-1:]:
                # A sidecar may be what died. Those that ECS then stopped exit with 137 or 143.
                died = [each["name"] for each in task["containers"] if each.get("exitCode") not in (None, 0, 137, 143)]
                suspects = [self.container] if self.container in died else [*died[:1], self.container]
                excerpts = [excerpt_of(aws, task, each, with_lines=self.with_lines) for each in suspects]
                return next((each for each in excerpts if each.command), excerpts[0])
        return None
