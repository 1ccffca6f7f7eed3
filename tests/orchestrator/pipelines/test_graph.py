from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.pipelines.graph import Cycle, Graph
from orchestrator.pipelines.windows import Window

NODES = "abcdefg"
PARENTS = st.fixed_dictionaries({node: st.lists(st.sampled_from(NODES), max_size=3) for node in NODES})
ACYCLIC = PARENTS.map(lambda parents: {node: [each for each in parents[node] if each > node] for node in parents})


def reachable(parents, node):
    found = set(parents[node])
    for _ in NODES:
        found |= {parent for each in found for parent in parents[each]}
    return found


@given(PARENTS | ACYCLIC)
def test_a_graph_is_ordered_or_has_a_cycle(parents):
    above = {node: reachable(parents, node) for node in NODES}
    if any(node in above[node] for node in NODES):
        with pytest.raises(Cycle):
            Graph(parents)
        return
    graph = Graph(parents)
    for place, node in enumerate(graph.order):
        assert set(graph.ancestors(node)) == above[node] <= set(graph.order[:place])
        assert set(graph.descendants(node)) == {each for each in NODES if node in above[each]}
        assert sorted(graph.children[node]) == [each for each in NODES if node in parents[each]]
    assert graph.latest(list(NODES)) == [node for node in NODES if not graph.children[node]]


def window(start, end, days=()):
    span = dict(zip(("startHour", "startMin", "endHour", "endMin"), (*start, *end), strict=True))
    return Window.model_validate({"whitelist": [span], "days": list(days)})


@pytest.mark.parametrize(
    ("hours", "now", "opening"),
    [
        # 2026-01-09 is a Friday, and Los Angeles is then eight hours behind.
        (window((10, 15), (14, 15), [2, 3, 4, 5]), "2026-01-09T19:00", "2026-01-12T18:15"),
        (window((10, 15), (14, 15)), "2026-01-09T22:15:30", "2026-01-09T22:15:30"),
        (window((22, 0), (2, 0), [7]), "2026-01-10T07:00", "2026-01-10T08:00"),
        # The clocks skip from 02:00 to 03:00 on Sunday 8 March.
        (window((2, 10), (2, 20), [1]), "2026-03-02T00:00", "2026-03-15T09:10"),
    ],
)
def test_windows(hours, now, opening):
    now, opening = (datetime.fromisoformat(each).replace(tzinfo=UTC) for each in (now, opening))

    assert hours.next_opening(now, "America/Los_Angeles") == opening


TIMES = st.tuples(st.integers(0, 23), st.integers(0, 59))


@given(TIMES, TIMES, st.sets(st.integers(1, 7)), st.integers(0, 365 * 24 * 60))
def test_a_window_is_open_at_its_opening_and_no_sooner(start, end, days, minutes):
    hours, now = window(start, end, days), datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=minutes)
    opening = hours.next_opening(now, "Europe/London")

    assert now <= opening == hours.next_opening(opening, "Europe/London")
    assert hours.next_opening(now + (opening - now) / 2, "Europe/London") == opening
