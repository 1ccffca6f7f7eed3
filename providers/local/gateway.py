"""The boundary that every call crosses: it takes the one lock, injects faults and keeps the log."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from providers.aws.client.hooks import is_write
from providers.local.dispatch import dispatch
from providers.local.faults import Fault, Faults, Hold, Refusal
from providers.local.simulation import simulation
from providers.local.wire import Reply, Request

LOG_LIMIT = 1_000_000
# Reads whose answer can change with no write and no event.
CHANGING_WITH_TIME = ("DescribeImages", "DescribeInstanceHealth", "DescribeTargetHealth", "ListMetrics")
# As (status, code), by service where it differs.
ERRORS = {
    "throttle": {
        "*": (400, "Throttling"),
        "ec2": (503, "RequestLimitExceeded"),
        "ecs": (400, "ThrottlingException"),
        "application-autoscaling": (400, "ThrottlingException"),
    },
    "server_error": {
        "*": (503, "ServiceUnavailable"),
        "autoscaling": (500, "InternalFailure"),
        "ec2": (500, "InternalError"),
        "ecs": (500, "ServerException"),
        "application-autoscaling": (500, "InternalServiceException"),
        "cloudwatch": (500, "InternalServiceError"),
    },
    "expired_credentials": {
        "*": (403, "ExpiredToken"),
        "ec2": (400, "RequestExpired"),
        "ecs": (400, "ExpiredTokenException"),
        "application-autoscaling": (400, "ExpiredTokenException"),
    },
    "denied": {
        "*": (403, "AccessDenied"),
        "ec2": (403, "UnauthorizedOperation"),
        "ecs": (400, "AccessDeniedException"),
        "application-autoscaling": (400, "AccessDeniedException"),
    },
}
MESSAGES = {
    "throttle": "Rate exceeded",
    "server_error": "An internal error has occurred",
    "expired_credentials": "The security token included in the request is expired",
    "denied": "You are not authorized to perform this operation",
}


@dataclass(frozen=True, slots=True)
class AwsCall:
    action: str
    region: str
    write: bool
    # "ok", AWS's error code, or the kind of fault that struck.
    outcome: str
    at: datetime


class Gateway:
    def __init__(self) -> None:
        # moto is not thread-safe.
        self.lock = threading.RLock()
        self.faults = Faults(lambda: simulation.clock.now())
        self.calls: list[AwsCall] = []
        # Called, with the lock held, after each logged call.
        self.watchers: list[Callable[[AwsCall], None]] = []
        # Snapshots from just before each recent change, with the time of the change.
        self._past: deque[tuple[datetime, bytes]] = deque()
        # The replies to reads since the last change. A wait asks the same thing many times over.
        self._replies: dict[tuple[str, ...], Reply] = {}
        # Grows with every change but that of the time.
        self.changes = 0

    def reset(self) -> None:
        self.faults.clear()
        self.calls.clear()
        self.watchers.clear()
        self._past.clear()
        self.forget_replies()

    def forget_replies(self) -> None:
        self._replies.clear()
        self.changes += 1

    def catch_up(self) -> None:
        simulation.catch_up(self._remember)

    def serve_owner(self, request: Request) -> Reply:
        """With no fault and no entry in the log. What it writes, no read is too stale to see."""
        with self.lock:
            self.catch_up()
            if is_write(request.operation):
                simulation.clock.tick()
                self._past.clear()
                self.forget_replies()
            return dispatch(request)

    def serve(self, request: Request) -> Reply | None:
        """None means that the connection breaks."""
        write = is_write(request.operation)
        with self.lock:
            simulation.clock.tick()
            self.catch_up()
            fault = self.faults._choose(request.action, request.region, write)
        if isinstance(fault, Hold):
            fault._block()
            fault = None
        with self.lock:
            self.catch_up()
            reply = self._answer(request, write, fault)
            outcome = fault if isinstance(fault, str) else (reply and reply.error_code) or "ok"
            call = AwsCall(request.action, request.region, write, outcome, simulation.now())
            if len(self.calls) >= LOG_LIMIT:
                del self.calls[: LOG_LIMIT // 2]
            self.calls.append(call)
            for watcher in self.watchers:
                watcher(call)
            return reply

    def _answer(self, request: Request, write: bool, fault: Fault | None) -> Reply | None:
        if isinstance(fault, Refusal):
            if fault.code is None:
                return _error(request, "denied")
            return request.error(400, fault.code, fault.message or "The request was refused")
        if isinstance(fault, str) and fault in ERRORS:
            return _error(request, fault)
        if fault == "reset":
            return None
        if fault == "late_write":
            simulation.after(simulation.delays.late_write, dispatch, request)
            return None
        if fault == "stale_read":
            then = simulation.later(-simulation.delays.stale_read)
            with simulation.as_it_was(next((past for changed, past in self._past if changed > then), None), then):
                return dispatch(request)
        if write:
            self._remember()
        reply = dispatch(request) if write else self._read(request)
        return None if fault == "lost_reply" else reply

    def _read(self, request: Request) -> Reply:
        if not request.operation.startswith(("Describe", "List")) or request.operation in CHANGING_WITH_TIME:
            return dispatch(request)
        key = (request.credential, request.action, request.url, request.body.decode("latin-1"))
        if key not in self._replies:
            self._replies[key] = dispatch(request)
        return self._replies[key]

    def _remember(self) -> None:
        """Call it just before each change."""
        self.forget_replies()
        if self.faults._expects_stale_read():
            oldest = simulation.later(-simulation.delays.stale_read)
            while self._past and self._past[0][0] <= oldest:
                self._past.popleft()
            self._past.append((simulation.now(), simulation.snapshot()))


def _error(request: Request, kind: str) -> Reply:
    status, code = ERRORS[kind].get(request.service, ERRORS[kind]["*"])
    return request.error(status, code, MESSAGES[kind])
