"""A scheduled task is deployed and rolled back as a service is, and nothing of it changes but the revision."""

import json
from dataclasses import replace
from datetime import timedelta

import pytest

from providers.aws.schedules.writes import AwaitScheduleAsWritten, SetScheduledTaskDefinition
from providers.local.schedule_seed import add_job_definition, add_starting_role, task_target
from tests.support.cli import cloudops
from tests.support.delivery import ALARM, Sides, once, watching
from tests.support.scheduled_tasks import NIGHTLY_RULE, NIGHTLY_SCHEDULE, SCHEDULED_TASKS
from tests.support.services import PLAIN_EC2, PLAIN_ECS, started_tasks
from tests.support.shop import succeeded, writes
from tests.support.subjects import WATCHED, stopping_at

FAMILY = "shop-nightly-family"


def codes(notices):
    return [each.code for each in notices]


def statuses(inline, task):
    listed = succeeded(inline.run("listVersions", task.stage())).output["versions"]
    return [(each["images"][0]["image"].rpartition(":")[2], each["status"]) for each in listed]


def active(inline, family=FAMILY):
    arns = inline.aws("ecs").list_task_definitions(familyPrefix=family)["taskDefinitionArns"]
    return [int(each.rpartition(":")[2]) for each in arns]


def add_target(inline, id, task_definition):
    target = {"Id": id} | task_target(inline.aws, f"nightly-{id}", task_definition)
    inline.aws("events").put_targets(Rule=NIGHTLY_RULE.name, Targets=[target])


@pytest.mark.parametrize(
    ("task", "follows"),
    [*((each, False) for each in SCHEDULED_TASKS), (replace(NIGHTLY_RULE, within="orders"), True)],
    ids=str,
)
def test_it_is_deployed_and_rolled_back_with_no_field_lost(inline, task, follows):
    before = task.make(inline, follows=follows, State="DISABLED" if task.within != "default" else "ENABLED").settings(
        inline
    )

    plan = succeeded(inline.run("deployService", task.deploy("1.1"), plan=True))
    assert writes(inline.cloud.calls) == []
    deployed = succeeded(inline.run("deployService", task.deploy("1.1")))

    assert (task.serving(inline), task.settings(inline)) == (["1.1"], before)
    assert codes(deployed.warnings) == ["NOT_VERIFIED"] and "no task has run it" in deployed.warnings[0].message
    assert "hunter2" not in str([plan, deployed, *(step.to_wire() for step in inline.steps)])

    succeeded(inline.run("rollbackService", task.stage()))

    assert (task.serving(inline), task.settings(inline)) == (["1.0"], before)
    assert statuses(inline, task) == [
        ("1.1", "rolledBack"),
        ("1.0", "serving" if task.within == "default" else "served"),
    ]
    assert codes(inline.run("rollbackService", task.stage()).errors) == ["ALREADY_ROLLED_BACK"]
    assert codes(inline.run("deployService", task.deploy("1.1")).errors) == ["KNOWN_BAD"]


def test_a_rollback_goes_to_our_own_earlier_deploy_even_if_that_is_deregistered(inline):
    task = NIGHTLY_RULE.make(inline)
    for version in ("1.1", "1.2"):
        succeeded(inline.run("deployService", task.deploy(version)))
    inline.aws("ecs").deregister_task_definition(taskDefinition=f"{FAMILY}:2")

    succeeded(inline.run("rollbackService", task.stage()))

    assert task.serving(inline) == ["1.1"]


def test_a_rollback_goes_to_the_image_that_a_tag_stood_for(inline):
    ecr, tagged = inline.aws("ecr"), "123456789012.dkr.ecr.us-east-1.amazonaws.com/job:stable"
    ecr.create_repository(repositoryName="job")

    def push(digit, tag):
        manifest = {"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json"}
        manifest["layers"] = [{"digest": (digest := f"sha256:{digit * 64}"), "size": 1}]
        ecr.put_image(repositoryName="job", imageManifest=json.dumps(manifest), imageTag=tag, imageDigest=digest)
        return digest

    first = push("a", "stable")
    task = NIGHTLY_RULE.make(inline, image=tagged)
    push("b", "2")
    succeeded(inline.run("deployService", task.stage(image=tagged.replace("stable", "2"))))
    push("c", "stable")

    succeeded(inline.run("rollbackService", task.stage()))

    definition = inline.aws("ecs").describe_task_definition(taskDefinition=task.task_definitions(inline)[0])
    assert definition["taskDefinition"]["containerDefinitions"][0]["image"].endswith(f"@{first}")


@pytest.mark.parametrize("follows", [False, True])
def test_a_failed_watch_leaves_it_as_it_was(inline, follows):
    task = NIGHTLY_RULE.make(inline, follows=follows)
    before = task.described(inline)
    inline.cloud.hold_alarm(Sides(inline).add_alarm(), "OK")

    trip = once(watching(), lambda: inline.cloud.hold_alarm(ALARM))
    result = inline.run("deployService", task.deploy("1.1", **WATCHED), trip)

    assert (codes(result.errors), result.left_behind) == (["WATCH_FAILED"], [])
    assert (task.described(inline), active(inline)) == (before, [1])


