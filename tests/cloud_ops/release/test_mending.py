"""What a stopped run left is known to the next run, which puts it right."""

from dataclasses import replace

import pytest

from runner.retrying import left_to_retry
from tests.sequences.model import Size
from tests.support.delivery import once, shares_written, watching
from tests.support.meanwhile import named
from tests.support.shop import codes, groups, succeeded
from tests.support.subjects import BY_NAME, Subject, stopping_at

DOUBLED = named("AwaitReplacementsHealthy")


def sized(inline, name, *size):
    return Subject(inline, replace(BY_NAME[name], size=Size(*size)))


@pytest.mark.parametrize("name", ["numbered-ec2", "numbered-ecs"])
@pytest.mark.parametrize("sticky_seconds", [0, 900])
def test_traffic_that_is_still_draining_is_waited_out(inline, name, sticky_seconds):
    subject = Subject(inline, name)
    sides = subject.site.sides
    if sticky_seconds:
        sides.weigh(1, 0, TargetGroupStickinessConfig={"Enabled": True, "DurationSeconds": sticky_seconds})
    start = inline.cloud.requests()
    stop = stopping_at(lambda _: 100 in shares_written(inline.steps[:-1], sides.green))
    stage = subject.stage(image=subject.site.publish("1.1"), **sides.weighted())
    assert codes(inline.run("deployService", stage, stop).errors) == ["PREEMPTED"]
    inline.clock.sleep(300 if sticky_seconds else 0)

    result = succeeded(subject.deploy("1.2"))

    assert ("MENDED" in codes(result.warnings), subject.serving()) == (True, ["1.2"])
    assert round((inline.cloud.requests() - start).dropped) == 0


@pytest.mark.parametrize("name", ["numbered-ec2", "numbered-ecs"])
@pytest.mark.parametrize("weighted", [True, False])
def test_a_suspension_or_a_raised_minimum_is_not_inherited(inline, name, weighted):
    subject = sized(inline, name, 1, 2, 4)
    strategy = subject.site.sides.weighted() if weighted else {"strategy": "rollingredblack", "targetPercentages": [50]}
    stop = stopping_at(lambda _: any(each.suspended or each.size.min > 1 for each in subject.site.look().groups))
    assert codes(subject.deploy("1.1", stop, **strategy).errors) == ["PREEMPTED"]

    assert "MENDED" in codes(succeeded(subject.deploy("1.2")).warnings)

    assert [(each.suspended, str(each.size)) for each in subject.site.look().groups] == [((), "1/2/4")]


@pytest.mark.parametrize(
    ("then", "serves"),
    [
        (Subject.rollback, "1.0"),
        (Subject.rollback_cluster, "1.0"),
        (lambda it: it.deploy("1.1", strategy="rollingpush"), "1.1"),
        (lambda it: it.deploy("1.2", strategy="redblack"), "1.2"),
    ],
    ids=["rollback", "rollbackCluster", "retry", "redblack"],
)
def test_a_doubled_size_is_not_taken_for_the_services_own(inline, then, serves):
    subject = sized(inline, "numbered-ec2", 1, 4, 8)
    subject.deploy("1.1", stopping_at(DOUBLED), strategy="rollingpush")
    assert subject.sizes() == ["8/8/8"]

    assert "MENDED" in codes(succeeded(then(subject)).warnings)

    assert (subject.sizes(), subject.serving()) == (["1/4/8"], [serves])


@pytest.mark.parametrize("then", [Subject.rollback, lambda it: it.deploy("1.2")], ids=["rollback", "deploy"])
def test_a_size_that_someone_has_since_asked_for_stays(inline, then):
    subject = sized(inline, "plain-ec2", 1, 2, 2)
    subject.deploy("1.1", stopping_at(DOUBLED))

    [region] = succeeded(subject.run("scaleService", desired=4, min=4)).output["regions"]
    succeeded(then(subject))

    assert (region["status"], subject.sizes()) == ("scaled", ["4/4/4"])


@pytest.mark.parametrize("preempted", [False, True])
def test_what_a_policy_adds_to_a_doubled_group_is_added_to_its_own_size(inline, preempted):
    subject = sized(inline, "plain-ec2", 1, 4, 12)
    policy = {"AutoScalingGroupName": subject.name, "PolicyName": "one-more"}
    subject.site.autoscaling.put_scaling_policy(**policy, AdjustmentType="ChangeInCapacity", ScalingAdjustment=1)

    def fire():
        subject.site.autoscaling.execute_policy(**policy)

    if preempted:
        subject.deploy("1.1", stopping_at(DOUBLED))
        fire()
    succeeded(subject.deploy("1.1", once(DOUBLED, (lambda: None) if preempted else fire)))

    assert (subject.sizes(), subject.serving()) == (["1/5/12"], ["1.1"])


