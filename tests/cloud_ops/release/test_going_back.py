"""Where a rollback goes, after whatever came before it."""

import re
from dataclasses import replace

import pytest

from runner.outcome.summing_up import sum_up
from runner.outcome.text import outcome_lines
from tests.sequences.ecs import APP
from tests.support.delivery import watching
from tests.support.meanwhile import named
from tests.support.services import EAST, OTHER, started_tasks
from tests.support.shop import codes, succeeded, writes
from tests.support.subjects import BY_NAME, WATCHED, Subject, stopping_at

PLAIN = ["plain-ec2", "plain-ecs"]
NUMBERED = ["numbered-ec2", "numbered-ecs"]
STOPPED = {"flags": {"stopped": True}}


def each(*names):
    return pytest.mark.parametrize("subject", names, indirect=True, ids=str)


@pytest.fixture
def subject(request, inline):
    return Subject(inline, request.param)


def refusal(subject, **fields):
    """The error of a rollback that must change nothing."""
    subject.stack.cloud.calls.clear()
    [error] = subject.rollback(**fields).errors
    assert writes(subject.stack.cloud.calls) == []
    return error


@each("proxied-ecs", "unbalanced-ecs")
def test_the_services_own_container_goes_back_and_is_the_one_shown_and_run(subject):
    [region] = succeeded(subject.ship("1.1").rollback()).output["regions"]

    assert subject.serving() == ["1.0"]
    assert (region["image"], region["previous"]["image"]) == ("example.com/app:1.0", "example.com/app:1.1")
    assert (
        succeeded(subject.run("runTask", command=["./check"])).output["tasks"][0]["image"].startswith("example.com/app")
    )
    assert [
        each["name"] for each in started_tasks()[-1].raw["overrides"]["containerOverrides"] if "command" in each
    ] == ["app"]


@each(*PLAIN, *NUMBERED)
@pytest.mark.parametrize("preempt", [False, True])
@pytest.mark.parametrize(("image", "when"), [("1.2", watching()), ("unhealthy", named("Healthy", "TasksReplaced"))])
def test_a_rollback_leaves_the_version_that_is_being_rolled_out(subject, image, when, preempt):
    stopped = subject.ship("1.1").deploy(image, stopping_at(when, preempt), **WATCHED)
    assert stopped.status == "CANCELLED"

    result = succeeded(subject.rollback(**STOPPED))

    [region] = result.output["regions"]
    assert (subject.serving(), region["status"], "DEPLOY_STOPPED" in codes(result.warnings)) == (
        ["1.1"],
        "rolledBack",
        True,
    )
    assert region["previous"]["imageName"].endswith(image)
    assert codes(subject.deploy(image).errors) == ["KNOWN_BAD"]


@each("plain-ecs", "numbered-ecs")
@pytest.mark.parametrize("step", ["ReadVersionRecords", "RunEcsTask", "RegisterEcsTaskDefinition"])
def test_a_deploy_that_had_changed_nothing_yet_leaves_nothing_to_go_back_from(subject, step):
    stopped = subject.ship("1.1").deploy("1.2", stopping_at(named(step)), before=[{"command": ["./migrate"]}])
    assert codes(stopped.errors) == ["PREEMPTED"]

    succeeded(subject.rollback(**STOPPED))

    assert subject.serving() == ["1.1"]


@each("proxied-ecs", "numbered-ec2")
@pytest.mark.parametrize(
    "fail",
    [
        lambda it: it.deploy("unhealthy", stageTimeoutMs=60_000),
        lambda it: it.trip("1.3"),
        lambda it: it.run("deployService", image="no-such-image"),
    ],
    ids=["unhealthy", "tripped", "refused"],
)
def test_a_rollback_after_a_deploy_that_failed_changes_nothing(subject, fail):
    assert fail(subject.ship("1.1", "1.2")).status == "FAILED"

    error = refusal(subject)

    assert (error.code, "1.2" in error.message, subject.serving()) == ("ALREADY_ROLLED_BACK", True, ["1.2"])
    succeeded(subject.rollback(further=True))
    assert subject.serving() == ["1.1"]


@each("plain-ecs")
def test_a_rollback_after_a_migration_that_failed_changes_nothing(subject):
    assert subject.ship("1.1").deploy("1.2", before=[{"command": ["false"]}]).status == "FAILED"
    assert (refusal(subject).code, subject.serving()) == ("ALREADY_ROLLED_BACK", ["1.1"])


@each("plain-ecs", "numbered-ec2")
def test_two_people_who_each_planned_a_rollback_make_one(subject):
    subject.ship("1.1", "1.2")
    for _ in range(2):
        succeeded(subject.rollback(flags={"plan": True}))

    succeeded(subject.rollback())

    assert (refusal(subject).code, subject.serving()) == ("ALREADY_ROLLED_BACK", ["1.1"])


