"""What the operations on a service report, whether or not they succeed."""

from datetime import datetime
from enum import StrEnum

from cloud_ops.core.inputs import Fields
from cloud_ops.release.last_release import LastRelease
from cloud_ops.release.watch_and_shift import WatchReport
from providers.server_groups import Capacity
from providers.versions import Source


class RegionStatus(StrEnum):
    DEPLOYED = "deployed"
    ROLLED_BACK = "rolledBack"
    SCALED = "scaled"
    RESTARTED = "restarted"
    # It already was as asked.
    UNCHANGED = "unchanged"
    # Whatever had been done there was undone.
    FAILED = "failed"
    # It failed, and `leftBehind` says what was not undone. It may run either version, or both.
    UNFINISHED = "unfinished"
    NOT_STARTED = "notStarted"


class Running(Fields):
    server_group_name: str
    image: str
    """An AMI's id, or a container image's address."""
    image_name: str
    capacity: Capacity
    version: str | None = None
    """Its id in `cloudops versions`."""


class RegionResult(Running):
    """What serves in the region now."""

    region: str
    status: RegionStatus
    previous: Running | None = None
    """What served before, if this operation changed that."""
    log: list[str] = []
    """The last lines of what failed, where the history is encrypted or the account sets `logs_in_results`."""
    watch: WatchReport | None = None
    """What guarded the release there, if it was watched."""
    source: Source | None = None
    """The build, commit and link of what a deploy or a promotion was to ship there."""


class TaskResult(Fields):
    region: str
    task_id: str
    image: str
    exit_code: int | None = None
    """Of the main container. None if that never started."""
    succeeded: bool
    stopped_reason: str | None = None
    number: int | None = None
    """Its place in `before`, from 0."""
    log_command: str | None = None
    """A shell command that prints the task's log."""
    log: list[str] = []
    """The last lines of a failed task, where the history is encrypted or the account sets `logs_in_results`."""


class ServiceResult(Fields):
    service: str
    account: str
    cloud_provider: str
    regions: list[RegionResult] = []


class ServiceOutput(ServiceResult):
    services: list[ServiceResult] = []
    """With `services` in the request, each of them in order. `service` then lists them, and `regions` is empty."""
    tasks: list[TaskResult] = []
    undo_command: str | None = None
    """The command that goes back, in just the regions that changed."""

    @property
    def each_service(self) -> list[ServiceResult]:
        return self.services or [self]


class VersionStatus(StrEnum):
    SERVING = "serving"
    SERVED = "served"
    FAILED = "failed"
    ROLLED_BACK = "rolledBack"
    # Its deploy is under way, or was stopped; or nobody saw it healthy.
    UNFINISHED = "unfinished"


class ListedImage(Fields):
    image: str
    """An AMI's id, or a container image's address."""
    image_name: str
    container: str | None = None
    digest: str | None = None


class ListedVersion(Fields):
    id: str
    """What `rollback --to` takes."""
    region: str
    status: VersionStatus
    current: bool
    """Whether it is the one that the service has, or is being given."""
    images: list[ListedImage]
    """The service's own comes first."""
    settings: str
    """A fingerprint, which is the same where only the images differ."""
    reference: str
    """Its task definition, or its launch template's id and version."""
    at: datetime
    by: str
    """Who deployed it, or "another tool"."""
    returned_at: datetime | None = None
    """When it came back into service, if the last thing that happened was a rollback to it."""
    returned_by: str | None = None
    build: int | None = None
    commit: str | None = None
    link: str | None = None


class VersionsOutput(Fields):
    service: str
    account: str
    cloud_provider: str
    versions: list[ListedVersion]
    """By region, the newest first."""
    last_release: LastRelease | None = None
    """How the service was last deployed: that request's strategy, shift and watch."""
