from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

from cloud_ops.core.branches import side_by_side
from cloud_ops.core.context import Context
from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.operation import Credentials
from cloud_ops.operations.service.deployment import is_needless, release_for
from cloud_ops.operations.service.inputs import DeployServiceInput
from cloud_ops.operations.service.operation import ServiceOperation, iam_actions_for
from cloud_ops.operations.service.outputs import RegionResult, RegionStatus, ServiceOutput
from cloud_ops.operations.service.region import Region
from cloud_ops.operations.service.sharing_out import share_out
from cloud_ops.operations.service.task import TASK_ACTIONS, OneOffTask, require_ecs
from cloud_ops.release.history import Kind, Together
from cloud_ops.release.last_release import LastRelease
from cloud_ops.release.model import Release
from cloud_ops.release.planning import begin_deploy, prepare_deploy, start_finishing, withdraw_strays
from cloud_ops.release.rollout import Rollout
from cloud_ops.release.run import RegionRelease, Report, run_waves
from cloud_ops.release.strategies.unchanged import Unchanged
from cloud_ops.release.target import Target
from cloud_ops.release.traffic_shares import NO_TRAFFIC
from cloud_ops.targets.aws.weights import TWIN_ACTIONS
from providers.outcomes import OperationFailed
from providers.server_groups import CHANGED_MEANWHILE

# What each service is asked for in each region, in the order of the services.
Asked = Mapping[Region, DeployServiceInput]


