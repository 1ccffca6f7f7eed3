from functools import partial
from typing import Any

from cloud_ops.core.branches import side_by_side
from cloud_ops.core.operation import Credentials
from cloud_ops.operations.service.inputs import SEVERAL, RollbackServiceInput
from cloud_ops.operations.service.operation import ServiceOperation, iam_actions_for
from cloud_ops.operations.service.outputs import RegionStatus, ServiceOutput
from cloud_ops.operations.service.region import Region
from cloud_ops.release.going_back import RollbackRequest, Way, ways_back
from cloud_ops.release.going_back_together import ways_back_together
from cloud_ops.release.history import Kind, Together
from cloud_ops.release.model import HealthRule, Release, Strategy, StrategyOptions
from cloud_ops.release.planning import start_finishing
from cloud_ops.release.planning_back import check_going_back, start_going_back, warn_of_doubts
from cloud_ops.release.rollout import Rollout
from cloud_ops.release.run import RegionRelease, run_waves
from providers.outcomes import OperationFailed


class RollbackService(ServiceOperation[RollbackServiceInput, ServiceOutput]):
    """Take a service, or a release of several, back to what last served, in all regions at once."""

    operation_type = "rollbackService"
    role = "rollback"
    other_providers = ("ecs", "schedule")
    kind = Kind.ROLLBACK
    iam_actions = iam_actions_for(
        *("enable", "disable", "resize", "update", "record", "mend"),
        also=("autoscaling:TerminateInstanceInAutoScalingGroup", "ec2:GetConsoleOutput", "logs:GetLogEvents"),
    )
    example = {"account": "local", "service": "shop-main"}

    async def operate(self, input: RollbackServiceInput, credentials: Credentials) -> ServiceOutput:
        regions = await self.read_regions(input, credentials, kept=[input.to] if input.to else [])
        try:
            ways = self._ways(input, credentials, regions)
        except OperationFailed as refusal:
            if refusal.notices[0].code == "NOT_FOUND":
                # The record may well have known an earlier version.
                refusal.notices += [notice for each in regions for notice in each.journal.unread]
            raise
        starts = {each: self._staying(each) for each in regions if input.to and each not in ways}

        async def check(region: Region, way: Way) -> None:
            start = partial(start_going_back, region.journal, await self._check(region, way), way)
            starts[region] = RegionRelease(region.target, start, restores=way.restores, explain=region.explain)

        await side_by_side(self.context, [(each.context, partial(check, each, way)) for each, way in ways.items()])
        # Services go back in the reverse of the order in which they were deployed. Schedules come last, since one
        # that follows a family runs whatever was registered in it last.
        wave = [starts[each] for each in reversed(regions) if each in starts]
        wave.sort(key=lambda each: (each.target.at.region, bool(each.target.lacks_capacity)))
        report = await run_waves(self.context, [wave])
        undone = {
            region: way.leaving
            for region, way in ways.items()
            if self.context.stopped_deploys and region.target in report.committed
            if region.state.runs_only(way.destination) and not way.destination.same_as(way.leaving)
        }
        gone_back = {each.name for each in ways if each.target in report.committed}
        for region in [each for each in ways if each.name in gone_back and each.target not in report.committed]:
            detail = "still has the release that the other services have left. Run the rollback again"
            self.context.saga.left_behind.append(region.target.change(region.state.newest.name, detail))
        results = {}
        for each in regions:
            result = each.result(report, RegionStatus.ROLLED_BACK, each.state.newest, undone.get(each))
            stays = each.target not in report.started
            results[each.key] = result.model_copy(update={"status": RegionStatus.UNCHANGED}) if stays else result
        output = self.report_each(input, credentials, results)
        report.raise_failure()
        return output

    def _ways(self, input: RollbackServiceInput, credentials: Credentials, regions: list[Region]) -> dict[Region, Way]:
        def request_for(asked: RollbackServiceInput) -> RollbackRequest:
            command_in = partial(self.command, asked, credentials, ["rollback", *asked.names_in_a_command])
            return RollbackRequest(
                command_in(asked.all_regions),
                command_in=command_in,
                to=input.to,
                further=input.further,
                stopped=self.context.stopped_deploys,
                refused_at=self.context.deploy_refused_at,
                committed_earlier=any(asked.service in (service, SEVERAL) for service, _ in self.done_earlier),
                unknown_since=self.context.earlier.unknown_since,
            )

        requests = {each.service: request_for(each) for each in input.each_service}
        states = {name: {each.name: each.state for each in regions if each.state.service == name} for name in requests}
        if input.services:
            now = Together(at=self.context.now(), services=tuple(each.service for each in input.services))
            together, ways = ways_back_together(states, requests, request_for(input), now)
        else:
            together, ways = None, {name: ways_back(states[name], request) for name, request in requests.items()}
        for region in regions:
            service, region.journal.together = region.state.service, together
            if service in ways:
                warn_of_doubts(region.journal, region.state, ways[service].get(region.name), requests[service])
            else:
                message = f"{service} stays as it is: that release did not change it, or it has gone back already."
                self.context.warn("LEFT_ALONE", message, "services")
        return {each: way for each in regions if (way := ways.get(each.state.service, {}).get(each.name))}

    async def _check(self, region: Region, way: Way) -> Rollout[Any]:
        state = region.state
        release = Release(
            state,
            way.destination,
            Strategy.SWITCH,
            options=StrategyOptions(empties_older=True),
            health=HealthRule(percentage=None),
        )
        rollout = await check_going_back(region.journal, release, way)
        if self.context.planning and state.current:
            region.images_differ(way.leaving or state.current, way.destination)
            if state.current.settings != way.destination.settings:
                for difference in await region.target.compare(
                    state.current, rollout.release.version or way.destination
                ):
                    region.differs(difference)
        return rollout

    def _staying(self, region: Region) -> RegionRelease:
        """What the request names runs there already, and must be seen to serve."""
        return RegionRelease(region.target, partial(start_finishing, region.journal, region.state, False))
