"""Works out where things go in a plot and in a pipeline's graph. The templates draw them, as SVG."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import fmean

from orchestrator.pipelines.contract import StageView
from orchestrator.pipelines.graph import Graph
from providers.watching import Point

# A plot's area within its picture, which is 360 by 130.
LEFT, RIGHT, TOP, BOTTOM = 52, 352, 12, 122
NODE_WIDTH, NODE_HEIGHT, COLUMN_GAP, ROW_GAP, MARGIN = 190, 48, 40, 14, 4
LABEL_LENGTH = 21


@dataclass(frozen=True)
class Plot:
    # By the name of the series.
    lines: dict[str, list[tuple[float, float]]]
    # Each as its name, its value and its height.
    limits: list[tuple[str, float, float]]
    ticks: list[tuple[float, float]]
    start: datetime
    end: datetime


def plot_of(
    series: Mapping[str, Sequence[Point]], minimum: float | None = None, maximum: float | None = None
) -> Plot | None:
    """None if there is nothing to draw.

    The scale takes in the limits and zero, so that a margin looks as large as it is. Under a minimum such as 99.95,
    zero would leave no room to see one.
    """
    finite = {name: sorted(each for each in points if math.isfinite(each[1])) for name, points in series.items()}
    if not (every := [point for points in finite.values() for point in points]):
        return None
    bounds = {name: each for name, each in (("min", minimum), ("max", maximum)) if each is not None}
    times, values = [time for time, _ in every], [minimum or 0, *bounds.values(), *(value for _, value in every)]
    first, last, low, high = min(times), max(times), min(values), max(values)
    high = high if high > low else low + 1

    def x(time: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * ((time - first) / (last - first) if last > first else 0.5), 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (value - low) / (high - low), 1)

    return Plot(
        lines={name: [(x(time), y(value)) for time, value in points] for name, points in finite.items()},
        limits=[(name, each, y(each)) for name, each in bounds.items()],
        ticks=[(each, y(each)) for each in (low, (low + high) / 2, high)],
        start=datetime.fromtimestamp(first, UTC),
        end=datetime.fromtimestamp(last, UTC),
    )


def in_percent(shares: Sequence[Point]) -> list[Point]:
    return [(time, 100 * share) for time, share in shares]


@dataclass(frozen=True)
class StageGraph:
    width: int
    height: int
    # Each with its label and its top left corner.
    nodes: list[tuple[StageView, str, int, int]]
    # As SVG paths.
    edges: list[str]


def graph_of(stages: Sequence[StageView]) -> StageGraph | None:
    """Each stage is one column to the right of the last that it waits for.

    A stage's edges have a lane of their own in each column that they pass, so that they seem to join nothing else.
    """
    if not stages:
        return None
    known = {stage.ref_id for stage in stages}
    parents = {stage.ref_id: [each for each in stage.requisite_stage_ref_ids if each in known] for stage in stages}
    columns: dict[str, int] = {}
    for ref in Graph(parents).order:
        columns[ref] = max((columns[parent] + 1 for parent in parents[ref]), default=0)
    reach = {parent: columns[ref] for ref in sorted(columns, key=columns.__getitem__) for parent in parents[ref]}
    # By column: the height of the middle of each stage in it, and of each earlier stage's lane through it.
    middles: list[dict[str, int]] = []
    for column in range(max(columns.values()) + 1):
        before = middles[-1] if middles else {}
        sources = {ref: parents[ref] for ref in parents if columns[ref] == column}
        sources |= {ref: [ref] for ref in before if reach.get(ref, 0) > column}
        middles.append(here := {})
        top = MARGIN
        for ref in sorted(sources, key=lambda ref: fmean([before[each] for each in sources[ref]] or [0])):
            height = NODE_HEIGHT if columns[ref] == column else 0
            here[ref], top = top + height // 2, top + height + ROW_GAP

    def edge(parent: str, ref: str) -> str:
        x, y = _left(columns[parent]) + NODE_WIDTH, middles[columns[parent]][parent]
        path = f"M{x},{y}"
        for column in range(columns[parent] + 1, columns[ref] + 1):
            x, end = _left(column), middles[column][ref if column == columns[ref] else parent]
            path += f" H{x - COLUMN_GAP} C{x - COLUMN_GAP // 2},{y} {x - COLUMN_GAP // 2},{end} {x},{end}"
            y = end
        return path

    labels = labels_of([stage.name for stage in stages])
    return StageGraph(
        width=_left(len(middles)) - COLUMN_GAP + MARGIN,
        height=max(y for column in middles for y in column.values()) + NODE_HEIGHT // 2 + MARGIN,
        nodes=[
            (stage, labels[stage.name], _left(columns[ref]), middles[columns[ref]][ref] - NODE_HEIGHT // 2)
            for stage in stages
            for ref in [stage.ref_id]
        ],
        edges=[edge(parent, ref) for ref in parents for parent in parents[ref]],
    )


def labels_of(names: Sequence[str], start: int = 0) -> dict[str, str]:
    """Shortens each name to fit its box. Names that would then look alike are shown from where they differ."""
    alike: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        text = f"…{name[start:]}" if start else name
        alike.setdefault(text if len(text) <= LABEL_LENGTH else f"{text[: LABEL_LENGTH - 1]}…", []).append(name)
    labels: dict[str, str] = {}
    for label, group in alike.items():
        shared = len(os.path.commonprefix(group))  # noqa: RUF071 (they are not paths)
        labels |= {group[0]: label} if len(group) == 1 else labels_of(group, shared - LABEL_LENGTH // 2)
    return labels


def _left(column: int) -> int:
    return MARGIN + column * (NODE_WIDTH + COLUMN_GAP)
