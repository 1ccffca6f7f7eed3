"""What came of a run, over all its attempts."""

from datetime import datetime

from cloud_ops.core.execution import Status
from cloud_ops.operations.service.outputs import RegionStatus, TaskResult
from cloud_ops.release.watch_and_shift import WatchReport
from providers.outcomes import Change
from providers.server_groups import Capacity
from runner.contract import Wire


class Serving(Wire):
    """One enabled group."""

    group: str
    image: str | None = None
    image_name: str | None = None
    # Its id in `cloudops versions`, where the run said it.
    version: str | None = None
    # None for a scheduled task.
    capacity: Capacity | None = None
    # Only a fresh read has these.
    healthy: int | None = None
    traffic: float | None = None


class ServiceOutcome(Wire):
    """What became of one service in one region."""

    service: str
    account: str
    region: str
    cloud_provider: str | None = None
    # Where the request named one.
    ecs_cluster: str | None = None
    status: RegionStatus
    # The status, for a person.
    words: str = ""
    # What served when the run ended, or at `read_at`. None if that is not known.
    serving: list[Serving] | None = None
    # Set where the run itself could not say what serves, and the cloud was read instead.
    read_at: datetime | None = None
    # What served before, if the run changed that.
    previous: Serving | None = None
    watch: WatchReport | None = None
    log: list[str] = []


class Attempt(Wire):
    """A run of a pipeline that was later resumed, of an operation that was retried, or the last one."""

    attempt_id: str
    status: Status
    started: datetime
    needs_attention: bool = False
    acknowledged_by: str | None = None


class RunOutcome(Wire):
    # One sentence on the state that it left.
    verdict: str
    # Something was left behind or is unknown, and nobody has acknowledged that.
    needs_attention: bool = False
    services: list[ServiceOutcome] = []
    # Why a fresh read that was needed gave no answer.
    unread: list[str] = []
    tasks: list[TaskResult] = []
    # Of operations that name no service.
    watches: list[WatchReport] = []
    # The writes that stand, those that were taken back, and what a person must see to.
    kept: list[Change] = []
    undone: list[Change] = []
    left_behind: list[Change] = []
    undo_commands: list[str] = []
    # Oldest first.
    attempts: list[Attempt] = []
