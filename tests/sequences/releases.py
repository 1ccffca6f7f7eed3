"""The commands that change a service's version."""

from dataclasses import dataclass, replace
from functools import partial

from tests.sequences import model
from tests.sequences.command import TASKS, Command, offer_retry, sometimes
from tests.sequences.deploy_rules import DeployRules
from tests.sequences.ecs import APP, NEXT_SIDECAR_BUILD, SIDECAR_BUILD
from tests.sequences.model import NEVER_HEALTHY, NOISY, Version
from tests.sequences.rollback_rules import RollbackRules
from tests.sequences.runs import CANCEL, PREEMPT, Stop
from tests.sequences.services import TWIN
from tests.support.delivery import ALARM

SHIFT = {"percentages": [25], "pause": "10s"}
WATCH = {"duration": "10s", "alarms": [ALARM]}


@dataclass(frozen=True)
class Deploy(Command):
    # None is for a deploy of a setting alone.
    image: str | None
    strategy: str | None = None
    watched: bool = False
    task: str | None = None
    allow_known_bad: bool = False
    # By default, all of them in turn.
    regions: tuple | None = None
    stop: Stop | None = None
    setting: str | None = None
    # Whether the image and the setting come in a whole task definition.
    whole: bool = False
    # After so many steps, an apply resets the rule.
    apply: int | None = None

    @classmethod
    def draw(cls, source, service):
        images = [*model.GOOD * 3, model.FIRST, NOISY, NOISY, *[NEVER_HEALTHY] * 2 * service.can_be_unhealthy]
        image = source.choice(images + [model.MISSING] * (not service.on_ecs))
        waves = [None, (service.regions,), *((each,) for each in service.regions)]
        strategy = source.choice(service.strategies)
        setting = sometimes(source, 0.3 * service.on_ecs, source.choice(model.OWN_SETTINGS))
        form = source.choice(["alone", "with an image", "whole"]) if setting else None
        shifts = service.has_a_written_rule and (strategy == TWIN or bool(service.declares))
        steps, writes = (110, 60) if strategy == TWIN else (40, 14)
        return cls(
            None if form == "alone" else image,
            strategy,
            watched=source.random() < (0.8 if image == NOISY else 0.2),
            task=sometimes(source, 0.25 * service.on_ecs, source.choice(["passes", "passes", "fails"])),
            allow_known_bad=source.random() < 0.15,
            regions=source.choice(waves) if service.regions[1:] else None,
            stop=sometimes(source, 0.45 if strategy == TWIN else 0.25, Stop.draw(source, most_writes=writes)),
            setting=setting,
            whole=form == "whole",
            apply=sometimes(source, 0.25 * shifts, source.randint(0, steps)),
        )

    @property
    def uses_new_keys(self):
        return bool(self.allow_known_bad or self.setting or self.strategy == TWIN)

    def simpler(self):
        return [each for each in super().simpler() if each.setting or (each.image and not each.whole)]

    def fits(self, trial):
        needs_traffic = self.watched or self.strategy in ("weighted", "rollingredblack", TWIN)
        return not needs_traffic or all(each.size.desired for each in trial.states)

    def play(self, trial, earlier=None, retry=False, wait=True):
        service, stage = trial.service, self._stage(trial)
        named = [name for wave in self.regions or () for name in ([wave] if isinstance(wave, str) else wave)]
        reaches = tuple(index for index, name in enumerate(service.regions) if name in named or not named)
        identifiable = not service.on_ecs
        trips, task_fails = self.image == NOISY and self.watched, self.task == "fails"
        rules = DeployRules(
            trial.number, self.image, self.setting, reaches, trips, task_fails, self.allow_known_bad, identifiable
        )

        def outcomes(states, run):
            task_may_have_run = self.task and earlier and earlier.unknown_since
            return [
                *rules.outcomes(states, run),
                *(rules.refused(states, "STATE_UNKNOWN") if task_may_have_run else []),
            ]

        words, stop = ("retry", None) if retry else (self._words(), self.stop)
        apply = (self.apply, trial.applies[reaches[0]]) if self._is_applied_to(trial) and not retry else None
        run = trial.run(words, "deployService", stage, stop=stop, earlier=earlier, apply=apply, trips=trips)
        trial.expect(run, outcomes, reaches, wait or not run.stopped)
        offer_retry(trial, run, self.play)
        return run

    def _is_applied_to(self, trial):
        """Where ECS has swapped the target groups, an apply is an outage that no command answers for."""
        as_written = not trial.service.declares or (trial.settled and trial.sites[0].sides.split() == (100, 0))
        return self.apply is not None and as_written

    def _stage(self, trial):
        stage = {"service": trial.service.name}
        if self.whole:
            stage["taskDefinition"] = trial.sites[0].written(Version(self.image, self.setting))
        elif self.image:
            [stage["image"]] = {site.publish(self.image) for site in trial.sites}
        if self.setting and not self.whole:
            stage |= {"setEnv": {"SETTING": self.setting}, "container": APP}
        if self.whole and self.task:
            stage["container"] = APP
        if self.strategy == TWIN:
            stage["shift"] = SHIFT
        elif self.strategy == "weighted":
            stage["shift"] = trial.sites[0].sides.weighted([25], "10s")["shift"]
        elif self.strategy:
            stage["strategy"] = self.strategy
        if self.strategy == "rollingredblack":
            stage["targetPercentages"] = [50]
        if self.watched:
            stage["watch"] = WATCH
        if self.task:
            stage["before"] = [{"command": TASKS[self.task]}]
        if self.allow_known_bad:
            stage["allowKnownBad"] = True
        if self.regions:
            stage["regions"] = [each if isinstance(each, str) else list(each) for each in self.regions]
        kept = {each.image for state in trial.states for each in (state.current, *state.unfinished)}
        if NEVER_HEALTHY in ([self.image] if self.image else kept):
            # ECS takes minutes to roll back a deployment of its own strategy that a stopped run left.
            stage["stageTimeoutMs"] = 600_000 if trial.service.declares and not trial.settled else 60_000
        return stage

    def _words(self):
        where = self.regions and f"in {self.regions[0] if isinstance(self.regions[0], str) else 'one wave'}"
        task = self.task and f"after a task that {self.task}"
        setting = self.setting and f"{'in a definition ' * self.whole}with {self.setting}"
        details = (
            self.image,
            setting,
            self.strategy,
            self.watched and "watched",
            task,
            self.allow_known_bad and "allowKnownBad",
            where,
        )
        return " ".join(["deploy", *filter(None, details)])