@pytest.mark.parametrize("name", ["plain-ec2", "plain-ecs", "numbered-ecs"])
def test_an_unfinished_release_is_watched_when_it_is_run_again(inline, name):
    subject = Subject(inline, name)
    subject.deploy("1.1", stopping_at(watching()), watch={"alarms": ["shop-5xx"], "duration": "5m"})
    assert codes(subject.trip("1.1").errors) == ["WATCH_FAILED"]


@pytest.mark.parametrize("name", ["plain-ec2", "unbalanced-ec2"])
def test_scaling_after_a_stopped_deploy_keeps_the_version_that_served(inline, name):
    subject = sized(inline, name, 1, 2, 4)
    subject.deploy("1.1", stopping_at(DOUBLED))
    assert subject.serving() == ["1.0", "1.1"]

    succeeded(subject.run("scaleService", desired=2))

    assert (subject.serving(), subject.sizes()) == (["1.0"], ["1/2/4"])


def test_scaling_to_instances_that_do_not_work_fails_and_says_what_size_there_is(inline):
    subject = sized(inline, "plain-ec2", 1, 2, 4)
    subject.deploy("unhealthy", stopping_at(DOUBLED))

    result = subject.run("scaleService", desired=3, stageTimeoutMs=60_000)

    assert (codes(result.errors), result.output["regions"][0]["capacity"]["desired"]) == (["UNHEALTHY"], 4)
    assert (subject.serving(), subject.sizes()) == (["1.0"], ["4/4/4"])


def test_scaling_in_keeps_the_workers_that_are_warm(inline):
    subject = sized(inline, "unbalanced-ec2", 1, 2, 4)
    subject.site.autoscaling.update_auto_scaling_group(AutoScalingGroupName=subject.name, DefaultInstanceWarmup=3000)
    inline.clock.sleep(3000)
    warm = subject.site.look().ids
    subject.site.set_desired(subject.name, 4)
    subject.settle()

    succeeded(subject.run("scaleService", desired=2))

    assert subject.site.look().ids == warm


@pytest.mark.parametrize("name", ["numbered-ec2", "numbered-ecs"])
def test_a_size_that_was_asked_for_outlasts_the_group_that_a_stopped_deploy_left(inline, name):
    subject = sized(inline, name, 1, 3, 4)
    stop = stopping_at(lambda _: len(subject.site.look().groups) > 1)
    assert codes(subject.deploy("1.1", stop, strategy="redblack").errors) == ["PREEMPTED"]

    succeeded(subject.run("scaleService", desired=1))
    assert [each.size.desired for each in subject.site.look().groups] == [1, 1]

    succeeded(subject.deploy("1.2", strategy="highlander"))
    assert [str(each.size) for each in subject.site.look().groups] == ["1/1/4"]


def test_a_retry_destroys_the_group_that_the_committed_deploy_could_not(inline):
    subject, began = Subject(inline, "numbered-ec2"), inline.clock.now()
    inline.faults.refuse("autoscaling:DeleteAutoScalingGroup")
    first = subject.deploy("1.1", strategy="highlander")
    assert (first.succeeded, len(groups(inline))) == (False, 2)
    inline.faults.clear()

    succeeded(subject.deploy("1.1", strategy="highlander", flags={"earlier": left_to_retry(None, first, began)}))

    assert (subject.serving(), len(groups(inline))) == (["1.1"], 1)


def test_a_deploy_that_is_cancelled_before_it_grows_a_grown_group_keeps_the_groups_own_size(inline):
    subject = Subject(inline, "unbalanced-ec2")
    own = subject.sizes()
    subject.run("restartService", stopping_at(lambda step: type(step).__name__ == "AwaitReplacementsHealthy"))
    assert subject.sizes() != own
    growing = stopping_at(lambda step: type(step).__name__ == "SetGroupCapacity", preempt=False)
    assert codes(subject.deploy("1.2", growing).errors) == ["CANCELLED"]

    subject.ship("1.2")

    assert subject.sizes() == own
