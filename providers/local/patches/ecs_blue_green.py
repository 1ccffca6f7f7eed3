"""ECS's own BLUE_GREEN, CANARY and LINEAR strategies: a second set of tasks, and the rule's weights moved to it.

Sources: the ECS guide's "Amazon ECS canary deployments" (the stages), "Pause lifecycle hooks", "Stopping Amazon ECS
service deployments", "View service history" and "Troubleshooting Amazon ECS blue/green deployments". Where they are
silent: the target groups alternate whatever the rule says, the weights are written without being read, and a rollback
that is asked for during CLEAN_UP is the one that ends as SUCCESSFUL. Lambda hooks pass at once.
"""

from dataclasses import dataclass, field
from datetime import datetime
from math import ceil
from typing import Any

from moto.elbv2.models import elbv2_backends
from moto.moto_api._internal import mock_random

from providers.local.patches.ecs_calls import Json
from providers.local.patches.ecs_deployments import Deployment
from providers.local.patches.ecs_tasks import (
    Service,
    SimulatedTask,
    complete,
    launch,
    make_primary,
    new_deployment,
    scale_in,
)
from providers.local.patches.listener_rules import forward_of, weights_of
from providers.local.simulation import simulation

BEFORE_TRAFFIC = ("PRE_SCALE_UP", "SCALE_UP", "POST_SCALE_UP", "TEST_TRAFFIC_SHIFT", "POST_TEST_TRAFFIC_SHIFT")
BEFORE_STEP, STEP = "PRE_PRODUCTION_TRAFFIC_SHIFT", "PRODUCTION_TRAFFIC_SHIFT"
AFTER_TRAFFIC = ("POST_PRODUCTION_TRAFFIC_SHIFT", "BAKE_TIME", "CLEAN_UP")
FINAL = ("SUCCESSFUL", "STOPPED", "ROLLBACK_SUCCESSFUL")


def has_strategy(raw: Json) -> bool:
    return bool(raw["deploymentConfiguration"].get("strategy", "ROLLING") != "ROLLING")


def _steps(configuration: Json) -> tuple[list[float], int]:
    """The shares, and the minutes for which each but the last is held."""
    if configuration["strategy"] == "CANARY":
        canary = configuration.get("canaryConfiguration", {})
        return sorted({canary.get("canaryPercent", 5), 100}), canary.get("canaryBakeTimeInMinutes", 10)
    if configuration["strategy"] == "LINEAR":
        linear = configuration.get("linearConfiguration", {})
        size = linear.get("stepPercent", 10)
        return [min(100, size * n) for n in range(1, ceil(100 / size) + 1)], linear.get("stepBakeTimeInMinutes", 6)
    return [100], 0


