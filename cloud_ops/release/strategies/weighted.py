"""Red/black by the load balancer's weights: the new group gets a small share of the traffic first."""

from cloud_ops.release.capacity import share
from cloud_ops.release.shift_steps import expect_steps, take_steps
from cloud_ops.release.strategies.red_black import RedBlack
from cloud_ops.release.target_group_pair import plan_shift
from providers.durations import format_duration
from providers.outcomes import INVALID_INPUT, OperationFailed
from providers.server_groups import HealthGoal, target_group_name

# A request may accept a few stragglers in a large group, but no step goes ahead with less of the group than this.
MOST_HEALTH_DEMANDED = 90


class Weighted(RedBlack):
    """The old groups stay whole until their traffic has stopped and the watch has passed."""

    async def choose_target_group(self) -> None:
        self.shift = await plan_shift(self.target, self.options.shift, self.launch, self.existing)

    def check(self) -> None:
        if not (self.launch.starts_enabled and self.capacity.desired):
            raise OperationFailed(INVALID_INPUT, "Traffic cannot move to a disabled or empty group.", "strategy")
        if (shift := self.shift) is None:
            return
        for route in shift.routes:
            if route.sticky_seconds > self.context.wait_seconds:
                message = (
                    f"{route.label} keeps each client on its target group for {format_duration(route.sticky_seconds)}, "
                    "and the old group must stay that long. Shorten that stickiness, or raise stageTimeoutMs above it."
                )
                raise OperationFailed("CONSTRAINT_NOT_MET", message, "stageTimeoutMs")
        if others := [target_group_name(each) for each in self.launch.balancers if each != shift.destination]:
            message = f"{self.name} is behind {', '.join(others)} too, where it gets a full share from the start."
            self.context.warn("NOT_SHIFTED", message, "shift")

    async def bring_up(self) -> None:
        if (shift := self.shift) is None:
            await self.start_healthy_group()
            return
        expect_steps(self.options.shift, self.watcher)
        shift.before_going_back = self.withdrawal.grow_old_groups
        await shift.attach()
        await self.hold_sizes(shift.leaving)
        await self.start_healthy_group()
        await take_steps(self.options.shift, self.watcher, self._ready_for)
        await shift.await_quiet()

    async def _ready_for(self, percentage: int) -> HealthGoal:
        """Whatever the request accepts as healthy, weight moves only to targets that pass and can carry their share."""
        await self.keep_up_with_source()
        units = max(self.goal.units, share(self.capacity.desired, min(percentage, MOST_HEALTH_DEMANDED)), 1)
        return self.goal.model_copy(update={"units": units, "target_groups": True})
