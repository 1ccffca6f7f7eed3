"""Judges a service task by task: a task is healthy only where its own address and port are."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import ClassVar

from providers.attempts import current_attempt
from providers.aws.client.clients import Aws
from providers.aws.ecs.protection import all_protected, of_earlier_deployments
from providers.aws.ecs.services import (
    EcsService,
    describe_service,
    has_health_check,
    parse_service,
    primary_deployment,
    sizing_for_health,
)
from providers.aws.ecs.tasks import (
    Raw,
    describe_tasks,
    failed_checks,
    failures_since,
    is_alive,
    last_part,
    oldest_first,
    running_tasks,
    stop_reason,
    tasks_of,
)
from providers.aws.ecs.waits import ServiceWait
from providers.aws.elb.health import NOT_REGISTERED, any_could_be_healthy, health_of, shortfall
from providers.aws.elb.poll_hints import is_booting, until_checks_pass
from providers.aws.elb.targets import RegisteredTarget, Targets, classic_targets, target_group_endpoints
from providers.aws.elb.weights import shares_among
from providers.aws.steps import Read
from providers.outcomes import Notice
from providers.poll_hint import PollHint
from providers.server_groups import Health, HealthGoal
from providers.steps import Pending

# ECS often gets past these with a later task, or in another zone.
MENDABLE = ("capacity", "timeout", "timed out", "rate exceeded", "rate limit", "toomanyrequests", "internal")
ALARM_DETECTED = "alarm detected"
TROUBLE_EVENTS = ("unable to", "failed to launch")
# How long ECS lets a task with no health check run before it counts as healthy.
PROVEN_AFTER = timedelta(seconds=40)
# No task of a service this young has had time to fail.
JUST_MADE = timedelta(seconds=2)
# ECS makes a new service's first tasks within this.
FIRST_LAUNCH = timedelta(seconds=10)


def tolerated_failures(wanted: int) -> int:
    """One short of where ECS's own circuit breaker would trip."""
    return min(max((wanted + 1) // 2, 3), 200) - 1


class TaskTargets:
    """Reads each load balancer once, and says what it thinks of each task."""

    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self._read: dict[str, dict[tuple[str, int | None], RegisteredTarget]] = {}

    def of(self, service: EcsService, balancers: Iterable[str]) -> Targets:
        return {balancer: self._by_task(service, balancer) for balancer in balancers}

    def _by_task(self, service: EcsService, balancer: str) -> dict[str, RegisteredTarget]:
        by_task = {}
        for task, endpoints in service.endpoints[balancer].items():
            known = self._targets(balancer)
            found = [known.get((id, port)) or known.get((id, None)) for id, port in endpoints]
            if any(found):
                by_task[task] = min((each or NOT_REGISTERED for each in found), key=lambda each: each.state)
        return by_task

    def _targets(self, balancer: str) -> dict[tuple[str, int | None], RegisteredTarget]:
        if balancer not in self._read:
            if balancer.startswith("arn:"):
                self._read[balancer] = target_group_endpoints(self._aws, balancer)
            else:
                self._read[balancer] = {(id, None): each for id, each in classic_targets(self._aws, balancer).items()}
        return self._read[balancer]


class ReadEcsTaskHealth(Read[dict[str, Health]]):
    groups: list[EcsService]

    def run(self, aws: Aws) -> dict[str, Health]:
        targets, shares = TaskTargets(aws), shares_among(aws, self.groups)
        return {each.name: health_of(each, targets.of(each, each.endpoints), shares) for each in self.groups}


class AwaitEcsServiceHealthy(ServiceWait):
    timeout_code: ClassVar[str] = "UNHEALTHY"

    goal: HealthGoal
    # Whether ECS must also call the deployment COMPLETED. Until then its alarms can fail it, and roll it back.
    to_completion: bool = False

    def summary(self) -> str:
        return f"Wait for {self.goal.units} healthy tasks of {self.group} in {self.at}"

    def is_urgent(self) -> bool:
        return self.goal.outlasts_failures

    def check(self, aws: Aws) -> Pending | None:
        raw = describe_service(aws, self.ecs_cluster, self.group)
        if raw is None:
            return self.unseen()
        if raw["status"] != "ACTIVE":
            gone = Notice(code="NOT_FOUND", message=f"Someone else is deleting the service {self.group} in {self.at}.")
            return Pending(detail="the service being deleted", give_up=gone)
        if self._minds_stopping_tasks():
            tasks = tasks_of(aws, raw)
        else:
            tasks = [] if self._has_yet_to_start(raw) else running_tasks(aws, raw)
        pending = self._alarmed(raw) or self.judge(aws, raw, tasks) or self._unfinished(aws, raw, tasks)
        rolling = primary_deployment(raw).get("rolloutState") == "IN_PROGRESS"
        if pending and pending.hint and self.to_completion and rolling:
            # ECS takes each next step by itself, and the service shows it. Only a protected task would hold it up.
            all_going = all(task["desiredStatus"] != "RUNNING" for task in of_earlier_deployments(raw, tasks))
            thorough = pending.hint.thorough or all_going
            pending.hint = PollHint(self._service_glance(raw, pending), unhurried=True, thorough=thorough)
        elif pending and pending.hint and not self.is_urgent():
            pending.hint = replace(pending.hint, sparing=True)
        return pending

    def _has_yet_to_start(self, raw: Raw) -> bool:
        """Its tasks would then say nothing, and the service changes as soon as they do."""
        young = abs(current_attempt.get().clock() - raw["createdAt"]) < JUST_MADE
        return young and not raw["runningCount"] and self.goal.platform and self.goal.units > 0

    def _minds_stopping_tasks(self) -> bool:
        """If not, they cannot keep it from passing, and are read only to say why it does not."""
        return self.to_completion

    def _with_stopped(self, aws: Aws, raw: Raw, tasks: Sequence[Raw]) -> Sequence[Raw]:
        # While all the tasks that a new service began with still run, none has failed.
        first = sum(
            task["createdAt"] - raw["createdAt"] < FIRST_LAUNCH for task in tasks if task["lastStatus"] == "RUNNING"
        )
        if self._minds_stopping_tasks() or self._has_yet_to_start(raw) or first >= max(raw["desiredCount"], 1):
            return tasks
        return oldest_first([*tasks, *tasks_of(aws, raw, ["STOPPED"])])

    def _answers_for(self, deployment: Raw) -> bool:
        """Going back makes do with healthy tasks, whatever became of the deployment that once started them."""
        confirms_release = self.goal.launches_from is not None and not self.goal.outlasts_failures
        begun_since = "createdAt" in deployment and deployment["createdAt"] >= self.goal.since
        return self.to_completion or confirms_release or begun_since

    def _alarmed(self, raw: Raw) -> Pending | None:
        """Once ECS has rolled back, only an event says why."""
        deployment = primary_deployment(raw)
        failed = deployment.get("rolloutState") == "FAILED" and self._answers_for(deployment)
        moved = self._wanted_revision() not in (None, raw.get("taskDefinition"))
        said = [deployment.get("rolloutStateReason", "")] if failed else []
        said += [each["message"] for each in raw.get("events", []) if each["createdAt"] >= self.goal.since]
        if not ((failed or moved) and any(ALARM_DETECTED in each.lower() for each in said)):
            return None
        names = ", ".join(raw.get("deploymentConfiguration", {}).get("alarms", {}).get("alarmNames", []))
        message = f"ECS has failed the deployment of {self.group} in {self.at}: one of its alarms ({names}) went off."
        return Pending(detail="a deployment alarm firing", give_up=Notice(code="WATCH_FAILED", message=message))

    def _wanted_revision(self) -> str | None:
        return self.goal.launches_from

    def _unfinished(self, aws: Aws, raw: Raw, tasks: Sequence[Raw]) -> Pending | None:
        """Behind a classic load balancer ECS shows no rolloutState, but lists the former deployment until the end."""
        deployment = primary_deployment(raw)
        state = deployment.get("rolloutState", "IN_PROGRESS" if len(raw.get("deployments", [])) > 1 else "COMPLETED")
        if state == "FAILED" and self._answers_for(deployment):
            return Pending(detail="the deployment FAILED", give_up=self._failed(raw))
        if state != "IN_PROGRESS" or not self.to_completion:
            return None
        # It stays IN_PROGRESS for as long as they are protected.
        if all_protected(aws, self.ecs_cluster, of_earlier_deployments(raw, tasks)):
            return None
        pending = Pending(detail="the tasks healthy, but ECS's deployment still IN_PROGRESS")
        if not of_earlier_deployments(raw, tasks):
            pending.hint = PollHint(self._service_glance(raw, pending))
        return pending

    def _failed(self, raw: Raw) -> Notice:
        alarmed = ALARM_DETECTED in primary_deployment(raw).get("rolloutStateReason", "").lower()
        cause = "An alarm" if alarmed else "The circuit breaker"
        message = f"{cause} of {self.group} in {self.at} has failed its deployment, so ECS starts no more of its tasks."
        return Notice(code="LAUNCH_FAILED", message=message)

    def judge(self, aws: Aws, raw: Raw, tasks: list[Raw]) -> Pending | None:
        service = parse_service(aws, raw, sizing_for_health(aws, raw), tasks)
        balancers = service.load_balancers * self.goal.classic + service.target_groups * self.goal.target_groups
        targets = TaskTargets(aws).of(service, balancers) if any_could_be_healthy(service, self.goal) else {}
        pending = shortfall(service, targets, self.goal)
        if pending is None and not balancers:
            pending = self._unproven(aws, raw, tasks)
        if pending is None or pending.give_up:
            return pending
        running = sum(task["lastStatus"] == task["desiredStatus"] == "RUNNING" for task in tasks)
        if max(running, primary_deployment(raw).get("runningCount", 0)) < self.goal.units_for(raw["desiredCount"]):
            pending.hint = PollHint(self._service_glance(raw, pending), distant=bool(balancers), thorough=True)
        elif is_booting(service, self.goal):
            pending.hint = PollHint(self._tasks_glance(tasks, pending))
        elif balancers:
            pending.hint = until_checks_pass(
                service, self.goal, targets, lambda aws: TaskTargets(aws).of(service, balancers)
            )
        else:
            pending.hint = PollHint(self._service_glance(raw, pending))
        failing = self._failing_tasks(pending, raw, self._with_stopped(aws, raw, tasks))
        return failing or self._not_placed(pending, raw, service) or pending

    def _service_glance(self, raw: Raw, pending: Pending) -> Callable[[Aws], str | None]:
        """While tasks start, the service's own counts and events show all that happens to them."""
        return lambda aws: pending.detail if describe_service(aws, self.ecs_cluster, self.group) == raw else None

    def _tasks_glance(self, tasks: Sequence[Raw], pending: Pending) -> Callable[[Aws], str | None]:
        """The service shows neither its containers' health nor how far a task has got with stopping."""

        def states(tasks: Sequence[Raw]) -> dict[str, list[str | None]]:
            keys = ("lastStatus", "desiredStatus", "healthStatus")
            return {each["taskArn"]: [each.get(key) for key in keys] for each in tasks if is_alive(each)}

        seen = states(tasks)
        return lambda aws: pending.detail if states(describe_tasks(aws, self.ecs_cluster, list(seen))) == seen else None

    def _unproven(self, aws: Aws, raw: Raw, tasks: Sequence[Raw]) -> Pending | None:
        """A task that crashes on start-up is RUNNING for a moment. With no check to pass, only ECS can tell."""
        whole = self.goal.platform and self.goal.units >= raw["desiredCount"] > 0
        settling = primary_deployment(raw).get("rolloutState") in ("IN_PROGRESS", "FAILED")
        if whole and (settling or not _steady_with(raw, tasks)) and not has_health_check(aws, raw["taskDefinition"]):
            if _outlived_crashes(tasks, current_attempt.get().clock()) and all_protected(
                aws, self.ecs_cluster, of_earlier_deployments(raw, tasks_of(aws, raw))
            ):
                return None
            return Pending(detail="the tasks running, but ECS not yet calling the service steady")
        return None

    def _failing_tasks(self, pending: Pending, raw: Raw, tasks: Sequence[Raw]) -> Pending | None:
        failures = failures_since(tasks, self.goal.since)
        tripped = primary_deployment(raw).get("rolloutState") == "FAILED"
        if not failures:
            return Pending(detail=pending.detail, give_up=self._failed(raw)) if tripped else None
        reason = stop_reason(failures[-1])
        detail = f"{pending.detail}; {len(failures)} tasks stopped, the last with: {reason}"
        if len(failures) <= tolerated_failures(self.goal.units) and not tripped:
            return Pending(detail=detail)
        unhealthy = failed_checks(failures[-1])
        if not (unhealthy or tripped) and self._replaced(tasks, failures[-1]):
            return Pending(detail=detail)
        message = f"ECS has stopped {len(failures)} tasks of {self.group} in {self.at}, the last with: {reason}"
        may_mend = not tripped and any(fragment in reason.lower() for fragment in MENDABLE)
        return Pending(
            detail=detail,
            give_up=Notice(code="UNHEALTHY" if unhealthy else "LAUNCH_FAILED", message=message),
            may_mend=may_mend,
            until_deadline=may_mend and self.goal.outlasts_failures,
        )

    def _replaced(self, tasks: Sequence[Raw], failure: Raw) -> bool:
        """Whether enough tasks have since got past what stopped this one from starting."""
        running = sum(task["lastStatus"] == task["desiredStatus"] == "RUNNING" for task in tasks)
        return failure.get("stopCode") == "TaskFailedToStart" and running >= self.goal.units

    def _not_placed(self, pending: Pending, raw: Raw, service: EcsService) -> Pending | None:
        launched = sum(not task.leaving for task in service.instances)
        event = _latest_event(raw, self.goal.since)
        if launched >= self.goal.units or not any(fragment in event for fragment in TROUBLE_EVENTS):
            return None
        notice = Notice(code="LAUNCH_FAILED", message=f"ECS cannot start tasks in {self.at}: {event}")
        # Container instances may be on their way, and a new role takes a while to be seen.
        return Pending(
            detail=f"{pending.detail}; {event}",
            give_up=notice,
            may_mend=True,
            until_deadline=self.goal.outlasts_failures,
        )


class AwaitEcsTasksReplaced(AwaitEcsServiceHealthy):
    """Counts only tasks of the given revision, so that neither veterans nor ECS's own rollback pass for success."""

    task_definition: str
    # The size that the goal was set for. With it, the tasks that the service has gained since must be healthy too.
    sized_for: int | None = None

    def summary(self) -> str:
        return f"Wait for {self.group} in {self.at} to run only {last_part(self.task_definition)}"

    def _wanted_revision(self) -> str:
        return self.task_definition

    def _minds_stopping_tasks(self) -> bool:
        return True

    def judge(self, aws: Aws, raw: Raw, tasks: list[Raw]) -> Pending | None:
        wanted = [task for task in tasks if task["taskDefinitionArn"] == self.task_definition]
        if (current := raw["taskDefinition"]) != self.task_definition:
            failures = failures_since(wanted, self.goal.since)
            why = f" The last task stopped with: {stop_reason(failures[-1])}" if failures else ""
            message = f"ECS or someone else has moved {self.group} in {self.at} to {last_part(current)}.{why}"
            return Pending(
                detail=f"the service on {last_part(current)}", give_up=Notice(code="LAUNCH_FAILED", message=message)
            )
        others = [task for task in tasks if is_alive(task) and task not in wanted]
        # Auto scaling may move the count meanwhile.
        desired, units = raw["desiredCount"], self.goal.units
        units = min(units, desired) if self.sized_for is None else units + max(0, desired - self.sized_for)
        goal = self.goal.model_copy(update={"units": units})
        pending = AwaitEcsServiceHealthy.judge(self.model_copy(update={"goal": goal}), aws, raw, wanted)
        if pending or not others or all_protected(aws, self.ecs_cluster, others):
            return pending
        if primary_deployment(raw).get("rolloutState") == "FAILED" and (failed := self._unfinished(aws, raw, tasks)):
            return failed
        pending = Pending(detail=f"{len(others)} tasks of another revision not stopped")
        pending.hint = PollHint(self._tasks_glance(tasks, pending))
        return pending


def _outlived_crashes(tasks: Sequence[Raw], now: datetime) -> bool:
    """ECS calls no service steady while protected tasks hold its deployment open, so this is its rule for one task."""
    return all(now - task.get("startedAt", task["createdAt"]) >= PROVEN_AFTER for task in tasks if is_alive(task))


def _steady_with(raw: Raw, tasks: Sequence[Raw]) -> bool:
    """A deployment stays COMPLETED whatever later tasks do, so only an event speaks for those."""
    steady = [event["createdAt"] for event in raw.get("events", []) if "steady state" in event["message"]]
    return bool(steady) and all(task["createdAt"] <= max(steady) for task in tasks if is_alive(task))


def _latest_event(raw: Raw, since: datetime) -> str:
    events = [event for event in raw.get("events", []) if event["createdAt"] >= since]
    return str(max(events, key=lambda event: event["createdAt"])["message"]) if events else ""