@each("plain-ecs")
def test_an_unfinished_version_that_then_fails_its_watch_is_rolled_back(subject):
    subject.ship("1.1").deploy("1.2", stopping_at(watching()), **WATCHED)
    assert codes(subject.trip("1.2").errors) == ["WATCH_FAILED"]

    succeeded(subject.rollback())

    assert (subject.serving(), codes(subject.deploy("1.2").errors)) == (["1.1"], ["KNOWN_BAD"])


@each(*PLAIN)
@pytest.mark.parametrize(("choice", "serves"), [(0, "1.2"), (1, "1.1")])
def test_settings_that_another_tool_changed_on_top_of_a_deploy_raise_a_question(subject, choice, serves):
    subject.ship("1.1", "1.2").another_tool_puts("1.2", "c5.large")

    error = refusal(subject)

    assert (error.code, subject.serving()) == ("AMBIGUOUS", ["1.2 with c5.large"])
    succeeded(subject.rollback(to=re.findall(r"--to (\w+)", error.message)[choice]))
    assert subject.serving() == [serves]


@each("plain-ecs")
@pytest.mark.parametrize(("choice", "serves"), [(0, "1.1 with debug"), (1, "1.1")])
def test_so_do_those_on_top_of_a_deploy_that_changed_only_settings(subject, choice, serves):
    succeeded(subject.ship("1.1").run("deployService", setEnv={"SETTING": "debug"}, container=APP))
    subject.another_tool_puts("1.1", "c5.large")

    error = refusal(subject)

    assert (error.code, "deploy the earlier image" in error.message) == ("AMBIGUOUS", False)
    succeeded(subject.rollback(to=re.findall(r"--to (\w+)", error.message)[choice]))
    assert subject.serving() == [serves]


@each(*PLAIN)
def test_a_version_that_had_served_is_bad_once_its_second_deploy_is_stopped_and_rolled_back(subject):
    subject.ship("1.3", "1.2")
    all_replaced = stopping_at(lambda _: subject.serving() == ["1.3"])
    assert codes(subject.deploy("1.3", all_replaced).errors) == ["PREEMPTED"]
    succeeded(subject.rollback())

    succeeded(subject.rollback(further=True))

    assert subject.serving() == ["1.0"]


@each(*NUMBERED)
@pytest.mark.parametrize("command", [Subject.rollback, Subject.rollback_cluster])
def test_both_rollbacks_give_one_answer(subject, command):
    subject.ship("1.1").ship("1.2", strategy="rollingpush")
    succeeded(command(subject))
    assert subject.serving() == ["1.1"]
    assert codes(subject.rollback_cluster().errors) == ["ALREADY_ROLLED_BACK"]


@each(replace(BY_NAME["numbered-ec2"], size=BY_NAME["plain-ec2"].size))
def test_nothing_of_a_preempted_push_is_left_after_a_deploy_and_a_rollback(subject):
    push = {"account": "local", "strategy": "rollingpush", "amiName": "shop-1.3"}
    push["source"] = {"region": EAST, "asgName": subject.service.first_group}
    stop = stopping_at(lambda _: "1.3" in subject.serving())
    assert codes(subject.stack.run("createServerGroup", push, stop).errors) == ["PREEMPTED"]
    subject.settle()
    assert subject.serving() == ["1.0", "1.3"]

    succeeded(subject.ship("1.2").rollback())

    assert subject.serving() == ["1.0"]


@each("tagged-ec2", "tagged-ecs", replace(BY_NAME["plain-ecs"], tag_count=50))
def test_a_service_needs_no_free_tag(subject):
    for image in ("1.1", "1.2"):
        succeeded(subject.ship(image).rollback())
        assert subject.serving() == ["1.0"]


@each("plain-ecs")
def test_a_service_that_cannot_be_tagged_goes_back(subject):
    subject.stack.faults.refuse("ecs:TagResource")
    assert succeeded(subject.ship("1.1").rollback()).warnings == []
    assert subject.serving() == ["1.0"]


@each("regional-ec2", "regional-ecs")
def test_a_region_that_never_had_the_version_stays(subject):
    subject.ship("1.1").ship("1.2", "1.3", regions=[EAST])

    result = succeeded(subject.rollback())

    assert {each["region"]: each["status"] for each in result.output["regions"]} == {
        EAST: "rolledBack",
        OTHER: "unchanged",
    }
    assert (subject.serving(0), subject.serving(1)) == (["1.2"], ["1.1"])


@each(*NUMBERED)
def test_two_highlanders_can_both_be_taken_back(subject):
    succeeded(subject.ship("1.1", "1.2", strategy="highlander").rollback())
    succeeded(subject.rollback(further=True))
    assert subject.serving() == ["1.0"]


@each("empty-ec2", "empty-ecs")
def test_a_version_that_was_deployed_at_size_0_is_not_known_to_work(subject):
    assert "NOT_VERIFIED" in codes(succeeded(subject.deploy("unhealthy")).warnings)
    succeeded(subject.ship("1.1").run("scaleService", desired=2))

    assert "PASSED_OVER" in codes(succeeded(subject.rollback()).warnings)
    assert subject.serving() == ["1.0"]


