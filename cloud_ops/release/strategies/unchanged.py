"""For a region that already has what was asked for."""

from collections.abc import Sequence
from typing import Any

from cloud_ops.core.saga import CleanupTask
from cloud_ops.release.model import Release, ReleaseResult
from cloud_ops.release.rollout import Rollout
from cloud_ops.release.target import Target
from providers.outcomes import OperationFailed
from providers.server_groups import CHANGED_MEANWHILE
from providers.versions import Version


async def confirm_serving(rollout: Rollout[Any], name: str, desired: int, version: Version | None) -> None:
    """Reads again that this group serves where it should, healthy and with this version."""
    target = rollout.target
    if target.context.planning:
        return
    group = await target.fresh(name)
    goal = target.goal(desired).serving_as(group).at_any_size()
    goal = goal.model_copy(update={"balancers": list(dict.fromkeys([*group.balancers, *rollout.entrances]))})
    await target.await_healthy(name, goal, target.context.timing.patience_seconds)
    if version and (found := (await target.versions([group])).get(name)) and not found.current.has_images_of(version):
        message = f"{name} in {target.at} now runs {found.current.images[0].name}. See who else deploys there."
        raise OperationFailed(CHANGED_MEANWHILE, message)


class Unchanged(Rollout[Target[Any]]):
    """Changes nothing but what an earlier run left to clean up, and confirms that the version serves."""

    def __init__(self, target: Target[Any], release: Release) -> None:
        super().__init__(target, release, release.state.group.name)
        self._capacity = release.state.size_of(release.state.group)
        self.clean_up: Sequence[CleanupTask] = ()

    async def roll_out(self) -> ReleaseResult:
        await self.confirm(waited=True)
        return ReleaseResult(self.name, self._capacity, clean_up=self.clean_up, changed=False)

    async def confirm(self, *, waited: bool) -> None:
        if waited:
            await confirm_serving(self, self.name, self._capacity.desired, self.release.version)
