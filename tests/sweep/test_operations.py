"""Every registered operation's example, on its world. `-k TYPE` picks one; `make proof` sweeps far more."""

import pytest

from tests.sweep.bench import Bench
from tests.worlds import EXAMPLE, scenarios


@pytest.mark.parametrize("scenario", [each for each in scenarios() if each.name == EXAMPLE], ids=str)
def test_it_runs_as_planned_and_declared_and_survives_a_lost_reply_at_every_write(cloud, scenario):
    bench = Bench(cloud, scenario)
    assert bench.judge(bench.reference) == []
    assert bench.check_plan() == []

    writes = [number for number, call in enumerate(bench.reference.calls, start=1) if call.write]
    assert [problem for number in writes for problem in bench.check((number, "lost_reply"))] == []
