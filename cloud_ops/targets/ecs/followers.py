"""Keeps a release from the schedules that follow their family's newest revision, until it has passed.

Such a schedule takes a revision the moment it is registered. So it is given the number of the one that it runs for as
long as the release lasts, and follows again once the newest is a good one.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

from cloud_ops.core.context import Context
from cloud_ops.core.runtime import RetriesExhausted
from cloud_ops.release.followers import Followers
from cloud_ops.release.journal import Journal
from cloud_ops.release.temporary import Detained
from cloud_ops.targets.ecs.revision import NewRevision, revision_for
from cloud_ops.targets.ecs.services import EcsServices
from providers.aws.ecs.tasks import last_part
from providers.aws.ecs.versions import FindEcsRevisions, ReadNewestEcsRevision, family_of
from providers.aws.schedules.targets import Address, TaskTarget
from providers.aws.schedules.tasks import FindFollowers, FindFollowersBriefly, FollowersFound
from providers.aws.schedules.writes import AwaitScheduleAsWritten, ReadScheduleTarget, SetScheduledTaskDefinition
from providers.outcomes import Change, Notice, OperationFailed
from providers.steps import Location
from providers.versions import Version

NOT_HELD = "SCHEDULE_NOT_HELD"


async def repoint(
    context: Context, at: Location, address: Address, before: str, after: str, images: Sequence[str] = ()
) -> None:
    """Gives a target another task definition, and confirms that nothing else of it has changed."""
    step = SetScheduledTaskDefinition(
        at=at, address=address, before=before, after=after, now=context.now(), images=list(images)
    )
    written = await context.write(step)
    if written.start_changed:
        message = f"AWS would not keep the past start date of {address} in {at}. It fires at the same times as before."
        context.warn("START_DATE_CHANGED", message)
    await context.wait(
        AwaitScheduleAsWritten(at=at, address=address, task_definition=after, fingerprint=written.fingerprint)
    )


def has_ended(context: Context, target: TaskTarget) -> bool:
    return target.ends is not None and target.ends <= context.now()


@dataclass
class FollowingSchedules(Followers):
    ecs: EcsServices
    journal: Journal
    # The release's own, which are not held back from it.
    exempt: Collection[Address] = ()

    def __post_init__(self) -> None:
        self._context, self._at = self.ecs.context, self.ecs.at
        # The family's newest revision before this release. Any later one is its own, or another release's.
        self._newest_before: int | None = None

    async def hold_back(self, service: str, serving: Version) -> None:
        family, context = family_of(serving.reference), self._context
        found = await self._find(FindFollowers(at=self._at, family=family))
        if found.denial:
            message = f"A schedule that follows {family} in {self._at} would run this before it has passed."
            context.warn(NOT_HELD, f"{message} The schedules could not be listed: {found.denial}")
        if not found.targets or not (newest := await self._newest(family)):
            return
        self._newest_before = newest
        for target in found.targets:
            try:
                await self._detain(service, target, f"{target.task_definition}:{newest}")
            except OperationFailed as failure:
                message = f"Since it follows {family}, {target.address} would run this before it has passed."
                if not context.force:
                    first, advice = failure.notices[0], "To deploy all the same, use force."
                    failure.notices[0] = Notice(code=first.code, message=f"{message} {first.message} {advice}")
                    raise
                context.warn(NOT_HELD, f"{message} {failure}")

    async def keep_apart(self, service: str, serving: Version) -> Version | None:
        if await self._is_newest(serving):
            return None
        await self.hold_back(service, serving)
        # The restart's revision is no later release, so `let_go` must put theirs on top of it.
        theirs, self._newest_before = self._newest_before, None
        return await self._version(f"{family_of(serving.reference)}:{theirs}") if theirs else None

    async def take_back(self, service: str, destination: Version) -> None:
        family = family_of(destination.reference)
        try:
            if await self._is_newest(destination):
                return
            # What is done here needs no right to a schedule, so it is done wherever there may be one.
            found = await self._find(FindFollowersBriefly(at=self._at, family=family))
            if found.targets or found.denial:
                await self._make_newest(service, destination)
            for each in found.targets:
                self._context.progress(f"{each.address} follows {family}, and so goes back too")
            if found.denial:
                message = f"{destination.reference} in {self._at} is registered again, in case a schedule follows it."
                self._context.warn(NOT_HELD, f"{message} The schedules could not be listed: {found.denial}")
        except (OperationFailed, RetriesExhausted) as error:
            message = f"A schedule that follows {family} in {self._at} keeps the version that is being left."
            self._context.warn(NOT_HELD, f"{message} {error}")

    def still_held(self, detained: Sequence[Detained]) -> Change:
        names = dict.fromkeys(Address._make(each.follower).name for each in detained)
        detail = f"not confirmed as following {last_part(detained[0].follows)} again"
        return self._at.change(detained[0].follower[0], ", ".join(names), detail)

    async def let_go(self, service: str, detained: Sequence[Detained], serving: Version) -> None:
        if self._context.planning:
            for each in detained:
                await repoint(self._context, self._at, Address._make(each.follower), each.held_at, each.follows)
            return
        await self._context.let_reads_catch_up()
        newest = await self._newest(family_of(serving.reference))
        if newest <= (self._newest_before or newest) and not await self._is_newest(serving):
            await self._make_newest(service, serving)
        for each in detained:
            await self._release(each)

    async def _find(self, step: FindFollowers) -> FollowersFound:
        try:
            found = await self._context.read(step)
        except (OperationFailed, RetriesExhausted) as error:
            return FollowersFound(targets=[], denial=str(error))
        found.targets = [
            each for each in found.targets if each.address not in self.exempt and not has_ended(self._context, each)
        ]
        return found

    async def _newest(self, family: str) -> int:
        return await self._context.read(ReadNewestEcsRevision(at=self._at, family=family))

    async def _is_newest(self, version: Version) -> bool:
        family = family_of(version.reference)
        if (reference := f"{family}:{await self._newest(family)}") == version.reference:
            return True
        return version.same_as(await self._version(reference))

    async def _version(self, reference: str) -> Version | None:
        step = FindEcsRevisions(at=self._at, service="", balanced=None, references=[reference])
        return (await self._context.read(step))[0]

    async def _make_newest(self, service: str, version: Version) -> None:
        # A tag is spelt as it was unless ECR says that it has moved, since a schedule pulls it anew each time anyway.
        trusted = [each.id for each in version.images]
        copy = await revision_for(self.ecs, version, trusted=trusted, reusable=False)
        assert isinstance(copy, NewRevision)
        copy.purpose = "/followers"
        with self._context.undone_by(f"deregister the copy of {version.reference}", copy.discard):
            await copy.register(service)

    async def _detain(self, service: str, target: TaskTarget, revision: str) -> None:
        note = Detained(follower=list(target.address), follows=target.task_definition, held_at=revision)
        await self.journal.note(note)
        undo = f"let {target.address} follow {target.family} again"
        try:
            with self._context.undone_by(undo, partial(self._undo, service, note)):
                await repoint(self._context, self._at, target.address, note.follows, revision)
        except OperationFailed as failure:
            if failure.untouched:
                await self.journal.forget(note)
            raise

    async def _undo(self, service: str, note: Detained) -> None:
        """A failed release may keep its revision, as one does that only disables its new service."""
        if (held := await self._version(last_part(note.held_at))) and not await self._is_newest(held):
            await self._make_newest(service, held)
        await self._release(note)
        await self.journal.save()

    async def _release(self, note: Detained) -> None:
        """One that someone has since given another revision stays, unless following means the same version."""
        address = Address._make(note.follower)
        now = await self._context.read(ReadScheduleTarget(at=self._at, address=address))
        if now and not now.follows and not has_ended(self._context, now):
            held = now.task_definition == note.held_at
            given = (
                None
                if held or now.family != last_part(note.follows)
                else await self._version(last_part(now.task_definition))
            )
            if held or (given and await self._is_newest(given)):
                await repoint(self._context, self._at, address, now.task_definition, note.follows)
        await self.journal.forget(note)
