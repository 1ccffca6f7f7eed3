"""Reads and judges in one step, so that all but a few of the points stay out of history."""

from datetime import datetime, timedelta
from typing import Any, ClassVar

from orchestrator.pipelines.canary.config import Metric, Query
from orchestrator.pipelines.canary.judge import Verdict, judge_metric
from providers.aws.client.clients import Aws
from providers.aws.cloudwatch.metrics import Series, read_series
from providers.aws.steps import Read
from providers.outcomes import INVALID_INPUT, NotYet, OperationFailed
from providers.prometheus.client import Prometheus, PrometheusSystem, TimeSeries, selector
from providers.steps import ReadStep, Step
from providers.watching import POINTS_SHOWN, Point, thinned

MAX_SERIES = 20
# Stands for an infinity, which has no mean. It is above any real value, and sums of it stay finite.
HUGE = 1e100
# What one step keeps for plots, in all. Where that leaves each series too few to show anything, it keeps none.
MAX_POINTS_KEPT = 240
MIN_POINTS_KEPT = 6


class Judgement(Step):
    start: datetime
    end: datetime
    period: int
    min_samples: int

    def judge(self, metric: Metric, canary: list[Point], baseline: list[Point], among: int) -> Verdict:
        """`among` is how many verdicts the step gives."""
        periods = int((self.end - self.start).total_seconds()) // self.period
        values = [[value for _, value in side] for side in (canary, baseline)]
        verdict = judge_metric(metric, values[0], values[1], periods, self.min_samples)
        if (kept := min(POINTS_SHOWN, MAX_POINTS_KEPT // (2 * among))) >= MIN_POINTS_KEPT:
            verdict.canary, verdict.baseline = (_rounded(thinned(side, kept)) for side in (canary, baseline))
        return verdict


class JudgeCanaryMetrics(Read[list[Verdict]], Judgement):
    """Judges the metrics that are in CloudWatch."""

    metrics: list[dict[str, Any]]
    canary: str
    baseline: str

    def run(self, aws: Aws) -> list[Verdict]:
        metrics = [Metric.model_validate(each) for each in self.metrics]
        wanted = [
            Series(
                query.namespace, query.metric_name, query.statistic, query.dimensions | {query.scope_dimension: group}
            )
            for query in (Query.model_validate(each["query"]) for each in self.metrics)
            for group in (self.canary, self.baseline)
        ]
        series = read_series(aws, wanted, self.start, self.end, self.period)
        return [self.judge(*each, len(metrics)) for each in zip(metrics, series[::2], series[1::2], strict=True)]


class JudgePrometheusMetric(ReadStep[list[Verdict]], Judgement):
    """Gives each series of a metric a verdict. The canary's and the baseline's are paired by their labels."""

    system: ClassVar[str] = PrometheusSystem.name

    metric: dict[str, Any]
    # The canary's and the baseline's.
    queries: tuple[str, str]
    groups: tuple[str, str]

    def run(self, prometheus: Prometheus) -> list[Verdict]:
        metric = Metric.model_validate(self.metric)
        canary, baseline = (self._read(prometheus, metric, query) for query in self.queries)
        every = sorted(canary.keys() | baseline.keys()) or [""]
        return [
            self.judge(
                metric.model_copy(update={"name": f"{metric.name} {labels[:200]}".strip()}),
                canary.get(labels, []),
                baseline.get(labels, []),
                len(every),
            )
            for labels in every
        ]

    def _read(self, prometheus: Prometheus, metric: Metric, query: str) -> dict[str, list[Point]]:
        # A point speaks for the step that ends at it.
        answer = prometheus.query_range(query, self.start + timedelta(seconds=self.period), self.end, self.period)
        if answer.warnings:
            raise NotYet(f"{metric.name} may lack data. Prometheus warns: {answer.warnings[0]}")
        if len(answer.series) > MAX_SERIES:
            message = f"{metric.name} has {len(answer.series)} series. Aggregate them to at most {MAX_SERIES}."
            raise OperationFailed(INVALID_INPUT, message, "canaryConfig.metrics")
        return {self._labels(series): _finite(series) for series in answer.series}

    def _labels(self, series: TimeSeries) -> str:
        """Leaves out the metric's name, and any label that only says which of the two groups this is."""
        return selector(
            {key: value for key, value in series.labels.items() if key != "__name__" and value not in self.groups}
        )


class CheckPrometheusQueries(ReadStep[None]):
    """Runs each query once, so that a bad one is refused before any group is made."""

    system: ClassVar[str] = PrometheusSystem.name

    queries: list[str]
    moment: datetime

    def run(self, prometheus: Prometheus) -> None:
        for query in self.queries:
            prometheus.query_range(query, self.moment, self.moment, 60)


def _finite(series: TimeSeries) -> list[Point]:
    return [(at, min(max(value, -HUGE), HUGE)) for at, value in series.points]


def _rounded(points: list[Point]) -> list[Point]:
    return [(at, float(f"{value:.5g}")) for at, value in points]
