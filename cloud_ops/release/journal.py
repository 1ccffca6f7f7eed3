"""Where a run notes what it changes for a while."""

from collections.abc import Sequence

from cloud_ops.core.saga import CleanupTask
from cloud_ops.release.model import Release, ReleaseResult
from cloud_ops.release.released_marks import marked_pin
from cloud_ops.release.temporary import SizeChange, TemporaryChange, Twinned, size_change
from providers.outcomes import OperationFailed
from providers.server_groups import Capacity, ServerGroup


class Journal:
    """This one keeps nothing. It serves atomic operations, whose caller finishes the release itself."""

    @property
    def part(self) -> str:
        """Tells what the run makes for this service from what it makes for the release's others."""
        return ""

    @property
    def follows_a_stopped_release(self) -> bool:
        """Whether a deploy is unfinished, and this run does nothing to settle which version serves."""
        return False

    @property
    def left_twin(self) -> Twinned | None:
        """A twin that a stopped run left, until it has been removed."""
        return None

    def changes_on(self, group: ServerGroup) -> Sequence[TemporaryChange]:
        return [pin] if (pin := marked_pin(group)) else []

    def size_change(self, group: ServerGroup) -> SizeChange | None:
        return size_change(group, self.changes_on(group))

    def resting(self, group: ServerGroup) -> Capacity:
        """The group's real size."""
        change = self.size_change(group)
        return change.without(group.capacity) if change else group.capacity

    async def note(self, *changes: TemporaryChange) -> None:
        """Call it before making the changes."""

    async def forget(self, change: TemporaryChange) -> None:
        """Call it once the change has been put back. The next write of the journal leaves it out."""

    async def save(self) -> None:
        """Writes the journal now, if it has forgotten something."""

    async def mend(self) -> None:
        """Before a release: lifts the holds that a stopped run left, and takes the traffic off its twin."""

    async def shield_followers(self, release: Release) -> None:
        """Before a release: keeps whatever follows the service from a version that is unproven or bad."""

    async def await_quiet(self, leaving: Sequence[ServerGroup]) -> None:
        """Waits until weights that a stopped run moved can no longer send these groups a request."""

    async def verified(self, result: ReleaseResult) -> ReleaseResult:
        """Just before the commit: reads which version the release has come to."""
        return result

    def closing(self, result: ReleaseResult) -> list[CleanupTask]:
        """The task that records a release which has committed."""
        return []

    def putting_back(self, result: ReleaseResult) -> list[CleanupTask]:
        """The tasks that follow that: they let followers go, and mend what is left of a stopped release."""
        return []

    async def failing(self, error: OperationFailed) -> None:
        """Before the undo of a release."""
