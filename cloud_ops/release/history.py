"""What is known of a service's versions in one region. Every change to it is a pure function here.

The entries are in the order in which their versions were deployed. Going back moves no entry: it changes the verdicts
of those that it leaves and passes.
"""

from datetime import datetime
from enum import StrEnum
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from cloud_ops.release.last_release import LastRelease
from cloud_ops.release.temporary import TemporaryChange
from providers.versions import Evidence, Sighting, Source, Version

MAX_ENTRIES = 20
# Each different image takes about 90 of the 8,192 characters that the store holds.
MAX_IMAGES = 60
IMAGE_CHARACTERS = 90
# However many deploys fail in a row, so many versions to go back to are kept.
SERVED_KEPT = 3


class Verdict(StrEnum):
    SERVED = "served"
    # It served, and a rollback has since gone past it to an older one.
    SKIPPED = "skipped"
    ROLLED_BACK = "rolledBack"
    FAILED = "failed"
    # It failed its watch.
    TRIPPED = "tripped"
    # Its deploy was stopped, and not undone.
    UNFINISHED = "unfinished"
    # It was put into service, and nobody has seen it healthy: at size 0, or by another tool.
    UNVERIFIED = "unverified"


KNOWN_BAD = (Verdict.ROLLED_BACK, Verdict.TRIPPED)


class Kind(StrEnum):
    DEPLOY = "deploy"
    ROLLBACK = "rollback"


class Outcome(StrEnum):
    UNFINISHED = "unfinished"
    DONE = "done"
    UNDONE = "undone"


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True)


class Together(Stored):
    """A release of several services. Each of their records has it, which is how a rollback finds all of it."""

    at: datetime
    services: tuple[str, ...]


class Origin(Stored):
    at: datetime
    # Who asked us. None means another tool.
    by: str | None = None
    asked_at: datetime | None = None
    run: str = ""
    # The group that it was put into.
    group: str = ""
    # The settings that it was asked for with. A clone may spell them differently.
    base: str = ""
    # The release of several services that brought it. For a rollback, the one that it leaves.
    together: Together | None = None
    # Whether its deploy brought a whole definition.
    defined: bool | None = None
    source: Source | None = None


class Entry(Origin):
    version: Version
    verdict: Verdict


class Event(Origin):
    """A deploy or a rollback, ours or another tool's."""

    kind: Kind
    outcome: Outcome = Outcome.UNFINISHED
    # Where it goes. None while that is not known, as when a deploy's image does not exist.
    version: Version | None = None
    # What was in service when it began.
    before: Version | None = None
    # What a rollback leaves.
    left: Version | None = None
    # Whether it makes `group`, so that whatever runs there is its version.
    makes_group: bool = False
    # FAILED or TRIPPED, once it has failed.
    failure: Verdict | None = None

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    def put_there(self, sighting: Sighting) -> bool:
        if self.makes_group:
            return sighting.group == self.group
        if self.version is None:
            # Only Spinnaker's rollingpush does not know its version before it has made it.
            return sighting.group == self.group and not sighting.version.same_as(self.before)
        # A launch template's new version may spell the same settings differently.
        respelt = self.kind is Kind.DEPLOY and self.version.has_images_of(sighting.version)
        return self.version.same_as(sighting.version) or (respelt and not sighting.version.same_as(self.before))


