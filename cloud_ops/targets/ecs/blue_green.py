"""A change in place by the service's own blue/green, canary or linear strategy. ECS alone writes the rule."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

from cloud_ops.release.model import Release
from cloud_ops.release.strategies.declared import StagedUpdate
from cloud_ops.release.traffic_shares import NO_TRAFFIC
from cloud_ops.release.watch_and_shift import Watch
from cloud_ops.targets.aws.monitoring import AwsMonitoring
from cloud_ops.targets.aws.side_cover import aimed_at_new_sides
from cloud_ops.targets.ecs.revision import ExistingRevision, NewRevision
from cloud_ops.targets.ecs.step_check import ALL_TRAFFIC, NO_TRAFFIC_YET, StepCheck
from cloud_ops.targets.ecs.update import CONFIGURATION, RevisionUpdate, warn_if_alarms_fire
from providers.aws.ecs.health import AwaitEcsTasksReplaced
from providers.aws.ecs.limits import BAKE, limits_of
from providers.aws.ecs.services import EcsService
from providers.aws.ecs.stages import (
    GOING_FORWARD,
    UNFINISHED,
    AwaitEcsDeploymentBegun,
    AwaitEcsDeploymentEnded,
    AwaitEcsNextStage,
    AwaitEcsTrafficOnTasks,
    ContinueEcsDeployment,
    LatestDeployment,
    ReadEcsStage,
    ReadLatestEcsDeployment,
    StopEcsDeployment,
)
from providers.aws.ecs.strategy import ReadEcsStrategySetUp, step_seconds, steps_of
from providers.aws.ecs.tasks import last_part
from providers.aws.elb.weights import changed_by_others
from providers.durations import format_duration
from providers.outcomes import Notice, OperationFailed
from providers.server_groups import CHANGED_MEANWHILE, HealthGoal, target_group_name
from providers.stages import Stage
from providers.watch.ecs_stages import WatchEcsStage
from providers.watching import WATCH_FAILED

# Behind a network load balancer, ECS adds this to some of its stages.
NLB_SECONDS = 600
USUAL_PAUSE_SECONDS = 24 * 3600
NO_TASKS_YET = ("", "RECONCILE_SERVICE", "PRE_SCALE_UP")


class StrategyUpdate(RevisionUpdate, StagedUpdate):
    # One that ECS had not finished when this was prepared.
    _unfinished: LatestDeployment | None = None
    # The latest before this run's last write.
    _earlier: str | None = None

    @classmethod
    async def prepare(cls, revision: NewRevision | ExistingRevision, release: Release, service: EcsService) -> Self:
        groups = revision.groups
        settings = (await groups.own_settings(service)).settings
        update = cls(revision, release, service, len((await groups.health([service]))[service.name].healthy), settings)
        update.steps = steps_of(settings[CONFIGURATION])
        await update._check_set_up()
        await warn_if_alarms_fire(groups, service, settings[CONFIGURATION].get("alarms", {}))
        return update

    async def _check_set_up(self) -> None:
        service, at, back = self._service, self._groups.at, self._groups.rolling_back
        found = await self._context.read(ReadEcsStrategySetUp(**self._address, live=service.target_groups))
        self.sides, self.rules, self.target_groups = found.sides, found.rules, service.target_groups
        latest = await self._latest()
        self._unfinished = latest if latest and latest.can_roll_back and latest.stage.status in UNFINISHED else None
        # Stopping a deployment needs none of it, and may be all that a rollback has to do.
        faults = ([] if self._unfinished and back else found.faults) + ([] if self._unfinished else found.wrong_weights)
        if found.stranded and not (back and (self._unfinished or self._context.force)):
            faults.append(f"{', '.join(found.stranded)} sends to its tasks too, and would be left with none")
        if faults:
            start = f"ECS's {service.own_strategy} deployment of {service.name} in {at} would fail"
            raise OperationFailed.of(
                [Notice(code="CONSTRAINT_NOT_MET", message=f"{start}: {each}.") for each in faults]
            )
        if not (back or self._unfinished):
            shares = await self._groups.weights.shares(service.target_groups)
            for each in [each for each in self.sides if not shares.get(each.old)]:
                message = (
                    f"The tasks of {service.name} in {at} are in {target_group_name(each.old)}, but its rule sends "
                    f"everything to {target_group_name(each.new)}. Put the weights back, and if Terraform or "
                    "CloudFormation manages the rule, have it ignore the rule's actions."
                )
                raise OperationFailed(NO_TRAFFIC, message)

    async def make_way(self) -> bool:
        context, groups, found = self._context, self._groups, self._unfinished
        if found is None or self._goes_where_we_do(found):
            return False
        if found.stage.status in GOING_FORWARD:
            message = (
                f"ECS was still deploying {last_part(found.task_definition)} to {self._service.name} in {groups.at}, "
                "and is asked to roll that back."
            )
            context.warn("DEPLOY_STOPPED", message)
        await self._stop(found.stage)
        if not context.planning:
            self._service = await groups.fresh(self._service.name)
            state = replace(self._release.state, versions=await groups.versions([self._service]))
            self._release = replace(self._release, state=state)
            await self._check_set_up()
        return True

    def _goes_where_we_do(self, found: LatestDeployment) -> bool:
        """A deploy starts again even so, since nobody has watched that one."""
        return self._has_the_version() and found.stage.status in GOING_FORWARD

    def _has_the_version(self) -> bool:
        current = self._release.state.versions[self._service.name].current
        return self._groups.rolling_back and current.same_as(self._release.version)

    async def apply(self) -> None:
        context, service, found = self._context, self._service, self._unfinished
        uniform = self._release.state.versions[service.name].uniform
        if context.planning and found and self._groups.rolling_back:
            context.plan_wait(f"Unless that brings the version back, have ECS deploy it to {service.name}")
        elif self._has_the_version() and (found or uniform or isinstance(self._new, ExistingRevision)):
            self._revision = service.task_definition
            await self._await_deployment(self._revision, self._groups.goal(service.capacity.desired), begins=False)
        else:
            await super().apply()

    async def revert(self) -> None:
        if self._revision is None:
            return
        name, former = self._service.name, self._service.task_definition
        if (await self._groups.fresh(name)).task_definition == self._revision != former:
            await self._await_begun()
        latest = await self._latest()
        if latest and latest.task_definition == self._revision and latest.stage.deployment != self._earlier:
            await self._stop(latest.stage)
        service = await self._groups.fresh(name)
        if service.task_definition not in (former, self._former):
            # ECS finished all the same, or stopped where it was, so going back takes another deployment.
            await super().revert()
            return
        if self._noted:
            await self._groups.put_back(service, self._noted)
            await self._groups.journal.forget(self._noted)
            self._noted = None
        await self._confirm(service.task_definition, self._groups.goal(self._healthy_before))

    async def aimed(self, watch: Watch) -> Watch:
        return await aimed_at_new_sides(self._context, self._groups.at, watch, self.sides)

    async def has_moved_on(self, stage: Stage) -> bool:
        return await self._read(stage) != stage

    def monitoring(self, until_past: Stage | None) -> AwsMonitoring:
        step = partial(WatchEcsStage, ecs_cluster=self._service.ecs_cluster, stage=until_past)
        return replace(self._groups.monitoring(self._service.name), watch_step=step)

    async def _redeploy(self, before: str, after: str, settings: dict[str, Any], goal: HealthGoal) -> None:
        latest = await self._latest()
        self._earlier = latest.stage.deployment if latest else None
        await super()._redeploy(before, after, settings, goal)

    async def _await_completion(self, replaced: AwaitEcsTasksReplaced, own: dict[str, Any]) -> None:
        await self._await_deployment(replaced.task_definition, replaced.goal)

    _await_return = _await_completion

    async def _await_deployment(self, revision: str, goal: HealthGoal, *, begins: bool = True) -> None:
        context, name = self._context, self._service.name
        if context.planning:
            context.plan_wait(self._described())
            return
        began = context.now()
        if begins:
            await self._await_begun()
        watcher = None if context.undoing else self.watcher
        latest = await self._latest()
        if latest and (begins or latest.stage.status in GOING_FORWARD):
            check = StepCheck(self.sides, self.steps, step_seconds(self._settings[CONFIGURATION]), began)
            if latest.task_definition != revision:
                raise self._overtaken(latest)
            stage = await self._follow(latest.stage, goal, check if watcher else None)
            if watcher:
                watcher.finished(stage)
        await self._confirm(revision, goal)
        if watcher:
            self.target_groups = [each.new for each in self.sides]
        else:
            self.target_groups = (await self._groups.fresh(name)).target_groups

    async def _follow(self, stage: Stage, goal: HealthGoal, check: StepCheck | None) -> Stage:
        """Returns once ECS has succeeded. Going back has no `check`, no watch, and waits for nobody."""
        context, answered, said = self._context, set[str](), ""
        watcher = self.watcher if check else None
        while True:
            stage = await self._judged(stage, check)
            if stage.status == "SUCCESSFUL":
                return stage
            share = min(stage.shares(self.sides), default=100 if stage.name in ALL_TRAFFIC else stage.requested)
            line = f"ECS is at {stage.name or stage.status} with {self._service.name}"
            if said != (said := line + (f", at {share:g}% of the traffic" if check and share else "")):
                context.progress(said)
            pauses = [each for each in stage.pauses if each not in answered]
            healthy = self._goal_at(stage, goal)
            if pauses and (not watcher or await watcher.ask(stage, healthy, self._pause_seconds(stage), share)):
                for hook in pauses:
                    await context.write(ContinueEcsDeployment(**self._address, deployment=stage.deployment, hook=hook))
                answered.update(pauses)
            elif watcher and share and not pauses:
                await watcher.follow(stage, healthy, self._seconds(stage, share), share)
            elif not pauses:
                starting = healthy if stage.name == "SCALE_UP" else goal.model_copy(update={"units": 0})
                step = AwaitEcsNextStage(
                    **self._address, stage=stage, goal=starting.model_copy(update={"balancers": []})
                )
                await context.wait(step, lasting_seconds=self._seconds(stage, share if check else None))
            stage = await self._read(stage)

    async def _judged(self, stage: Stage, check: StepCheck | None) -> Stage:
        """Fails unless the deployment is going forward, by ECS's own steps. The stage may be a later one."""
        context = self._context
        for last_try in (False, True):
            if stage.status not in (*GOING_FORWARD, "SUCCESSFUL"):
                await context.sleep(context.timing.stale_read_seconds, "Let ECS say why")
                latest = await self._latest()
                if latest is None or latest.stage.deployment == stage.deployment:
                    raise self._failure(latest.stage if latest and latest.stage.reason else stage)
                raise self._overtaken(latest)
            if not (check and (objection := check.objection(stage, context.now()))):
                break
            if last_try:
                raise OperationFailed.of([changed_by_others(self._groups.at, objection)])
            # ECS may have moved the weights, or begun a rollback, between the two reads.
            await context.sleep(2 * context.timing.stale_read_seconds, "Read the weights again")
            stage = await self._read(stage)
        return stage

    def _overtaken(self, latest: LatestDeployment) -> OperationFailed:
        message = (
            f"Someone else has started a deployment of {last_part(latest.task_definition)} to {self._service.name} in "
            f"{self._groups.at}, which has stopped ours. See who else deploys there."
        )
        return OperationFailed(CHANGED_MEANWHILE, message)

    def _failure(self, stage: Stage) -> OperationFailed:
        reason = stage.reason or "It gives no reason."
        code = "DEPLOYMENT_STOPPED"
        if "alarm" in reason.lower():
            code = WATCH_FAILED
        elif "circuit breaker" in reason.lower() or "failed to start" in reason.lower():
            code = "LAUNCH_FAILED"
        where = f"{self._service.name} in {self._groups.at}"
        return OperationFailed(code, f"ECS's deployment of {where} is {stage.status}. {reason}")

    def _goal_at(self, stage: Stage, goal: HealthGoal) -> HealthGoal:
        if stage.name in NO_TASKS_YET or not goal.units:
            return goal.model_copy(update={"units": 0})
        joined = [] if stage.name in NO_TRAFFIC_YET else [each.new for each in self.sides]
        return goal.model_copy(update={"balancers": joined}).at_any_size()

    def _seconds(self, stage: Stage, share: float | None) -> float:
        """How long ECS means the stage to last. Going back, the share is not known for certain."""
        own, seconds = self._settings[CONFIGURATION], 0.0
        if stage.name == "BAKE_TIME":
            seconds = 60 * limits_of(own)[BAKE]
        elif share is None or 0 < share < 100 or not self.sides:
            seconds = step_seconds(own) if "PRODUCTION_TRAFFIC_SHIFT" in stage.name or share else 0
        seconds += NLB_SECONDS * any(":listener/net/" in each for each in self.rules)
        return max(seconds, round((stage.busy_until - self._context.now()).total_seconds()) if stage.busy_until else 0)

    def _pause_seconds(self, stage: Stage) -> float:
        left = (stage.pause_ends - self._context.now()).total_seconds() if stage.pause_ends else USUAL_PAUSE_SECONDS
        return round(max(left, 0))

    def _described(self) -> str:
        own, shares = self._settings[CONFIGURATION], ", ".join(f"{each:g}%" for each in self.steps)
        text = f"Follow ECS's {self._service.own_strategy} deployment of {self._service.name} through {shares}"
        if self._groups.rolling_back:
            return text
        text += f", {format_duration(step_seconds(own))} apart" if len(self.steps) > 1 else ""
        text += f", and a bake of {format_duration(bake)}" if (bake := 60 * limits_of(own)[BAKE]) else ""
        pauses = any(each.get("targetType") == "PAUSE" for each in own.get("lifecycleHooks", []))
        return text + ", and wait at each pause hook for `cloudops continue`" * pauses

    async def _stop(self, stage: Stage) -> None:
        context = self._context
        if stage.status in GOING_FORWARD:
            context.progress(f"Asking ECS to roll back its deployment of {self._service.name}")
            await context.write(StopEcsDeployment(**self._address, deployment=stage.deployment))
        if stage.status in UNFINISHED:
            slow = NLB_SECONDS * 2 * any(":listener/net/" in each for each in self.rules)
            await context.wait(
                AwaitEcsDeploymentEnded(**self._address, deployment=stage.deployment), lasting_seconds=slow
            )
            await context.sleep(context.timing.stale_read_seconds, "Let AWS catch up with the rollback")

    async def _confirm(self, revision: str, goal: HealthGoal) -> None:
        """ECS's word is not enough: the tasks and the weights must show it."""
        rules = [each.rule for each in self.sides]
        await self._context.wait(
            AwaitEcsTrafficOnTasks(**self._address, goal=goal, task_definition=revision, rules=rules)
        )

    async def _await_begun(self) -> None:
        step = AwaitEcsDeploymentBegun(**self._address, after=self._earlier)
        await self._context.wait(step, self._context.timing.busy_seconds)
        await self._context.let_reads_catch_up()

    async def _latest(self) -> LatestDeployment | None:
        return await self._context.read(ReadLatestEcsDeployment(**self._address, rules=self.rules))

    async def _read(self, stage: Stage) -> Stage:
        return await self._context.read(ReadEcsStage(at=self._groups.at, deployment=stage.deployment, rules=self.rules))