@dataclass(frozen=True)
class Rollback(Command):
    further: bool = False
    # How many versions down the stack `to` names.
    depth: int | None = None
    as_cluster: bool = False
    stop: Stop | None = None

    @classmethod
    def draw(cls, source, service):
        kind = source.choice(["plain", "plain", "plain", "further", "to"])
        return cls(
            further=kind == "further",
            depth=source.randint(1, 3) if kind == "to" else None,
            as_cluster=service.numbered and kind != "to" and source.random() < 0.35,
            stop=sometimes(source, 0.2, Stop.draw(source, most_writes=8)),
        )

    @property
    def uses_new_keys(self):
        return self.further

    def fits(self, trial):
        return not self.depth or bool(self._destinations(trial))

    def _destinations(self, trial):
        """Those that have served for certain, and that their image alone names."""
        images = [each.image for each in trial.versions]
        states = [view for state in trial.states for view in model.noticed(state)]
        return [
            version
            for version in reversed(states[0].stack)
            if images.count(version.image) == 1
            and all(version in each.stack and version != each.current for each in states)
        ]

    def play(self, trial, stopped_deploy=None):
        destinations = self._destinations(trial)[: self.depth] if self.depth else [None]
        self._play(trial, to=destinations[-1], first=trial.number, stopped_deploy=stopped_deploy)

    def _play(self, trial, to, first, stopped_deploy=None, earlier=None, retry=False):
        service = trial.service
        operation, stage = "rollbackService", {"service": service.name}
        if self.as_cluster:
            operation = "rollbackCluster"
            stage = {"cluster": service.name, "cloudProvider": service.provider, "regions": list(service.regions)}
        stage |= {"further": True} if self.further else {"to": trial.sites[0].address(to.image)} if to else {}
        details = (
            self.further and "further",
            to and f"to {to.image}",
            stopped_deploy and "(which stopped that deploy)",
        )
        words = " ".join(["rollbackCluster" if self.as_cluster else "rollback", *filter(None, details)])
        words, stop = ("retry", None) if retry else (words, self.stop)
        running = frozenset(each.version for sight in trial.sights for each in sight.members)
        rules = RollbackRules(
            trial.number,
            service.numbered,
            running,
            self.further,
            to,
            stopped_deploy,
            first if retry else None,
            self.as_cluster,
        )
        options = {"stopped": ["the-deploy"]} if stopped_deploy else {}
        # What comes back must be the sidecar that ran, whatever its tag has come to mean.
        moved = trial.sites if service.moving_tag and not stop else []
        for site in moved:
            site.push(service.sidecar, NEXT_SIDECAR_BUILD)
        run = trial.run(words, operation, stage, stop=stop, earlier=earlier, **options)
        for site in moved:
            site.push(service.sidecar, SIDECAR_BUILD)
        trial.expect(run, rules.outcomes)
        if run.stopped:
            offer_retry(trial, run, partial(self._play, to=to, first=first))


@dataclass(frozen=True)
class RollbackDuringDeploy(Command):
    deploy: Deploy
    as_cluster: bool = False

    @classmethod
    def draw(cls, source, service):
        deploy = Deploy.draw(source, service)
        stop = Stop.draw(source, (CANCEL, CANCEL, PREEMPT), 60 if deploy.strategy == TWIN else 14)
        deploy = replace(deploy, stop=stop)
        return cls(deploy, service.numbered and source.random() < 0.25)

    @property
    def uses_new_keys(self):
        return self.deploy.uses_new_keys

    def fits(self, trial):
        # To stop a deploy of what the rollback would end on is to leave that version and to keep it.
        ends_on = [each.current if each.current in each.stack else each.earlier for each in trial.states]
        versions = [*filter(None, ends_on), *(each.current for each in trial.states)]
        image = self.deploy.image
        return bool(image) and self.deploy.fits(trial) and all(each.image != image for each in versions)

    def play(self, trial):
        run = self.deploy.play(trial, wait=False)
        stopped_deploy = trial.number if run.stopped else None
        if run.stopped:
            # If it had reached the service, the rollback leaves it, and so makes it known to be bad.
            trial.possible = [
                tuple(model.suspected(each, self._version(each.current)) for each in states)
                for states in trial.possible
            ]
        trial.number, trial.retry = trial.number + 1, None
        Rollback(as_cluster=self.as_cluster).play(trial, stopped_deploy)

    def _version(self, current):
        return Version(self.deploy.image, self.deploy.setting or current.setting)

    def simpler(self):
        return [self.deploy, *super().simpler(), *(replace(self, deploy=each) for each in self.deploy.simpler())]


@dataclass(frozen=True)
class Retry(Command):
    @classmethod
    def draw(cls, source, service):
        return cls()

    def fits(self, trial):
        return trial.retry is not None

    def play(self, trial):
        retry, trial.retry = trial.retry, None
        retry(trial)
