from cloud_ops.core.operation import Credentials
from cloud_ops.operations.service.inputs import NamedServiceInput
from cloud_ops.operations.service.operation import ServiceOperation, iam_actions_for
from cloud_ops.operations.service.outputs import ListedImage, ListedVersion, VersionsOutput, VersionStatus
from cloud_ops.release.history import Entry, Kind, Origin, Outcome, Verdict
from cloud_ops.release.mending import MENDED
from cloud_ops.release.model import ServiceState
from providers.versions import ANOTHER_TOOL, Version

STATUS_OF = {
    Verdict.SERVED: VersionStatus.SERVED,
    Verdict.SKIPPED: VersionStatus.SERVED,
    Verdict.ROLLED_BACK: VersionStatus.ROLLED_BACK,
    Verdict.FAILED: VersionStatus.FAILED,
    Verdict.TRIPPED: VersionStatus.FAILED,
    Verdict.UNFINISHED: VersionStatus.UNFINISHED,
    Verdict.UNVERIFIED: VersionStatus.UNFINISHED,
}


class ListVersions(ServiceOperation[NamedServiceInput, VersionsOutput]):
    """List the versions that a service has had, and say which serves. It changes nothing."""

    operation_type = "listVersions"
    version = 1
    read_only = True
    other_providers = ("ecs", "schedule")
    iam_actions = iam_actions_for("versions", also=("autoscaling:DescribePolicies",))
    example = {"account": "local", "service": "shop-main"}

    async def clusters(self, input: NamedServiceInput, credentials: Credentials) -> list[tuple[str, str]]:
        """It takes no lock, so that it answers during a deploy."""
        return []

    async def operate(self, input: NamedServiceInput, credentials: Credentials) -> VersionsOutput:
        regions = await self.read_regions(input, credentials)
        # What a run under way has changed for a while looks like what a stopped one left.
        self.context.warnings[:] = [each for each in self.context.warnings if each.code != MENDED]
        releases = [last for each in regions if (last := each.state.history.last_release)]
        return VersionsOutput(
            last_release=max(releases, key=lambda each: each.at, default=None),
            service=input.service,
            account=credentials.name,
            cloud_provider=regions[0].target.cloud_provider,
            versions=[each for region in regions for each in listed(region.state, region.name)],
        )


def listed(state: ServiceState, region: str) -> list[ListedVersion]:
    history, event = state.history, state.history.unfinished
    entries, last = list(history.entries), history.last
    back = last if last and last.kind is Kind.ROLLBACK and last.outcome is Outcome.DONE else None
    if event and event.kind is Kind.DEPLOY and event.version and not event.version.same_as(event.before):
        origin = event.model_dump(include=set(Origin.model_fields))
        entries = [each for each in entries if not each.version.same_as(event.version)]
        entries.append(Entry(version=event.version, verdict=event.failure or Verdict.UNFINISHED, **origin))
    return [
        ListedVersion(
            id=each.version.id,
            region=region,
            status=VersionStatus.SERVING if _serves(state, each) else STATUS_OF[each.verdict],
            current=each.version.same_as(state.current),
            images=_images(each.version, history.container),
            settings=each.version.settings,
            reference=each.version.reference,
            at=each.at,
            by=_author(each),
            **dict(each.source or {}),
            returned_at=back.at if back and each is history.entry(back.version) else None,
            returned_by=_author(back) if back and each is history.entry(back.version) else None,
        )
        for each in reversed(entries)
    ]


def _author(origin: Origin) -> str:
    return ANOTHER_TOOL if origin.by is None else origin.by or "cloudops"


def _serves(state: ServiceState, entry: Entry) -> bool:
    if entry.verdict in (Verdict.UNFINISHED, Verdict.FAILED, Verdict.TRIPPED):
        return False
    running = [
        version
        for group in state.enabled
        if state.health[group.name].serving
        for version in state.versions[group.name].running
    ]
    return any(state.history.entry(version) is entry for version in running)


def _images(version: Version, container: str | None) -> list[ListedImage]:
    own = version.image_of(container)
    return [
        ListedImage(image=each.id, image_name=each.name, container=each.container, digest=each.digest)
        for each in sorted(version.images, key=lambda each: each is not own)
    ]
