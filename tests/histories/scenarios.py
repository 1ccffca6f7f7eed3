"""Runs each of the sweep's scenarios through Temporal. Only `record` collects this file."""

import time
from datetime import timedelta

import pytest

from orchestrator.local.settings import LOCAL_TIMING
from providers.local.clock import Delays, WallClock
from tests.support.inline import Inline
from tests.support.shop import succeeded
from tests.worlds import scenarios


class ClockFrom(WallClock):
    def __init__(self, start):
        self._start, self._started = start, time.monotonic()

    def now(self):
        return self._start + timedelta(seconds=time.monotonic() - self._started)


@pytest.mark.parametrize("scenario", scenarios(), ids=str)
def test_scenario(idle_stack, scenario):
    cloud = idle_stack._servers.cloud
    inline = Inline(cloud)
    stage_context = scenario.build(inline)
    cloud.clock, cloud.delays = ClockFrom(cloud.clock.now()), Delays()
    with idle_stack._worker(inline.settings.model_copy(update={"timing": LOCAL_TIMING})):
        succeeded(idle_stack.run(scenario.operation_type, stage_context, **scenario.flags))