class History(Stored):
    """The record that is kept in the cloud, beside the service."""

    format: Literal[1] = 1
    entries: list[Entry] = []
    # The last thing that happened. None on the service's first day.
    last: Event | None = None
    temporary: list[TemporaryChange] = []
    # The container that we last gave an image, and so the service's own.
    container: str | None = None
    # When a rollback was last undone. That leaves no event, but the platform lists what it did as deployments.
    undone_at: datetime | None = None
    last_release: LastRelease | None = None

    @property
    def in_service(self) -> Version | None:
        """What the last finished change left. An unfinished one may be beside it, or in its place."""
        if self.last is None:
            return None
        return self.last.version if self.last.outcome is Outcome.DONE else self.last.before

    @property
    def unfinished(self) -> Event | None:
        return self.last if self.last and self.last.outcome is Outcome.UNFINISHED else None

    @property
    def asked_for_at(self) -> datetime | None:
        """When someone asked for what is in service, or is being rolled out."""
        origin = self.entry(self.in_service) if self.last and self.last.outcome is Outcome.UNDONE else self.last
        return (origin.asked_at or origin.at) if origin else None

    def entry(self, version: Version | None) -> Entry | None:
        return next((each for each in reversed(self.entries) if each.version.same_as(version)), None)

    def verdict(self, version: Version | None) -> Verdict | None:
        return entry.verdict if (entry := self.entry(version)) else None

    def is_settled(self, version: Version | None) -> bool:
        """Whether it has come through a whole deploy, and nothing has been held against it since."""
        return self.verdict(version) in (Verdict.SERVED, Verdict.SKIPPED, Verdict.UNVERIFIED)

    def as_deployed(self, version: Version) -> Version:
        """With the tags that it was deployed by, where a rollback has since pinned them to digests."""
        return entry.version.completed_by(version) if (entry := self.entry(version)) else version

    def last_served(self, *but: Version | None) -> Version | None:
        """The newest version that served and has not since been rolled back, apart from these."""
        served = [each.version for each in reversed(self.entries) if each.verdict is Verdict.SERVED]
        return next((version for version in served if not any(map(version.same_as, but))), None)

    def known_bad(self, version: Version) -> Entry | None:
        """The version's entry, if the last word on it is that it was rolled back or failed its watch."""
        alike = [
            each
            for each in self.entries
            if each.version.has_images_of(version) and version.settings in (each.version.settings, each.base)
        ]
        return alike[-1] if alike and alike[-1].verdict in KNOWN_BAD else None

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    def begun(self, event: Event, *beside: Version | None) -> Self:
        """Before our first write. `beside` is what else the service runs."""
        again = self.last is not None and event.run != "" and self.last.run == event.run
        return (self if again else self._closed(event.before, event.left, *beside)._leaving(event)).but(last=event)

    def finished(self, version: Version, at: datetime, *, healthy: bool) -> Self:
        """The unfinished event has put this version into service."""
        assert self.last
        event = self.last.but(outcome=Outcome.DONE, version=version, at=at)
        if event.kind is Kind.ROLLBACK:
            return self._gone_back(event)._confirmed(event, healthy).but(last=event)
        served = healthy or self.verdict(version) in (Verdict.SERVED, Verdict.SKIPPED)
        return self._on_top(event, Verdict.SERVED if served else Verdict.UNVERIFIED).but(last=event)

    def failed(self, failure: Verdict, at: datetime, *, undone: bool, tried: bool) -> Self:
        """The unfinished deploy has failed. Its version gets an entry only if it was `tried`."""
        assert self.last
        event = self.last.but(failure=failure, at=at, outcome=Outcome.UNDONE if undone else Outcome.UNFINISHED)
        return (self._faulted(event, failure) if tried else self).but(last=event)

    def seeing(self, sighting: Sighting, *, alone: bool = False) -> Self:
        """Takes in something that the cloud shows. `alone` says that it is all that the service runs now."""
        last, version, healthy = self.last, sighting.version, sighting.evidence is Evidence.HEALTHY
        if (unfinished := self.unfinished) and unfinished.put_there(sighting):
            asked = unfinished.version
            known = (
                version.completed_by(asked.model_copy(update={"reference": ""}))
                if asked and version.same_as(asked)
                else version
            )
            return self.but(last=unfinished.but(version=known))
        if last and (before := self.in_service) and before.same_as(version):
            known = before.completed_by(version)
            last = last.but(version=known) if last.outcome is Outcome.DONE else last.but(before=known)
            if last.failure and alone:
                # Its undo left something behind, but nothing that serves.
                last = last.but(outcome=Outcome.UNDONE)
            return self._confirmed(last.but(version=known), healthy).but(last=last)
        before = (unfinished and unfinished.version) or self.in_service
        at = max(sighting.at, last.at) if last else sighting.at
        event = Event(kind=Kind.DEPLOY, version=version, before=before, at=at, group=sighting.group)
        if sighting.evidence is Evidence.FAILED:
            return self.begun(event).failed(Verdict.FAILED, at, undone=True, tried=True)
        if self._is_return(self.in_service, version):
            event = event.but(kind=Kind.ROLLBACK, left=self.in_service)
        return self.begun(event).finished(version, at, healthy=healthy)

    def trimmed(self) -> Self:
        """Forgets the oldest entries, so that the record fits in its store."""
        entries = list(self.entries)
        needed = [each for each in entries if each.verdict is Verdict.SERVED][-SERVED_KEPT:]
        for entry in [
            each for each in entries[:-1] if each not in needed and not each.version.same_as(self.in_service)
        ]:
            if len(entries) > MAX_ENTRIES or len({i for each in entries for i in each.version.images}) > MAX_IMAGES:
                entries.remove(entry)
        # Commits and links get the room that images leave, the newest first. A build's number always stays.
        room = (MAX_IMAGES - len({i for each in entries for i in each.version.images})) * IMAGE_CHARACTERS // 2
        for place, entry in reversed(list(enumerate(entries))):
            if source := entry.source:
                room -= len(source.commit or "") + len(source.link or "")
                if room < 0 and entry is not self.entries[-1]:
                    entries[place] = entry.model_copy(update={"source": Source(build=source.build)})
        return self.but(entries=entries)

    def judging(self, entry: Entry, **changes: object) -> Self:
        return self.but(entries=[each.model_copy(update=changes) if each is entry else each for each in self.entries])

    def _is_return(self, before: Version | None, after: Version) -> bool:
        old, new = self.entry(after), self.entry(before)
        sound = old and old.verdict in (Verdict.SERVED, Verdict.SKIPPED, Verdict.UNVERIFIED)
        return bool(sound and old and new and self.entries.index(old) < self.entries.index(new))

    def _closed(self, *present: Version | None) -> Self:
        """Files an unfinished event that a later one is about to replace."""
        if (event := self.unfinished) is None or event.version is None:
            return self
        if event.kind is Kind.ROLLBACK:
            return self._gone_back(event)
        # One that never reached the service leaves no trace. One in place may be in the launch settings alone.
        reached = any(map(event.version.same_as, present)) or bool(event.group and not event.makes_group)
        return self._faulted(event, event.failure or Verdict.UNFINISHED) if reached else self

    def _leaving(self, event: Event) -> Self:
        """A stopped deploy may be of a version that had served before, which then lies beneath the destination."""
        stopped, entry = self.unfinished, self.entry(event.left)
        left = stopped and stopped.kind is Kind.DEPLOY and entry and entry.version.same_as(stopped.version)
        if entry and left and entry.verdict is Verdict.SERVED and not entry.version.same_as(event.version):
            return self.judging(entry, verdict=Verdict.ROLLED_BACK)
        return self

    def _faulted(self, event: Event, verdict: Verdict) -> Self:
        """A version that has served stays good unless it fails a watch, and a known bad one stays bad."""
        if event.version is None:
            return self
        earlier = self.verdict(event.version)
        outweighed = earlier in (Verdict.SERVED, Verdict.SKIPPED, *KNOWN_BAD) and verdict is not Verdict.TRIPPED
        # The same goes for the version that is in service, unless that had never come through a whole deploy.
        settled = earlier not in (None, Verdict.UNFINISHED) and event.version.same_as(event.before)
        return self if outweighed or settled else self._on_top(event, verdict)

    def _on_top(self, event: Event, verdict: Verdict) -> Self:
        assert event.version
        earlier = self.entry(event.version)
        version = event.version.completed_by(earlier.version) if earlier else event.version
        version = version.model_copy(update={"reference": event.version.reference})
        origin = event.model_dump(include=set(Origin.model_fields))
        origin["source"] = event.source or (earlier and earlier.source)
        if event.kind is Kind.ROLLBACK or (event.version.same_as(event.before) and self.is_settled(event.version)):
            # A release that deploys again what is in service has not brought it, and must not take it back.
            origin["together"] = earlier and earlier.together
        entry = Entry(version=version, verdict=verdict, **origin)
        return self.but(entries=[*(each for each in self.entries if each is not earlier), entry])

    def _confirmed(self, event: Event, healthy: bool) -> Self:
        """The event's version is in service. Seeing it healthy settles a doubt, but does not finish a deploy."""
        if (entry := self.entry(event.version)) is None or event.version is None:
            return self
        proven = healthy and entry.verdict is Verdict.UNVERIFIED
        # The entry keeps its own reference. A rollback can use that as it is, and a pinned copy it could not.
        version = entry.version.completed_by(event.version.model_copy(update={"reference": ""}))
        return self.judging(entry, version=version, verdict=Verdict.SERVED if proven else entry.verdict)

    def _gone_back(self, event: Event) -> Self:
        assert event.version
        history, left = self, event.left
        if left and not left.same_as(event.version) and self.verdict(left) is None:
            history = self._on_top(event.but(version=left), Verdict.UNFINISHED)
        destination = history.entry(event.version)
        place = history.entries.index(destination) if destination else -1
        if destination is None or destination.verdict not in (Verdict.SERVED, Verdict.SKIPPED, Verdict.UNVERIFIED):
            # Whoever names a version that has no good record overrules that record, once it has come to serve.
            backwards = history.entries[place + 1 :]
            history = history._left(backwards, left, event.version)
            return history._on_top(event, Verdict.UNVERIFIED) if event.outcome is Outcome.DONE else history
        history = history._left(history.entries[place + 1 :], left, event.version)
        if left and (entry := history.entry(left)) and not left.same_as(event.version) and event.left != event.before:
            # A deploy that was still under way, and may have been of an older version.
            history = history.judging(entry, verdict=Verdict.ROLLED_BACK)
        skipped = destination.verdict is Verdict.SKIPPED
        return history.judging(history.entries[place], verdict=Verdict.SERVED) if skipped else history

    def _left(self, passed: list[Entry], left: Version | None, destination: Version) -> Self:
        history = self
        for entry in passed:
            # Where another tool changed only settings on top of a bad image, the version beneath is as bad.
            same_images = left and entry.version.has_images_of(left) and not destination.has_images_of(left)
            if entry.version.same_as(left) or (same_images and entry.verdict is Verdict.SERVED):
                history = history.judging(entry, verdict=Verdict.ROLLED_BACK)
            elif entry.verdict is Verdict.SERVED:
                history = history.judging(entry, verdict=Verdict.SKIPPED)
        return history
