from functools import partial
from typing import Any

from cloud_ops.core.operation import Credentials
from cloud_ops.operations.service.inputs import NamedServiceInput
from cloud_ops.operations.service.operation import ServiceOperation, iam_actions_for
from cloud_ops.operations.service.outputs import RegionStatus, ServiceOutput
from cloud_ops.operations.service.region import Region
from cloud_ops.release.model import Release
from cloud_ops.release.planning import intend, prepare_deploy
from cloud_ops.release.rollout import Rollout
from cloud_ops.release.run import RegionRelease, run_waves
from cloud_ops.release.strategies.unchanged import Unchanged
from providers.outcomes import OperationFailed


class RestartService(ServiceOperation[NamedServiceInput, ServiceOutput]):
    """Replace a service's tasks or instances with new ones of the same version, at full capacity."""

    operation_type = "restartService"
    version = 1
    role = "restart"
    iam_actions = iam_actions_for(
        *("resize", "update", "watch", "record", "mend"),
        also=("autoscaling:TerminateInstanceInAutoScalingGroup", "ec2:GetConsoleOutput"),
    )
    example = {"account": "local", "service": "shop-main"}

    async def operate(self, input: NamedServiceInput, credentials: Credentials) -> ServiceOutput:
        regions = {each.name: each for each in await self.read_regions(input, credentials)}
        for region in regions.values():
            _refuse_if_unsettled(region)
        waves = [
            [
                RegionRelease(each.target, partial(self._start, input, each, bool(number)), explain=each.explain)
                for each in map(regions.__getitem__, wave)
            ]
            for number, wave in enumerate(input.regions or [[name] for name in regions])
        ]
        report = await run_waves(self.context, waves)
        results = [each.result(report, RegionStatus.RESTARTED, each.state.group) for each in regions.values()]
        output = self.report(input, credentials, results)
        report.raise_failure()
        return output

    async def _start(self, input: NamedServiceInput, region: Region, waited: bool) -> Rollout[Any]:
        """It notes no event in the record, so a rollback afterwards goes where it would have gone before."""
        target = region.target
        if waited:
            if (again := await self.read_region(input, target)) is None:
                raise OperationFailed("NOT_FOUND", f"Someone has disabled {input.service} in {target.at} meanwhile.")
            region.state = again.state
            _refuse_if_unsettled(region)
        state, group = region.state, region.state.group
        release = Release(state, state.versions[group.name].current, target.in_place, restarts=True)
        if region.key in self.done_earlier:
            return Unchanged(target, release)
        if not group.capacity.desired:
            self.context.warn("NOTHING_CHANGED", f"{group.name} in {target.at} runs nothing that could be restarted.")
            return Unchanged(target, release)
        if group.stops_first:
            message = f"{group.name} in {target.at} has a maximumPercent of 100, so tasks stop before others start."
            self.context.warn("STOPS_FIRST", message)
        intend(target, state, release.version)
        region.differs(f"restart: all that runs is replaced, and keeps version {state.version_of(group).id}")
        return await prepare_deploy(target, release)


def _refuse_if_unsettled(region: Region) -> None:
    """A restart must not finish a rollout, or choose between two versions."""
    state, where = region.state, f"{region.state.service} in {region.target.at}"
    known = state.versions[state.group.name]
    if len(state.enabled) > 1:
        problem = f"has several enabled groups: {', '.join(each.name for each in state.enabled)}"
    elif not all(map(known.current.same_as, known.running)):
        problem = "runs more than one version, or is being given another"
    elif (event := state.history.unfinished) and not known.current.same_as(event.before):
        problem = f"has a {event.kind} that was stopped part way"
    else:
        return
    raise OperationFailed("CONSTRAINT_NOT_MET", f"{where} {problem}. Deploy or roll back first.", "service")
