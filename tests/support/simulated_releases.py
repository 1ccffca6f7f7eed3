"""Releases whose requests and errors are drawn at random, judged by the watch's own code as their counts arrive.

The shift is the default one. Each minute's counts come in two parts, as from two nodes of a load balancer, one to three
minutes after its end, and each metric of a part comes at a time of its own.
"""

import math
import random
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cloud_ops.release.watch import POLLS_PER_FULL_LOOK
from cloud_ops.release.watch_and_shift import Shift
from providers.settings import Timing
from providers.watch.errors import PERIODS_BEFORE, TARGET_METRICS, judge_errors, minutes_of
from providers.watch.findings import Tripped, WatchFindings
from providers.watching import Comparison, Phase, TargetGroupPair

TIMING, SHIFT = Timing(), Shift()
LOOK_SECONDS = POLLS_PER_FULL_LOOK * TIMING.poll_seconds
# How long a new weight takes. AWS publishes no figure.
WEIGHT_SECONDS = 10
PAIR = TargetGroupPair(old="targetgroup/old/1", new="targetgroup/new/2", balancer="loadbalancer/app/shop/3")
NOON = datetime(2026, 1, 1, 12, tzinfo=UTC).timestamp()


@dataclass(frozen=True)
class Case:
    requests_per_second: float
    error_rate: float
    # What the new version adds to that rate.
    added: float = 0
    # Whether the load balancer makes the added errors, as for targets that drop their connections.
    unanswered: bool = False
    # How many errors come together.
    burst: int = 1
    # The rate that both sides add for two minutes, some time before the last step.
    outage: float = 0


@dataclass
class Ending:
    # The percentage at which the release was turned back.
    tripped_at: int | None
    # The errors that the new version added, until its traffic had stopped.
    lost: int
    enough: bool


def _poisson(source, mean):
    if mean > 50:
        return max(0, round(source.gauss(mean, math.sqrt(mean))))
    count, product, limit = 0, source.random(), math.exp(-mean)
    while product > limit:
        count, product = count + 1, product * source.random()
    return count


def _time(seconds):
    return datetime.fromtimestamp(seconds, UTC)


class SimulatedRelease:
    def __init__(self, case, seed):
        self.case, self.source = case, random.Random(f"{case}{seed}")
        self.now = NOON + self.source.uniform(0, 60)
        self.comparison = Comparison(pairs=[PAIR], since=_time(self.now), delay_seconds=TIMING.metric_delay_seconds)
        self.outage_from = NOON + 60 * self.source.randrange(8)
        # As (from when, the new side's share).
        self.weights = [(0, 0)]
        self.drawn_until, self.lost = NOON - 60 * PERIODS_BEFORE, 0
        # As (when it arrives, series, minute, count).
        self.on_their_way = []
        self.arrived = [defaultdict(int) for _ in range(1 + 2 * len(TARGET_METRICS))]

    def run(self):
        for step, percentage in enumerate(SHIFT.steps, 1):
            self.weights.append((self.now + WEIGHT_SECONDS, percentage / 100))
            try:
                found = self._hold(step, SHIFT.pause if percentage < 100 else TIMING.weight_delay_seconds)
            except Tripped:
                self.weights.append((self.now + WEIGHT_SECONDS, 0))
                self._draw_until(self.now + WEIGHT_SECONDS + 60)
                return Ending(percentage, self.lost, True)
        return Ending(None, self.lost, found.errors[0].enough)

    def _hold(self, step, seconds):
        start, end = _time(self.now), _time(self.now) + timedelta(seconds=seconds)
        times = {"start": start, "end": end, "alarms_from": start, "evidence_from": _time(self.now // 60 * 60)}
        phase = Phase(title="", step=step, steps=len(SHIFT.steps), full_look_seconds=LOOK_SECONDS, **times)
        while True:
            self.now += LOOK_SECONDS
            now, found = _time(self.now), WatchFindings()
            if self._receive() or now >= end:
                minutes = minutes_of([each.items() for each in self.arrived], self.comparison, now)
                judge_errors([minutes], self.comparison, phase, now, found)
                if now >= end and not found.awaited:
                    return found

    def _receive(self):
        self._draw_until(self.now)
        due = [each for each in self.on_their_way if each[0] <= self.now]
        self.on_their_way = [each for each in self.on_their_way if each[0] > self.now]
        for _, series, minute, count in due:
            self.arrived[series][minute] += count
        return bool(due)

    def _draw_until(self, time):
        while (minute := self.drawn_until) + 60 <= time:
            self.drawn_until += 60
            ends = [at for at, _ in self.weights[1:]] + [math.inf]
            share = sum(
                weight * max(0, min(until, minute + 60) - max(at, minute)) / 60
                for (at, weight), until in zip(self.weights, ends, strict=True)
            )
            for _ in range(2):
                old, new = self._draw(minute, max(0, 1 - share), 0), self._draw(minute, share, self.case.added)
                arrives = minute + 60 + self.source.uniform(60, 160)
                for series, count in enumerate([new[0] - sum(new[1:]), *old, *new]):
                    if count:
                        self.on_their_way.append((arrives + self.source.uniform(0, 20), series, minute, count))

    def _draw(self, minute, share, added):
        """One node's values of TARGET_METRICS."""
        case, expected = self.case, 30 * self.case.requests_per_second * share
        rate = case.error_rate + (case.outage if 0 <= minute - self.outage_from < 120 else 0)
        good = _poisson(self.source, expected * (1 - rate - added))
        usual = case.burst * _poisson(self.source, expected * rate / case.burst)
        more = _poisson(self.source, expected * added)
        self.lost += more
        return good + usual + more, good, 0, 0, usual + (0 if case.unanswered else more)


def simulate(case, count):
    return [SimulatedRelease(case, seed).run() for seed in range(count)]
