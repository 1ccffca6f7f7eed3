"""Kayenta's judge, plus a minimum sample and a tail rule."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, median
from typing import Literal

from orchestrator.pipelines.canary.config import Analysis, Metric
from orchestrator.pipelines.canary.statistics import fences, percentile, share_greater, shift_interval, without_outliers
from providers.watching import Point
from runner.contract import Wire

Classification = Literal["Pass", "High", "Low", "Nodata"]
TOLERANCE = 0.25
CONFIDENCE = 0.98
# How many more of the canary's points than of the baseline's must be far out: a share, and at least a number.
TAIL_SHARE = 0.1
TAIL_POINTS = 3
# Where the baseline is nearly always zero, any event is far out. Six more happen by chance under 2% of the time.
TAIL_EVENTS = 6


class Verdict(Wire):
    name: str
    classification: Classification
    reason: str
    # It makes the score 0.
    critical: bool = False
    # False if it is muted, or is a count of events that neither side had.
    scored: bool = True
    groups: list[str] = []
    # A few points of each side, for a plot.
    canary: list[Point] = []
    baseline: list[Point] = []


def classify(
    canary: Sequence[float],
    baseline: Sequence[float],
    analysis: Analysis,
    tolerance: float = TOLERANCE,
    confidence: float = CONFIDENCE,
) -> tuple[Classification, bool]:
    """Kayenta's classifier as it is. Also says whether the metric fails critically."""
    if not canary or not baseline:
        return ("Pass", False) if analysis.nan_strategy == "replace" else ("Nodata", analysis.critical)
    if sorted(canary) == sorted(baseline) or len({*canary, *baseline}) == 1:
        return "Pass", False
    lower, estimate, upper = shift_interval(canary, baseline, confidence)
    band, size = tolerance * abs(estimate), analysis.effect_size
    means = fmean(canary), fmean(baseline)
    ratio = means[0] / means[1] if all(means) else None
    effect = share_greater(canary, baseline) if size.measure == "cles" else ratio

    def rose(limit: float | None) -> bool:
        return effect is None or effect >= (limit or size.neutral)

    def fell(limit: float | None) -> bool:
        return effect is None or effect <= (limit or size.neutral)

    if analysis.direction != "decrease" and lower > band and rose(size.allowed_increase):
        return "High", analysis.critical and rose(size.critical_increase)
    if analysis.direction != "increase" and upper < -band and fell(size.allowed_decrease):
        return "Low", analysis.critical and fell(size.critical_decrease)
    return "Pass", False


def heavy_tail(canary: Sequence[float], baseline: Sequence[float], analysis: Analysis) -> tuple[Classification, str]:
    """Ranks cannot tell a fifth of the points being a little slower from their being a hundred times slower."""
    size = analysis.effect_size
    by_ratio = size.measure == "meanRatio"
    up = max(analysis.tail_factor, (by_ratio and size.allowed_increase) or 1)
    down = max(analysis.tail_factor, 1 / ((by_ratio and size.allowed_decrease) or 1))
    low_fence, high_fence = fences(baseline, 3)
    top, bottom = percentile(baseline, 0.95), percentile(baseline, 0.05)
    sides: list[tuple[Classification, str, int, float]] = [
        ("High", "decrease", 1, max(high_fence, top * up, top / up)),
        ("Low", "increase", -1, min(low_fence, bottom / down, bottom * down)),
    ]
    for classification, masked_by, sign, limit in sides:
        far, far_before = (sum(sign * value > sign * limit for value in side) for side in (canary, baseline))
        more = far - far_before * len(canary) / len(baseline)
        enough = max(TAIL_SHARE * len(canary), TAIL_POINTS if limit else TAIL_EVENTS)
        if analysis.direction != masked_by and more >= enough:
            return classification, f"{far} of {len(canary)} points are {'above' if sign > 0 else 'below'} {limit:.4g}"
    return "Pass", ""


def judge_metric(
    metric: Metric, canary: Sequence[float], baseline: Sequence[float], periods: int, min_samples: int
) -> Verdict:
    analysis = metric.analysis

    def verdict(classification: Classification, reason: str, critical: bool, scored: bool = True) -> Verdict:
        counts = scored and not analysis.muted
        return Verdict(
            name=metric.name,
            classification=classification,
            reason=reason,
            critical=critical and counts,
            scored=counts,
            groups=metric.groups,
        )

    if analysis.nan_strategy == "replace":
        if not canary and not baseline:
            return verdict("Nodata", "no points on either side", critical=False, scored=False)
        reported = bool(canary)
        canary, baseline = ([*side, *[0.0] * (periods - len(side))] for side in (canary, baseline))
    else:
        reported = True
    if min(len(canary), len(baseline)) < min_samples:
        reason = f"{len(canary)} canary and {len(baseline)} baseline points, of the {min_samples} needed"
        return verdict("Nodata", reason, analysis.critical)
    if analysis.outliers.strategy == "remove":
        canary, baseline = (without_outliers(side, analysis.outliers.outlier_factor) for side in (canary, baseline))
    classification, critical = classify(canary, baseline, analysis)
    if classification == "Pass" and not reported:
        return verdict("Nodata", "no points from the canary", critical=False, scored=False)
    if classification == "Pass" and (tail := heavy_tail(canary, baseline, analysis))[0] != "Pass":
        return verdict(*tail, analysis.critical)
    return verdict(classification, f"median {median(canary):.4g} against {median(baseline):.4g}", critical)


def score(verdicts: Sequence[Verdict], weights: Mapping[str, float]) -> float:
    """The weighted share of metrics that pass. One with too little data counts as failed."""
    passes: dict[str, list[bool]] = defaultdict(list)
    for verdict in verdicts:
        for group in verdict.groups if verdict.scored else []:
            passes[group].append(verdict.classification == "Pass")
    named = {group for verdict in verdicts for group in verdict.groups}
    share_left = (100 - sum(weights.values())) / max(1, len(named - set(weights)))
    weight = {group: weights.get(group, share_left) for group in passes}
    if not sum(weight.values()) or any(verdict.critical for verdict in verdicts):
        return 0
    return round(100 * sum(weight[group] * fmean(each) for group, each in passes.items()) / sum(weight.values()), 2)