class DeployService(ServiceOperation[DeployServiceInput, ServiceOutput]):
    """Give a service, or several as one, another image, task definition or variables, in waves of regions."""

    operation_type = "deployService"
    role = "deploy"
    other_providers = ("ecs", "schedule")
    kind = Kind.DEPLOY
    iam_actions = iam_actions_for(
        *("create", "enable", "disable", "resize", "destroy", "update", "watch", "record", "mend"),
        also=(*TASK_ACTIONS, *TWIN_ACTIONS, "autoscaling:TerminateInstanceInAutoScalingGroup", "ec2:GetConsoleOutput"),
    )
    example = {"account": "local", "service": "shop-main", "image": "shop-1.1"}

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        # The tasks of `before` that are yet to run, by their number and where.
        self._due: list[tuple[int, Region]] = []

    async def operate(self, input: DeployServiceInput, credentials: Credentials) -> ServiceOutput:
        for service in input.each_service:
            if _tasks_of(service):
                require_ecs((await self.location(service, credentials)).provider, service.service, "before")
                self.refuse_to_run_tasks_twice()
        names = tuple(each.service for each in input.services)
        together = Together(at=self.context.now(), services=names) if names else None
        regions = await self.read_regions(input, credentials, together=together)
        asked: Asked = {}
        report = Report()
        try:
            asked = await self.asked_of(input, credentials, regions)
            if input.before or len(asked) > 1:
                await self._before_any_region(input, credentials, asked)
            used = [
                name for name in input.all_regions or credentials.regions if any(each.name == name for each in asked)
            ]
            waves = [[name for name in wave if name in used] for wave in input.regions or [[name] for name in used]]
            report = await run_waves(
                self.context,
                [
                    [
                        each
                        for name in wave
                        for each in self._in(name, credentials, asked, waited=bool(number or input.before))
                    ]
                    for number, wave in enumerate(filter(None, waves))
                ],
            )
            report.raise_failure()
        finally:
            results = {each.key: each.result(report, RegionStatus.DEPLOYED, each.state.group) for each in regions}
            for key in [each.key for each in regions if asked and each not in asked]:
                results[key] = results[key].model_copy(update={"status": RegionStatus.UNCHANGED})
            output = self.report_each(input, credentials, results)
        return output

    async def asked_of(self, input: DeployServiceInput, credentials: Credentials, regions: list[Region]) -> Asked:
        """A service that gets nothing is left out."""
        services = await share_out(self.context, input, regions)
        return {each: services[each.state.service] for each in regions if each.state.service in services}

    def undo_words(self, input: DeployServiceInput, changed: list[RegionResult]) -> list[str]:
        standby = any(each.code == NO_TRAFFIC for each in self.context.warnings)
        return ["rollback", *input.names_in_a_command, *["--force"] * (standby and self.context.force)]

    async def _before_any_region(self, input: DeployServiceInput, credentials: Credentials, asked: Asked) -> None:
        """Refuses what any region would refuse, notes the intent in each, and then runs the first one's tasks."""
        releases = {each: await release_for(asked[each], each) for each in asked if each.key not in self.done_earlier}
        _refuse_to_part_followers(releases)
        changing = [region for region, release in releases.items() if not is_needless(release)]
        self._due = due = self._tasks_due(input, credentials, asked, {each.name for each in changing})
        if not self.context.planning:
            tried = [each for each in asked if each in changing or each in (region for _, region in due)]
            targets = {
                each: self.target(asked[each], credentials, each.name, self.context.branch(trial=True))
                for each in tried
            }
            await side_by_side(
                self.context,
                [
                    (target.context, partial(self._try_out, asked[each], target, [n for n, at in due if at is each]))
                    for each, target in targets.items()
                ],
            )
        for each in changing:
            await each.journal.begin(each.journal.event(Kind.DEPLOY, releases[each].version, each.state.current))
        once = [index for index, (number, _) in enumerate(due) if not input.before[number].each_region]
        await self._run_tasks(self.context, credentials, asked, due[: max(once, default=-1) + 1], releases)

    def _tasks_due(
        self, input: DeployServiceInput, credentials: Credentials, asked: Asked, changing: set[str]
    ) -> list[tuple[int, Region]]:
        """Which of `before` to run where, in order. Those that the run before this retry completed are left out."""
        order = [name for name in input.all_regions or credentials.regions if name in changing]
        due = []
        for number, task in enumerate(input.before):
            places = [
                each for name in order for each in asked if each.name == name and number in _tasks_of(asked[each])
            ]
            done = [
                each.region
                for index, each in enumerate(self.tasks)
                if number == (index if each.number is None else each.number)
            ]
            if task.each_region:
                due += [(number, each) for each in places if each.name not in done]
            elif not done:
                due += [(number, each) for each in places[:1]]
            if order and not (places or done):
                message = f"before.{number} is not run, since {task.service} gets nothing in {', '.join(order)}."
                self.context.warn("TASK_SKIPPED", message, "before")
        return sorted(due, key=lambda each: (order.index(each[1].name), each[0]))

    async def _run_tasks(
        self,
        context: Context,
        credentials: Credentials,
        asked: Asked,
        tasks: list[tuple[int, Region]],
        releases: Mapping[Region, Release],
    ) -> None:
        self._due = [each for each in self._due if each not in tasks]
        for number, region in tasks:
            release = releases.get(region) or await release_for(asked[region], region)
            target = self.target(asked[region], credentials, region.name, self.context.branch())
            await side_by_side(context, [(target.context, self._task(asked[region], target, release, number).run)])
        if tasks:
            await context.checkpoint()

    async def _try_out(self, input: DeployServiceInput, target: Target[Any], tasks: Sequence[int]) -> None:
        with target.context.moment.reusing_reads():
            region = await self._read_again(input, target)
        for number in tasks:
            await self._task(input, target, await release_for(input, region), number).run()
        rollout = await self._start(input, region, waited=False)
        await region.journal.mend()
        await rollout.roll_out()

    def _in(self, name: str, credentials: Credentials, asked: Asked, *, waited: bool) -> list[RegionRelease]:
        """The services' releases in one region. The first begins with the tasks that are still due there."""
        regions = [each for each in asked if each.name == name]
        # A follower runs whatever is made last, so it comes after the services that it may follow.
        regions.sort(key=lambda each: bool(each.follows))

        async def start(region: Region) -> Rollout[Any]:
            await self._run_tasks(
                region.context, credentials, asked, [each for each in self._due if each[1] in regions], {}
            )
            if region.key in self.done_earlier:
                return await start_finishing(region.journal, region.state, True)
            return await self._start(asked[region], region, waited=waited or region is not regions[0])

        return [
            RegionRelease(
                each.target, partial(start, each), explain=None if each.key in self.done_earlier else each.explain
            )
            for each in regions
        ]

    async def _start(self, input: DeployServiceInput, region: Region, *, waited: bool) -> Rollout[Any]:
        target, journal, followed = region.target, region.journal, region.follows
        if waited:
            # Earlier waves may have taken hours.
            self.context.progress(f"Deploying {input.service} to {region.name}")
            before, region.state = region.state.group, (await self._read_again(input, target)).state
            if before.balancers and not (region.state.group.balancers or began_before_v3()):
                message = f"Someone has taken {before.name} in {target.at} out of its load balancers meanwhile."
                raise OperationFailed(CHANGED_MEANWHILE, message)
            if before.capacity.desired and not (region.state.group.capacity.desired or began_before_v3()):
                message = f"Something has emptied {before.name} in {target.at} meanwhile, so the version was not tried."
                raise OperationFailed(CHANGED_MEANWHILE, message)
        release = await release_for(input, region)
        # A follower that an earlier service has held back would get that one's version once it is let go.
        if is_needless(release) and followed == region.follows:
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
        journal.shipping = LastRelease.of(input, self.context.now(), len(input.before), journal.history.last_release)
        # One that fails must not replace the safeguards of one that passed.
        journal.history = journal.history.but(last_release=journal.history.last_release or journal.shipping)
        await begin_deploy(journal, rollout)
        return rollout

    async def _read_again(self, input: DeployServiceInput, target: Target[Any]) -> Region:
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


def _refuse_to_part_followers(releases: Mapping[Region, Release]) -> None:
    for (one, first), (other, second) in combinations(releases.items(), 2):
        alike = one.follows and (one.name, one.follows) == (other.name, other.follows)
        if alike and first.version and not first.version.same_as(second.version):
            message = (
                f"{one.state.service} and {other.state.service} in {one.target.at} both run the newest revision of "
                f"{one.follows}, so they cannot have different versions. Give them the same images and settings."
            )
            raise OperationFailed("CONSTRAINT_NOT_MET", message, "services")


def _tasks_of(input: DeployServiceInput) -> list[int]:
    """Which of `before` run with this service's settings."""
    return [number for number, task in enumerate(input.before) if task.service in (None, input.service)]
