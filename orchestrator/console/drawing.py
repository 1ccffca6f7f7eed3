"""Works out where things go in a plot and in a pipeline's graph. The templates draw them, as SVG."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from orchestrator.pipelines.contract import StageView
from orchestrator.pipelines.graph import Graph
from providers.watching import Point

# A plot's area within its picture, which is 360 by 130.
LEFT, RIGHT, TOP, BOTTOM = 52, 352, 12, 122
NODE_WIDTH, NODE_HEIGHT, COLUMN_GAP, ROW_GAP, MARGIN = 168, 48, 36, 14, 4


@dataclass(frozen=True)
class Plot:
    # By the name of the series.
    lines: dict[str, list[tuple[float, float]]]
    # Each as its value and its height.
    limits: list[tuple[float, float]]
    ticks: list[tuple[float, float]]
    start: datetime
    end: datetime


def plot_of(series: Mapping[str, Sequence[Point]], limits: Sequence[float | None] = ()) -> Plot | None:
    """None if there is nothing to draw. The scale takes in zero and the limits, so a margin looks as large as it is."""
    finite = {name: sorted(each for each in points if math.isfinite(each[1])) for name, points in series.items()}
    if not (every := [point for points in finite.values() for point in points]):
        return None
    bounds = [each for each in limits if each is not None and math.isfinite(each)]
    times, values = [time for time, _ in every], [0, *bounds, *(value for _, value in every)]
    first, last, low, high = min(times), max(times), min(values), max(values)
    high = high if high > low else low + 1

    def x(time: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * ((time - first) / (last - first) if last > first else 0.5), 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (value - low) / (high - low), 1)

    return Plot(
        lines={name: [(x(time), y(value)) for time, value in points] for name, points in finite.items()},
        limits=[(each, y(each)) for each in bounds],
        ticks=[(each, y(each)) for each in (low, (low + high) / 2, high)],
        start=datetime.fromtimestamp(first, UTC),
        end=datetime.fromtimestamp(last, UTC),
    )


@dataclass(frozen=True)
class StageGraph:
    width: int
    height: int
    # Each with its top left corner.
    nodes: list[tuple[StageView, int, int]]
    # As SVG paths.
    edges: list[str]


def graph_of(stages: Sequence[StageView]) -> StageGraph | None:
    """Each stage is one column to the right of the last that it waits for."""
    if not stages:
        return None
    known = {stage.ref_id for stage in stages}
    parents = {stage.ref_id: [each for each in stage.requisite_stage_ref_ids if each in known] for stage in stages}
    columns: dict[str, int] = {}
    for ref in Graph(parents).order:
        columns[ref] = max((columns[parent] + 1 for parent in parents[ref]), default=0)
    filled, corners = Counter[int](), {}
    for ref in parents:
        column = columns[ref]
        corners[ref] = MARGIN + column * (NODE_WIDTH + COLUMN_GAP), MARGIN + filled[column] * (NODE_HEIGHT + ROW_GAP)
        filled[column] += 1
    return StageGraph(
        width=max(x for x, _ in corners.values()) + NODE_WIDTH + MARGIN,
        height=max(y for _, y in corners.values()) + NODE_HEIGHT + MARGIN,
        nodes=[(stage, *corners[stage.ref_id]) for stage in stages],
        edges=[_edge(corners[parent], corners[ref]) for ref in parents for parent in parents[ref]],
    )


def _edge(source: tuple[int, int], target: tuple[int, int]) -> str:
    """One that skips a column runs between the rows, so that it does not seem to join the stages that it passes."""
    (x1, y1), (x2, y2) = (
        (source[0] + NODE_WIDTH, source[1] + NODE_HEIGHT // 2),
        (target[0], target[1] + NODE_HEIGHT // 2),
    )
    half = COLUMN_GAP // 2

    def curve(x: int, start: int, end: int) -> str:
        return f"C{x + half},{start} {x + half},{end} {x + COLUMN_GAP},{end}"

    if x2 - x1 == COLUMN_GAP:
        return f"M{x1},{y1} {curve(x1, y1, y2)}"
    lane = y1 + NODE_HEIGHT // 2 + MARGIN - 1
    return f"M{x1},{y1} {curve(x1, y1, lane)} H{x2 - COLUMN_GAP} {curve(x2 - COLUMN_GAP, lane, y2)}"
