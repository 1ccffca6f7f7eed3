"""A steady load of requests through each application load balancer, and the metrics that it gives.

No request is really made. Each target group keeps a log of how it would have answered, each rule a log of its weights,
and a count is worked out from the two when it is asked for.

Sources: the Application Load Balancer guide's "Action types" (there is no failover between weighted target groups),
"Health checks" (with no healthy target, requests go to the others), "Troubleshooting" (an empty target group gives a
503) and "CloudWatch metrics".
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from moto.elbv2.models import FakeTargetGroup, elbv2_backends

from providers.local.patches.listener_rules import RuleHistory, routes
from providers.local.patches.metric_data import SeriesKey, supplies
from providers.local.patches.target_health import Registration, observes, registrations, verdict
from providers.local.simulation import simulation

# Through each rule that forwards.
REQUESTS_PER_SECOND = 100
FLAKY_ERROR_RATE = 0.5
COUNTS_KEPT = 100_000
LONG_AGO = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Requests:
    """Counts of simulated requests. Subtract an earlier reading to get those in between."""

    total: float = 0
    # No target was fit to answer them.
    dropped: float = 0
    # A healthy target answered them with a 5xx.
    errors: float = 0

    @property
    def failed(self) -> float:
        return self.dropped + self.errors

    def __sub__(self, earlier: "Requests") -> "Requests":
        return Requests(self.total - earlier.total, self.dropped - earlier.dropped, self.errors - earlier.errors)


class Behaviour(NamedTuple):
    """How a target group answers from some time on."""

    since: datetime
    has_targets: bool
    has_healthy: bool
    error_rate: float


class Flow(NamedTuple):
    """The requests that one rule sent to one target group during one of its phases."""

    target_group: Any
    phase: Behaviour
    requests: float


class _Counts(dict[tuple[SeriesKey, str, datetime, datetime], float | None]):
    def __reduce__(self) -> tuple[Any, ...]:
        """A snapshot does without them."""
        return _Counts, ()


def _phases(target_group: Any) -> list[Behaviour]:
    """Brings the target group's log up to now. Since it was last done, only first checks can have changed anything."""
    phases: list[Behaviour] = vars(target_group).setdefault("phases", [Behaviour(LONG_AGO, False, False, 0)])
    start, now = getattr(target_group, "logged_until", LONG_AGO), simulation.now()
    if start >= now:
        return phases
    target_group.logged_until = now
    targets = {key: each for key, each in registrations(target_group).items() if not each.drained_at}
    # By the time from which they are healthy, whether each is flaky.
    passing: dict[datetime, list[bool]] = defaultdict(list, {start: []})
    for target_id, registration in targets.items():
        if registration.passes_from < now and verdict(target_id, registration) == "healthy":
            passing[max(start, registration.passes_from)].append(registration.flaky)
    healthy = flaky = 0
    for since in sorted(passing):
        healthy, flaky = healthy + len(passing[since]), flaky + sum(passing[since])
        phase = Behaviour(since, bool(targets), bool(healthy), FLAKY_ERROR_RATE * flaky / (healthy or 1))
        if phase[1:] != phases[-1][1:]:
            phases.append(phase)
    return phases


@observes
def _log_before_change(balancer: Any, _: Registration) -> None:
    if isinstance(balancer, FakeTargetGroup):
        _phases(balancer)


def _spans(target_group: Any, start: datetime, end: datetime) -> Iterator[tuple[Behaviour, datetime, datetime]]:
    """Each phase that overlaps the interval, with the start and end of the overlap."""
    phases = _phases(target_group)
    for index in range(bisect_right(phases, start, key=lambda each: each.since) - 1, len(phases)):
        until = phases[index + 1].since if index + 1 < len(phases) else end
        if (since := max(start, phases[index].since)) >= end:
            return
        yield phases[index], since, min(until, end)


def _shares(route: RuleHistory, start: datetime, end: datetime) -> Iterator[tuple[Any, float, datetime, datetime]]:
    """Each target group that got a share of the rule's requests within the interval, with the share and its times."""
    for split, until in zip(route.splits, [*(each.since for each in route.splits[1:]), end], strict=True):
        for target_group, weight in split.weights.items():
            if weight:
                yield target_group, weight / sum(split.weights.values()), max(start, split.since), min(end, until)


