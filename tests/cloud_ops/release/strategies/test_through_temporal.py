from dataclasses import replace

from orchestrator.client.calls import runs
from runner.holds import Continue
from tests.support.cli import eventually
from tests.support.delivery import ALARM
from tests.support.providers import V1, Ec2
from tests.support.runs import start, status, wait
from tests.support.shop import codes, succeeded
from tests.support.twins import Shifted


def test_a_clone_rolls_out_in_steps_and_is_then_pushed_to(local_stack):
    ec2 = Ec2(local_stack)
    succeeded(ec2.create(base64UserData="c2VjcmV0"))
    rolling = {"targetCluster": "shop-main", "strategy": "rollingredblack", "targetPercentages": [50]}
    succeeded(local_stack.run("cloneServerGroup", ec2.stage(region="us-east-1", **rolling)))
    succeeded(ec2.create(image="1.1", strategy="rollingpush"))
    assert (ec2.serving(), ec2.running_images(V1)) == ({V1: 2}, ["1.1", "1.1"])


def test_an_alarm_cuts_short_the_update_of_a_twins_original(local_stack):
    stack, cloud = local_stack, local_stack._servers.cloud
    subject = Shifted(stack, "plain-ec2", size=(1, 1, 2))
    eventually(lambda: subject.serving() == ["1.0"])
    instances = subject.site.look().ids
    shift = {"percentages": [100, "manual"], "compareErrors": False}
    watch = {"alarms": [ALARM], "duration": 1}
    id = start(stack, "deployService", subject.stage(image=subject.site.publish("1.1"), shift=shift, watch=watch))
    eventually(lambda: (now := status(stack, id)).result or (now.progress and now.progress.holds))
    with_twin = subject.site.look().ids
    # The update cannot end by itself, since nothing that it starts passes a health check.
    cloud.delays = replace(cloud.delays, health_check=3600)
    stack.call(runs.continue_run.perform(stack._temporal, Continue(id=id, actor="ana")))
    eventually(lambda: subject.site.look().ids != with_twin)

    subject.alarm("ALARM")
    result = wait(stack, id)

    assert codes(result.errors) == ["WATCH_FAILED"] and not result.left_behind
    assert f"while {subject.name} is updated" in result.errors[0].message
    assert (subject.serving(), subject.surroundings()) == (["1.0"], subject.before)
    eventually(lambda: subject.site.look().ids == instances)
