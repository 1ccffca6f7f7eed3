"""How a deploy may end."""

from dataclasses import dataclass, replace
from itertools import product

from tests.sequences import model
from tests.sequences.model import MISSING, NEVER_HEALTHY, SUCCEEDED, Outcome, Version

# These end a deploy before it has replaced anything.
EARLY_FAILURES = ("KNOWN_BAD", "INVALID_INPUT", "TASK_FAILED")
CHANGED_MEANWHILE = "CHANGED_MEANWHILE"


@dataclass(frozen=True)
class DeployRules:
    event: int
    # With None, as for `setting`, it keeps what is there.
    image: str | None
    setting: str | None
    # The indexes of the regions that it is to reach.
    reaches: tuple
    trips: bool
    task_fails: bool
    allow_known_bad: bool
    # Whether the image's name shows that it is the one that serves. A tag does not.
    identifiable: bool

    def outcomes(self, states, run):
        ends = [self.ends(state, states) if index in self.reaches else [] for index, state in enumerate(states)]
        for index in self.reaches if run.applied else ():
            ends[index] += [(CHANGED_MEANWHILE, each) for each in self.undone(states[index])]
        yield from self._successes(states, ends)
        failures = {ending for each in ends for ending, _ in each} - {SUCCEEDED}
        if run.stopped:
            choices = self._choices(states, lambda index, state: self.stopped(state, ends[index], run, index))
            yield from (Outcome((run.stop_code, *sorted(failures)), each) for each in choices)
            return
        for index, region_ends in enumerate(ends):
            for ending, failed in region_ends:
                if ending != SUCCEEDED:
                    yield from self._failures(states, ends, index, ending, failed)

    def refused(self, states, code):
        """For a retry that dare not start, and may or may not count as a deploy."""
        return [Outcome((code,), each) for each in self._choices(states, lambda _, state: self.not_started(state))]

    def _choices(self, states, in_region):
        return product(*(in_region(i, state) if i in self.reaches else [state] for i, state in enumerate(states)))

    def _successes(self, states, ends):
        for after in self._choices(states, lambda index, _: [end for code, end in ends[index] if code == SUCCEEDED]):
            unverified = any(
                new.current != old.current and not new.size.desired for old, new in zip(states, after, strict=True)
            )
            untouched = after == states and self.identifiable
            yield Outcome((SUCCEEDED,), after, "NOT_VERIFIED" if unverified else None, untouched)

    def _failures(self, states, ends, failing, ending, failed):
        def in_region(index, state):
            # Each region commits by itself, and an apply may come too early or too late to harm it.
            endings = (ending, SUCCEEDED) if ending == CHANGED_MEANWHILE else (ending,)
            alike = [end for code, end in ends[index] if code in endings]
            return [failed] if index == failing else alike + self.not_started(state)

        untouched = ending in EARLY_FAILURES and all(each.settled for each in states)
        return [Outcome((ending,), each, untouched=untouched) for each in self._choices(states, in_region)]

    def _versions(self, state):
        """What it does not name stays, and a stopped run may have left two versions."""
        bases = (state.current, *state.unfinished)
        return sorted({Version(self.image or each.image, self.setting or each.setting) for each in bases})

    def ends(self, state, states):
        return [end for version in self._versions(state) for end in self._ends_for(state, version, states)]

    def _ends_for(self, state, version, states):
        def failing(code, state=state):
            return [(code, each) for each in self.undone(state)]

        if self.image == MISSING:
            return failing("INVALID_INPUT")
        ends = []
        if not self.allow_known_bad and any(version in each.known_bad | each.maybe_bad for each in states):
            ends = failing("KNOWN_BAD")
            if version in state.known_bad:
                return ends
        if version == state.current:
            ends.append((SUCCEEDED, model.tidied(state)))
            if state.unfinished:
                ends += [(SUCCEEDED, each) for each in self.undone(model.tidied(state))]
            elif self.identifiable and state.size.desired and state.settled:
                return ends
        if self.task_fails:
            return ends + failing("TASK_FAILED")
        if version.image == NEVER_HEALTHY and state.size.desired:
            return ends + failing("UNHEALTHY")
        if self.trips:
            tripped = model.suspected(state, version) if version == state.current else model.blamed(state, version)
            # The contract does not say whether a version that once served is still a destination after this.
            return (
                ends + failing("WATCH_FAILED", tripped) + failing("WATCH_FAILED", replace(tripped, stack=state.stack))
            )
        return ends + [(SUCCEEDED, each) for each in self._deployed(state, version)]

    def _deployed(self, state, version):
        state = replace(model.replaced_by(model.tidied(state), version, self.event), our_deploy=True)
        if state.size.desired:
            return [model.served(state)]
        # One that served before has that to its credit, but may or may not move to the top.
        return [state, model.served(state)] if version in state.stack else [state]

    def undone(self, state):
        undone = replace(state, event=self.event, gone_back=True)
        if state.unfinished:
            # It may go back to what it found, or clear that up as well.
            return [undone, model.tidied(undone)]
        return [undone] if state.current in state.stack else [undone, state]

    def not_started(self, state):
        return [state, *self.undone(state)]

    def stopped(self, state, ends, run, index):
        versions = self._versions(state)
        states = [] if run.wrote_in(index) else self.not_started(state)
        states += [replace(end, untidy=run.may_leave_things) if code == SUCCEEDED else end for code, end in ends]
        if self.trips:
            state = model.suspected(state, *versions)
        if run.undoes:
            return states + self.undone(state)
        unfinished = replace(state, unfinished=state.unfinished | set(versions), event=self.event)
        return [*states, unfinished, replace(unfinished, leaving=False)]