def test_a_rollback_takes_back_a_deploy_that_was_stopped_between_two_targets(inline):
    task = NIGHTLY_RULE.make(inline)
    add_target(inline, "second", *task.task_definitions(inline))
    inline.run("deployService", task.deploy("1.1"), stopping_at(lambda step: isinstance(step, AwaitScheduleAsWritten)))
    assert task.serving(inline) == ["1.1", "1.0"]

    succeeded(inline.run("rollbackService", task.stage()))

    assert task.serving(inline) == ["1.0", "1.0"]


def test_each_family_of_a_rule_is_a_service_and_other_targets_are_left_alone(inline):
    task = NIGHTLY_RULE.make(inline)
    add_target(inline, "tidy", add_job_definition(inline.aws("ecs"), "tidy", "example.com/tidy:7"))
    queue = {"Id": "queue", "Arn": "arn:aws:sqs:us-east-1:123456789012:notes"}
    inline.aws("events").put_targets(Rule=task.name, Targets=[queue])
    before = task.settings(inline)

    [unclear] = inline.run("deployService", task.deploy("1.1")).errors
    succeeded(inline.run("deployService", task.deploy("1.1", service=f"{task.name}.{FAMILY}")))

    assert f"{task.name}.{FAMILY}" in unclear.message and f"{task.name}.tidy" in unclear.message
    assert (task.serving(inline), task.settings(inline)) == (["1.1", "7"], before)


def test_two_schedules_of_one_name_and_family_are_not_guessed_between(inline):
    task = NIGHTLY_SCHEDULE.make(inline)
    replace(task, within="other").make(inline, family=f"{task.name}-family")

    assert codes(inline.run("deployService", task.deploy("1.1")).errors) == ["AMBIGUOUS"]
    assert writes(inline.cloud.calls) == []


@pytest.mark.parametrize(
    ("code", "serves"), [("ConcurrentModificationException", "1.1"), ("ValidationException", "1.0")]
)
def test_a_failure_inside_a_success_is_a_failure(inline, monkeypatch, code, serves):
    from moto.core.responses import ActionResult
    from moto.events.responses import EventsHandler

    task, put_targets = NIGHTLY_RULE.make(inline), EventsHandler.put_targets

    def fail_once(self):
        monkeypatch.setattr(EventsHandler, "put_targets", put_targets)
        entry = {"TargetId": "job", "ErrorCode": code, "ErrorMessage": "No"}
        return ActionResult({"FailedEntryCount": 1, "FailedEntries": [entry]})

    monkeypatch.setattr(EventsHandler, "put_targets", fail_once)
    result = inline.run("deployService", task.deploy("1.1"))

    assert (result.succeeded, task.serving(inline), len(active(inline))) == (
        serves == "1.1",
        [serves],
        1 + result.succeeded,
    )


@pytest.mark.parametrize(("expression", "days_on"), [("cron(0 2 * * ? *)", None), ("rate(2 days)", 4)])
def test_a_past_start_date_that_aws_refuses_changes_no_time_of_firing(inline, expression, days_on):
    start = inline.clock.now().replace(microsecond=0)
    task = NIGHTLY_SCHEDULE.make(inline, ScheduleExpression=expression, StartDate=start)
    inline.clock.sleep(3 * 86400)

    result = succeeded(inline.run("deployService", task.deploy("1.1")))

    assert "START_DATE_CHANGED" in codes(result.warnings)
    assert task.serving(inline) == ["1.1"]
    assert task.described(inline).get("StartDate") == (days_on and start + timedelta(days=days_on))


def test_a_change_that_someone_makes_meanwhile_is_kept(inline):
    task = NIGHTLY_RULE.make(inline)

    def retry_less():
        [target] = task.described(inline)["Targets"]
        inline.aws("events").put_targets(Rule=task.name, Targets=[target | {"Input": "{}"}])

    before_the_write = once(lambda step: isinstance(step, SetScheduledTaskDefinition), retry_less)
    succeeded(inline.run("deployService", task.deploy("1.1"), before_the_write))

    assert (task.serving(inline), task.described(inline)["Targets"][0]["Input"]) == (["1.1"], "{}")


def test_a_role_that_may_run_only_the_old_revision_is_found_out_before_the_schedule_fires(inline):
    task = NIGHTLY_RULE.make(inline)
    add_starting_role(inline.aws("iam"), f"starts-{task.name}", *task.task_definitions(inline))

    [refusal] = inline.run("deployService", task.deploy("1.1")).errors

    assert f"{FAMILY}:*" in refusal.message and writes(inline.cloud.calls) == []
    inline.faults.refuse("iam:SimulatePrincipalPolicy")
    assert "ROLE_NOT_CHECKED" in codes(succeeded(inline.run("deployService", task.deploy("1.1"))).warnings)