@dataclass(eq=False)
class BlueGreen:
    """One deployment's way through its stages. While it lasts, it starts and stops the service's tasks."""

    service: Service
    blue: Deployment
    green: Deployment
    configuration: Json
    # Those still to come, each with the share that the new tasks then have.
    stages: list[tuple[str, float]]
    stage: str = ""
    share: float = 0
    status: str = "IN_PROGRESS"
    reason: str = ""
    hooks: list[Json] = field(default_factory=list)
    # Those whose tasks are wanted.
    running: list[Deployment] = field(default_factory=list)
    # The stage lasts at least until then.
    until: datetime = field(default_factory=simulation.now)

    def described(self) -> Json:
        shown: Json = {"status": self.status, "deploymentConfiguration": self.configuration}
        shown |= {"statusReason": self.reason} if self.reason else {}
        if self.status in FINAL:
            return shown
        # The API's list of stages lacks this one.
        stage = STEP if self.stage == BEFORE_STEP else self.stage
        return shown | {"lifecycleStage": stage, "lifecycleHookDetails": self.hooks}

    def reconcile(self) -> None:
        service, desired = self.service, self.service.raw["desiredCount"]
        kept: list[SimulatedTask] = []
        for deployment in self.running:
            own = sorted(self._tasks_of(deployment), key=lambda task: not task.is_healthy())
            kept += own[:desired]
            for _ in range(0 if service.launch_pending else desired - len(own)):
                launch(service, deployment)
            kept += self._tasks_of(deployment)[len(own) :]
        for task in [each for each in service.tasks if each not in kept]:
            scale_in(service, task)
        if simulation.now() >= self.until and self._is_ready():
            self._go_on()

    def fail(self, why: str, rollback: bool) -> None:
        if self.status != "IN_PROGRESS":
            return
        if rollback:
            self.reason, self.status = f"Service deployment rolled back because {why}.", "ROLLBACK_REQUESTED"
            self._hold(simulation.delays.health_check)
        else:
            self.reason, self.status = f"Service deployment stopped because {why}.", "STOPPED"
            self.green.shown["rolloutState"] = "FAILED"

    def answer(self, hook: Json, action: str, status: str = "SUCCEEDED") -> None:
        if hook["status"] == "AWAITING_ACTION" and self.status == "IN_PROGRESS":
            hook["status"] = status
            if action == "ROLLBACK":
                self.fail(f"the {self.stage} lifecycle hook {'timed out' if status == 'TIMED_OUT' else 'failed'}", True)
            self._hold(simulation.delays.health_check)

    def supersede(self) -> Deployment:
        """Returns the one that the next deployment starts from."""
        if self.status not in FINAL:
            self.status, self.reason = "STOPPED", "Replaced by a newer service deployment."
        return self.blue if self.blue in self.running else self.green

    def _tasks_of(self, deployment: Deployment) -> list[SimulatedTask]:
        return [task for task in self.service.tasks if task.wanted and task.raw["startedBy"] == deployment.shown["id"]]

    def _is_ready(self) -> bool:
        wanted = {each.shown["id"] for each in self.running}
        strays = any(task.alive and task.raw["startedBy"] not in wanted for task in self.service.tasks)
        if self.status == "ROLLBACK_IN_PROGRESS" or self.stage in ("RECONCILE_SERVICE", "CLEAN_UP"):
            return not strays
        if self.status != "IN_PROGRESS":
            return self.status == "ROLLBACK_REQUESTED"
        healthy = sum(task.is_healthy() for task in self._tasks_of(self.green))
        scaling = self.stage == "SCALE_UP" and healthy < self.service.raw["desiredCount"]
        return not scaling and all(hook["status"] != "AWAITING_ACTION" for hook in self.hooks)

    def _go_on(self) -> None:
        if self.status in FINAL:
            return
        if self.status == "ROLLBACK_REQUESTED" and self.stage != "CLEAN_UP":
            self.status, self.stage, self.hooks = "ROLLBACK_IN_PROGRESS", STEP, []
            self.green.shown["rolloutState"], self.green.rolled_back_to = "FAILED", self.blue
            self._weigh(0, "productionListenerRule", "testListenerRule")
            self._hold(simulation.delays.weight)
            make_primary(self.service, self.blue)
        elif self.status == "ROLLBACK_IN_PROGRESS" and self.green in self.running:
            self.running, self.stage = [self.blue], "CLEAN_UP"
            self._hold(simulation.delays.health_check)
        elif self.status == "ROLLBACK_IN_PROGRESS":
            self._end("ROLLBACK_SUCCESSFUL", self.blue)
        elif self.stages:
            self._enter(*self.stages.pop(0))
        else:
            self._end("SUCCESSFUL", self.green)

    def _enter(self, stage: str, share: float) -> None:
        self.stage, self.share, self.hooks = stage, share, []
        seconds, minute = simulation.delays.health_check, simulation.delays.alarm
        if stage == "RECONCILE_SERVICE":
            self._weigh(0, "productionListenerRule", "testListenerRule")
        elif stage == "SCALE_UP" and (fault := self._fault()):
            self.fail(fault, True)
        elif stage == "SCALE_UP":
            self.running = [self.blue, self.green]
        elif stage == "TEST_TRAFFIC_SHIFT":
            self._weigh(100, "testListenerRule")
        elif stage == STEP:
            self._weigh(share, "productionListenerRule")
            # These are whole minutes on any clock, since a step that comes early shows that someone else took it.
            seconds += _steps(self.configuration)[1] * 60 if share < 100 else simulation.delays.weight
        elif stage == "BAKE_TIME":
            seconds += self.configuration.get("bakeTimeInMinutes", 0) * minute
        elif stage == "CLEAN_UP":
            self.running = [self.green]
            simulation.after(0, _wake, self)
        for hook in self.configuration.get("lifecycleHooks", []):
            if hook.get("targetType") == "PAUSE" and stage in hook["lifecycleStages"]:
                self._pause(hook.get("timeoutConfiguration", {}))
        self._hold(seconds)

    def _pause(self, timeout: Json) -> None:
        seconds = timeout.get("timeoutInMinutes", 1440) * simulation.delays.alarm
        hook = {
            "hookId": f"ecs-pause-{mock_random.uuid4().hex}",
            "targetType": "PAUSE",
            "status": "AWAITING_ACTION",
            "expiresAt": simulation.later(seconds),
            "timeoutAction": timeout.get("action", "ROLLBACK"),
        }
        self.hooks.append(hook)
        simulation.after(seconds, self.answer, hook, hook["timeoutAction"], "TIMED_OUT")

    def _hold(self, seconds: float) -> None:
        self.until = simulation.later(seconds)
        simulation.after(seconds, _wake, self)

    def _end(self, status: str, serving: Deployment) -> None:
        self.status, self.service.blue_green = status, None
        complete(self.service, serving)

    def _fault(self) -> str | None:
        for mapping in self.service.raw["loadBalancers"]:
            advanced = mapping.get("advancedConfiguration", {})
            if (rule := _rule(self.service, advanced.get("productionListenerRule"))) is None:
                return "a load balancer has no production listener rule"
            if sum(map(bool, weights_of(forward_of(rule)).values())) != 1:
                return "the production listener rule should have exactly one target group serving traffic"
        return None

    def _weigh(self, share: float, *kinds: str) -> None:
        backend = _balancing(self.service)
        for mapping in self.service.raw["loadBalancers"]:
            old, new = self.blue.target_group(mapping), self.green.target_group(mapping)
            # 999 is the greatest weight.
            scale = 1 if share in (0, 100) else 10
            weights = {old: round(scale * (100 - share)), new: round(scale * share)}
            groups = [{"TargetGroupArn": arn, "Weight": weights[arn]} for arn in sorted(weights)]
            forward = {"Type": "forward", "ForwardConfig": {"TargetGroups": groups}}
            for kind in kinds:
                if rule := _rule(self.service, mapping.get("advancedConfiguration", {}).get(kind)):
                    actions = [*(each.data for each in rule.actions[:-1]), forward]
                    if rule.is_default:
                        backend.modify_listener(rule.listener_arn, None, None, None, [], actions)
                    else:
                        backend.modify_rule(rule.arn, [], actions)


