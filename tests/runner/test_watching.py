"""A watch under Temporal: what it shows, what it adds to history, and a worker that is away."""

import signal
import subprocess

import pytest

from tests.support import pipelines
from tests.support.cli import cloudops, eventually, process, timed, with_settings
from tests.support.delivery import ALARM, Sides
from tests.support.runs import history, start, status, wait
from tests.support.shop import codes, deploy, serving, succeeded


def described(stack, id):
    return stack.call(stack._temporal.get_workflow_handle(id).describe()).raw_description


def until_watching(stack, id, title):
    return eventually(lambda: [each for each in status(stack, id).watches if title in each.title])[0]


def test_a_pipeline_shows_its_watch_at_no_cost_in_history_and_fails_with_the_alarm(idle_stack):
    stack, sides = idle_stack, Sides(idle_stack)
    release = deploy(amiName="shop-1.1") | sides.weighted(pause="1h", watch={"alarms": [sides.add_alarm()]})
    with stack._worker(timed(heartbeat_seconds=3)):
        succeeded(stack.run("createServerGroup", deploy()))
        stages = pipelines.stage("ship", "deploy", clusters=[release]), pipelines.wait("later", "ship")
        id = pipelines.start(stack, pipelines.request(*stages))
        watch = until_watching(stack, id, "5%")
        shown = cloudops("status", id, env=stack.environment).out

        [child] = described(stack, id).pending_children
        events, calls = len(history(stack, child.workflow_id).events), len(stack.calls)
        eventually(lambda: sum(call.action.endswith("DescribeAlarms") for call in stack.calls[calls:]) >= 5)
        assert len(history(stack, child.workflow_id).events) == events

        sides.cloudwatch.set_alarm_state(AlarmName=ALARM, StateValue="ALARM", StateReason="Too many errors")
        result = wait(stack, id)

    assert (watch.step, watch.steps, watch.weights) == (1, 3, {"shop-main": 95, "shop-main-green": 5})
    assert [(each.old.target_group, each.new.target_group) for each in watch.errors] == [tuple(sides.names)]
    for words in ("step 1 of 3, at 5% of the traffic", "shop-main 95%, shop-main-green 5%", f"alarm {ALARM}: "):
        assert words in shown
    assert codes(result.errors) == ["WATCH_FAILED"] and "Too many errors" in result.errors[0].message
    assert pipelines.statuses(result) == {"ship": "TERMINAL", "later": "NOT_STARTED"}
    assert (sides.split(), serving(stack)) == ((100, 0), {"shop-main-v000": 2})


@pytest.mark.parametrize("mishap", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "paused"])
def test_a_worker_that_is_away_does_not_miss_an_alarm_that_fired_and_cleared(idle_stack, tmp_path, mishap):
    stack, sides = idle_stack, Sides(idle_stack)
    with stack._worker():
        succeeded(stack.run("createServerGroup", deploy()))
    env = with_settings(stack.environment, tmp_path, timed(heartbeat_seconds=3))

    with process("worker", env=env, stderr=subprocess.DEVNULL) as worker:
        id = start(stack, "createServerGroup", deploy(watch={"alarms": [sides.add_alarm()], "duration": "1h"}))
        until_watching(stack, id, "all its traffic")
        worker.send_signal(mishap)
        for state in ("ALARM", "OK"):
            sides.cloudwatch.set_alarm_state(AlarmName=ALARM, StateValue=state, StateReason="A blip")
        if mishap == signal.SIGSTOP:
            eventually(lambda: described(stack, id).pending_activities[0].attempt > 1)
            worker.send_signal(signal.SIGCONT)
            result = wait(stack, id)
        else:
            with stack._worker():
                result = wait(stack, id)

    assert codes(result.errors) == ["WATCH_FAILED"] and f"the alarm {ALARM} fired at" in result.errors[0].message
    assert serving(stack) == {"shop-main-v000": 2}


def test_clusters_tells_a_healthy_group_from_one_that_serves(local_stack):
    sides = Sides(local_stack)
    sides.weigh(1, 0)
    succeeded(local_stack.run("createServerGroup", deploy()))
    succeeded(local_stack.run("createServerGroup", deploy(strategy="none", targetGroups=[sides.names[1]])))

    listed = local_stack.call(local_stack.client.clusters("shop")).server_groups

    assert [(each.healthy, each.serving, each.traffic) for each in listed] == [(2, 2, 100), (2, 0, 0)]
    assert "2 of 2   0% " in cloudops("clusters", env=local_stack.environment).out
