"""What runners and locks say to each other."""

import hashlib
from typing import Literal, NamedTuple

from pydantic import BaseModel

LOCK_WORKFLOW = "ClusterLock"
STATUS_SIGNAL = "lock_news"
JOIN_ACTIVITY = "JoinLockQueue"
LEAVE_ACTIVITY = "LeaveLockQueue"
WATCH_ACTIVITY = "AwaitLockHolderEnd"


def lock_id(account_id: str, region: str, cluster: str, scope: str = "") -> str:
    """A digest, since workflow ids are never encrypted, and workers must agree on this one whatever their keys."""
    key = f"{account_id}/{region}/{cluster}" + (f"\n{scope}" if scope else "")
    return f"cluster-lock/{hashlib.sha256(key.encode()).hexdigest()[:32]}"


class ClusterKey(NamedTuple):
    account_id: str
    region: str
    name: str
    # Tells it from any other service of its name. With it, a run takes the lock of the name and then one of its own.
    scope: str = ""


class LockRequest(BaseModel):
    lock: str
    operation_id: str
    run_id: str
    preempt: bool = False
    role: Literal["deploy", "restart", "rollback"] | None = None
    # For the lock of a name: which of the services of that name it is after, if it says.
    scope: str = ""
    # How long this run's writes may still be landing if it is terminated.
    fence_seconds: float
    # Set on a rejoin, so that a lock which was terminated comes back held.
    last_holder: "LockRequest | None" = None
    # For `refuse_if_stale`. Like `last_holder`, it is only for the activity, and never reaches the lock.
    history_length: int | None = None


class LockRelease(BaseModel):
    lock: str
    run_id: str
    # How long until reads are sure to show the holder's last write.
    quiet_seconds: float = 0
    # The server groups that it changed, if it was a preemptor.
    changed_groups: list[str] = []
    # For `refuse_if_stale`.
    history_length: int | None = None


class Overtaking(BaseModel):
    """A preemptor going ahead of a run that was already waiting."""

    preemptor: str
    waiter: str
    waiter_run_id: str
    # Known once the preemptor has ended.
    changed_groups: list[str] = []


class LockStatus(BaseModel):
    lock: str
    granted: bool = False
    holder: str | None = None
    holder_request: LockRequest | None = None
    preempted_by: str | None = None
    # With a grant: the waiting operations that this one went ahead of, and the preemptors that went ahead of it.
    overtook: list[str] = []
    overtaken: list[Overtaking] = []
    # For a deploy that holds the lock: the rollback that wants it undone.
    cancelled_by: str | None = None
    # With a rollback's grant: the run ids of the deploys that held the lock when it joined.
    stopped: list[str] = []


class LockState(BaseModel):
    # The cancelled runs that were restarts. To stop one takes nothing back, so the rollback still has its work to do.
    restarts: list[str] = []
    holder: LockRequest | None = None
    queue: list[LockRequest] = []
    quiet_until: float = 0
    overtakings: list[Overtaking] = []
    # Fixed at the grant, so that the holder's status does not change as the queue does.
    holder_overtook: list[str] = []
    # By a deploy's run id, the rollback that joined while it held the lock, and the one that joined while it waited.
    cancelled: dict[str, LockRequest] = {}
    dropped: dict[str, str] = {}
