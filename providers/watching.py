"""What a watch looks at, and what it says of its progress, for any provider."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from providers.routes import ForwardingRule

WATCH_FAILED = "WATCH_FAILED"
# In a heartbeat or an output, each series has at most this many points.
POINTS_SHOWN = 40

# As (Unix time, value).
Point = tuple[float, float]


class Threshold(BaseModel):
    """Limits on a CloudWatch metric, or on a Prometheus query if it has one."""

    name: str
    query: str | None = None
    namespace: str = ""
    metric_name: str = ""
    dimensions: dict[str, str] = {}
    statistic: str = ""
    period: int = 60
    min: float | None = None
    max: float | None = None
    allow_no_data: bool = False
    # Its `min` was chosen for a whole service, so it holds only from `Sources.all_traffic_from`.
    min_needs_all_traffic: bool = False


class Sources(BaseModel):
    """What one region's watch reads."""

    alarms: list[str] = []
    # Those of them that cannot see the new version. They may trip the watch, but are no evidence for it.
    old_side: list[str] = []
    # Those of them that are copies for a twin, and from when each counts.
    counted_from: dict[str, datetime] = {}
    thresholds: list[Threshold] = []
    all_traffic_from: datetime | None = None
    # The values of $group and its like.
    variables: dict[str, str] = {}
    min_requests: int = 0
    # Whose requests count: each target group's ARN, with that of its load balancer.
    target_groups: dict[str, str] = {}


class Phase(BaseModel):
    """One stretch of a watch: a step of a shift, or the time after the last."""

    title: str
    step: int = 1
    steps: int = 1
    start: datetime
    end: datetime
    # How often everything is read, and not only the alarms.
    full_look_seconds: float
    # Just before the release's first write, and the alarms that were firing then.
    alarms_from: datetime
    already_firing: list[str] = []
    # Values from this time on are held to the thresholds. None while no phase has had any length.
    values_from: datetime | None = None
    # Requests count from this time on. None in a phase that may pass with no requests and no values.
    evidence_from: datetime | None = None
    # The weights that must hold, and the target group that they move traffic off.
    routes: list[ForwardingRule] = []
    vacated: str | None = None


class TargetGroupPair(BaseModel):
    """By ARN: the two sides of a shift, and their load balancer."""

    old: str
    new: str
    balancer: str


class Comparison(BaseModel):
    """Holds each new side's share of errors to its old side's."""

    pairs: list[TargetGroupPair]
    # When the new sides first got traffic.
    since: datetime
    # When the old sides lost the last of it. From then on, their silence is no sign of late data.
    old_idle_from: datetime | None = None
    # How long after a minute's end its counts may still be arriving.
    delay_seconds: float


class CamelCaseModel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True)


class Reading(CamelCaseModel):
    """The latest on one thing that is watched."""

    name: str
    kind: Literal["alarm", "check", "requests", "health"]
    # An alarm's state, or a few words on the others.
    state: str
    value: float | None = None
    min: float | None = None
    max: float | None = None
    points: list[Point] = []


class SideErrors(CamelCaseModel):
    target_group: str
    requests: int
    # Those that got a 5xx, from a target or from the load balancer.
    errors: int
    # The share of errors in each minute, from 0 to 1.
    points: list[Point] = []

    def __str__(self) -> str:
        return f"{self.errors} of {self.requests}" + (f" ({self.errors / self.requests:.1%})" if self.requests else "")


class ComparedErrors(CamelCaseModel):
    """The counts that have arrived for the two sides of a shift."""

    old: SideErrors
    new: SideErrors
    # Whether both have had enough requests for a pass to mean something.
    enough: bool

    def __str__(self) -> str:
        return f"new {self.new}, old {self.old}"


class WatchProgress(CamelCaseModel):
    """Where one region's watch stands."""

    region: str
    server_group_name: str
    # Such as `at 5% of the traffic`.
    title: str
    step: int
    steps: int
    until: datetime
    # When it last looked. It stands still while no worker does.
    read_at: datetime | None = None
    # Each target group's percentage of the traffic, by name. Empty unless traffic is being shifted.
    weights: dict[str, float] = {}
    readings: list[Reading] = []
    # One for each target group whose traffic is being shifted.
    errors: list[ComparedErrors] = []


class WatchMemory(BaseModel):
    """What a watch keeps between polls, to save calls. Losing it costs only those calls."""

    progress: WatchProgress | None = None
    # When everything was last read and found well, and what was then still missing for a pass.
    looked_at: datetime | None = None
    awaited: list[str] = []
    # For each alarm, the change of state up to which its history has been read.
    history_read: dict[str, datetime] = {}


def thinned(points: list[Point], limit: int = POINTS_SHOWN) -> list[Point]:
    """Keeps the lowest and the highest point of each stretch, so that a plot of few points still shows a spike."""
    if len(points) <= limit:
        return points
    size = -(-len(points) // (limit // 2))
    stretches = (points[start : start + size] for start in range(0, len(points), size))
    return sorted({pick(each, key=lambda point: point[1]) for each in stretches for pick in (min, max)})