def _wake(deployment: BlueGreen) -> None:
    if deployment.service.blue_green is deployment:
        deployment.reconcile()


def _balancing(service: Service) -> Any:
    return elbv2_backends[service.backend.account_id][service.backend.region_name]


def _rule(service: Service, arn: str | None) -> Any:
    """A network load balancer's listener stands for its default rule."""
    listeners = [each for one in _balancing(service).load_balancers.values() for each in one.listeners.values()]
    rules = (rule for listener in listeners for rule in listener.rules.values())
    return next((rule for rule in rules if arn == rule.arn or (rule.is_default and arn == rule.listener_arn)), None)


def deploy_by_strategy(service: Service, definition: Json) -> None:
    former = service.blue_green
    blue = former.supersede() if former else service.latest
    green, configuration = new_deployment(service, definition), service.raw["deploymentConfiguration"]
    if blue.swapped is None:
        named = {each.get("targetGroupArn") for each in service.raw["loadBalancers"]}
        blue.swapped = any(group.arn not in named for task in service.tasks for group, _, _ in task.targets)
    green.source, green.swapped = blue, not blue.swapped
    shares, stages = _steps(configuration)[0], [(stage, 0.0) for stage in BEFORE_TRAFFIC]
    for before, share in zip([0, *shares], shares, strict=False):
        stages += [(BEFORE_STEP, before), (STEP, share)]
    stages = [("RECONCILE_SERVICE", 0.0)] * bool(former) + stages + [(stage, 100) for stage in AFTER_TRAFFIC]
    service.blue_green = green.blue_green = BlueGreen(service, blue, green, configuration, stages, running=[blue])
    make_primary(service, green)
