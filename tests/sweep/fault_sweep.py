"""Runs one scenario again and again under chosen faults, and judges each run against the fault-free one."""

import re
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from fnmatch import fnmatchcase
from itertools import repeat

from cloud_ops.core.runtime import Interrupted
from providers.aws.client.hooks import is_write
from providers.local.clock import VirtualClock
from providers.local.faults import KINDS, kinds_for
from providers.steps import WriteStep
from tests.support.inline import Inline, InlineRuntime
from tests.sweep.sampling import sample
from tests.sweep.state import Survey, differences, generic, interchangeable, recorded_versions, serving

OUTAGE_SECONDS = 300
# Beside the local cloud's own kinds. A strike is (the number of a call, a kind); call 0 is the start.
LAG, OUTAGE, ALWAYS_STALE, SHORT_PAGES = "lag", "outage", "always_stale", "short_pages"
DENIED_ONCE, DENIED, CANCEL = "denied_once", "denied", "cancel"
STOPPING = (DENIED_ONCE, DENIED, CANCEL)


@dataclass
class Run:
    strikes: tuple
    result: object = None
    calls: list = field(default_factory=list)
    steps: list = field(default_factory=list)
    # The steps that may repeat and that a fault struck.
    excused: list = field(default_factory=list)
    least_serving: dict = field(default_factory=dict)
    # Simulated requests that found no target fit to answer them.
    dropped: float = 0
    state: list = field(default_factory=list)
    versions: dict = field(default_factory=dict)

    @property
    def faults_met(self):
        return sum(call.outcome in KINDS for call in self.calls)

    def warns_of(self, resource):
        """Whether it is a mark that AWS refused, or the settings that one would name. That costs only a warning."""
        unmarked = [each.message.split()[0] for each in self.result.warnings if each.code == "NOT_MARKED"]
        owner = {"mark": resource.names[0], "template version": resource.names[0].rpartition("-")[0]}
        return owner.get(resource.kind) in unmarked

    def __str__(self):
        def where(number):
            return f"call {number} ({self.calls[number - 1].action})" if 0 < number <= len(self.calls) else number

        return ", ".join(f"{kind} at {where(number)}" for number, kind in self.strikes) or "no fault"


class SteadyPolls(InlineRuntime):
    """Leaves out the quick polls with which a wait begins. They would triple the sweep and show nothing new."""

    def pauses(self):
        return repeat(self.executor.timing.poll_seconds)


