"""How a rollback may end."""

from dataclasses import dataclass, replace
from itertools import product

from tests.sequences import model
from tests.sequences.model import SUCCEEDED, Outcome, Version


def being_left(state):
    return state.unfinished if state.unfinished and not state.leaving else {state.current}


@dataclass(frozen=True)
class RollbackRules:
    event: int
    numbered: bool
    # What the cloud showed just before. A rollback cannot but know that it is leaving one of these.
    running: frozenset
    further: bool = False
    to: Version | None = None
    # The number of the deploy that it stopped.
    stopped_deploy: int | None = None
    # The number of the rollback that it retries.
    retry_of: int | None = None
    as_cluster: bool = False

    def outcomes(self, states, run):
        # ECS may still be replacing tasks with their like, which a run that wrote nothing cannot be blamed for.
        wrote = any(map(run.wrote_in, range(len(states))))
        for outcome in self._unhindered(states):
            yield replace(outcome, untouched=outcome.untouched and wrote)
            if run.stopped:
                choices = [self.stopped(state, outcome.states[index], run, index) for index, state in enumerate(states)]
                yield from (Outcome((run.stop_code,), each) for each in product(*choices))

    def _unhindered(self, states):
        if self.retry_of and any(each.event >= self.retry_of and each.gone_back for each in states):
            return self._finishing(states)
        if self.to:
            return self._succeeding(states, [self._go(each, self.to) for each in states])
        if self.stopped_deploy:
            return self._succeeding(states, [self.after_stopping(each, states) for each in states])
        latest = [each for each in states if each.event == max(state.event for state in states)]
        leaders = [each for each in latest if each.unfinished or not each.gone_back] or latest
        if self.further and all(each.gone_back and not each.unfinished for each in leaders):
            # One more than what? Where the regions differ, the contract does not say which of them is ahead.
            leaders = states
        outcomes = [outcome for leader in leaders for outcome in self._led_by(leader, states)]
        if not self.further and any(each.gone_back and each.unfinished for each in leaders) and len(self.running) == 1:
            # A deploy has failed since one was stopped, and nothing of the stopped one runs.
            over = tuple(replace(model.tidied(each), untidy=not each.settled) for each in states)
            only_current = all(each.current in self.running for each in leaders)
            outcomes += [self._refused(over, "ALREADY_ROLLED_BACK")] * only_current
        if self.as_cluster and all(each.stack == (each.current,) and not each.known_bad for each in states):
            # A cluster that has only ever had one version goes back to an earlier group of it.
            outcomes += self._succeeding(states, [self._go(each, each.current) for each in states])
        return outcomes

    def _led_by(self, leader, states):
        """The region with the most recent change says which version is being left."""
        if code := self._refusal(leader):
            return [self._refused(states, code)]
        choices, refusals = [], []
        for state in states:
            has_it = being_left(state) & being_left(leader)
            in_step = state.event == leader.event or (state.settled and leader.settled)
            if has_it and in_step and not self._refusal(state):
                choices.append(self.go_back(state))
            elif has_it or state.unfinished or self._has_its_image(state, leader):
                # Its own past speaks against going back, or it has a release of its own to clear up.
                choices.append([state, model.tidied(state), *self.go_back(state)])
                refusals += [] if self._destination(state) else [self._refused(states, "NOT_FOUND")]
            else:
                choices.append([state])
        return self._succeeding(states, choices) + refusals

    def _has_its_image(self, state, leader):
        """Where only the image goes back, the contract does not say whether a region's own settings set it apart."""
        return any(
            left.image == state.current.image and left.setting == self._destination(leader).setting
            for left in being_left(leader)
        )

    def _refusal(self, state):
        if not state.unfinished:
            if state.gone_back and not self.further:
                return "ALREADY_ROLLED_BACK"
            if state.ambiguous and not state.gone_back:
                return "AMBIGUOUS"
        return None if self._destination(state) else "NOT_FOUND"

    def _refused(self, states, *codes):
        return Outcome(codes, states, untouched=all(each.settled for each in states))

    def _succeeding(self, states, choices):
        return [Outcome((SUCCEEDED,), each) for each in product(*choices)]

    def _destination(self, state):
        restores = state.unfinished and not state.leaving and state.current in state.stack
        return state.current if restores else state.earlier

    def go_back(self, state):
        destination = self._destination(state)
        return self._go(state, destination) if destination else []

    def _go(self, state, destination):
        after = replace(model.back_at(state, destination, self.event), ambiguous=False)
        if self.numbered and (destination != state.current or state.leaving):
            after = replace(after, size_is_floor=True)
        left = {state.current, *state.unfinished} - {destination}
        if len(left) == 1 and (left <= self.running or not state.unfinished):
            return [model.blamed(after, *left)]
        return model.perhaps_blamed(after, left)

    def after_stopping(self, state, states):
        deployed = [each.current for each in states if self._committed(each)]
        if self._committed(state):
            # A tag that served already was deployed again, or another version was.
            return self.go_back(state) + ([] if state.earlier else self._go(state, state.current))
        stays = self._go(state, state.current) if state.current in state.stack else self.go_back(state)
        # A region that the deploy never reached stays as it is, even where an earlier run was stopped.
        unreached = [state] if len(states) > 1 and state.event != self.stopped_deploy else []
        return stays + unreached + (self.go_back(state) if state.leaving or state.current in deployed else [])

    def _committed(self, state):
        return state.event == self.stopped_deploy and not (state.gone_back or state.unfinished)

    def _finishing(self, states):
        """The run that it retries had gone back somewhere, so no region may go back twice."""
        choices = []
        for state in states:
            if state.gone_back and state.event >= self.retry_of:
                choices.append(self._go(state, state.current))
            else:
                choices.append([state, *(self._go(state, self.to) if self.to else self.go_back(state))])
        done = not any(each.unfinished for each in states)
        return self._succeeding(states, choices) + [self._refused(states, "ALREADY_ROLLED_BACK")] * done

    def stopped(self, before, after, run, index):
        if after == before:
            return [before]
        left = {before.current, *before.unfinished} - {after.current}
        as_before = model.suspected(before, *left)
        states = [replace(after, untidy=run.may_leave_things)]
        if run.undoes or not run.wrote_in(index):
            states += [as_before, replace(as_before, event=self.event, gone_back=False)]
        if run.may_leave_things:
            # Half way, either version may be taken for the service's own.
            states.append(replace(after, unfinished=frozenset(left or {after.current})))
            if after.current != before.current:
                unfinished = before.unfinished | {after.current}
                half_way = replace(as_before, unfinished=unfinished, leaving=True, gone_back=False, event=self.event)
                states.append(replace(half_way, size_is_floor=after.size_is_floor))
        return states
