"""A deploy ships a whole task definition, or changes variables."""

import json

import pytest

from tests.sequences.model import SETTINGS, Version
from tests.support.definitions import described, serving_definition, variables_in, written
from tests.support.delivery import ALARM, once, watching
from tests.support.services import EAST, NUMBERED_ECS, PLAIN_EC2, PLAIN_ECS, started_tasks
from tests.support.shop import codes, succeeded
from tests.support.twins import SHIFT, Shifted

FAMILY = f"{PLAIN_ECS.name}-family"
both = pytest.mark.parametrize("service", [PLAIN_ECS, NUMBERED_ECS], ids=str)


def deploy(inline, service=PLAIN_ECS, *before_step, plan=False, **fields):
    inline.settle()
    result = inline.run("deployService", service.stage(**fields), *before_step, plan=plan)
    inline.settle()
    return result


def details(plan):
    return [each["detail"] for each in succeeded(plan).output.get("differences", [])]


def terraform_registers(inline, **variables):
    definition = written(PLAIN_ECS, "1.0", **variables) | {"family": FAMILY}
    return inline.aws("ecs").register_task_definition(**definition)["taskDefinition"]["revision"]


@both
def test_a_definition_ships_as_it_is_in_the_family_and_a_rollback_brings_the_old_one_back(inline, service):
    before = serving_definition(inline, service.make(inline))
    definition = written(service, DB_HOST="db2")

    succeeded(deploy(inline, service, taskDefinition=definition))

    assert serving_definition(inline, service) == definition | {"family": f"{service}-family"}
    assert service.serving(inline) == ["1.1", "1.1"]
    succeeded(inline.run("rollbackService", service.stage()))
    assert service.serving(inline) == ["1.0", "1.0"]
    assert service is NUMBERED_ECS or serving_definition(inline, service) == before


def test_what_aws_prints_is_taken_with_its_tags_and_without_its_nulls(inline):
    PLAIN_ECS.make(inline)
    definition = written(PLAIN_ECS)
    printed = json.loads(json.dumps(definition)) | {"revision": 7, "status": "ACTIVE", "pidMode": None, "cpu": 256}
    printed["containerDefinitions"][0] |= {
        "links": None,
        "user": "",
        "repositoryCredentials": {"credentialsParameter": ""},
    }

    succeeded(deploy(inline, taskDefinition={"tags": printed.pop("tags"), "taskDefinition": printed}))

    assert serving_definition(inline, PLAIN_ECS) == definition | {"family": FAMILY}


@pytest.mark.parametrize("image", ["example.com/order-api:old", "<IMAGE>", None])
def test_an_image_amends_a_definition(inline, image):
    definition = written(PLAIN_ECS.make(inline))
    definition["containerDefinitions"][0]["image"] = image

    succeeded(deploy(inline, taskDefinition=definition, image=PLAIN_ECS.image("1.2")))

    assert serving_definition(inline, PLAIN_ECS) == written(PLAIN_ECS, "1.2") | {"family": FAMILY}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"enviroment": []}, "containerDefinitions.0.enviroment is not a field"),
        ({"image": "<IMAGE>"}, "no image for web"),
        ({"name": "app"}, "port 8080 of the container web"),
        ({"command": "hunter2"}, "command should be of type list"),
        ({"command": ["${var.mode}"]}, "${var.mode} has no value"),
    ],
)
def test_a_wrong_definition_is_refused_before_its_migration(inline, change, named):
    definition = written(PLAIN_ECS.make(inline))
    definition["containerDefinitions"][0] |= change

    [error] = deploy(inline, taskDefinition=definition, before=[{"command": ["./migrate"]}]).errors

    assert (error.code, named in error.message, "hunter2" in error.message) == ("INVALID_INPUT", True, False)
    assert (
        started_tasks(),
        len(inline.aws("ecs").list_task_definitions(familyPrefix=FAMILY)["taskDefinitionArns"]),
    ) == ([], 1)


def test_a_migration_runs_on_the_new_definition(inline):
    definition = written(PLAIN_ECS.make(inline), DB_HOST="${var.db}")

    succeeded(deploy(inline, taskDefinition=definition, variables={"db": "db2"}, before=[{"command": ["./migrate"]}]))

    assert len(started_tasks()) == 1
    ran = described(inline, f"{FAMILY}-task:1")
    assert (variables_in(ran)["DB_HOST"], ran["memory"]) == ("db2", "1024")
    assert variables_in(serving_definition(inline, PLAIN_ECS))["DB_HOST"] == "db2"


def test_a_plan_shows_each_field_and_no_value_that_may_be_a_secret(inline):
    definition = written(NUMBERED_ECS.make(inline), DB_HOST="db2", PASSWORD="swordfish", EMPTY="")

    plan = deploy(inline, NUMBERED_ECS, taskDefinition=definition, plan=True)

    assert {
        "image: example.com/cart-main:1.0 -> example.com/cart-main:1.1",
        "containers.web.environment.DB_HOST: added (value hidden)",
        "containers.web.environment.EMPTY: added (value hidden)",
        "containers.web.environment.PASSWORD: changed (value hidden)",
        "containers.web.logConfiguration.logDriver: awslogs -> none",
        "memory: 512 -> 1024",
    } <= set(details(plan))
    assert not any(secret in plan.model_dump_json() for secret in ("swordfish", "hunter2", "db2"))


