"""What may be true of a service in one region, and the ways in which that changes.

It knows nothing of the product. Where the contract allows two readings, a function returns a state for each, and the
judge keeps those that the cloud bears out.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

SUCCEEDED = "SUCCEEDED"

FIRST = "1.0"
GOOD = ("1.1", "1.2", "1.3", "1.4")
# The local cloud fails the health checks of an image with this word in its name.
NEVER_HEALTHY = "unhealthy"
# Healthy, but the alarm fires whenever it is watched.
NOISY = "noisy"
MISSING = "missing"
# Another tool never ships the same image or setting twice, so it makes no return by accident.
OTHER_TOOLS = ("2.1", "2.2", "2.3")
SETTINGS = ("m5.large", "c5.large", "r5.large", "t3.large")
# Those that our own deploys set.
OWN_SETTINGS = (SETTINGS[0], "debug", "quiet")


class Version(NamedTuple):
    image: str
    # An instance type on EC2, and a variable's value on ECS.
    setting: str = SETTINGS[0]

    def __str__(self):
        return self.image if self.setting == SETTINGS[0] else f"{self.image} with {self.setting}"


class Size(NamedTuple):
    min: int
    desired: int
    max: int

    def __str__(self):
        return f"{self.min}/{self.desired}/{self.max}"


ORIGINAL = Version(FIRST)


@dataclass(frozen=True)
class State:
    size: Size
    current: Version = ORIGINAL
    # Those that served, and that a rollback may choose. The newest is last.
    stack: tuple = (ORIGINAL,)
    known_bad: frozenset = frozenset()
    # A deploy of one of these may be refused or not.
    maybe_bad: frozenset = frozenset()

    # The number of the command that made the last event, and what kind of event that was.
    event: int = 0
    gone_back: bool = False
    ambiguous: bool = False
    our_deploy: bool = False

    # What stopped runs were rolling out. With `leaving`, the last of them was a rollback from `current`.
    unfinished: frozenset = frozenset()
    leaving: bool = False
    # A run was stopped after its commit, so its temporary changes may be there still.
    untidy: bool = False
    # A kept group may have come back larger.
    size_is_floor: bool = False

    met: bool = False
    # The version that cloudops last knew of, then each that another tool has put in its place since.
    unseen: tuple = ()
    new_template_version: bool = False

    @property
    def settled(self):
        return not (self.unfinished or self.untidy)

    @property
    def earlier(self):
        """The newest other version that served."""
        return next((each for each in reversed(self.stack) if each != self.current), None)


@dataclass(frozen=True)
class Outcome:
    """One way in which a command may end."""

    # SUCCEEDED, or error codes.
    endings: tuple
    # One for each region.
    states: tuple
    warning: str | None = None
    # Every instance or task is the one that was there before.
    untouched: bool = False


def without(stack, *versions):
    return tuple(each for each in stack if each not in versions)


def tidied(state):
    return replace(state, unfinished=frozenset(), leaving=False, untidy=False)


def suspected(state, *versions):
    return replace(state, maybe_bad=state.maybe_bad | set(versions))


def blamed(state, version):
    return replace(state, known_bad=state.known_bad | {version}, stack=without(state.stack, version))


def perhaps_blamed(state, versions):
    """It takes two states only where the blame would also take a version from the stack."""
    versions = set(versions) - {state.current}
    state = suspected(state, *versions)
    return [state, *(blamed(state, each) for each in sorted(versions) if each in state.stack)]


def served(state):
    return replace(state, stack=(*without(state.stack, state.current), state.current))


def replaced_by(state, version, event):
    """The contract does not say whether a version that was let back in is still known to be bad."""
    state = suspected(state, *state.known_bad & {version})
    state = replace(state, current=version, known_bad=state.known_bad - {version})
    return replace(state, event=event, gone_back=False, ambiguous=False)


def back_at(state, version, event):
    """Drops all above it, and blames none of them."""
    stack = state.stack[: state.stack.index(version) + 1]
    return replace(tidied(state), current=version, stack=stack, event=event, gone_back=True, our_deploy=False)


def noticed(state):
    """What cloudops should make of the service when a command looks at it."""
    states = after_other_tools(state) if state.unseen else [state]
    if len(state.unseen) > 2:
        # For about an hour, EC2 lists the instances that show a version in between to have served.
        states += _one_by_one(state)
    if state.unseen and not state.met:
        # On EC2 nothing says whether the versions from before the first command ever served.
        states.append(State(state.size, state.current, (state.current,)))
    has_capacity = state.size.desired and not state.unfinished and state.current.image != NEVER_HEALTHY
    return [replace(served(each) if has_capacity else each, met=True) for each in states]


def _one_by_one(state):
    states = [state]
    for before, after in pairwise(state.unseen):
        states = [
            new for each in states for new in after_other_tools(replace(each, current=after, unseen=(before, after)))
        ]
    return states


def after_other_tools(state):
    known, *between, now = state.unseen
    state = suspected(replace(state, unseen=()), *(between if now in state.stack else ()))
    if now == known:
        returned = replace(state, gone_back=True, our_deploy=False)
        return [returned] if state.new_template_version else [returned, state]
    if now in state.stack:
        # An image that is left is as bad under the settings that it had before.
        beneath = [each for each in state.stack if each.image == known.image != now.image]
        returned = suspected(back_at(state, now, state.event), *beneath)
        return [suspected(returned, known) if between else blamed(returned, known)]
    deployed = served(replaced_by(state, now, state.event))
    if now.image != known.image:
        return [replace(deployed, our_deploy=False)]
    ambiguous = replace(deployed, ambiguous=True)
    if state.our_deploy and not state.gone_back:
        return [ambiguous]
    # The contract speaks only of settings that were changed on top of our own deploy.
    return [ambiguous, deployed, replace(deployed, gone_back=state.gone_back)]