class FaultSweep:
    def __init__(self, cloud, scenario, runtime_class=SteadyPolls):
        self.scenario = scenario
        self.inline = Inline(cloud)
        self.inline.runtime_class = runtime_class
        self.stage_context = scenario.build(self.inline)
        self._snapshot, self._time = cloud.snapshot(), self.inline.clock.now()
        self._delays = cloud.delays
        self.survey = Survey(cloud)
        self._serving_before = serving()
        self.reference = self.run()
        self._floor = self._promised_floor()

    def run(self, *strikes, inspect=True, **flags):
        inline, cloud = self.inline, self.inline.cloud
        cloud.restore(self._snapshot)
        cloud.clock, cloud.delays = VirtualClock(self._time), self._delays
        run = Run(strikes, least_serving=dict(self._serving_before))
        requests = cloud.requests()
        for number, kind in strikes:
            self._arm(number, kind)

        def watch(call=None):
            run.least_serving = {region: min(count, run.least_serving[region]) for region, count in serving().items()}
            if call and call.write and call.outcome in KINDS and getattr(inline.steps[-1], "may_repeat", None):
                run.excused.append(inline.steps[-1].change())
            if (len(cloud.calls) + 1, OUTAGE) in strikes:
                cloud.faults.outage(OUTAGE_SECONDS)
            if (len(cloud.calls), CANCEL) in strikes:
                inline.runtime.interruption = Interrupted()

        def before_step(runtime, step):
            if not runtime.steps:
                watch()

        cloud.watchers.append(watch)
        run.result = inline.run(
            self.scenario.operation_type, self.stage_context, before_step, **self.scenario.flags | flags
        )
        run.calls, run.steps = list(cloud.calls), inline.steps
        if inspect:
            inline.settle()
            run.state = self.survey.after(run.calls)
            run.versions = recorded_versions(cloud)
            watch()
        run.dropped = (cloud.requests() - requests).dropped
        return run

    def single_strikes(self):
        """Each transient fault at each call; then each way of stopping the operation at each call."""
        yield ((1, ALWAYS_STALE),)
        yield ((0, SHORT_PAGES),)
        yield ((0, CANCEL),)
        for number, call in enumerate(self.reference.calls, start=1):
            for kind in (*kinds_for(call.write), OUTAGE, *STOPPING):
                yield ((number, kind),)
            if call.write:
                # The retry then cannot see what the first attempt did.
                yield ((number, "late_write"), (number, ALWAYS_STALE))
                yield ((number, "lost_reply"), (number, CANCEL))
                yield ((number, "late_write"), (number, CANCEL))

    def sample(self, count, *seed):
        def at_a_read(strikes):
            number = strikes[0][0]
            return number > 0 and not self.reference.calls[number - 1].write

        def kinds(strikes):
            return tuple(kind for _, kind in strikes)

        return sample(self.single_strikes(), count, seed, kind=kinds, at_a_read=at_a_read)

    def check(self, *strikes):
        return self.judge(self.run(*strikes))

    def judge(self, run):
        """What is wrong with the run; nothing, if all is well."""
        stopped = not run.result.succeeded and any(kind in STOPPING for _, kind in run.strikes)
        problems = [*(self._unaccounted(run) if stopped else self._unfinished(run)), *self._undeclared(run)]
        problems += [
            f"only {count} targets were serving in {region}, of {self._floor[region]} promised"
            for region, count in run.least_serving.items()
            if count < self._floor[region]
        ]
        if round(run.dropped) and self.scenario.must_drop_no_request(self.reference):
            problems.append(f"{run.dropped:.0f} requests were dropped")
        return [f"{self.scenario}, with {run}: {problem}" for problem in dict.fromkeys(problems)]

    def check_plan(self):
        run = self.run(plan=True, inspect=False)
        problems = [f"it called {call.action}" for call in run.calls if call.write] + list(self._undeclared(run))
        planned = [
            generic([f"{each['region']} {each['type']} {each['name']}"]) for each in run.result.output.get("plan", [])
        ]
        changes = [step.change() for step in self.reference.steps if isinstance(step, WriteStep)]
        # The record of versions is bookkeeping, which neither a plan nor a result lists.
        changes = [each for each in changes if each.type != "parameter"]
        made = [generic([f"{each.region} {each.type} {each.name}"]) for each in changes]
        # A plan cannot know the number of a revision that it would register.
        planned, made = ([re.sub(r":(\d+|\(new\))]$", "]", each) for each in names] for names in (planned, made))
        if not made and any(is_write(action.partition(":")[2]) for action in self.scenario.operation.iam_actions):
            problems.append("its fixture leaves it nothing to write, so the sweep would show nothing")
        if not run.result.succeeded:
            problems.append(f"it ended {run.result.status}: {run.result.errors}")
        elif planned != made:
            problems.append(f"it lists {planned}, but the run makes {made}")
        return [f"{self.scenario}, as a plan: {problem}" for problem in problems]

    def _arm(self, number, kind):
        faults = self.inline.faults
        if kind in KINDS:
            faults.inject(kind, call=number)
        elif kind == LAG:
            faults.inject("stale_read", call=number)
            faults.inject("late_write", call=number)
        elif kind == ALWAYS_STALE:
            faults.inject("stale_read", call=number, times=None)
        elif kind == SHORT_PAGES:
            self.inline.cloud.shorten_pages(1)
        elif kind == DENIED_ONCE:
            faults.refuse("*", call=number, times=1)
        elif kind == DENIED:
            # As when a permission is withdrawn: the undo meets it too.
            actions = [call.action for call in self.reference.calls[:number]]
            faults.refuse(actions[-1], call=actions.count(actions[-1]))

    def _promised_floor(self):
        """A deploy or a rollback never serves with fewer than it starts or ends with. Others may dip by design."""
        scenario = self.scenario
        if scenario.serving_floor is not None:
            return {region: min(count, scenario.serving_floor) for region, count in self._serving_before.items()}
        if scenario.keeps_serving:
            return {region: min(count, self._serving_before[region]) for region, count in serving().items()}
        return self.reference.least_serving

    def _undeclared(self, run):
        allowed = ("sts:GetCallerIdentity", "sts:AssumeRole", *self.scenario.operation.iam_actions)
        for action in sorted({call.action for call in run.calls}):
            if not any(fnmatchcase(action, pattern) for pattern in allowed):
                yield f"{action} is not in iam_actions"

    def _unfinished(self, run):
        """The run should have ended just as the fault-free one did."""
        result, known = run.result, self.survey.known
        if not result.succeeded or result.left_behind:
            yield f"it ended {result.status}: {result.errors}, leaving {result.left_behind}"
            return
        missing, extra = (
            [each for each in side if not (any(map(each.is_named_by, run.excused)) or run.warns_of(each))]
            for side in differences(self.reference.state, run.state)
        )
        if denied := any(kind in (DENIED, DENIED_ONCE) for _, kind in run.strikes):
            # A target group stays if ECS will not say who uses it.
            kept = " ".join(each.message.lower() for each in result.warnings if each.code == "TARGET_GROUP_KEPT")
            extra = [each for each in extra if f"{each.kind} {each.names[0]} in local/{each.region} " not in kept]
        if any(each.code == "SCHEDULE_NOT_HELD" for each in result.warnings):
            # A rollback registers its version again wherever a schedule may follow the family.
            missing, extra = ([each for each in side if each.kind != "task definition"] for side in (missing, extra))
        if missing or extra:
            yield f"the end state differs: {contrast(missing, extra)}"
        if run.versions != self.reference.versions and not any(each.code == "NOT_RECORDED" for each in result.warnings):
            yield f"the record of versions says {run.versions}, not {self.reference.versions}"
        # The counts for a watch's report are read once more after it has passed.
        unread = denied and any(each.code == "ERRORS_NOT_COMPARED" for each in result.warnings)
        output, expected = (generic(uncounted(each.output, unread), known) for each in (result, self.reference.result))
        if not run.excused and output != expected:
            yield f"the output is {result.output}, not {self.reference.result.output}"

    def _unaccounted(self, run):
        """The run was stopped, so the cloud should be as it was, but for what the result owns up to."""
        result = run.result
        cancelled = any(kind == CANCEL for _, kind in run.strikes)
        if result.status != ("CANCELLED" if cancelled else "FAILED"):
            yield f"it ended {result.status}: {result.errors}"
        elif not cancelled and not any(map(says_denied, result.errors)):
            yield f"it did not say that access was denied: {result.errors}"
        before, finished, now = map(interchangeable, (self.survey.before, self.reference.state, run.state))
        gone, come = differences(before, now)
        owed, astray = differences(finished, now)
        for resource in gone + come:
            # Committed work stays, and is listed in `changes`.
            as_planned = resource not in owed and resource not in astray
            listed = result.left_behind + (result.changes if as_planned else [])
            if not (any(map(resource.is_named_by, listed)) or run.warns_of(resource)):
                yield f"{resource} is not restored, and the result does not say so: {contrast(gone, come)}"
                return
        if not result.left_behind:
            halfway = set.intersection(
                *({each.region for each in side if not run.warns_of(each)} for side in (gone + come, owed + astray))
            )
            if halfway:
                yield f"it stopped halfway and left nothing behind; still to do: {contrast(owed, astray)}"
        elif not (gone or come) and any(differences(before, finished)):
            sure = [each for each in result.left_behind if not any(doubt in each.detail for doubt in DOUBTS)]
            if sure:
                yield f"everything is restored, yet it says that it left {sure}"


