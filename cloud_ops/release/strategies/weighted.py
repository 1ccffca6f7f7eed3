"""Red/black by the load balancer's weights: the new group gets a small share of the traffic first."""

from cloud_ops.core.formats import began_before_v3
from cloud_ops.release.capacity import share
from cloud_ops.release.shift_steps import expect_steps, take_steps
from cloud_ops.release.size_hold import SizeHold
from cloud_ops.release.strategies.red_black import RedBlack
from cloud_ops.release.target_group_pair import plan_shift
from cloud_ops.release.traffic import needing_the_rules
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
        shift.refuse_if_too_sticky()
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
        self.withdrawal.reserve()
        self._holds = [] if began_before_v3() else [SizeHold(self.target, each.name) for each in shift.leaving]
        await (self.hold_sizes(shift.leaving) if began_before_v3() else self._renew_holds())
        async with needing_the_rules([shift]):
            await self.start_healthy_group()
        await take_steps(self.options.shift, self.watcher, self._ready_for)
        await shift.await_quiet()
        # A group that is disabled keeps its size for when it is enabled again, and that must be its own.
        for hold in self._holds:
            await hold.lift()

    async def _renew_holds(self) -> None:
        for hold in self._holds:
            async with self.target.unless_gone(hold.name):
                await hold.renew()

    async def _ready_for(self, percentage: int) -> HealthGoal:
        """Whatever the request accepts as healthy, weight moves only to targets that pass and can carry their share."""
        async with needing_the_rules(self.watcher.shifts):
            await self.keep_up_with_source()
        await self._renew_holds()
        units = max(self.goal.units, share(self.capacity.desired, min(percentage, MOST_HEALTH_DEMANDED)), 1)
        return self.goal.model_copy(update={"units": units, "target_groups": True})