def _opening(route: RuleHistory, end: datetime) -> datetime:
    """When the rule first had a healthy target. Until then it has no users, so a first deploy fails no request."""
    if known := vars(route).get("opened"):
        return min(end, known)
    healthy_from = (
        since
        for target_group, _, *times in _shares(route, LONG_AGO, end)
        for phase, since, _ in _spans(target_group, *times)
        if phase.has_healthy
    )
    # The past does not change, and every datapoint of every metric asks.
    opened = vars(route)["opened"] = min(healthy_from, default=None)
    return opened or end


def _flows(route: RuleHistory, start: datetime, end: datetime) -> Iterator[Flow]:
    if route.balancer.type == "application":
        for target_group, share, *times in _shares(route, max(start, _opening(route, end)), end):
            for phase, since, until in _spans(target_group, *times):
                yield Flow(target_group, phase, REQUESTS_PER_SECOND * share * (until - since).total_seconds())


def so_far() -> Requests:
    """In every account and region."""
    flows = [
        flow
        for regions in elbv2_backends.values()
        for _, backend in regions.items()
        for route in routes(backend).values()
        for flow in _flows(route, LONG_AGO, simulation.now())
    ]
    return Requests(
        total=sum(flow.requests for flow in flows),
        dropped=sum(flow.requests for flow in flows if not flow.phase.has_healthy),
        errors=sum(flow.requests * flow.phase.error_rate for flow in flows),
    )


@supplies(
    "AWS/ApplicationELB",
    "RequestCount",
    "HTTPCode_Target_2XX_Count",
    "HTTPCode_Target_5XX_Count",
    "HTTPCode_ELB_5XX_Count",
)
def _metric(cloudwatch: Any, series: SeriesKey, statistic: str, start: datetime, end: datetime) -> float | None:
    if simulation.delays.metric and simulation.later(-simulation.delays.metric) < end:
        return None
    if end >= simulation.now():
        return _count(cloudwatch, series, statistic, start, end)
    # The past does not change, and a watch reads all of it at each look.
    past: _Counts = vars(cloudwatch).setdefault("past_counts", _Counts())
    if (key := (series, statistic, start, end)) not in past:
        if len(past) >= COUNTS_KEPT:
            past.clear()
        past[key] = _count(cloudwatch, *key)
    return past[key]


def _count(cloudwatch: Any, series: SeriesKey, statistic: str, start: datetime, end: datetime) -> float | None:
    """The counts of errors have a datapoint only when they are not zero. The balancer's own have no target group."""
    dimensions, own_errors = dict(series.dimensions), series.name == "HTTPCode_ELB_5XX_Count"
    balancer, target_group = dimensions.pop("LoadBalancer", None), dimensions.pop("TargetGroup", None)
    if dimensions or (own_errors and target_group):
        return None
    flows = [
        flow
        for route in routes(elbv2_backends[cloudwatch.account_id][cloudwatch.region_name]).values()
        if route.splits and route.splits[0].since < end and route.balancer.arn.endswith(f":loadbalancer/{balancer}")
        for flow in _flows(route, start, min(end, simulation.now()))
        if target_group in (None, flow.target_group.arn.rpartition(":")[2])
    ]
    if own_errors:
        count = sum(flow.requests for flow in flows if not flow.phase.has_healthy)
    elif series.name == "RequestCount":
        count = sum(flow.requests for flow in flows if flow.phase.has_targets)
    elif series.name == "HTTPCode_Target_2XX_Count":
        count = sum(flow.requests * (1 - flow.phase.error_rate) for flow in flows if flow.phase.has_healthy)
    else:
        count = sum(flow.requests * flow.phase.error_rate for flow in flows)
    if not count:
        return 0 if flows and series.name == "RequestCount" else None
    # Each request is one sample of the value 1.
    return count if statistic in ("Sum", "SampleCount") else 1
