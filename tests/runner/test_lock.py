from runner import worker
from runner.lock.messages import LockRelease, lock_id
from tests.support.cli import eventually, timed
from tests.support.runs import cancel, start, status, until_doing, wait
from tests.support.shop import codes, deploy, groups, serving, size, succeeded, target


def stuck_deploy(stack):
    id = start(stack, "createServerGroup", deploy(amiName="shop-unhealthy"), id="stuck")
    until_doing(stack, id, "Wait for 2 healthy")
    return id


def queued(stack, operation_type, stage_context, behind):
    id = start(stack, operation_type, stage_context)
    eventually(lambda: (progress := status(stack, id).progress) and progress.waiting_for == behind)
    return id


def shown_holder(stack):
    return stack.call(stack.client.clusters()).server_groups[0].lock_holder


def test_deploys_to_one_cluster_run_in_arrival_order(local_stack):
    holder = stuck_deploy(local_stack)
    first = queued(local_stack, "createServerGroup", deploy(), behind=holder)
    quitter = queued(local_stack, "createServerGroup", deploy(), behind=holder)
    second = queued(local_stack, "createServerGroup", deploy(amiName="shop-1.1"), behind=holder)

    assert (cancel(local_stack, quitter).status, list(groups(local_stack))) == ("CANCELLED", ["shop-main-v000"])
    eventually(lambda: shown_holder(local_stack) == holder)
    # Neither another cluster nor a mistake has to wait its turn.
    succeeded(local_stack.run("createServerGroup", deploy(stack="other", targetGroups=[])))
    assert local_stack.run("createServerGroup", deploy(amiName="nope")).exit_code == 2
    cancel(local_stack, holder)

    names = [succeeded(wait(local_stack, id)).output["serverGroupNames"] for id in (first, second)]
    assert names == [["us-east-1:shop-main-v000"], ["us-east-1:shop-main-v001"]]
    assert serving(local_stack) == {"shop-main-v001": 2}


def test_a_resize_with_preempt_gets_past_a_stuck_deploy_and_the_queue(local_stack):
    succeeded(local_stack.run("createServerGroup", deploy()))
    holder = stuck_deploy(local_stack)
    patient = queued(local_stack, "resizeServerGroup", target("shop-main-v000", capacity={"max": 9}), behind=holder)

    mistyped = local_stack.run("resizeServerGroup", target("shop-main-v009", capacity={"desired": 3}), preempt=True)
    assert (codes(mistyped.errors), status(local_stack, holder).status) == (["NOT_FOUND"], "RUNNING")

    urgent = local_stack.run("resizeServerGroup", target("shop-main-v000", capacity={"desired": 3}), preempt=True)

    assert succeeded(urgent).changes[0].detail == "min 2, desired 2, max 4 -> min 2, desired 3, max 4"
    stopped = wait(local_stack, holder)
    assert (stopped.status, codes(stopped.errors), stopped.exit_code) == ("CANCELLED", ["PREEMPTED"], 3)
    assert ([change.type for change in stopped.left_behind], stopped.rolled_back) == (
        ["launchTemplate", "serverGroup"],
        [],
    )
    succeeded(wait(local_stack, patient))
    assert [size(group) for _, group in sorted(groups(local_stack).items())] == [(2, 3, 9), (2, 2, 4)]
    assert serving(local_stack) == {"shop-main-v000": 3}
    listed = eventually(lambda: local_stack.call(local_stack.client.list(left_behind=True)))
    assert [run.operation_id for run in listed] == [holder]


def test_a_resize_that_was_overtaken_does_not_undo_its_preemptor(local_stack):
    succeeded(local_stack.run("createServerGroup", deploy()))
    holder = stuck_deploy(local_stack)
    stale = queued(local_stack, "resizeServerGroup", target("shop-main-v000", capacity={"desired": 3}), behind=holder)

    urgent = local_stack.run("resizeServerGroup", target("shop-main-v000", capacity={"desired": 4}), preempt=True)

    (warning,) = succeeded(urgent).warnings
    assert (warning.code, stale in warning.message) == ("STILL_QUEUED", True)
    stopped = wait(local_stack, stale)
    assert (stopped.status, stopped.errors[0].message) == ("CANCELLED", f"Preempted by {urgent.operation_id}.")
    assert size(groups(local_stack)["shop-main-v000"]) == (2, 4, 4)
    succeeded(local_stack.run("resizeServerGroup", target("shop-main-v000", capacity={"desired": 3})))


def test_a_terminated_holder_frees_the_lock_one_write_timeout_later(idle_stack):
    with idle_stack._worker(timed(write_timeout_seconds=6)):
        holder = stuck_deploy(idle_stack)
        waiter = queued(idle_stack, "createServerGroup", deploy(), behind=holder)

        idle_stack.call(idle_stack._temporal.get_workflow_handle(holder).terminate())

        dead = wait(idle_stack, holder)
        assert (dead.status, codes(dead.errors), dead.exit_code) == ("WORKFLOW_FAILED", ["STATE_UNKNOWN"], 3)
        succeeded(wait(idle_stack, waiter))
        gap = groups(idle_stack)["shop-main-v001"]["CreatedTime"] - status(idle_stack, holder).ended
        assert gap.total_seconds() >= 6
    assert serving(idle_stack) == {"shop-main-v001": 2}


def test_a_holder_terminated_with_nobody_waiting_is_not_shown_and_gives_way_to_the_next(idle_stack):
    with idle_stack._worker(timed(write_timeout_seconds=6)):
        holder = stuck_deploy(idle_stack)
        eventually(lambda: shown_holder(idle_stack) == holder)

        idle_stack.call(idle_stack._temporal.get_workflow_handle(holder).terminate())

        assert shown_holder(idle_stack) is None
        succeeded(idle_stack.run("createServerGroup", deploy()))
        gap = groups(idle_stack)["shop-main-v001"]["CreatedTime"] - status(idle_stack, holder).ended
        assert gap.total_seconds() >= 6
    assert serving(idle_stack) == {"shop-main-v001": 2}


def test_a_quiet_spell_that_ends_while_waiters_are_being_told_still_grants_the_lock(local_stack):
    holder = stuck_deploy(local_stack)
    waiter = queued(local_stack, "destroyServerGroup", target("shop-main-v009"), behind=holder)
    run_id = local_stack.call(local_stack._temporal.get_workflow_handle(holder).describe()).run_id
    lock = lock_id("123456789012", "us-east-1", "shop-main")

    departure = LockRelease(lock=lock, run_id=run_id, quiet_seconds=0.001)
    local_stack.call(local_stack._temporal.get_workflow_handle(lock).signal("leave", departure))

    succeeded(wait(local_stack, waiter))


def test_a_rush_of_runners_cannot_starve_their_own_locks(idle_stack, monkeypatch):
    monkeypatch.setattr(worker, "WORKFLOW_TASK_SLOTS", 2)
    ids = [start(idle_stack, "createServerGroup", deploy(stack=name)) for name in "ab"]

    with idle_stack._worker():
        assert [wait(idle_stack, id).status for id in ids] == ["SUCCEEDED"] * 2
    assert serving(idle_stack) == {f"shop-{name}-v000": 2 for name in "ab"}
