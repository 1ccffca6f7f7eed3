"""A run's outcome as lines of text, for a terminal or a chat."""

from collections.abc import Iterable, Iterator
from datetime import UTC

from cloud_ops.operations.service.outputs import TaskResult
from cloud_ops.release.watch_and_shift import WatchReport
from runner.outcome.model import RunOutcome, ServiceOutcome, Serving
from runner.outcome.summing_up import ANY_REGION

# In a chat, only so many services, and so many leftovers, are named.
MAX_BRIEF = 10


def outcome_lines(outcome: RunOutcome, now: str = "now") -> Iterator[str]:
    """`now` is the word for the moment at which the run ended."""
    for task in outcome.tasks:
        yield from _task_lines(task)
    for each in outcome.services:
        yield from _service_lines(each, now)
        yield from (f"  {line}" for line in report_lines(filter(None, [each.watch])))
        yield from (f"  | {line}" for line in each.log)
    yield from outcome.unread
    yield from report_lines(outcome.watches)
    yield from (f"To go back: {command}" for command in outcome.undo_commands)


def brief_lines(outcome: RunOutcome) -> Iterator[str]:
    """It leaves out logs and the details of writes, which may hold a secret."""
    yield outcome.verdict
    for each in outcome.services[:MAX_BRIEF]:
        yield from _service_lines(each, "now")
    if (more := len(outcome.services) - MAX_BRIEF) > 0:
        yield f"and {more} more"
    if outcome.needs_attention:
        left = dict.fromkeys(f"{each.type} {each.name} in {each.region}" for each in outcome.left_behind)
        yield from (f"Left behind: {each}" for each in list(left)[:MAX_BRIEF])


def report_lines(reports: Iterable[WatchReport]) -> Iterator[str]:
    for report in reports:
        if report.passed:
            compared = ["its errors"] if report.errors and all(each.enough for each in report.errors) else []
            names = ", ".join([*report.alarms, *(check.name for check in report.checks), *compared, "its health"])
            yield f"{report.server_group_name} in {report.region} passed its watch: {names}"
        for each in report.errors:
            yield f"Errors of {report.server_group_name} in {report.region}: {each}"


def _service_lines(each: ServiceOutcome, now: str) -> Iterator[str]:
    place = each.account if each.region == ANY_REGION else f"{each.account}/{each.region}"
    yield f"{each.service} in {place}: {each.words}"
    when = f"at {each.read_at.astimezone(UTC):%H:%M:%S} UTC" if each.read_at else now
    # Where only a sidecar or a setting has changed, the image would not tell the two apart.
    was = each.previous
    alike = bool(was and any(one.image == was.image and one.version != was.version for one in each.serving or []))
    yield from (f"  {when} {_group(group, alike)}" for group in each.serving or [])
    if not each.serving:
        yield "  what serves is not known" if each.serving is None else f"  {when} no group is enabled"
    if was:
        yield f"  was {_group(was, alike)}"


def _group(group: Serving, with_version: bool) -> str:
    image = group.image if group.image == group.image_name else f"{group.image_name} ({group.image})"
    seen = "" if group.healthy is None else f", {group.healthy} healthy, {group.traffic or 0:g}% of the traffic"
    size = f", {group.capacity}" if group.capacity else ""
    version = f", version {group.version}" if with_version and group.version else ""
    return f"{group.group}: {image or 'an unknown image'}{version}{size}{seen}"


def _task_lines(task: TaskResult) -> Iterator[str]:
    ending = "never started" if task.exit_code is None else f"exited with {task.exit_code}"
    yield f"Task {task.task_id} in {task.region}, on {task.image}: {ending}"
    if task.succeeded and task.log_command:
        yield f"  Its log: {task.log_command}"
    yield from (f"  | {line}" for line in task.log)
