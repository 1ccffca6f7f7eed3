from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from cloud_ops.core.branches import side_by_side
from cloud_ops.core.operation import Credentials
from cloud_ops.operations.service.deployment import is_needless, release_for
from cloud_ops.operations.service.inputs import DeployServiceInput
from cloud_ops.operations.service.operation import ServiceOperation, iam_actions_for
from cloud_ops.operations.service.outputs import RegionResult, RegionStatus, ServiceOutput
from cloud_ops.operations.service.region import Region
from cloud_ops.operations.service.task import TASK_ACTIONS, OneOffTask, require_ecs
from cloud_ops.release.group_target import GroupTarget
from cloud_ops.release.history import Kind
from cloud_ops.release.model import Release
from cloud_ops.release.planning import begin_deploy, prepare_deploy, start_finishing, withdraw_strays
from cloud_ops.release.rollout import Rollout
from cloud_ops.release.run import RegionRelease, Report, run_waves
from cloud_ops.release.strategies.unchanged import Unchanged
from cloud_ops.release.traffic_shares import NO_TRAFFIC
from cloud_ops.targets.aws.weights import TWIN_ACTIONS
from providers.outcomes import OperationFailed


class DeployService(ServiceOperation[DeployServiceInput, ServiceOutput]):
    """Give a service another image, task definition or variables, in waves of regions."""

    operation_type = "deployService"
    role = "deploy"
    kind = Kind.DEPLOY
    iam_actions = iam_actions_for(
        *("create", "enable", "disable", "resize", "destroy", "update", "watch", "record"),
        also=(*TASK_ACTIONS, *TWIN_ACTIONS, "autoscaling:TerminateInstanceInAutoScalingGroup", "ec2:GetConsoleOutput"),
    )
    example = {"account": "local", "service": "shop-main", "image": "shop-1.1"}

    async def operate(self, input: DeployServiceInput, credentials: Credentials) -> ServiceOutput:
        if input.before:
            require_ecs((await self.location(input, credentials)).provider, input.service, "before")
            self.refuse_to_run_tasks_twice()
        regions = {each.name: each for each in await self.read_regions(input, credentials)}
        report = Report()
        try:
            if input.before or len(regions) > 1:
                await self._before_any_region(
                    input, credentials, [each for each in regions.values() if each.name not in self.done_earlier]
                )
            waves = [
                [self._in(input, regions[name], waited=bool(number or input.before)) for name in wave]
                for number, wave in enumerate(input.regions or [[name] for name in regions])
            ]
            report = await run_waves(self.context, waves)
            report.raise_failure()
        finally:
            results = [each.result(report, RegionStatus.DEPLOYED, each.state.group) for each in regions.values()]
            output = self.report(input, credentials, results)
        return output

    def undo_words(self, input: DeployServiceInput, changed: list[RegionResult]) -> list[str]:
        standby = any(each.code == NO_TRAFFIC for each in self.context.warnings)
        return ["rollback", input.service, *["--force"] * (standby and self.context.force)]

    async def _before_any_region(
        self, input: DeployServiceInput, credentials: Credentials, regions: list[Region]
    ) -> None:
        """Refuses what any region would refuse, notes the intent in each, and then runs the tasks."""
        releases = [(each, await release_for(input, each)) for each in regions]
        releases = [(region, release) for region, release in releases if not is_needless(release)]
        # Those that the run before this retry completed are not run again.
        numbers = range(len(self.tasks), len(input.before)) if releases else range(0)
        if not self.context.planning:
            trials = [
                (self.target(credentials, each.name, self.context.branch(trial=True)), release)
                for each, release in releases
            ]
            await side_by_side(
                self.context,
                [
                    (target.context, partial(self._try_out, input, target, numbers if target is trials[0][0] else ()))
                    for target, _ in trials
                ],
            )
        for region, release in releases:
            await region.journal.begin(region.journal.event(Kind.DEPLOY, release.version, region.state.current))
        for number in numbers:
            region, release = releases[0]
            target = self.target(credentials, region.name, self.context.branch())
            await side_by_side(self.context, [(target.context, self._task(input, target, release, number).run)])
        if numbers:
            await self.context.checkpoint()

    async def _try_out(self, input: DeployServiceInput, target: GroupTarget[Any], tasks: Sequence[int]) -> None:
        region = await self._read_again(input, target)
        for number in tasks:
            await self._task(input, target, await release_for(input, region), number).run()
        rollout = await self._start(input, region, waited=False)
        await region.journal.mend()
        await rollout.roll_out()

    def _in(self, input: DeployServiceInput, region: Region, *, waited: bool) -> RegionRelease:
        if region.name in self.done_earlier:
            return RegionRelease(region.target, partial(start_finishing, region.journal, region.state, True))
        return RegionRelease(region.target, partial(self._start, input, region, waited=waited), explain=region.explain)

    async def _start(self, input: DeployServiceInput, region: Region, *, waited: bool) -> Rollout[Any]:
        target, journal = region.target, region.journal
        if waited:
            # Earlier waves may have taken hours.
            self.context.progress(f"Deploying to {region.name}")
            region.state = (await self._read_again(input, target)).state
        release = await release_for(input, region)
        if is_needless(release):
            same = ", with these settings" * bool(input.settings)
            message = f"{release.new_images[0]} already serves {input.service} in {target.at}{same}."
            target.context.warn("NOTHING_CHANGED", message, "image")
            return Unchanged(target, release)
        assert release.version
        region.images_differ(region.state.version_of(region.state.group), release.version)
        region.settings_differ()
        if strays := region.state.strays:
            await withdraw_strays(journal, region.state, release.version)
            await target.context.let_reads_catch_up()
            region.state = (
                region.state.with_disabled(strays)
                if target.context.planning
                else (await self._read_again(input, target)).state
            )
        rollout = await prepare_deploy(
            target, replace(release, state=region.state), checks_weights=not (strays and target.context.planning)
        )
        await begin_deploy(journal, rollout)
        return rollout

    async def _read_again(self, input: DeployServiceInput, target: GroupTarget[Any]) -> Region:
        if (region := await self.read_region(input, target)) is None:
            raise OperationFailed("NOT_FOUND", f"Someone has disabled {input.service} in {target.at} meanwhile.")
        return region

    def _task(self, input: DeployServiceInput, target: Any, release: Release, number: int) -> OneOffTask:
        own, *others = release.new_images
        images = {each.container or "": each.id for each in others}
        command = input.before[number].command
        return OneOffTask(
            target,
            release.state.group,
            number,
            command,
            own.id,
            own.container,
            self.tasks,
            images,
            release.new_settings,
        )
