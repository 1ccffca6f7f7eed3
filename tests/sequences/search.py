"""Plays seeded sequences, and reports those that fail."""

from dataclasses import dataclass, field

from tests.sequences import generator
from tests.sequences.judge import Problem
from tests.sequences.releases import Retry
from tests.sequences.services import SERVICES
from tests.sequences.shrinking import shrink
from tests.sequences.trial import Trial
from tests.sweep import jobs

# Sequences for one job of a pool.
BATCH = 25


@dataclass
class Played:
    # Those that fitted, up to the one that failed.
    commands: list
    story: list
    problem: Problem | None = None


@dataclass
class Tally:
    sequences: int = 0
    commands: int = 0
    problems: list = field(default_factory=list)

    def __add__(self, other):
        return Tally(self.sequences + other.sequences, self.commands + other.commands, self.problems + other.problems)


def play(cloud, service, commands, length=None):
    trial = Trial(cloud, service)
    played = Played([], trial.story)
    for command in commands:
        if not command.fits(trial):
            continue
        played.commands.append(command)
        trial.number += 1
        if not isinstance(command, Retry):
            trial.retry = None
        try:
            command.play(trial)
            if trial.partner and not command.reaches_the_partner:
                trial.partner.expect_no_change()
        except Problem as problem:
            played.problem = problem
        if played.problem or len(played.commands) == length:
            break
    return played


def shortest(cloud, service, played):
    """The shortest sequence that shows the same kind of problem."""
    best = [played]

    def still_fails(commands):
        again = play(cloud, service, commands)
        if again.problem and again.problem.kind == played.problem.kind:
            best.append(again)
            return again.commands
        return None

    shrink(played.commands, still_fails)
    return best[-1]


def report(service, seed, number, played):
    lines = [f"  {position}. {line}" for position, line in enumerate(played.story, start=1)]
    return "\n".join([f"{service} (--seed {seed} --first {number} --count 1)", *lines, f"  But {played.problem}"])


def numbers_for(count, first=0, only=""):
    """A sequence's number says which service it is for, so it is the same sequence whatever is left out."""
    wanted = [index for index, each in enumerate(SERVICES) if only in each.name]
    span = range(first, first + count * len(SERVICES))
    return [number for number in span if number % len(SERVICES) in wanted][:count]


def batches(count):
    return [range(start, min(start + BATCH, count)) for start in range(0, count, BATCH)]


def check(numbers, seed=1, old_keys_only=False, shrinking=True, cloud=None, length=generator.LENGTH):
    """With no cloud, it uses this process's own."""
    cloud, tally = cloud or jobs.cloud(), Tally()
    for number in numbers:
        service = SERVICES[number % len(SERVICES)]
        played = play(cloud, service, generator.commands(service, seed, number, old_keys_only), length)
        tally += Tally(1, len(played.story))
        if played.problem:
            tally.problems.append(
                report(service, seed, number, shortest(cloud, service, played) if shrinking else played)
            )
    return tally


def first_problem(numbers, seed=1, only="", cloud=None, shrinking=False):
    """The report of the first of these sequences that fails, or None. For checking that a mutation is caught."""
    for number in numbers:
        if only in SERVICES[number % len(SERVICES)].name:
            problems = check([number], seed, shrinking=shrinking, cloud=cloud).problems
            if problems:
                return problems[0]
    return None
