"""A restart replaces all that runs, and is no event in the service's versions."""

import pytest

from tests.support.cli import eventually
from tests.support.meanwhile import named
from tests.support.runs import start, wait
from tests.support.shop import codes, succeeded
from tests.support.subjects import Subject, stopping_at


def ids(subject):
    return {each.id for each in subject.site.look().members}


@pytest.mark.parametrize("name", ["plain-ec2", "numbered-ec2", "proxied-ecs", "numbered-ecs", "latest-ecs"])
def test_everything_is_replaced_at_full_capacity_and_a_rollback_goes_where_it_would_have(inline, name):
    subject = Subject(inline, name).ship("1.1")
    old, versions, sizes, serving = ids(subject), subject.versions(), subject.sizes(), []
    count = len(subject.site.look().serving)
    # With a tag that moves, this is what it now stands for.
    subject.site.publish("1.2")

    def count_serving(_, step):
        serving.append(len(subject.site.look().serving))

    result = succeeded(subject.run("restartService", count_serving))

    assert (result.output["regions"][0]["status"], min(serving)) == ("restarted", count)
    assert (subject.serving(), subject.sizes(), subject.versions()) == (["1.1"], sizes, versions)
    assert not {each.id for each in subject.site.look().members if each.serving} & old
    succeeded(subject.rollback())
    assert subject.serving() == ["1.0"]


@pytest.mark.parametrize("name", ["plain-ec2", "plain-ecs"])
def test_a_second_rollback_is_still_refused_after_it(inline, name):
    subject = Subject(inline, name).ship("1.1", "1.2")
    succeeded(subject.rollback())

    succeeded(subject.run("restartService"))

    assert (codes(subject.rollback().errors), subject.serving()) == (["ALREADY_ROLLED_BACK"], ["1.1"])


def test_a_template_that_has_moved_on_does_not_ship(inline):
    subject = Subject(inline, "plain-ec2")
    site, old, versions = subject.site, ids(subject), subject.statuses()
    template = {"LaunchTemplateName": subject.name}
    site.ec2.create_launch_template_version(
        **template, SourceVersion="1", LaunchTemplateData={"ImageId": site.amis["1.2"]}
    )
    site.autoscaling.update_auto_scaling_group(
        AutoScalingGroupName=subject.name, LaunchTemplate=template | {"Version": "2"}
    )
    subject.settle()

    succeeded(subject.run("restartService"))

    assert (subject.serving(), ids(subject) & old, subject.statuses()[-1]) == (["1.0"], set(), versions[0])
    assert [status for _, status in subject.statuses()].count("serving") == 1


def test_one_that_is_cancelled_leaves_the_old_instances_and_the_size(inline):
    subject = Subject(inline, "plain-ec2")
    old, sizes = ids(subject), subject.sizes()

    result = subject.run("restartService", stopping_at(named("AwaitReplacementsHealthy"), preempt=False))

    assert (codes(result.errors), result.left_behind, ids(subject), subject.sizes()) == (["CANCELLED"], [], old, sizes)


def test_it_does_not_finish_a_deploy_that_was_stopped(inline):
    subject = Subject(inline, "plain-ecs")
    subject.deploy("1.1", stopping_at(named("AwaitEcsTasksReplaced")))

    result = subject.run("restartService")

    assert (codes(result.errors), result.changes) == (["CONSTRAINT_NOT_MET"], [])


def test_an_empty_service_has_nothing_to_restart(inline):
    result = succeeded(Subject(inline, "empty-ecs").run("restartService"))

    assert (codes(result.warnings), result.changes) == (["NOTHING_CHANGED"], [])


def test_a_rollback_stops_a_restart_and_still_goes_back(local_stack):
    stack, subject = local_stack, Subject(local_stack, "plain-ecs")
    eventually(subject.serving)
    subject.ship("1.1")
    stack.faults.inject("throttle", "ecs:RegisterTaskDefinition", times=None)
    id = start(stack, "restartService", subject.stage())
    eventually(lambda: any(each.outcome == "throttle" for each in stack.calls))

    succeeded(subject.rollback())

    assert (codes(wait(stack, id).errors), subject.serving()) == (["CANCELLED"], ["1.0"])
