"""The pieces of `make proof`. Each runs in a worker process that has a local cloud of its own."""

import gc
import random
from dataclasses import dataclass, field
from functools import cache

from cloud_ops.core.runtime import RetriesExhausted
from providers.attempts import Attempt, Transient
from providers.aws.steps import Wait
from providers.local.cloud import LocalCloud
from providers.local.faults import REFUSALS, kinds_for
from tests.scenarios import scenarios
from tests.support import quick_calls
from tests.support.inline import InlineRuntime
from tests.sweep import bound
from tests.sweep.fault_sweep import LAG, FaultSweep
from tests.sweep.interference.sweep import InterferenceSweep

RED_BLACK = "aws-createServerGroup"
# Equally likely. A lag makes a read stale and a write late.
RANDOM_KINDS = (*REFUSALS, "lost_reply", LAG)


@dataclass
class Tally:
    runs: int = 0
    problems: list = field(default_factory=list)
    most_calls: int = 0
    # How many trials a sample was drawn from.
    possible: int = 0

    def add(self, sweep, run):
        self.runs += 1
        self.problems += sweep.judge(run)
        self.most_calls = max(self.most_calls, len(run.calls))

    def __add__(self, other):
        most_calls = max(self.most_calls, other.most_calls)
        return Tally(self.runs + other.runs, self.problems + other.problems, most_calls, self.possible + other.possible)


class NoRetries(InlineRuntime):
    def _retry(self, step):
        try:
            return self._poll(step, Attempt()) if isinstance(step, Wait) else self.executor.run(step, Attempt())
        except Transient as error:
            raise RetriesExhausted(str(error)) from None


@cache
def cloud():
    # Collecting as often as usual would cost a tenth of the time.
    gc.set_threshold(50_000)
    quick_calls.install()
    return LocalCloud().__enter__()


def scenario_named(name):
    return next(each for each in scenarios() if str(each) == name)


@cache
def red_black():
    """Polled as a worker polls, since the bound depends on the number of calls."""
    return FaultSweep(cloud(), scenario_named(RED_BLACK), InlineRuntime)


def some(items, size, *seed):
    items = list(items)
    return items if size >= 1 else random.Random(str(seed)).sample(items, round(len(items) * size))


def sweep(name, trials, seed):
    tally = Tally()
    try:
        sweep = FaultSweep(cloud(), scenario_named(name))
    except Exception as error:
        return Tally(problems=[f"{name}: its fixture cannot be built: {error!r}"])
    tally.add(sweep, sweep.reference)
    if not tally.problems:
        tally.problems += sweep.check_plan()
        tally.possible = 1 + len(list(sweep.single_strikes()))
        for strikes in sweep.sample(trials, seed, name):
            tally.add(sweep, sweep.run(*strikes))
    return tally


def interference(name, trials, seed):
    """Gives a quarter of the trials to the undo, and adds a third as many of two things at once."""
    sweep = InterferenceSweep(cloud(), scenario_named(name))

    def sampled(count):
        chosen = sweep.sample(count, seed, name) + sweep.sample_of_two(max(2, count // 3), seed, name)
        problems = sweep.judge(sweep.reference) or [problem for trial in chosen for problem in sweep.check(trial)]
        return Tally(len(chosen), problems, possible=len(sweep.trials()))

    tally = sampled(trials - trials // 4)
    return tally + sampled(trials // 4) if tally.runs and sweep.turn_to_the_undo() else tally


def classes(number, calls, source):
    """One fault of each class, at that call. For a read, a lost reply is one more way of having no effect."""
    if calls[number - 1].write:
        return [(number, source.choice(REFUSALS)), (number, "lost_reply"), (number, "late_write")]
    # Until the first write nothing has changed, so a stale read is a true one, and its pairs are single faults.
    stale = [(number, "stale_read")] if any(call.write for call in calls[:number]) else []
    return [(number, source.choice((*REFUSALS, "lost_reply"))), *stale]


def red_black_calls():
    return red_black().reference.calls


def singles(number):
    sweep, tally = red_black(), Tally()
    for kind in kinds_for(sweep.reference.calls[number - 1].write):
        tally.add(sweep, sweep.run((number, kind)))
    return tally


def pairs(number, size, seed):
    """The second fault strikes each later call of the run that the first has changed, its retries included."""
    sweep, tally, source = red_black(), Tally(), random.Random(f"{seed}/pairs/{number}")
    for first in classes(number, sweep.reference.calls, source):
        calls = sweep.run(first, inspect=False).calls
        later = [each for call in range(number + 1, len(calls) + 1) for each in classes(call, calls, source)]
        for second in some(later, size, seed, first):
            run = sweep.run(first, second)
            tally.add(sweep, run)
            if run.faults_met != 2:
                tally.problems.append(f"{run}: {run.faults_met} faults struck, not 2")
    return tally


def samples(batch, count, calls, rate, seed):
    sweep, tally, source = red_black(), Tally(), random.Random(f"{seed}/samples/{batch}")
    while tally.runs < count:
        run = sweep.run(
            *[(each, source.choice(RANDOM_KINDS)) for each in bound.draw_three_or_more(source, calls, rate)]
        )
        # Otherwise the run ended before its last faults were due.
        if run.faults_met >= 3:
            tally.add(sweep, run)
        else:
            tally.problems += sweep.judge(run)
    return tally


def fails_with_no_retries(*strikes):
    sweep = red_black()
    sweep.inline.runtime_class = NoRetries
    try:
        return not sweep.run(*strikes, inspect=False).result.succeeded
    finally:
        sweep.inline.runtime_class = InlineRuntime


def harm(number):
    """The share of the faults at this call that fail a deploy with no retries."""
    kinds = kinds_for(red_black_calls()[number - 1].write)
    return sum(fails_with_no_retries((number, kind)) for kind in kinds) / len(kinds)


def baseline(batch, count, rate, seed):
    """How many of `count` deploys fail with no retries. One that no fault would strike is the fault-free run."""
    source, calls = random.Random(f"{seed}/baseline/{batch}"), len(red_black_calls())
    drawn = [bound.draw_calls(source, 2 * calls, rate) for _ in range(count)]
    return sum(
        fails_with_no_retries(*[(each, source.choice(RANDOM_KINDS)) for each in numbers])
        for numbers in drawn
        if numbers and numbers[0] <= calls
    )
