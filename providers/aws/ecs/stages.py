"""Follows, answers and stops a deployment that ECS takes through a service's own strategy."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from pydantic import BaseModel

from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.ecs.deployments import list_deployments
from providers.aws.ecs.health import AwaitEcsServiceHealthy, AwaitEcsTasksReplaced
from providers.aws.ecs.protection import of_earlier_deployments
from providers.aws.ecs.service_writes import ServiceWrite
from providers.aws.ecs.services import parse_service, read_sizings
from providers.aws.ecs.tasks import Raw, last_part
from providers.aws.ecs.waits import ServiceWait
from providers.aws.elb.weights import changed_by_others, read_weights
from providers.aws.steps import Read
from providers.outcomes import Change, Notice, NotYet
from providers.poll_hint import PollHint
from providers.routes import describe_split
from providers.stages import Stage
from providers.steps import Pending

GOING_FORWARD = ("PENDING", "IN_PROGRESS")
UNFINISHED = (*GOING_FORWARD, "STOP_REQUESTED", "ROLLBACK_REQUESTED", "ROLLBACK_IN_PROGRESS")


def _described(aws: Aws, arn: str) -> Raw:
    for raw in aws.ecs.describe_service_deployments(serviceDeploymentArns=[arn])["serviceDeployments"]:
        return raw
    raise NotYet(f"ECS does not describe the deployment {last_part(arn)}")


def _stage(aws: Aws, raw: Raw, rules: Sequence[str]) -> Stage:
    hooks = raw.get("lifecycleHookDetails", []) if raw["status"] in GOING_FORWARD else []
    waiting = [each for each in hooks if each.get("status") == "AWAITING_ACTION"]
    busy = [each for each in hooks if each.get("status") == "IN_PROGRESS"]
    return Stage(
        deployment=raw["serviceDeploymentArn"],
        status=raw["status"],
        name=raw.get("lifecycleStage", ""),
        reason=raw.get("statusReason") or raw.get("rollback", {}).get("reason", ""),
        weights=read_weights(aws, rules),
        requested=0 if rules else raw["targetServiceRevision"].get("requestedProductionTrafficWeight", 0),
        pauses=sorted(each["hookId"] for each in waiting),
        pause_ends=min((each["expiresAt"] for each in waiting if "expiresAt" in each), default=None),
        busy_until=max((each["expiresAt"] for each in busy if "expiresAt" in each), default=None),
    )


def has_moved_on(aws: Aws, stage: Stage) -> bool:
    return _stage(aws, _described(aws, stage.deployment), list(stage.weights)) != stage


class LatestDeployment(BaseModel):
    stage: Stage
    task_definition: str
    # The one that made the service has nothing to roll back to.
    can_roll_back: bool


def _latest(aws: Aws, ecs_cluster: str, service: str, rules: Sequence[str]) -> LatestDeployment | None:
    if not (listed := list_deployments(aws, ecs_cluster, service, None)):
        return None
    raw = _described(aws, listed[-1]["serviceDeploymentArn"])
    wanted = [raw["targetServiceRevision"]["arn"]]
    for revision in aws.ecs.describe_service_revisions(serviceRevisionArns=wanted)["serviceRevisions"]:
        return LatestDeployment(
            stage=_stage(aws, raw, rules),
            task_definition=revision["taskDefinition"],
            can_roll_back=bool(raw.get("sourceServiceRevisions")),
        )
    raise NotYet(f"ECS does not describe the latest revision of {service}")


class ReadLatestEcsDeployment(Read[LatestDeployment | None]):
    """None if there has been none for 90 days."""

    ecs_cluster: str
    group: str
    rules: list[str]

    def run(self, aws: Aws) -> LatestDeployment | None:
        return _latest(aws, self.ecs_cluster, self.group, self.rules)


class ReadEcsStage(Read[Stage]):
    deployment: str
    rules: list[str]

    def run(self, aws: Aws) -> Stage:
        return _stage(aws, _described(aws, self.deployment), self.rules)


class AwaitEcsDeploymentBegun(ServiceWait):
    timeout_code: ClassVar[str] = "NOT_CONFIRMED"

    # The one that was the latest before.
    after: str | None

    def summary(self) -> str:
        return f"Wait for ECS to begin the deployment of {self.group} in {self.at}"

    def check(self, aws: Aws) -> Pending | None:
        listed = list_deployments(aws, self.ecs_cluster, self.group, None)
        begun = listed and listed[-1]["serviceDeploymentArn"] != self.after
        return None if begun else Pending(detail="no new deployment listed")


class AwaitEcsDeploymentEnded(ServiceWait):
    deployment: str

    def summary(self) -> str:
        return f"Wait for ECS to take back its deployment of {self.group} in {self.at}"

    def check(self, aws: Aws) -> Pending | None:
        raw = _described(aws, self.deployment)
        detail = f"the deployment {raw['status']} at {raw.get('lifecycleStage', 'its start')}"
        return Pending(detail=detail) if raw["status"] in UNFINISHED else None


class AwaitEcsNewTasksHealthy(AwaitEcsServiceHealthy):
    """Counts only the latest deployment's tasks, while those that they replace still run."""

    def judge(self, aws: Aws, raw: Raw, tasks: list[Raw]) -> Pending | None:
        earlier = of_earlier_deployments(raw, tasks)
        return super().judge(aws, raw, [task for task in tasks if task not in earlier])

    def _minds_stopping_tasks(self) -> bool:
        return True

    def _unproven(self, aws: Aws, raw: Raw, tasks: Sequence[Raw]) -> Pending | None:
        """ECS calls the service steady only after the bake."""
        return None