def test_what_ecs_fills_in_is_no_difference(inline):
    PLAIN_ECS.make(inline)
    short = written(PLAIN_ECS, "1.1@sha256:" + "a" * 64) | {"memory": "1 GB"}
    short["containerDefinitions"][0]["portMappings"] = [{"containerPort": 8080}]
    filled = written(PLAIN_ECS, "1.1@sha256:" + "a" * 64)
    filled["containerDefinitions"][0] |= {"cpu": 0, "essential": True, "mountPoints": [], "volumesFrom": []}
    succeeded(deploy(inline, taskDefinition=filled))

    again = succeeded(deploy(inline, taskDefinition=short))

    assert (codes(again.warnings), again.changes) == (["NOTHING_CHANGED"], [])


@both
def test_variables_change_with_no_image(inline, service):
    before = serving_definition(inline, service.make(inline))

    result = succeeded(deploy(inline, service, setEnv={"DB_HOST": "db2", "WORKERS": 4}, unsetEnv=["PASSWORD", "TYPO"]))

    before["containerDefinitions"][-1]["environment"] = [
        {"name": "DB_HOST", "value": "db2"},
        {"name": "WORKERS", "value": "4"},
    ]
    assert serving_definition(inline, service) == before
    assert [each.message for each in result.warnings if each.code == "NOT_SET"] == [
        f"{service} in local/{EAST} has no variable TYPO to remove. For a sidecar's, add --container."
    ]


def test_settings_that_failed_their_watch_are_undone_and_known_bad(inline):
    before = serving_definition(inline, PLAIN_ECS.make(inline))
    inline.aws("cloudwatch").put_metric_alarm(
        AlarmName=ALARM, Namespace="shop", MetricName="errors", Statistic="Sum", Period=60,
        EvaluationPeriods=1, Threshold=1, ComparisonOperator="GreaterThanThreshold",
    )  # fmt: skip
    inline.cloud.hold_alarm(ALARM, "OK", EAST)
    fires = once(watching(), lambda: inline.cloud.hold_alarm(ALARM, "ALARM", EAST))
    bad = {"taskDefinition": written(PLAIN_ECS, "1.0", DB_HOST="wrong")}

    tripped = deploy(inline, PLAIN_ECS, fires, watch={"alarms": [ALARM], "duration": "15m"}, **bad)

    assert (codes(tripped.errors), serving_definition(inline, PLAIN_ECS)) == (["WATCH_FAILED"], before)
    assert codes(deploy(inline, **bad).errors) == ["KNOWN_BAD"]
    failed = succeeded(inline.run("listVersions", PLAIN_ECS.stage())).output["versions"][0]
    assert (failed["status"], failed["reference"]) == ("failed", f"{FAMILY}:2")
    assert "KNOWN_BAD" not in codes(succeeded(deploy(inline, setEnv={"DB_HOST": "right"})).warnings)


def test_a_shift_tries_the_new_variables_on_its_twin_and_then_ships_them(inline):
    subject, seen = Shifted(inline, "plain-ecs"), []
    look = once(watching(), lambda: seen.extend(subject.serving()))

    succeeded(subject.run("deployService", look, setEnv={"SETTING": SETTINGS[1]}, shift=SHIFT))

    new = str(Version("1.0", SETTINGS[1]))
    assert seen == sorted(["1.0", new])
    subject.ends_with(new)


def test_a_rollback_takes_back_a_variable(inline):
    before = serving_definition(inline, PLAIN_ECS.make(inline))
    succeeded(deploy(inline, setEnv={"DB_HOST": "db2"}))

    succeeded(inline.run("rollbackService", PLAIN_ECS.stage()))

    assert serving_definition(inline, PLAIN_ECS) == before


def test_a_revision_that_never_ran_is_mentioned_until_it_is_shipped(inline):
    PLAIN_ECS.make(inline)
    revision = terraform_registers(inline, DB_HOST="db2")

    for version in ("1.1", "1.2"):
        [warning] = succeeded(deploy(inline, image=PLAIN_ECS.image(version))).warnings
        assert warning.message.endswith(f"--task-definition {FAMILY}:{revision} --image {PLAIN_ECS.image(version)}")
    succeeded(deploy(inline, taskDefinition=FAMILY, image=PLAIN_ECS.image("1.2"), setEnv={"MORE": "1"}))

    assert serving_definition(inline, PLAIN_ECS) == written(PLAIN_ECS, "1.2", DB_HOST="db2", MORE="1") | {
        "family": FAMILY
    }
    assert succeeded(deploy(inline, image=PLAIN_ECS.image("1.3"))).warnings == []


@pytest.mark.parametrize(
    ("service", "fields", "code"),
    [
        (PLAIN_EC2, {"setEnv": {"A": "b"}}, "INVALID_INPUT"),
        (PLAIN_ECS, {}, "INVALID_INPUT"),
        (PLAIN_ECS, {"taskDefinition": "ecs/web.json"}, "INVALID_INPUT"),
        (PLAIN_ECS, {"setEnv": {"A": "b"}, "container": "nobody"}, "INVALID_INPUT"),
        (PLAIN_ECS, {"taskDefinition": f"{FAMILY}:9"}, "NOT_FOUND"),
    ],
)
def test_what_cannot_be_shipped_changes_nothing(inline, service, fields, code):
    result = deploy(inline, service.make(inline), **fields)

    assert (set(codes(result.errors)), result.changes) == ({code}, [])
