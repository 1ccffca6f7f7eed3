"""Holds a run's result against what the cloud did. Each judge takes the sweep and the run, and yields problems.

No program can see a change that comes between its last read and its next call. So a run answers for everything that
happened before its latest wait ended, and for nothing since.
"""

import re

from tests.sweep.interference.outside_changes import DEREGISTER, HARMLESS, OF_ALARMS, OUTSIDE, RESIZING, UNROUTING
from tests.sweep.state import generic


def ends_in_order(sweep, run):
    expected = ["CANCELLED"] if sweep.cancel_at else ["SUCCEEDED", *(["FAILED"] if run.trial else [])]
    if run.result.status not in expected:
        yield f"it ended {run.result.status}: {run.result.errors}"


def keeps_the_last_capacity(sweep, run):
    """No write of ours leaves a listener, a rule or a classic load balancer with nothing healthy behind it."""
    for number, moment in _answerable_writes(sweep, run):
        for route in moment.before.routes:
            if moment.before.capacity(route) and not moment.after.capacity(route):
                yield f"{moment.what}, at moment {number}, took the last healthy capacity of {route}"


def keeps_the_way_back(sweep, run):
    """A group that we took out of service is not emptied or deleted while nothing serves in its place."""
    # Once the listener sends the traffic elsewhere, no group is a way back.
    unrouted = run.changed and run.trial.change in UNROUTING
    for number, moment in [] if unrouted else _answerable_writes(sweep, run):
        for name, idle in moment.before.groups.items():
            left = moment.after.groups.get(name)
            if not idle.enabled and (left is None or (idle.running and not left.running)):
                served = {each for earlier in run.moments[:number] for each in earlier.before.served_by(name)}
                routes = [route for route, balancers in run.start.routes.items() if balancers & served]
                if any(map(run.start.capacity, routes)) and not any(map(moment.before.capacity, routes)):
                    yield f"{moment.what}, at moment {number}, did away with {name} while nothing was serving"


def drops_no_request(sweep, run):
    """Requests find no target only once an outside change has taken capacity or traffic away."""
    # A group that grows just before we shrink it may be left with only instances that are still booting.
    unseen = any(moment.write and _unseen_by(run, number) for number, moment in enumerate(run.moments, start=1))
    excused = run.changed and (run.trial.change not in HARMLESS or (unseen and run.trial.change in RESIZING))
    if sweep.must_drop_no_request and (dropped := round(run.dropped_before_change if excused else run.dropped)):
        yield f"{dropped} requests were dropped"


def succeeds_truthfully(sweep, run):
    """At some instant since its last wait, the cloud showed what the request brings about when left in peace."""
    if not run.result.succeeded:
        return
    last_wait = run.last_wait_before(len(run.moments) + 1)
    instants = [moment.after for moment in run.moments[max(0, last_wait - 1) :]]
    if all(any(_shortfalls(model, run, now)) for model in _models(sweep, run) for now in instants):
        yield f"it SUCCEEDED, but {'; '.join(_shortfalls(next(_models(sweep, run)), run, instants[-1]))}"


def reports_what_it_leaves(sweep, run):
    """Whatever differs from both the undisturbed ending and the outside change alone is named in the result."""
    result, settled = run.result, run.settled
    if result.succeeded:
        endings = [model.settled for model in _models(sweep, run)]
        # With the group to go back to deleted, an older one keeps its size.
        endings += [run.start] if run.changed and run.trial.change == "delete" else []
        said = [*result.left_behind, *result.warnings]
    else:
        endings = [run.start, *([sweep.changed_alone(*run.trial[:2])] if run.changed else [])]
        said = [*result.left_behind, *(result.changes if result.output else [])]
    text = generic(" ".join(getattr(each, "name", None) or each.message for each in said))
    expected = {(kind, name) for ending in endings for kind, name, _ in ending.accessories}
    # Whoever deletes a group that was there before, or points it elsewhere, answers for what it used.
    orphaning = run.changed and run.trial.change in ("delete", "repoint") and run.trial.group in run.start.groups
    expected |= {(kind, name) for kind, name, _ in run.start.accessories if orphaning}
    if run.changed and run.trial.change in ("enable", "disable", "go_back", *RESIZING):
        # These register a service's scalable target again.
        expected |= {("scalable target", name) for name in [*run.start.groups, run.trial.group]}
    for kind, name, user in sorted(settled.accessories, key=str):
        names = filter(None, [name, name.partition(":")[0], user])
        if (kind, name) not in expected and OUTSIDE not in name and not any(_mentions(text, each) for each in names):
            yield f"it ended {result.status}, and does not say that it left the {kind} {name}"
    for name, group in settled.groups.items():
        # Nothing is written to a schedule that follows a family. The result names the revision that it now starts.
        follows = "following" in group.suspended and _mentions(text, group.source.partition(":")[0])
        if follows and sweep.scenario.operation.role == "rollback":
            continue
        if not _mentions(text, name) and not any(_left_as(each.groups.get(name), group, run, name) for each in endings):
            yield f"it ended {result.status}, and does not say that it left {name} as {group}"


def heeds_its_alarms(sweep, run):
    """A release whose alarm fired or went while it still had a watch ahead does not succeed."""
    if run.changed and run.trial.change in OF_ALARMS and run.result.succeeded:
        later = run.moments[run.changed_at[0] :]
        if sum(each.what == "cloudwatch:DescribeAlarms" for each in later) > 1:
            yield "it SUCCEEDED all the same"


