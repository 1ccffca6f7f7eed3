"""The commands that leave a service's version alone."""

from dataclasses import dataclass, replace
from itertools import product

from tests.sequences import model
from tests.sequences.command import TASKS, Command, offer_retry, sometimes
from tests.sequences.ecs import APP, build_of
from tests.sequences.judge import Problem
from tests.sequences.model import NEVER_HEALTHY, SUCCEEDED, Outcome, Size
from tests.sequences.runs import Stop
from tests.support.services import started_tasks


def can_grow(trial):
    """A version that never turns healthy cannot, and two versions cannot share one moving tag."""
    versions = {version for each in trial.states for version in (each.current, *each.unfinished)}
    shares_a_tag = trial.service.moving_tag and len(versions) > 1
    return not shares_a_tag and all(each.image != NEVER_HEALTHY for each in versions)


def point_tag_at_what_serves(trial):
    """ECS keeps to a deployment's digests for the tasks that it adds, where the local cloud may read the tag again."""
    for site, state in zip(trial.sites, trial.possible[0], strict=True):
        site.publish(state.current.image)


def _launches(trial, sight):
    return {each.name: each.launches for each in sight.groups if trial.service.owns(each.name)}


@dataclass(frozen=True)
class Scale(Command):
    desired: int
    with_min: bool = False
    stop: Stop | None = None

    @classmethod
    def draw(cls, source, service):
        desired = source.choice([1, 2, 3] * 2 + [0] * service.can_be_empty)
        with_min = service.has_bounds and source.random() < 0.3
        return cls(desired, with_min, sometimes(source, 0.1, Stop.draw(source, most_writes=2)))

    def fits(self, trial):
        return trial.service.has_a_size and (can_grow(trial) if self.desired else trial.settled)

    def play(self, trial, earlier=None, retry=False):
        point_tag_at_what_serves(trial)
        launched = [_launches(trial, sight) for sight in trial.sights]
        stage = {"service": trial.service.name, "desired": self.desired} | (
            {"min": self.desired} if self.with_min else {}
        )
        words, stop = ("retry", None) if retry else (f"scale {self.desired}{' and min' * self.with_min}", self.stop)
        # The traffic guard keeps the last instance unless it is forced.
        run = trial.run(words, "scaleService", stage, stop=stop, earlier=earlier, force=not self.desired)
        trial.expect(run, lambda states, run: self._outcomes(states, run, trial.service))
        # The judge asks little of a service that a stopped run has left half way.
        for before, sight in zip(launched, trial.sights, strict=True):
            if before != _launches(trial, sight):
                raise Problem("release", f"it should neither finish nor undo a release. Found: {sight}.")
            if run.result.succeeded and self.desired not in [each.size.desired for each in sight.groups]:
                raise Problem("size", f"the desired size should be {self.desired}. Found: {sight}.")
        offer_retry(trial, run, self.play)

    def _outcomes(self, states, run, service):
        sized = [replace(each, size=self._size(each.size, service)) for each in states]
        # It waits until they are healthy, so it has seen the version serve.
        yield from (Outcome((SUCCEEDED,), each) for each in product(*map(model.noticed, sized)))
        if run.stopped:
            choices = [
                [old, new, *model.noticed(new), *self._half_way(old, new)]
                for old, new in zip(states, sized, strict=True)
            ]
            yield from (Outcome((run.stop_code,), each) for each in product(*choices))

    def _half_way(self, old, new):
        """On ECS the bounds and the count are two writes, in either order. New bounds pull the count into range."""
        desired = min(max(old.size.desired, new.size.min), new.size.max)
        sizes = new.size._replace(desired=desired), old.size._replace(desired=self.desired)
        return [replace(new, size=size) for size in sizes]

    def _size(self, size, service):
        if not service.has_bounds:
            return Size(self.desired, self.desired, self.desired)
        return Size(
            self.desired if self.with_min else min(size.min, self.desired), self.desired, max(size.max, self.desired)
        )


@dataclass(frozen=True)
class Restart(Command):
    """It makes no version, so it changes nothing in the model."""

    stop: Stop | None = None
    uses_new_keys = True

    @classmethod
    def draw(cls, source, service):
        return cls(sometimes(source, 0.3, Stop.draw(source, most_writes=6)))

    def fits(self, trial):
        return trial.service.has_a_size and all(each.current.image != NEVER_HEALTHY for each in trial.states)

    def play(self, trial):
        before = trial.sights
        run = trial.run("restart", "restartService", {"service": trial.service.name}, stop=self.stop)
        trial.expect(run, self._outcomes)
        for earlier, sight in zip(before, trial.sights, strict=True):
            if run.result.succeeded and earlier.ids & sight.ids:
                raise Problem("kept", f"it should replace every instance or task. Found: {sight}.")

    def _outcomes(self, states, run):
        yield Outcome((SUCCEEDED,), tuple(replace(each, untidy=False) for each in states))
        if not all(each.settled for each in states):
            yield Outcome(("CONSTRAINT_NOT_MET",), states)
        if run.stopped:
            left = (replace(each, untidy=each.untidy or run.may_leave_things) for each in states)
            yield Outcome((run.stop_code,), tuple(left))


@dataclass(frozen=True)
class RunTask(Command):
    task: str = "passes"
    stop: Stop | None = None

    @classmethod
    def draw(cls, source, service):
        return cls(source.choice(list(TASKS)), sometimes(source, 0.2, Stop.draw(source, most_writes=2)))

    def fits(self, trial):
        return trial.service.on_ecs

    def play(self, trial):
        region = trial.service.regions[0]
        stage = {"service": trial.service.name, "command": TASKS[self.task], "regions": [region]}
        if not trial.service.balanced:
            # No container takes traffic, so nothing says which is the application's.
            stage["container"] = APP
        known = len(started_tasks(region))
        run = trial.run(f"task that {self.task}", "runTask", stage, stop=self.stop)
        endings = (SUCCEEDED if self.task == "passes" else "TASK_FAILED", *([run.stop_code] if run.stopped else []))
        trial.expect(run, lambda states, _: [Outcome(endings, states, untouched=trial.settled)], looks_at=[0])
        started = started_tasks(region)[known:]
        if len(started) > 1 or not (started or run.stopped):
            raise Problem("tasks", f"it should start one task, and started {len(started)}")
        if started and trial.settled and not trial.service.moving_tag:
            self._check_image(trial, started[0])

    def _check_image(self, trial, task):
        [image] = [build_of(each) for each in task.raw["containers"] if each["name"] == APP]
        if image != (current := trial.states[0].current.image):
            raise Problem("task image", f"it should run {current}, not {image}")
