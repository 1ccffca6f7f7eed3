"""The strategies that start the new group at its full size."""

from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.saga import CleanupTask
from cloud_ops.release.marks import last_good, served_well, worst_first
from cloud_ops.release.new_group import NewGroup
from providers.server_groups import ServerGroup


class NoStrategy(NewGroup):
    """Old and new both serve."""

    replaces_old_groups = False
    starts_whole = True

    async def take_over(self) -> list[CleanupTask]:
        await self.start_healthy_group()
        return []


class Highlander(NewGroup):
    """Only the new group survives."""

    starts_whole = True

    def check(self) -> None:
        for group in self.existing:
            self.target.refuse_if_protected(group)

    async def take_over(self) -> list[CleanupTask]:
        await self.start_healthy_group()
        old, _ = await self.disable_old_groups()
        return self.destroying(old)


class RedBlack(NewGroup):
    """Old groups are disabled and kept, so that going back is quick."""

    starts_whole = True

    async def take_over(self) -> list[CleanupTask]:
        await self.bring_up()
        old, active = await self.disable_old_groups()
        doomed = surplus(old, active, self.options.max_remaining)
        kept = [group for group in old if group not in doomed]
        return self.destroying(doomed) + self.scaling_down(
            kept if self.options.scale_down else self.spare(kept, active)
        )

    async def bring_up(self) -> None:
        """Takes the new group to where it serves, and the old ones can go."""
        await self.start_healthy_group()


def surplus(old: list[ServerGroup], active: list[ServerGroup], max_remaining: int) -> list[ServerGroup]:
    """Chooses the idle groups to destroy: those that failed or were rolled back, then those that served longest ago.

    The new group and those that were active count toward the limit and always stay. So does one to go back to, and
    any that has deletion protection.
    """
    if not max_remaining:
        return []
    idle = [group for group in old if group not in active and (began_before_v3() or not group.deletion_protected)]
    room = max(0, max_remaining - 1 - len(active))
    if active and not any(map(served_well, active)) and last_good(idle):
        room = max(room, 1)
    return worst_first(idle)[: max(0, len(idle) - room)]
