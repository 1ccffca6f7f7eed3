"""A target that has capacity: groups of instances, which can be sized, cloned and taken out of service."""

from abc import abstractmethod
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial

from cloud_ops.core import naming
from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.saga import CleanupTask
from cloud_ops.release.capacity import CapacityFields
from cloud_ops.release.changes import Launch
from cloud_ops.release.marks import DEPLOYED_BY, serving_from
from cloud_ops.release.model import Release
from cloud_ops.release.target import G, Target
from cloud_ops.release.temporary import Pinned
from providers.outcomes import Change, OperationFailed
from providers.server_groups import Capacity, Health, HealthGoal
from providers.steps import WriteStep
from providers.versions import Version

# A retry reads these back from `leftBehind`, where earlier releases wrote them too, so they stay as they are.
PINNED = "min is pinned at {pinned} and should be {original}"
NOT_DELETED = "not confirmed as deleted"
# How long a read of a group's size may stand as the last word.
STILL_FRESH_SECONDS = 3


class GroupTarget(Target[G]):
    """Each method that writes registers its undo, and returns once a read confirms the writes.

    Waiting for health or draining is separate, since atomic mode leaves that to the caller.
    """

    def works_while_disabled(self, group: G) -> bool:
        """Whether its instances go on working, as a queue's workers do that have no load balancer to leave."""
        return False

    def can_be_emptied(self, group: G) -> bool:
        """False if the platform would keep some of its instances all the same."""
        return True

    @abstractmethod
    async def enable(self, group: G) -> None: ...

    @abstractmethod
    async def disable(self, group: G, health: Health) -> None: ...

    @abstractmethod
    async def keep_serving(self, group: G, health: Health, units: int) -> list[str]:
        """Takes instances out of service until `units` are left, though the group stays enabled.

        Outside atomic mode it waits until they have drained. It returns their ids, or none if it had to shrink the
        group and the platform chose. Its undo returns once what it took out is healthy again.
        """

    @abstractmethod
    async def hold_size(self, group: G) -> None:
        """Stops the group from scaling in while traffic moves away.

        Scale-in resumes only on undo. On success the group is disabled next.
        """

    @abstractmethod
    def can_scale_in(self, group: G) -> bool:
        """False if someone holds its size already."""

    @abstractmethod
    async def resize(self, group: G, capacity: Capacity, goal: HealthGoal | None) -> None:
        """With a goal, it also waits until the group has grown healthy or has shrunk."""

    @abstractmethod
    async def set_minimum(self, name: str, before: int, after: int) -> None: ...

    @abstractmethod
    async def destroy(self, group: G) -> None:
        """Commits first: there is no way back."""

    @abstractmethod
    async def await_drained(self, name: str) -> None: ...

    @abstractmethod
    async def await_serving_alone(self, name: str, goal: HealthGoal) -> None:
        """Confirms that it is still healthy, and that no other group of its cluster is enabled."""

    @abstractmethod
    async def write_marks(self, name: str, marks: dict[str, str], removed: list[str]) -> None:
        """Makes the write behind `mark`, which registers the undo."""

    @abstractmethod
    def deleting_what_is_left(self, left_behind: Sequence[Change]) -> list[CleanupTask]:
        """Makes tasks for the things of a destroyed group that an earlier run listed as still to go."""

    @abstractmethod
    async def clone(self, service: str, source: G, release: Release) -> Launch:
        """Checks a new group that is like `source` but for the release's images and settings, and writes nothing."""

    @abstractmethod
    async def delete_twin(self, name: str, original: str) -> None:
        """Deletes whatever there is of the twin of `original`, by its name alone. It is for a clean-up or an undo."""

    @abstractmethod
    def twin_leftovers(self, name: str) -> list[WriteStep[None]]:
        """The writes that delete what outlasts a twin, such as its alarms."""

    async def ready_to_serve(self, idle: G, version: Version) -> G:
        """Makes sure that a group, once it is enabled or grows, runs just what it ran as `version`."""
        return idle

    def sized(self, group: G, wanted: CapacityFields) -> CapacityFields:
        """The numbers to ask a resize for."""
        return wanted

    def taking_over(self) -> dict[str, str]:
        """The marks of a group that this run has just put into service."""
        return serving_from(self.context.now()) | ({DEPLOYED_BY: self.context.actor} if self.context.actor else {})

    async def mark(self, name: str, marks: Mapping[str, str], before: Mapping[str, str] | None = None) -> None:
        """Sets some of a group's marks; an empty value clears one. The undo puts back those in `before`.

        A refusal is only a warning, so that a role with no right to tag can still deploy and roll back.
        """

        async def write(values: dict[str, str], removed: list[str]) -> None:
            try:
                await self.write_marks(name, values, removed)
            except OperationFailed as failure:
                if failure.notices[0].code == "NOT_FOUND" and not self.context.undoing:
                    raise
                message = f"{name} in {self.at} could not be marked, so a clean-up may misjudge it. {failure}"
                self.context.warn("NOT_MARKED", message)

        if marks and not self.context.began_under_v1:
            former = {key: value for key, value in (before or {}).items() if key in marks}
            undo = partial(write, former, [key for key in marks if key not in former])
            with self.context.undone_by(f"put the marks of {name} back", undo):
                await write(dict(marks), [])

    @asynccontextmanager
    async def unless_gone(self, name: str) -> AsyncIterator[None]:
        """Turns the block's failure into a warning if someone has deleted the group, which then needs nothing done."""
        try:
            yield
        except OperationFailed:
            if self.context.began_under_v1 or ((group := await self.find(name)) and not group.deleting):
                raise
            self.context.warn("GROUP_GONE", f"Someone else has deleted {name} in {self.at} meanwhile.")

    async def capacity_of(self, name: str) -> Capacity | None:
        """One read, which may be stale. None if the group is gone, or going."""
        group = await self.look_up(name)
        return group.capacity if group and not group.deleting else None

    async def warn_unless_sized(self, name: str, capacity: Capacity) -> bool:
        """Reads the group once more, and says so if it does not have the size that was asked for.

        It returns False if the first read differed. It has then waited, so what was read before it is out of date.
        """
        if self.context.planning or self.context.began_under_v1:
            return True
        if await self.capacity_of(name) == capacity:
            return True
        await self.context.sleep(self.context.timing.stale_read_seconds, f"Make sure of the size of {name}")
        if (found := await self.capacity_of(name)) is None:
            raise OperationFailed("NOT_FOUND", f"Someone else has deleted {name} in {self.at}.")
        if found != capacity:
            message = f"{name} in {self.at} was set to {capacity}, and something else has since made it {found}."
            self.context.warn("SIZE_CHANGED", message)
        return False

    @asynccontextmanager
    async def checking_size_again(self, name: str, capacity: Capacity) -> AsyncIterator[None]:
        """Checks the size again if the block took three seconds or more."""
        began = self.context.now()
        yield
        if (self.context.now() - began).total_seconds() >= STILL_FRESH_SECONDS:
            await self.warn_unless_sized(name, capacity)

    async def free_name(self, cluster: str, existing: Sequence[G]) -> str:
        """The name for the cluster's next group, where more names may be taken than are listed."""
        return self.next_name(cluster, existing)

    def next_name(self, cluster: str, existing: Sequence[G]) -> str:
        return naming.next_name(cluster, [group.name for group in existing])

    async def just_enabled(self, name: str) -> G:
        """Like `fresh`, straight after `enable`. A provider that can tell a stale read from a fresh one waits less."""
        return await self.fresh(name)

    def defer_restore_min(self, name: str, pinned: int, original: int, *, noted: bool = False) -> CleanupTask:
        """Registers the task that lowers a pinned minimum again. On success, hand it to `context.finish`.

        A minimum that someone else has set meanwhile stays. `noted` says that the journal has the pin.
        """

        async def unpin() -> None:
            context, still_pinned = self.context, True
            if context.undoing or (not self.context.began_under_v1 and not context.planning):
                if began_before_v3():
                    group = await self.look_up(name)
                    shown, size = group and group.capacity, group.capacity if group and not group.deleting else None
                else:
                    shown = size = await self.capacity_of(name)
                if not context.undoing and not (shown and shown.min == pinned):
                    # That read may be older than the pin.
                    await context.let_reads_catch_up()
                    size = await self.capacity_of(name)
                if size is None:
                    return
                still_pinned = size.min == pinned
            if still_pinned:
                await self.set_minimum(name, pinned, original)
            if noted:
                await self.journal.forget(Pinned(group=name, pinned=pinned, real=original))

        async def unpin_as_just_read() -> None:
            with self.context.moment.reusing_reads():
                await unpin()

        unfinished = self.change(name, PINNED.format(pinned=pinned, original=original))
        return self.context.always(CleanupTask(unfinished, unpin_as_just_read))

    def is_finishing_work(self, name: str) -> bool:
        """Whether this run disabled the group, and has said that the platform keeps protected instances of it."""
        return False

    def refuse_if_protected(self, group: G) -> None:
        if group.deletion_protected:
            raise OperationFailed(
                "PROTECTED", f"{group.name} in {self.at} has deletion protection. Turn that off first."
            )


def with_capacity(target: Target[G]) -> GroupTarget[G]:
    """For the parts of a release that size, make or disable a group."""
    if not isinstance(target, GroupTarget):
        raise OperationFailed("UNSUPPORTED", f"The service {target.lacks_capacity}.")
    return target