class AwaitEcsNextStage(AwaitEcsNewTasksHealthy):
    """With a goal, it gives up on new tasks that keep failing. Without a circuit breaker, ECS would try for a day."""

    timeout_code: ClassVar[str] = "TIMED_OUT"

    stage: Stage

    def summary(self) -> str:
        return f"Wait for ECS to take {self.group} in {self.at} past {self.stage.name or self.stage.status}"

    def check(self, aws: Aws) -> Pending | None:
        if has_moved_on(aws, self.stage):
            return None
        pending = super().check(aws) if self.goal.units else None
        if pending and not pending.give_up:
            message = f"The new tasks of {self.group} in {self.at} did not turn healthy in time: {pending.detail}."
            pending.give_up, pending.until_deadline = Notice(code="UNHEALTHY", message=message), True
        pending = pending or Pending(detail="ECS still at that stage")
        if pending.hint and (glance := pending.hint.glance):
            pending.hint = PollHint(lambda aws: None if has_moved_on(aws, self.stage) else glance(aws))
        else:
            pending.hint = None
        return pending


class AwaitEcsTrafficOnTasks(AwaitEcsTasksReplaced):
    """The production rules must also send everything to the target groups that the tasks are in."""

    rules: list[str]

    def judge(self, aws: Aws, raw: Raw, tasks: list[Raw]) -> Pending | None:
        if pending := super().judge(aws, raw, tasks):
            return pending
        own = [task for task in tasks if task["taskDefinitionArn"] == self.task_definition]
        live = parse_service(aws, raw, read_sizings(aws, [raw])[0], own).target_groups
        for weights in read_weights(aws, self.rules).values():
            if not (sent_to := {arn for arn, weight in weights.items() if weight}) or not sent_to.issubset(live):
                how = (
                    f"the production rule of {self.group} has {describe_split(weights) or 'gone'}, and misses its tasks"
                )
                return Pending(detail=how, give_up=changed_by_others(self.at, how))
        return None


class DeploymentWrite(ServiceWrite):
    """ECS refuses such a call once there is no more need of it, as after a lost reply."""

    deployment: str

    @abstractmethod
    def call(self, aws: Aws) -> None: ...

    @abstractmethod
    def is_needed(self, stage: Stage) -> bool: ...

    def run(self, aws: Aws) -> None:
        with ignoring(Kind.REFUSED):
            self.call(aws)
            return
        if self.is_needed(_stage(aws, _described(aws, self.deployment), [])):
            # The read may be stale. If it is not, this ends as CLOUD_BUSY.
            raise NotYet("ECS refuses the call")


class StopEcsDeployment(DeploymentWrite):
    def change(self) -> Change:
        return self.on_service("ECS's unfinished deployment -> rolled back")

    def call(self, aws: Aws) -> None:
        aws.ecs.stop_service_deployment(serviceDeploymentArn=self.deployment, stopType="ROLLBACK")

    def is_needed(self, stage: Stage) -> bool:
        return stage.status in GOING_FORWARD


class ContinueEcsDeployment(DeploymentWrite):
    hook: str

    def change(self) -> Change:
        return self.on_service("ECS's paused deployment -> continued")

    def call(self, aws: Aws) -> None:
        aws.ecs.continue_service_deployment(serviceDeploymentArn=self.deployment, hookId=self.hook, action="CONTINUE")

    def is_needed(self, stage: Stage) -> bool:
        return self.hook in stage.pauses
