"""The commands on a service and its partner as one release, and on the partner alone.

Each release has an image of its own, so what it brought can always be told from what came before or after.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from tests.sequences import judge, model
from tests.sequences.command import TASKS, Command, sometimes
from tests.sequences.deploy_rules import DeployRules
from tests.sequences.judge import Problem
from tests.sequences.model import NEVER_HEALTHY, SUCCEEDED, Outcome
from tests.sequences.releases import SHIFT, WATCH, Deploy, Rollback
from tests.sequences.rollback_rules import RollbackRules
from tests.sequences.runs import CANCEL, PREEMPT, Stop
from tests.sequences.upkeep import Restart


class Released(NamedTuple):
    image: str
    # One that was stopped before it had changed anything may count as a release, or not.
    counts_for_certain: bool


def both(trial):
    """In the release's order."""
    return [trial.partner, trial]


def expect_of_both(trial, run, outcomes_from, wait=True):
    """Like `Trial.expect`, with a state for each service where that has one for each region."""
    trials = both(trial)
    views = [[seen for state in each.states for seen in model.noticed(state)] for each in trials]
    outcomes = [outcome for states in product(*views) for outcome in outcomes_from(states)]
    if run.stopped and not run.wrote_in(0):
        outcomes += [Outcome((run.stop_code,), states) for states in product(*(each.states for each in trials))]
    if wait:
        trial.inline.settle()
    before, after = [each.sights[0] for each in trials], [each.sites[0].look() for each in trials]
    fixed = [each.fixed[0] for each in trials]
    try:
        survivors = judge.surviving(list(dict.fromkeys(outcomes)), run, before, after if wait else None, fixed)
    except Problem as problem:
        raise problem.beside(after, run) from None
    for index, each in enumerate(trials):
        each.sights = [after[index]]
        each.narrow_to((states[index],) for states in survivors)
    if wait:
        trial.require_tidiness(run, looks_at=None if trial.settled else [])
        trial.require_no_drop(run, before[1:])


class Together(Command):
    uses_new_keys = True
    reaches_the_partner = True


@dataclass(frozen=True)
class OnPartner(Together):
    command: Command

    @classmethod
    def draw(cls, source, service):
        return cls(source.choice([Deploy, Deploy, Rollback, Rollback, Restart]).draw(source, service.partner))

    def fits(self, trial):
        return self.command.fits(trial.partner)

    def play(self, trial):
        partner = trial.partner
        partner.number, partner.story = trial.number, []
        try:
            self.command.play(partner)
        finally:
            trial.story += [f"{partner.service}: {line}" for line in partner.story]
        trial.expect_no_change()

    def simpler(self):
        return [OnPartner(each) for each in self.command.simpler()]


@dataclass(frozen=True)
class Release(Together):
    """Only the second service fails, when the first has the new version already."""

    # The ending that it is made to come to.
    fails: str | None = None
    shifted: bool = False
    stop: Stop | None = None
    stopped_by_a_rollback: bool = False

    @classmethod
    def draw(cls, source, service):
        fails = sometimes(source, 0.3, source.choice(["WATCH_FAILED", "WATCH_FAILED", "UNHEALTHY", "TASK_FAILED"]))
        shifted, rolled_back = source.random() < 0.3, source.random() < 0.12
        writes = 70 if shifted else 20
        stop = (
            Stop.draw(source, (CANCEL, CANCEL, PREEMPT), writes)
            if rolled_back
            else Stop.draw(source, most_writes=writes)
        )
        return cls(fails, shifted, sometimes(source, 1 if rolled_back else 0.25, stop), rolled_back)

    def fits(self, trial):
        return all(state.size.desired for each in both(trial) for state in each.states)

    def play(self, trial):
        image = f"3.{trial.number}"
        last = NEVER_HEALTHY if self.fails == "UNHEALTHY" else image
        trips, task_fails = self.fails == "WATCH_FAILED", self.fails == "TASK_FAILED"
        rules = [
            DeployRules(trial.number, image, None, (0,), False, task_fails, True, False),
            DeployRules(trial.number, last, None, (0,), trips, task_fails, True, False),
        ]
        services = [
            {"service": each.service.name, "image": each.sites[0].publish(own.image)}
            for each, own in zip(both(trial), rules, strict=True)
        ]
        services[1] |= {"watch": WATCH} | ({"shift": SHIFT} if self.shifted else {})
        stage = {"services": services, "allowKnownBad": last != image}
        stage |= {"before": [{"service": trial.service.name, "command": TASKS["fails"]}]} if task_fails else {}
        stage |= {"stageTimeoutMs": 60_000} if last != image else {}
        words = f"release {image}{' with a shift' * self.shifted}{f', for {self.fails}' * bool(self.fails)}"
        run = trial.run(words, "deployService", stage, stop=self.stop, trips=trips)
        rolled_back = self.stopped_by_a_rollback and run.stopped
        expect_of_both(trial, run, lambda states: self._outcomes(rules, states, run), wait=not rolled_back)
        trial.releases.append(Released(image, not run.stopped or run.wrote_in(0)))
        if rolled_back:
            trial.number += 1
            RollbackOfRelease().play(trial, stopped_deploy=trial.number - 1)

    def _outcomes(self, rules, states, run):
        ends = [each.ends(state, [state]) for each, state in zip(rules, states, strict=True)]
        whole = [(code, (one, other)) for (own, one), (code, other) in product(*ends) if own == code == SUCCEEDED]
        whole += [
            (code, (one, other)) for one in rules[0].undone(states[0]) for code, other in ends[1] if code != SUCCEEDED
        ]
        if not run.stopped:
            return [Outcome((code,), after) for code, after in whole]
        endings = (run.stop_code, *sorted({code for code, _ in whole} - {SUCCEEDED}))
        if run.undoes:
            # All go back, or all have the new version.
            choices = list(product(*(each.not_started(state) for each, state in zip(rules, states, strict=True))))
            for code, after in whole:
                untidy = code == SUCCEEDED and run.may_leave_things
                choices.append(tuple(replace(each, untidy=each.untidy or untidy) for each in after))
        else:
            choices = product(
                *(
                    [*each.stopped(state, own, run, 0), *each.not_started(state)]
                    for each, state, own in zip(rules, states, ends, strict=True)
                )
            )
        return [Outcome(endings, after) for after in choices]