# How `leftBehind` says that it could not find out.
DOUBTS = ("may have happened", "not confirmed", "could not")


def uncounted(output, at_all=False):
    """How many requests a watch has counted depends on how long it took."""
    if isinstance(output, dict):
        counts = ("requests", "errors", "points") if "targetGroup" in output else ("errors",) * at_all
        return {key: uncounted(each, at_all) for key, each in output.items() if key not in counts}
    return [uncounted(each, at_all) for each in output] if isinstance(output, list) else output


def says_denied(error):
    """A watch whose source cannot be read trips, and gives AWS's words."""
    return error.code == "ACCESS_DENIED" or (error.code == "WATCH_FAILED" and "AccessDenied" in error.message)


def contrast(expected, found):
    lines = []
    found = list(found)
    for resource in expected:
        if twin := next((each for each in found if str(each) == str(resource)), None):
            found.remove(twin)
            ours, theirs = resource.text.split(", "), twin.text.split(", ")
            edits = [
                f"{', '.join(ours[a:b])} -> {', '.join(theirs[c:d])}"
                for tag, a, b, c, d in SequenceMatcher(None, ours, theirs).get_opcodes()
                if tag != "equal"
            ]
            lines.append(f"{resource} has {'; '.join(edits)[:400]}")
        else:
            lines.append(f"{resource} is missing")
    return "; ".join((lines + [f"{each} is extra" for each in found])[:8])
