"""Keeps a group from scaling in while its traffic is elsewhere. It can still scale out, and heal."""

from contextlib import AbstractContextManager
from typing import Any

from cloud_ops.release.group_target import GroupTarget
from cloud_ops.release.temporary import Pinned, Surge


class SizeHold:
    def __init__(self, target: GroupTarget[Any], name: str) -> None:
        self._target, self.name = target, name
        self._pin: Pinned | None = None

    def registered(self) -> AbstractContextManager[None]:
        """Makes `lift` the undo of the block's writes."""
        return self._target.context.undone_by(f"let {self.name} scale in again", self.lift)

    async def renew(self) -> Any:
        """Raises the group's minimum to the size that it has now, and returns the group as that leaves it."""
        target = self._target
        group = await target.fresh(self.name)
        size = group.capacity
        # A stopped run's surge holds it already, and only that note knows the group's own size.
        surged = isinstance(target.journal.size_change(group), Surge)
        planned = target.context.planning and self._pin in target.journal.changes_on(group)
        if size.min < size.desired and not (surged or planned):
            real = target.journal.resting(group).min
            earlier = size.min if size.min != real else None
            self._pin = Pinned(group=self.name, pinned=size.desired, real=real, earlier=earlier)
            await target.journal.note(self._pin)
            with self.registered():
                await target.set_minimum(self.name, size.min, size.desired)
            return group.model_copy(update={"capacity": size.model_copy(update={"min": size.desired})})
        return group

    async def lift(self) -> None:
        """A minimum that someone else has set meanwhile stays."""
        target, pin = self._target, self._pin
        if pin is None:
            return
        async with target.unless_gone(self.name):
            size = None if target.context.planning else (await target.fresh(self.name)).capacity
            if size is None or pin.holds_for(size):
                with self.registered():
                    await target.set_minimum(self.name, size.min if size else pin.pinned, pin.real)
        await target.journal.forget(pin)
