"""Takes one safeguard at a time out of the product, to show that the sweeps or the sequences would notice."""

from unittest.mock import patch

from botocore.client import BaseClient

from cloud_ops.core.context import Context
from cloud_ops.release.history import History, Verdict
from cloud_ops.release.service_journal import ServiceJournal
from cloud_ops.release.temporary import Pinned, Surge
from cloud_ops.release.withdrawal import Withdrawal
from cloud_ops.targets.ec2.groups import AutoScalingGroups
from providers.aws.ec2.group_writes import CreateAutoScalingGroup
from providers.outcomes import OperationFailed
from tests.sequences import search
from tests.sweep import jobs
from tests.sweep.fault_sweep import CANCEL, FaultSweep
from tests.sweep.interference.sweep import WAIT, InterferenceSweep

READING_AGAIN = "the re-read before a harmful write"
UNDO_READING_AGAIN = "the undo's re-read"
CHOOSER = "the rollback's choice of a version that served"
NOTE = "the note of a temporary size"


async def nothing(*_):
    pass


def refuse_to_adopt(step, existing):
    raise OperationFailed("NAME_TAKEN", f"{step.group} already exists.")


def create_version_with_no_token(client, api_params, operation_model, context, emit=BaseClient._emit_api_params):
    """botocore then makes up a fresh token for each attempt."""
    dropped = "ClientToken" if operation_model.name == "CreateLaunchTemplateVersion" else None
    return emit(
        client, {name: value for name, value in api_params.items() if name != dropped}, operation_model, context
    )


def newest_other_version(history, *but):
    """Whatever became of it."""
    versions = [each.version for each in reversed(history.entries) if each.verdict is not Verdict.FAILED]
    return next((version for version in versions if not any(map(version.same_as, but))), None)


def note_all_but_sizes(journal, change, add=ServiceJournal._add):
    if not isinstance(change, Pinned | Surge):
        add(journal, change)


# As (the scenario, the change). For the sequences, the first is the name of their service.
MUTATIONS = {
    "adopt-on-exists": (jobs.RED_BLACK, lambda: patch.object(CreateAutoScalingGroup, "_adopt", refuse_to_adopt)),
    "a client token": (
        "aws-updateLaunchTemplate",
        lambda: patch.object(BaseClient, "_emit_api_params", create_version_with_no_token),
    ),
    "an undo": (jobs.RED_BLACK, lambda: patch.object(Withdrawal, "withdraw", nothing)),
    "the health wait": (jobs.RED_BLACK, lambda: patch.object(AutoScalingGroups, "await_healthy", nothing)),
    READING_AGAIN: (
        "aws-createServerGroup-elastic-redblack",
        lambda: patch.object(Context, "_confirm_justified", nothing),
    ),
    UNDO_READING_AGAIN: (
        "aws-createServerGroup-elastic-redblack",
        lambda: patch.object(Context, "rely_on", lambda _, check: check()),
    ),
    CHOOSER: ("plain-ecs", lambda: patch.object(History, "last_served", newest_other_version)),
    NOTE: ("plain-ec2", lambda: patch.object(ServiceJournal, "_add", note_all_but_sizes)),
}


def first_problem(name, cloud=None):
    scenario, change = MUTATIONS[name]
    if name in (CHOOSER, NOTE):
        with change():
            return search.first_problem(range(1000), only=scenario, cloud=cloud)
    find = {READING_AGAIN: _under_interference, UNDO_READING_AGAIN: _while_undoing}.get(name, _under_faults)
    return find(cloud or jobs.cloud(), jobs.scenario_named(scenario), change)


def _under_interference(cloud, scenario, change):
    with change():
        sweep = InterferenceSweep(cloud, scenario)
        # Going back by hand during a wait comes first, only because that finds it sooner.
        waits = {number for number, each in enumerate(sweep.reference.moments, start=1) if each.what == WAIT}
        trials = sorted(sweep.trials(), key=lambda it: (it.moment not in waits, it.change != "go_back", -it.moment))
        return next((problem for trial in trials for problem in sweep.check(trial)), None)


def _while_undoing(cloud, scenario, change):
    with change():
        sweep = InterferenceSweep(cloud, scenario)
        assert sweep.turn_to_the_undo()
        trials = [each for each in sweep.during_outages() if each.change == "empty" and "Deregister" in each.outage]
        return next((problem for trial in trials for problem in sweep.check(trial)), None)


def _under_faults(cloud, scenario, change):
    sweep = FaultSweep(cloud, scenario)
    writes = {number for number, call in enumerate(sweep.reference.calls, start=1) if call.write}
    # Faults at writes come first, and these two before the others, only because they find it sooner.
    likely = [((number, kind),) for number in writes for kind in ("lost_reply", CANCEL)]
    ordered = sorted(sweep.single_strikes(), key=lambda strikes: (strikes not in likely, strikes[0][0] not in writes))
    with change():
        return next((problem for strikes in [(), *ordered] for problem in sweep.check(*strikes)), None)