@pytest.mark.parametrize("task", SCHEDULED_TASKS, ids=str)
def test_a_task_before_the_deploy_runs_the_new_version_as_the_schedule_would(inline, task):
    succeeded(inline.run("deployService", task.make(inline).deploy("1.1", before=[{"command": ["./check"]}])))

    [started] = started_tasks()
    assert "./check" in str(vars(started)) and task.image("1.1") in str(vars(started))
    assert ("hunter2" in str(vars(started))) == (task.kind != "universal")
    assert "hunter2" not in str([step.to_wire() for step in inline.steps])


def test_variables_are_deployed_unless_its_input_would_overrule_them(inline):
    task = NIGHTLY_RULE.make(inline)
    renamed = {"memory": "512", "containerDefinitions": [{"name": "job", "image": task.image("1.1")}]}

    for fields in ({"setEnv": {"TOKEN": "new"}}, {"taskDefinition": renamed}):
        assert codes(inline.run("deployService", task.stage(**fields)).errors) == ["CONSTRAINT_NOT_MET"]
    succeeded(inline.run("deployService", task.stage(setEnv={"BATCH": "500"})))

    definition = inline.aws("ecs").describe_task_definition(taskDefinition=task.task_definitions(inline)[0])
    assert definition["taskDefinition"]["containerDefinitions"][0]["environment"] == [{"name": "BATCH", "value": "500"}]


def test_a_managed_rule_and_a_schedule_that_is_over_are_refused(inline):
    from moto.events.models import events_backends

    NIGHTLY_RULE.make(inline)
    NIGHTLY_SCHEDULE.make(inline, ScheduleExpression="at(2020-01-01T00:00:00)")
    with inline.cloud.paused():
        events_backends["123456789012"]["us-east-1"].describe_rule(
            NIGHTLY_RULE.name, None
        ).managed_by = "states.amazonaws.com"

    refused = [inline.run("deployService", each.deploy("1.1")).errors for each in (NIGHTLY_RULE, NIGHTLY_SCHEDULE)]

    assert list(map(codes, refused)) == [["UNSUPPORTED"], ["CONSTRAINT_NOT_MET"]]
    assert writes(inline.cloud.calls) == []


@pytest.mark.parametrize(
    ("operation", "fields"),
    [
        ("scaleService", {"desired": 2}),
        ("restartService", {}),
        ("deployService", {"image": NIGHTLY_RULE.image("1.1"), "strategy": "redblack"}),
        ("deployService", {"image": NIGHTLY_RULE.image("1.1"), "shift": {"percentages": [5]}}),
    ],
)
def test_what_needs_capacity_is_refused(inline, operation, fields):
    [refusal] = inline.run(operation, NIGHTLY_RULE.make(inline).stage(**fields)).errors

    assert refusal.code == "UNSUPPORTED" and "scheduled task" in refusal.message
    assert writes(inline.cloud.calls) == []


def test_a_service_of_the_same_name_comes_first_and_costs_no_look_at_the_schedules(inline):
    service = PLAIN_EC2.make(inline)
    task = replace(NIGHTLY_RULE, name=service.name).make(inline)
    inline.settle()

    succeeded(inline.run("deployService", service.deploy("1.1")))
    assert not [call for call in inline.cloud.calls if call.action.startswith(("events:", "scheduler:"))]
    succeeded(inline.run("deployService", task.deploy("1.2", cloudProvider="schedule")))

    assert (service.serving(inline), task.serving(inline)) == (["1.1", "1.1"], ["1.2"])


def test_a_role_that_may_list_no_schedule_is_told_so_of_a_name_that_is_not_found(inline):
    PLAIN_ECS.make(inline)
    task = NIGHTLY_RULE.make(inline)
    inline.faults.refuse("scheduler:*")
    succeeded(inline.run("deployService", task.deploy("1.1", region="us-east-1")))

    result = inline.run("deployService", task.deploy("1.1", service="order-apo"))

    assert codes(result.errors) == ["NOT_FOUND", "ACCESS_DENIED"]
    assert "order-api" in result.errors[0].message


def test_the_commands_find_it_by_its_name_alone(local_stack):
    task = NIGHTLY_RULE.make(local_stack)

    def ran(*words):
        result = cloudops(*words, env=local_stack.environment)
        assert result.code == 0, result.err
        return result.out + result.err

    assert task.name in ran("clusters")
    assert "no task has run it" in ran("deploy", task.name, "--image", task.image("1.1"))
    assert task.serving(local_stack) == ["1.1"]


def test_a_rollback_that_cannot_read_the_record_names_the_denial(inline):
    task = NIGHTLY_RULE.make(inline)
    succeeded(inline.run("deployService", task.deploy("1.1")))
    inline.faults.refuse("ssm:GetParameters")

    assert codes(inline.run("rollbackService", task.stage()).errors) == ["NOT_FOUND", "ACCESS_DENIED"]
