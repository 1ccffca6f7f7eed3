"""One region's part in an operation on a service, on a branch of its own."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from cloud_ops.core.context import Context
from cloud_ops.operations.service.outputs import RegionResult, RegionStatus, Running
from cloud_ops.release.model import Draft, ServiceState
from cloud_ops.release.rollout import Rollout
from cloud_ops.release.run import Report
from cloud_ops.release.service_journal import ServiceJournal
from cloud_ops.release.target import Target
from providers.images import repository_of
from providers.outcomes import Notice, OperationFailed
from providers.server_groups import Capacity
from providers.versions import Version

# After these, something new has failed and may have said why.
START_FAILURES = ("UNHEALTHY", "LAUNCH_FAILED")


@dataclass(eq=False)
class Region:
    """The service as it was last read in one region."""

    journal: ServiceJournal
    state: ServiceState
    # The container whose image the result shows. By default, the service's own.
    container: str | None = None
    log: list[str] = field(default_factory=list)
    # A deploy's change, and the version that it was made of. A tag may move, but what a migration ran is what ships.
    drafted: tuple[Version, Draft] | None = None

    @property
    def target(self) -> Target[Any]:
        return self.journal.target

    @property
    def name(self) -> str:
        return self.target.at.region

    @property
    def key(self) -> tuple[str, str]:
        return self.state.service, self.name

    @property
    def context(self) -> Context:
        return self.target.context

    @property
    def follows(self) -> str | None:
        return self.target.follows(self.state.group)

    def differs(self, detail: str) -> None:
        # Two containers may have one image.
        if (change := self.target.at.change("service", self.state.service, detail)) not in self.context.differences:
            self.context.differences.append(change)

    def images_differ(self, before: Version, after: Version) -> None:
        """Lists, for a plan, the service's own image and any other that changes."""
        own = after.image_of(self._container)
        had, has = ({each.container: each for each in version.images} for version in (before, after))
        if had.keys() != has.keys() and len(had) + len(has) > 2:
            for name in sorted(had | has, key=str):
                if had.get(name) != has.get(name):
                    self.differs(f"image of {name}: {had.get(name, 'none')} -> {has.get(name, 'none')}")
            return
        for old, new in before.beside(after):
            moved = old.name == new.name and old.digest and new.digest and old.digest != new.digest
            if moved:
                self.differs(f"image: {old.name}@{old.digest} -> {new.name}@{new.digest}")
            elif new == own or not old.same_as(new):
                self.differs(f"image: {old} -> {new}")

    def settings_differ(self) -> None:
        for line in self.drafted[1].differences if self.drafted else []:
            self.differs(line)

    def runs(self, other: Running) -> bool:
        group = self.state.group
        called = any(image.is_called(other.image) for image in self.state.version_of(group).images)
        return called and group.name == other.server_group_name

    def result(self, report: Report, done: RegionStatus, before: Any, undone: Version | None = None) -> RegionResult:
        """`before` is the group that the operation found in service, and `done` the status of a change.

        `undone` is the version of a deploy that this rollback stopped, and whose undo has done the work.
        """
        old, committed = undone or self.state.version_of(before), report.committed.get(self.target)
        new = (committed and committed.version) or self.state.version_of(before)
        was, now = self._running(before.name, old, self.state.size_of(before), beside=new), None
        status = RegionStatus.FAILED if self.target in report.started else RegionStatus.NOT_STARTED
        if committed:
            status = done if committed.changed or undone else RegionStatus.UNCHANGED
            now = self._running(committed.group, new, committed.capacity, beside=old)
        elif status is RegionStatus.FAILED and self.context.saga.left_behind:
            status = RegionStatus.UNFINISHED
        else:
            # What a stopped run left has not been put right.
            now = was.model_copy(update={"capacity": before.capacity})
        previous = was if status is done else None
        watch = committed.watch if committed else report.tripped.get(self.target)
        return RegionResult(
            **dict(now or was),
            region=self.name,
            status=status,
            previous=previous,
            log=self.log,
            watch=watch,
            source=self.journal.asked.get("source"),
        )

    async def explain(self, rollout: Rollout[Any], failure: OperationFailed) -> None:
        """Adds to a failure where the log is. It cannot wait, since the undo takes away the way to it."""
        first = failure.notices[0]
        if first.code in START_FAILURES and not self.context.planning:
            container = self.state.versions[self.state.group.name].launches.image_of(self._container).container
            with suppress(OperationFailed):
                if excerpt := await self.target.failure_log(rollout.newcomer, container, rollout.prepared_at):
                    self.log = excerpt.lines
                    message = f"{first.message.rstrip('.')}. {excerpt}"
                    failure.notices[0] = Notice(code=first.code, message=message, field=first.field)

    @property
    def _container(self) -> str | None:
        return self.container or self.journal.history.container

    def _running(self, group: str, version: Version, capacity: Capacity, *, beside: Version) -> Running:
        known = self.journal.history.as_deployed(version)
        image, other = (
            known.image_of(self._container),
            self.journal.history.as_deployed(beside).image_of(self._container),
        )
        address, name = image.id, image.name
        if image.digest and image.name == other.name and not image.same_as(other):
            # The tag has moved, so it would name both.
            address = name = f"{repository_of(image.id)}@{image.digest}"
        return Running(server_group_name=group, image=address, image_name=name, capacity=capacity, version=known.id)
