"""Runs each of the sweep's scenarios through Temporal: whole, as a plan, refused and cancelled.

Only `record` collects this file.
"""

import re
import time
from datetime import timedelta
from itertools import pairwise

import pytest

from orchestrator.local.settings import LOCAL_TIMING
from providers.local.clock import Delays, WallClock
from tests.scenarios import scenarios
from tests.support import runs
from tests.support.shop import succeeded
from tests.sweep.fault_sweep import DENIED_ONCE, FaultSweep

DELAY = re.compile("delayBefore.*|waitTime|pause|duration")
# A scenario is run many times, and alarms and ECS's own strategies take whole minutes.
pytestmark = pytest.mark.timeout(3600)


class ClockFrom(WallClock):
    def __init__(self, start):
        self._start, self._started = start, time.monotonic()

    def now(self):
        return self._start + timedelta(seconds=time.monotonic() - self._started)


def shortened(fields):
    """The stage context with a second for each of its delays, since a recording waits them out in real time."""
    return {
        key: shortened(value) if isinstance(value, dict) else 1 if DELAY.fullmatch(key) and value else value
        for key, value in fields.items()
    }


def writes_of(sweep):
    """Each write of a run with no fault: its call's number, its action, and which call of that action it is."""
    actions = [call.action for call in sweep.reference.calls]
    return [
        (number, call.action, actions[:number].count(call.action))
        for number, call in enumerate(sweep.reference.calls, start=1)
        if call.write
    ]


def worth_refusing(sweep, writes):
    """The last write, and each other whose refusal is followed by steps that no later one's is."""
    chosen, seen = [], set()
    for write in reversed(writes):
        steps = [type(step).__name__ for step in sweep.run((write[0], DENIED_ONCE), inspect=False).steps]
        pairs = set(pairwise(steps))
        if not chosen or pairs - seen:
            chosen.append(write)
        seen |= pairs
    return chosen


@pytest.mark.parametrize("scenario", scenarios(), ids=str)
def test_scenario(idle_stack, scenario):
    stack, cloud = idle_stack, idle_stack._servers.cloud
    sweep = FaultSweep(cloud, scenario)
    writes = writes_of(sweep)
    refusals = worth_refusing(sweep, writes)

    def start(arm=lambda: None, **flags):
        cloud.restore(sweep._snapshot)
        cloud.clock, cloud.delays = ClockFrom(sweep._time), Delays()
        armed = arm()
        stage_context = shortened(sweep.stage_context)
        return runs.start(stack, scenario.operation_type, stage_context, **scenario.flags | flags), armed

    with stack._worker(sweep.inline.settings.model_copy(update={"timing": LOCAL_TIMING})):
        for flags in ({}, {"plan": True}):
            succeeded(runs.wait(stack, start(**flags)[0]))
        for _, action, call in refusals:
            runs.wait(stack, start(lambda: cloud.faults.refuse(action, call=call, times=1))[0])  # noqa: B023
        for _, action, call in {writes[len(writes) // 2], writes[-1]} if writes else ():
            id, held = start(lambda: cloud.faults.hold(action, call=call))  # noqa: B023
            held.wait(600)
            stack.call(stack.client.cancel(id))
            held.release()
            runs.wait(stack, id)
