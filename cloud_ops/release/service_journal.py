"""Keeps a service's record in the cloud up to date while a run works on the service."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Self

from pydantic import ValidationError

from cloud_ops.core.context import Context
from cloud_ops.core.execution import outcome_from_exception
from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.runtime import RetriesExhausted
from cloud_ops.core.saga import CleanupTask
from cloud_ops.release.followers import Followers
from cloud_ops.release.history import Event, History, Kind, Together, Verdict
from cloud_ops.release.journal import Journal
from cloud_ops.release.last_release import LastRelease
from cloud_ops.release.mending import LeftByStoppedRun
from cloud_ops.release.model import Release, ReleaseResult
from cloud_ops.release.released_marks import marked_size_changes
from cloud_ops.release.target import Target
from cloud_ops.release.temporary import Detained, Pinned, Shifting, Surge, TemporaryChange, Twinned
from providers.outcomes import Notice, OperationFailed
from providers.server_groups import CHANGED_MEANWHILE, ServerGroup
from providers.versions import Evidence, GroupVersions, Sighting, Version

NOT_RECORDED = "NOT_RECORDED"
RECORD_DAMAGED = "RECORD_DAMAGED"


def parse_record(text: str | None) -> History | None:
    """None if it is not a record, or one of a later release."""
    with suppress(ValidationError):
        return History() if text is None else History.model_validate_json(text)
    return None


class ServiceJournal(Journal):
    """Call `begin` before a release's first write. The runner of regions makes the other calls."""

    def __init__(self, target: Target[Any], name: str, history: History, *, required: bool) -> None:
        self.history = history
        # Why the record could not be read. It is then never written, and only the cloud is believed.
        self.unread: list[Notice] = []
        self.together: Together | None = None
        # What the request says of its deploy, as fields of the event.
        self.asked: dict[str, Any] = {}
        # How the deploy ships, which the record keeps if it passes.
        self.shipping: LastRelease | None = None
        self.target, self._context, self._name = target, target.context, name
        self._required = required
        self._saved = history
        self._left = LeftByStoppedRun(target, history.temporary)
        self._before_begin: History | None = None
        self._failure = Verdict.FAILED
        self._closed = False
        self._followers: Followers | None = None
        # What they ran before a restart, if that is not the service's version.
        self._followers_keep: Version | None = None

    @classmethod
    async def open(
        cls,
        target: Target[Any],
        service: str,
        groups: Sequence[Any],
        *,
        required: bool,
        new_in: str | None = None,
        all_groups: bool = True,
    ) -> Self:
        """Reads the record, and becomes the target's journal. A run that is not `required` to keep it does without."""
        name, context = target.record_name(service, groups, new_in), target.context
        try:
            text = (await context.read(target.store.reading([name], briefly=not required))).get(name)
            if (history := parse_record(text)) is None:
                message = f"{name} in {target.at} is not a record that this release can read. Restore it, or delete it."
                raise OperationFailed(RECORD_DAMAGED, message)
            unread: list[Notice] = []
        except (OperationFailed, RetriesExhausted) as error:
            if required:
                raise
            context.warn(NOT_RECORDED, f"The record of {service}'s versions in {target.at} could not be read. {error}")
            text, history, unread = None, History(), outcome_from_exception(error).errors
        if text is None:
            history = history.but(temporary=marked_size_changes(groups))
        journal = target.journal = cls(target, name, history, required=required)
        journal.unread = unread
        journal.history = history.but(temporary=await journal._left.still_there(groups, all_groups))
        return journal

    @property
    def part(self) -> str:
        return f"/{self._name.rpartition('/')[2][-100:]}" if self.together else ""

    @property
    def readable(self) -> bool:
        return not self.unread

    @property
    def follows_a_stopped_release(self) -> bool:
        event = self.history.unfinished
        return bool(event and event.kind is Kind.DEPLOY and event.run != self._context.owner)

    @property
    def left_twin(self) -> Twinned | None:
        """Until this run has removed it. A plan removes nothing."""
        note = self._left.twin.note if self._left.twin else None
        return note if note in self.history.temporary or self._context.planning else None

    def changes_on(self, group: ServerGroup) -> Sequence[TemporaryChange]:
        return self.history.temporary

    async def begin(self, event: Event, *changes: TemporaryChange, beside: Version | None = None) -> None:
        """Notes the run's intent. It may be called again, once more is known."""
        self._before_begin = self._before_begin or self.history
        self.history = self.history.begun(event, beside)
        await self.note(*changes)

    def event(self, kind: Kind, version: Version | None, before: Version | None, **more: Any) -> Event:
        context, base = self._context, version.settings if version and kind is Kind.DEPLOY else ""
        origin = {
            "at": context.now(),
            "asked_at": context.asked_at,
            "by": context.actor,
            "run": context.owner,
            "base": base,
            "together": self.together,
        }
        return Event(kind=kind, version=version, before=before, **origin | self.asked | more)

    def close_on_failure(self, operation: Context, kind: Kind, before: Version | None) -> None:
        """Has a failure of the whole operation recorded, even one that comes before `begin`."""
        operation.after_undo(partial(self._close_failed, operation, kind, before))

    def keep_so_far(self) -> None:
        """Part of the release has committed, so a failure can no longer leave things as they were."""
        self._before_begin = self.history

    async def note(self, *changes: TemporaryChange) -> None:
        for change in changes:
            self._add(change)
        if self.history.trimmed() != self._saved:
            await self._write(self._context)

    async def forget(self, change: TemporaryChange) -> None:
        self._drop(change)

    async def save(self) -> None:
        if self.history.temporary != self._saved.temporary:
            await self._write(self._context, needed=False)

    async def mend(self) -> None:
        for change in await self._left.lift_holds():
            self._drop(change)
        await self._left.withdraw_twin()

    async def shield_followers(self, release: Release) -> None:
        event, version = self._own_event(), release.version
        self._followers = self.target.followers() if (event or version) and not began_before_v3() else None
        if self._followers and version and release.restarts:
            self._followers_keep = await self._followers.keep_apart(release.state.group.name, version)
        elif self._followers and event and event.before:
            if event.kind is Kind.DEPLOY:
                await self._followers.hold_back(event.group, event.before)
            elif version := version or event.version:
                await self._followers.take_back(event.group, version)

    async def await_quiet(self, leaving: Sequence[ServerGroup]) -> None:
        await self._left.await_quiet(leaving)

    async def verified(self, result: ReleaseResult) -> ReleaseResult:
        target, event = self.target, self._own_event()
        if event is None or self._context.planning:
            return result
        found = await self._seen_at_once(result, event)
        group = None if found else await target.fresh(result.group)
        found = (await target.versions([group])).get(result.group) if group else found
        if found is None or (event.version and not _is_as_asked(found.current, event)):
            runs = found.current.image_of(self.history.container).name if found else "something else"
            message = f"{result.group} in {target.at} now runs {runs}. See who else deploys there."
            raise OperationFailed(CHANGED_MEANWHILE, message)
        if group and not result.capacity.desired:
            self._context.warn("NOT_VERIFIED", target.why_unverified(group))
        asked = event.version if event.kind is Kind.ROLLBACK and found.current.same_as(event.version) else None
        return replace(result, version=asked.completed_by(found.current) if asked else found.current)

    async def _seen_at_once(self, result: ReleaseResult, event: Event) -> GroupVersions | None:
        """A read that shows only what this run put into service is not from before that, so it needs no delay."""
        with self._context.moment.reusing_reads():
            found = await self.target.versions_of(result.group) if result.capacity.desired else None
        if not (found and found.running and found.uniform and (event.makes_group or event.before)):
            return None
        is_new = event.makes_group or not found.current.same_as(event.before)
        return found if is_new and (not event.version or _is_as_asked(found.current, event)) else None

    def closing(self, result: ReleaseResult) -> list[CleanupTask]:
        self._closed = True
        unfinished = self.target.at.change("parameter", self._name, "does not yet say that this release finished")
        return [self._context.always(CleanupTask(unfinished, partial(self._record, result)))]

    def putting_back(self, result: ReleaseResult) -> list[CleanupTask]:
        return [*self._letting_go(result), *self._left.putting_back(self, result)]

    def _letting_go(self, result: ReleaseResult) -> list[CleanupTask]:
        """Also of the followers that a stopped run held back, once what serves is known to be good."""
        detained = [each for each in self.history.temporary if isinstance(each, Detained)]
        if not (detained and (followers := self._followers)):
            return []

        async def let_go() -> None:
            serving = self._followers_keep or result.version or self.history.in_service
            good = not self.history.unfinished and self.history.verdict(serving) in (Verdict.SERVED, Verdict.UNVERIFIED)
            if serving and (good or self._followers_keep or self._context.planning or not self.readable):
                await followers.let_go(result.group, detained, serving)
                await self.save()

        return [CleanupTask(followers.still_held(detained), let_go)]

    async def failing(self, error: OperationFailed) -> None:
        event, target = self._own_event(), self.target
        if not (event and event.kind is Kind.DEPLOY):
            return
        self._failure = Verdict.TRIPPED if error.notices[0].code == "WATCH_FAILED" else Verdict.FAILED
        version = event.version
        # New settings have no reference until they are read.
        if (
            version
            and version.reference
            and (self._failure is Verdict.FAILED or all(each.digest or not each.container for each in version.images))
        ):
            return
        # Only its instances can say what it was, and the undo is about to take them away.
        with suppress(OperationFailed, RetriesExhausted):
            group = await target.look_up(event.group) if event.group else None
            found = (await target.versions([group])).get(group.name) if group else None
            if found and (event.makes_group or not found.launches.same_as(event.before)):
                self.history = self.history.but(last=event.but(version=found.launches))

    def _own_event(self) -> Event | None:
        event = self.history.unfinished
        return event if event and event.run == self._context.owner else None

    async def _record(self, result: ReleaseResult) -> None:
        if self._context.planning:
            return
        if (event := self._own_event()) and result.version:
            if event.version is None and not event.makes_group and result.version.same_as(event.before):
                # A push that replaced no instance has put nothing into service.
                self.history = (self._before_begin or self.history).but(temporary=self.history.temporary)
            else:
                healthy = bool(result.capacity.desired or self.target.lacks_capacity)
                self.history = self.history.finished(result.version, self._context.now(), healthy=healthy)
                self.history = self.history.but(last_release=self.shipping or self.history.last_release)
            # These are forgotten only once they have been put back, which follows the commit and may fail.
            own = [
                each
                for each in self.history.temporary
                if not (self._left.has(each) or isinstance(each, Pinned | Twinned | Detained))
            ]
            for change in [*own, *self._left.settled_by(result)]:
                self._drop(change)
            await self._keep_settings(result)
        elif result.version and result.capacity.desired and result.version.same_as(self.history.in_service):
            # Scaling up from 0 is the first proof that the version works.
            seen = Sighting(version=result.version, at=self._context.now(), evidence=Evidence.HEALTHY)
            self.history = self.history.seeing(seen)
        if self.history != self._saved:
            await self._write(self._context, needed=self._before_begin is not None)

    async def _keep_settings(self, result: ReleaseResult) -> None:
        """Copies the settings of earlier versions out of the groups that are about to be destroyed."""
        assert result.version
        worth_it = [each for each in self.history.entries if each.verdict in (Verdict.SERVED, Verdict.SKIPPED)]
        others = [each for each in worth_it if each.version.settings != result.version.settings]
        try:
            moved = await self.target.keep_settings(result.group, result.doomed, [each.version for each in others])
        except OperationFailed as failure:
            message = f"The settings that {result.group} replaces could not be kept, so it cannot go back to them."
            self._context.warn(NOT_RECORDED, f"{message} {failure}")
            return
        for entry in others:
            if reference := moved.get(entry.version.reference):
                self.history = self.history.judging(
                    entry, version=entry.version.model_copy(update={"reference": reference})
                )

    async def _close_failed(self, operation: Context, kind: Kind, before: Version | None) -> None:
        """`deploy || rollback` must not go one version too far, so even a deploy that was refused is recorded."""
        began, region = self._before_begin, self.target.at.region
        if self._closed or (began is None and before is None):
            return
        if began is None and kind is Kind.ROLLBACK:
            # It was refused, but what it saw in service is a version that a later one can go back to.
            if self.history != self._saved:
                await self._write(operation, needed=False)
            return
        undone = not any(each.region == region for each in self._context.saga.left_behind)
        tried = any(each.region == region for each in self._context.saga.rolled_back) or not undone
        left = [
            each for each in self.history.temporary if not undone or self._left.has(each) or isinstance(each, Detained)
        ]
        if kind is Kind.ROLLBACK:
            self.history = began.but(undone_at=operation.now()) if began and undone else self.history
        else:
            history = self.history if self._own_event() else self.history.begun(self.event(kind, None, before))
            self.history = history.failed(self._failure, operation.now(), undone=undone, tried=tried)
        self.history = self.history.but(temporary=left)
        await self._write(operation)

    def _add(self, change: TemporaryChange) -> None:
        self._drop(change)
        self.history = self.history.but(temporary=[*self.history.temporary, change])

    def _drop(self, change: TemporaryChange) -> None:
        """A group has one size, so a change of size stands for any other on it. A twin takes its shift with it."""

        def is_it(other: TemporaryChange) -> bool:
            if isinstance(change, Twinned) and isinstance(other, Shifting):
                return other.target_groups[0] in change.sides
            sizes = isinstance(change, Pinned | Surge) and isinstance(other, Pinned | Surge)
            return other == change or (sizes and _group_of(other) == _group_of(change))

        self.history = self.history.but(temporary=[each for each in self.history.temporary if not is_it(each)])

    async def _write(self, context: Context, *, needed: bool = True) -> None:
        """An undo and a rollback go on without it."""
        if not self.readable:
            return
        required = self._required and needed and not context.undoing
        history = self.history.trimmed()
        step = self.target.store.writing(self._name, history.model_dump_json(exclude_none=True), briefly=not required)
        try:
            await context.note(step)
        except (OperationFailed, RetriesExhausted) as error:
            problem = f"The record of versions, {self._name} in {self.target.at}, could not be written"
            if not required:
                context.warn(NOT_RECORDED, f"{problem}, so it is out of date. {error}")
                return
            if isinstance(error, OperationFailed) and self._saved.last != self._own_event():
                first = error.notices[0]
                error.notices[0] = Notice(
                    code=first.code, message=f"{problem}, and a rollback needs it. {first.message}"
                )
            raise
        self._saved = history


def _group_of(change: Any) -> str:
    return str(change.group)


def _is_as_asked(running: Version, event: Event) -> bool:
    """A tag may move between our look at it and the pull, and a deploy asks for the tag."""
    assert event.version
    if event.kind is Kind.ROLLBACK:
        return running.has_images_of(event.version)
    return all(one.id == other.id or one.same_as(other) for one, other in running.beside(event.version))
