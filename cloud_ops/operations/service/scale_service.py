from functools import partial
from typing import Any

from cloud_ops.core.operation import Credentials
from cloud_ops.operations.service.inputs import ScaleServiceInput
from cloud_ops.operations.service.operation import ServiceOperation, iam_actions_for
from cloud_ops.operations.service.outputs import RegionResult, RegionStatus, ServiceOutput
from cloud_ops.operations.service.region import Region
from cloud_ops.release.capacity import CapacityFields
from cloud_ops.release.going_back import described
from cloud_ops.release.group_target import with_capacity
from cloud_ops.release.mending import warn_if_unfinished
from cloud_ops.release.model import Release, Strategy
from cloud_ops.release.resizing import Resize
from cloud_ops.release.rollout import Rollout
from cloud_ops.release.run import RegionRelease, run_waves


class ScaleService(ServiceOperation[ScaleServiceInput, ServiceOutput]):
    """Size the group that serves a service, in all its regions at once, and wait until it is healthy."""

    operation_type = "scaleService"
    iam_actions = iam_actions_for("resize", "enable", "record", "mend")
    example = {"account": "local", "service": "shop-main", "desired": 3}

    async def operate(self, input: ScaleServiceInput, credentials: Credentials) -> ServiceOutput:
        regions = await self.read_regions(input, credentials)
        wave = [RegionRelease(each.target, partial(self._start, input, each)) for each in regions]
        report = await run_waves(self.context, [wave])
        results = [each.result(report, RegionStatus.SCALED, _serving(each)) for each in regions]
        output = self.report(input, credentials, results)
        report.raise_failure()
        return output

    def undo_words(self, input: ScaleServiceInput, changed: list[RegionResult]) -> list[str] | None:
        before = {each.previous.capacity for each in changed if each.previous}
        if len(before) > 1:
            return None
        size = before.pop()
        # An ECS service with no scalable target shows its count as both bounds.
        fixed = size.min == size.max and all(each.capacity.min == each.capacity.max for each in changed)
        moved = any((each.capacity.min, each.capacity.max) != (size.min, size.max) for each in changed)
        bounds = ["--min", str(size.min), "--max", str(size.max)] if moved and not fixed else []
        return ["scale", input.service, str(size.desired), *bounds]

    async def _start(self, input: ScaleServiceInput, region: Region) -> Rollout[Any]:
        target, state, group = with_capacity(region.target), region.state, _serving(region)
        before = state.size_of(group)
        size = target.sized(group, CapacityFields(min=input.min, desired=input.desired, max=input.max)).over(before)
        for other in [each for each in state.enabled if each is not group]:
            fate = f"It is kept no larger than {group.name}" if other in state.strays else f"Only {group.name} is sized"
            self.context.warn("OTHERS_SERVING", f"{other.name} in {target.at} is enabled too. {fate}.")
        warn_if_unfinished(target, state)
        known = state.versions[group.name]
        if size.desired > group.capacity.desired and not (
            state.history.unfinished or known.launches.same_as(known.current)
        ):
            message = (
                f"The launch settings of {group.name} in {target.at} have changed since its instances started. "
                f"New ones get {described(state, known.launches)}, which has never served."
            )
            self.context.warn("OTHER_VERSION_LAUNCHES", message)
        if size != before:
            region.differs(f"size: {before} -> {size}")
        return Resize(target, Release(state, None, Strategy.NONE), group, size)


def _serving(region: Region) -> Any:
    """Of several enabled groups, one that takes traffic."""
    state = region.state
    serving = [group for group in state.enabled if state.health[group.name].serving]
    return state.group if state.group in serving or not serving else serving[-1]
