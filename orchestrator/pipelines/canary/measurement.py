"""Reads and judges in one step, so that the points themselves stay out of history."""

from datetime import datetime
from typing import Any

from orchestrator.pipelines.canary.config import Metric
from orchestrator.pipelines.canary.judge import Verdict, judge_metric
from providers.aws.client.clients import Aws
from providers.aws.cloudwatch.metrics import Series, read_series
from providers.aws.steps import Read


class JudgeCanaryMetrics(Read[list[Verdict]]):
    metrics: list[dict[str, Any]]
    canary: str
    baseline: str
    start: datetime
    end: datetime
    period: int
    min_samples: int

    def run(self, aws: Aws) -> list[Verdict]:
        metrics = [Metric.model_validate(each) for each in self.metrics]
        wanted = [
            Series(
                query.namespace, query.metric_name, query.statistic, query.dimensions | {query.scope_dimension: group}
            )
            for query in (metric.query for metric in metrics)
            for group in (self.canary, self.baseline)
        ]
        values = read_series(aws, wanted, self.start, self.end, self.period)
        periods = int((self.end - self.start).total_seconds()) // self.period
        return [
            judge_metric(metric, canary, baseline, periods, self.min_samples)
            for metric, canary, baseline in zip(metrics, values[::2], values[1::2], strict=True)
        ]