# The other two work out what to excuse from the one change that was made.
JUDGES_OF_TWO_CHANGES = [
    ends_in_order,
    keeps_the_last_capacity,
    keeps_the_way_back,
    succeeds_truthfully,
    heeds_its_alarms,
]
JUDGES = [*JUDGES_OF_TWO_CHANGES, drops_no_request, reports_what_it_leaves]


def _mentions(text, name):
    return re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text) is not None


def _answerable_writes(sweep, run):
    """Each write, with its number, unless it could not have seen the outside change or was told not to care."""
    unguarded = sweep.scenario.flags.get("force") or sweep.scenario.flags.get("atomic")
    for number, moment in enumerate(run.moments, start=1):
        if moment.write and not unguarded and not _unseen_by(run, number):
            yield number, moment


def _unseen_by(run, number):
    """Whether an outside change came before that moment, but after the wait before it."""
    return any(run.last_wait_before(number) <= moment < number for moment in run.changed_at)


def _models(sweep, run):
    """The successful runs that this one may fairly resemble."""
    yield sweep.reference if run.trial else run
    if run.changed:
        (change, name), number = run.trial[:2], run.changed_at[0]
        # Two kinds of change may alter what the request means, as if they had come before the run.
        before_any_write = not any(moment.write for moment in run.moments[:number])
        revives = change in ("enable", "shrink", "grow") and not run.start.served_by(name)
        alters_what_is_kept = name in run.start.groups and (revives or change in ("go_back", "delete"))
        if before_any_write or alters_what_is_kept:
            model = sweep.changed_first(change, name)
            yield from [model] if model.result.succeeded else []


def _shortfalls(model, run, now):
    """How this instant falls short of what the model run changed."""
    before, wanted = model.moments[0].before, model.moments[-1].after
    overridden = " ".join(each.message for each in run.result.warnings if each.code == "SIZE_CHANGED")
    idle = " ".join(each.message for each in run.result.warnings if each.code == "NO_TRAFFIC")
    for name in sorted({*before.groups, *wanted.groups}):
        former, goal, group = before.groups.get(name), wanted.groups.get(name), now.groups.get(name)
        served, serves = sum(before.served_by(name).values()), sum(wanted.served_by(name).values())
        if goal is None:
            if group:
                yield f"{name} still exists"
        elif goal.provider == "schedule":
            # What someone does to one that only follows the service is no failure of the service's release.
            # Nor is it of a task that was run from it.
            released = run.result.output.get("service") == name and (former is None or former.image != goal.image)
            theirs = run.changed and run.trial.group == name and not released
            if not theirs and (group is None or group.image != goal.image):
                yield f"{name} would start {group and group.image}, not {goal.image}"
        elif not serves:
            if served and now.served_by(name) and not _mentions(overridden, name):
                yield f"{name} still serves"
        else:
            new_version = not (former and served) or (goal.image != former.image and goal.image in goal.running)
            if new_version or serves > served:
                yield from _not_serving(name, wanted, now, new_version, idle)
            # ECS has no size apart from its count, so there enabling looks like a resize.
            resized = former is None or (former.size != goal.size and (former.enabled or former.provider == "aws"))
            # Putting back a stopped run's minimum asks for no size.
            mended = any(each.code == "MENDED" for each in model.result.warnings)
            resized &= not (mended and former and former.desired == goal.desired)
            if resized and group and group.desired != goal.desired and not _mentions(overridden, name):
                # A deploy or a rollback follows a group that has grown, and no request asks for less than that.
                followed = run.changed and run.trial.group != name and group.desired > goal.desired
                if not followed:
                    yield f"{name} is sized {group.size}, not {goal.size}, with no warning"


def _not_serving(name, wanted, now, new_version, idle):
    goal, group = wanted.groups[name], now.groups.get(name)
    if group is None or not group.enabled:
        yield f"{name} is {'disabled' if group else 'gone'}"
        return
    if new_version and set(goal.running) == {goal.image} and group.image != goal.image:
        yield f"{name} launches {group.image}, not {goal.image}"
    if new_version and not set(group.running) <= set(goal.running):
        yield f"{name} runs {sorted(set(group.running))}"
    for balancer, count in wanted.served_by(name).items():
        if _mentions(idle, balancer) and now.served_by(name):
            continue
        if (healthy := now.serving[balancer][name]) < min(count, max(group.desired, 1)):
            yield f"{name} has {healthy} serving in {balancer}, not {count}"


def _left_as(expected, group, run, name):
    """Whether the group is as expected, but for what the outside change itself did to it."""
    if expected is None:
        return False
    change = run.trial.change if run.changed else None
    own = change if run.changed and run.trial.group == name else None
    if change == "go_back" and name <= run.trial.group:
        own = "disable" if own else "enable"
    excused = {
        "balancers": own == "detach",
        "image": own == "repoint" or (group.provider == "schedule" and change == DEREGISTER),
        "suspended": own in ("enable", "disable") or (group.provider == "schedule" and own == "repoint"),
        "enabled": own in ("enable", "disable") or (group.provider == "ecs" and own in RESIZING),
    }
    if not all(getattr(expected, key) == getattr(group, key) or excuse for key, excuse in excused.items()):
        return False
    if own in ("empty", "shrink", "grow") or (group.provider == "ecs" and own in ("enable", "disable")):
        return True
    # The size may follow another group's, or an alarm. A minimum that stays pinned shows all the same.
    moved = change in RESIZING and (group.size[0] <= expected.size[0] or expected.size[0] == expected.desired)
    return group.size == expected.size or moved