def has(state, image):
    """Whether the release's version serves, or may."""
    return any(each.image == image for each in (state.current, *state.unfinished))


def is_overlaid(state, image):
    """Whether something has been put on top of the release's version, and not been taken back."""
    if state.current.image == image:
        return bool(state.unfinished - {state.current}) and not state.leaving
    return any(each.image == image for each in state.stack) and not has(state, image)


@dataclass(frozen=True)
class RollbackOfRelease(Together):
    further: bool = False
    stop: Stop | None = None

    @classmethod
    def draw(cls, source, service):
        return cls(source.random() < 0.25, sometimes(source, 0.2, Stop.draw(source, most_writes=10)))

    def fits(self, trial):
        """A change of setting keeps a release's image, and would then be taken for the release."""
        images = {each.image for each in trial.releases}
        return all(
            len([version for version in each.versions if version.image == image]) < 2
            for each in both(trial)
            for image in images
        )

    def play(self, trial, stopped_deploy=None):
        stage = {"services": [each.service.name for each in both(trial)], "further": self.further}
        rules = [
            RollbackRules(
                trial.number,
                numbered=False,
                running=frozenset(member.version for member in each.sights[0].members),
                stopped_deploy=stopped_deploy,
            )
            for each in both(trial)
        ]
        words = f"rollback of the release{' further' * self.further}{' (which stopped it)' * bool(stopped_deploy)}"
        run = trial.run(words, "rollbackService", stage, stop=self.stop, stopped=bool(stopped_deploy))
        if stopped_deploy:
            trial.releases[-1] = trial.releases[-1]._replace(counts_for_certain=True)

        def outcomes(states):
            for outcome in self._unhindered(rules, states, trial.releases):
                yield outcome
                if run.stopped:
                    halves = zip(rules, states, outcome.states, strict=True)
                    choices = [[*each.stopped(before, after, run, 0), before] for each, before, after in halves]
                    if run.undoes and not run.may_leave_things:
                        # All go back, or none does.
                        wanted = [[each.current for each in side] for side in (states, outcome.states)]
                        choices = [each for each in product(*choices) if [one.current for one in each] in wanted]
                    else:
                        choices = product(*choices)
                    yield from (Outcome((run.stop_code,), each) for each in choices)

        expect_of_both(trial, run, outcomes)

    def _unhindered(self, rules, states, releases):
        def refused(code):
            return [Outcome((code,), states, untouched=all(each.settled for each in states))]

        if not releases:
            return refused("NOT_FOUND")
        *earlier, (image, certain) = releases
        if rules[0].stopped_deploy:
            choices = [
                each.go_back(state) if has(state, image) else [state, *each.after_stopping(state, [])]
                for each, state in zip(rules, states, strict=True)
            ]
            return [Outcome((SUCCEEDED,), each) for each in product(*choices)]
        if any(is_overlaid(each, image) for each in states):
            return refused("AMBIGUOUS")
        outcomes = [] if certain else self._unhindered(rules, states, earlier)
        if any(has(each, image) for each in states):
            choices = [
                each.go_back(state) if has(state, image) else [state] for each, state in zip(rules, states, strict=True)
            ]
            return outcomes + [Outcome((SUCCEEDED,), each) for each in product(*choices)]
        if self.further and earlier:
            return outcomes + self._unhindered(rules, states, earlier)
        return outcomes + refused("ALREADY_ROLLED_BACK")
