"""One service on the local cloud, with all that the model holds possible of it, as a sequence is played."""

from functools import cache
from itertools import product

from providers.local.clock import VirtualClock
from providers.watch.steps import WatchRelease
from tests.sequences import judge, model
from tests.sequences.ec2 import Ec2Site
from tests.sequences.ecs import EcsSite
from tests.sequences.judge import Problem
from tests.sequences.runs import Run
from tests.sequences.schedule import ScheduleSite
from tests.sequences.sight import surroundings
from tests.support.delivery import ALARM, listeners_as_written
from tests.support.inline import INLINE_DELAYS, Inline
from tests.sweep.fault_sweep import SteadyPolls

SITES = {"aws": Ec2Site, "ecs": EcsSite, "schedule": ScheduleSite}
FIRST_DEPLOYMENT_SECONDS = 300


class Stage:
    """A service as it is before any command."""

    def __init__(self, cloud, service):
        cloud.reset()
        self.inline = Inline(cloud)
        self.inline.runtime_class = SteadyPolls
        self.sites = [SITES[service.provider](self.inline, service, each) for each in service.regions]
        self.applies = [listeners_as_written(site.sides.elbv2) for site in self.sites]
        [first, *_] = self.sites
        self.partner = service.partner and EcsSite(self.inline, service.partner, first.region, first.sides)
        for site in self.sites:
            cloud.hold_alarm(site.sides.add_alarm(), "OK", site.region)
        self.inline.settle()
        self.inline.clock.sleep(FIRST_DEPLOYMENT_SECONDS if service.declares else 0)
        self.surroundings = [surroundings(site) for site in self.sites]
        self.sights = {site: site.look() for site in filter(None, [*self.sites, self.partner])}


@cache
def saved_stage(cloud, service):
    return Stage(cloud, service), cloud.snapshot(), cloud.clock.now()


def fresh_stage(cloud, service):
    stage, snapshot, time = saved_stage(cloud, service)
    cloud.clock, cloud.delays = VirtualClock(time), INLINE_DELAYS
    cloud.restore(snapshot)
    return stage


class Trial:
    def __init__(self, cloud, service, partners_stage=None):
        stage = partners_stage or fresh_stage(cloud, service)
        self.cloud, self.service, self.inline, self.applies = cloud, service, stage.inline, stage.applies
        self.sites = [stage.partner] if partners_stage else stage.sites
        self.sights = [stage.sights[site] for site in self.sites]
        self.fixed = [sight.groups[0].fixed for sight in self.sights]
        self._surroundings = [] if partners_stage else stage.surroundings
        self.partner = service.partner and Trial(cloud, service.partner, stage)
        # Those of the service and its partner together, the latest last.
        self.releases = []
        # Each holds a state for every region.
        self.possible = [(model.State(service.size),) * len(self.sites)]
        # The number of the command that is being played.
        self.number = 0
        self.story = []
        # Every version that may have run.
        self.versions = {model.ORIGINAL}
        # Plays the last command again, if it did not succeed.
        self.retry = None
        self._dropped = 0

    @property
    def states(self):
        return [state for states in self.possible for state in states]

    @property
    def settled(self):
        return all(each.settled for each in self.states)

    def run(self, words, operation, stage, trips=False, **options):
        """With `trips`, the alarm fires whenever it is watched."""

        def fire_if_watched(step):
            if trips and isinstance(step, WatchRelease):
                self.set_alarm("ALARM", [step.at.region])

        self._dropped, regions = self.cloud.requests().dropped, self.service.regions
        run = Run(self.inline, regions, operation, {"account": "local"} | stage, on_step=fire_if_watched, **options)
        self.set_alarm("OK", regions if trips else [])
        self.story.append(f"{words}{run}")
        return run

    def set_alarm(self, state, regions):
        for region in regions:
            self.cloud.hold_alarm(ALARM, state, region)

    def expect(self, run, outcomes_from, looks_at=None, wait=True):
        """Judges a run of cloudops. `outcomes_from` gives the ways in which it may end from one possibility."""

        def views(index, state):
            if looks_at is not None and index not in looks_at:
                return [state]
            return model.noticed(state)

        outcomes = [
            outcome
            for states in self.possible
            for seen in product(*(views(*each) for each in enumerate(states)))
            for outcome in outcomes_from(seen, run)
        ]
        if run.stopped and not any(run.wrote_in(index) for index in range(len(self.sites))):
            # It may have been stopped before it had even looked.
            outcomes += [model.Outcome((run.stop_code,), states) for states in self.possible]
        before = self.sights
        self._judge(outcomes, run, wait)
        if wait:
            self.require_tidiness(run, looks_at)
            self.require_no_drop(run, before)

    def require_no_drop(self, run, before):
        # Requests go on arriving for a while at a target group that an apply has taken out of the rule.
        ours = run.result.succeeded and not run.applied
        if ours and all(each.serving for each in (*before, *self.sights)):
            dropped = round(self.cloud.requests().dropped - self._dropped)
            if dropped:
                raise Problem("dropped", f"it should drop no request, and dropped {dropped}")

    def require_tidiness(self, run, looks_at=None):
        """No twin, and nothing of one, outlasts a run that finished. Only a task passes over what it finds."""
        finished = run.result.succeeded and run.result.operation_type != "runTask"
        for index, (site, sight, at_first) in enumerate(zip(self.sites, self.sights, self._surroundings, strict=False)):
            mended = (
                finished and (looks_at is None or index in looks_at) and (run.wrote_in(index) or not self.sites[1:])
            )
            if mended or all(states[index].settled for states in self.possible):
                changed = sorted(surroundings(site) ^ at_first)
                if left := [each.name for each in sight.groups if not self.service.owns(each.name)] + changed:
                    raise Problem("left", f"it should leave all else as it was at first. Found: {', '.join(left)}.")

    def expect_no_change(self):
        self._judge([model.Outcome((), states, untouched=self.settled) for states in self.possible], None, True)

    def expect_of_others(self, words, change):
        """Judges what was done without cloudops. A problem here is the model's or the local cloud's."""
        self.story.append(words)
        self._judge([model.Outcome((), after) for states in self.possible for after in change(states)], None, True)

    def _judge(self, outcomes, run, wait):
        before = self.sights
        if wait:
            self.inline.settle()
        self.sights = [site.look() for site in self.sites]
        try:
            states = judge.surviving(
                list(dict.fromkeys(outcomes)), run, before, self.sights if wait else None, self.fixed
            )
        except Problem as problem:
            raise problem.beside(self.sights, run) from None
        self.narrow_to(states)

    def narrow_to(self, states):
        self.possible = list(dict.fromkeys(states))
        self.versions |= {version for each in self.states for version in (each.current, *each.unfinished)}