@each("empty-ec2", "empty-ecs")
def test_a_version_that_was_scaled_up_from_0_has_served(subject):
    succeeded(subject.ship("1.1").run("scaleService", desired=2))
    subject.another_tool_puts("2.1")
    succeeded(subject.rollback())
    assert subject.serving() == ["1.1"]


@each("plain-ec2", "proxied-ecs", "latest-ecs")
@pytest.mark.parametrize(
    "leave", [lambda it: it.ship("1.1").rollback(), lambda it: it.trip("1.1")], ids=["back", "trip"]
)
def test_a_version_that_is_known_to_be_bad_is_not_deployed(subject, leave):
    leave(subject)
    assert (codes(subject.deploy("1.1").errors), subject.serving()) == (["KNOWN_BAD"], ["1.0"])
    assert subject.ship("1.1", allowKnownBad=True).serving() == ["1.1"]


@each(*PLAIN)
def test_on_its_first_day_a_service_goes_back_by_what_aws_knows(subject):
    subject.another_tool_puts("2.1")
    subject.another_tool_puts("2.2")
    succeeded(subject.rollback())
    assert subject.serving() == ["2.1"]


@each(*PLAIN)
def test_a_version_that_aws_never_saw_serve_is_passed_over(subject):
    if not subject.service.on_ecs:
        subject.site.autoscaling.update_auto_scaling_group(
            AutoScalingGroupName=subject.name, HealthCheckType="ELB", HealthCheckGracePeriod=1
        )
    subject.another_tool_puts("unhealthy")
    subject.another_tool_puts("2.2")
    succeeded(subject.rollback())
    assert subject.serving() == ["1.0"]


@each("plain-ec2")
def test_what_the_instances_run_has_served_though_the_template_has_moved_on(subject):
    template = {"LaunchTemplateName": subject.name}
    data = {"InstanceType": "c5.large"}
    subject.site.ec2.create_launch_template_version(**template, SourceVersion="1", LaunchTemplateData=data)
    subject.site.autoscaling.update_auto_scaling_group(
        AutoScalingGroupName=subject.name, LaunchTemplate=template | {"Version": "2"}
    )
    assert "OTHER_VERSION_LAUNCHES" in codes(subject.run("scaleService", flags={"plan": True}, desired=3).warnings)
    assert subject.ship("1.1").serving() == ["1.1 with c5.large"]

    succeeded(subject.rollback())

    assert subject.serving() == ["1.0"]


@each("plain-ecs")
def test_an_image_that_was_rolled_back_is_pointed_out_under_other_settings(subject):
    succeeded(subject.ship("1.1").rollback())
    subject.another_tool_puts("1.0", "c5.large")
    assert codes(succeeded(subject.deploy("1.1")).warnings) == ["KNOWN_BAD"]


@each(*PLAIN)
def test_a_rollback_that_was_undone_is_not_taken_for_another_tools(subject):
    stop = stopping_at(lambda _: subject.serving() == ["1.0"], preempt=False)
    assert subject.ship("1.1", "1.2").rollback(stop, to=subject.site.address("1.0")).status == "CANCELLED"
    assert subject.serving() == ["1.2"]

    succeeded(subject.rollback())

    assert subject.serving() == ["1.1"]


@each("empty-ecs")
def test_a_rollback_that_stops_a_deploy_early_does_not_settle_for_a_version_that_never_served(subject):
    subject.ship("1.1").deploy("1.2", stopping_at(named("ReadVersionRecords")))
    [region] = succeeded(subject.rollback(**STOPPED)).output["regions"]
    assert (region["image"], str(subject.site.look().groups[0].launches)) == ("example.com/app:1.0", "1.0")


@each("plain-ec2")
def test_a_stopped_deploy_that_only_changed_the_template_is_taken_back_after_a_later_refusal(subject):
    subject.ship("1.1").deploy("1.2", stopping_at(lambda _: str(subject.site.look().groups[0].launches) == "1.2"))
    assert subject.run("deployService", image="no-such-image").status == "FAILED"

    succeeded(subject.rollback())

    assert (subject.serving(), str(subject.site.look().groups[0].launches)) == (["1.1"], "1.1")


@each("plain-ecs")
def test_a_result_names_the_versions_where_the_image_does_not_tell_them_apart(subject):
    def lines(result):
        return [line for line in outcome_lines(sum_up(succeeded(result))) if line.startswith(("  now", "  was"))]

    assert [" version " in line for line in lines(subject.deploy("1.1"))] == [False, False]
    succeeded(subject.run("deployService", setEnv={"SETTING": "debug"}, container=APP))

    now, was = lines(subject.rollback())

    ids = {each["status"]: each["id"] for each in subject.versions()}
    assert (f"version {ids['serving']}" in now, f"version {ids['rolledBack']}" in was) == (True, True)
