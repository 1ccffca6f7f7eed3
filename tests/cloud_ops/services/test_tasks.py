"""One-off tasks, alone and ahead of a deploy."""

import pytest
from moto.ecs.models import ecs_backends

from cloud_ops.runtime import Interrupted
from providers.local.patches.ecs_one_off_tasks import one_off_tasks
from providers.local.seed import ACCOUNT_ID
from tests.support.inline import INLINE_SETTINGS
from tests.support.provider_ecs import Ecs
from tests.support.services import EAST, OTHER, PLAIN_ECS
from tests.support.shop import codes, succeeded


def started(region=EAST):
    return one_off_tasks(ecs_backends[ACCOUNT_ID][region])


def test_a_task_has_the_services_settings_and_only_its_main_container_is_judged(inline, made):
    service = made(PLAIN_ECS).groups(inline)["order-api"]

    result = succeeded(inline.run("runTask", PLAIN_ECS.deploy("1.1", command=["./migrate", "--password=hunter2"])))

    [task] = started()
    assert task.request["networkConfiguration"] == service["networkConfiguration"]
    assert {each["name"]: (each["image"], each["exitCode"]) for each in task.raw["containers"]} == {
        "agent": ("example.com/agent:7", 143),
        "web": (PLAIN_ECS.image("1.1"), 0),
    }
    assert (Ecs(inline).revisions(), PLAIN_ECS.serving(inline)) == (["order-api-family:1"], ["1.0"] * 2)
    assert "hunter2" not in result.model_dump_json()


@pytest.mark.parametrize(("allowed", "log"), [(False, []), (True, ["$ exit 3", "exited with 3"])])
def test_a_failed_migration_deploys_nothing_and_its_log_is_quoted_only_where_allowed(inline, made, allowed, log):
    account = INLINE_SETTINGS.accounts["local"].model_copy(update={"logs_in_results": allowed})
    inline.settings = INLINE_SETTINGS.model_copy(update={"accounts": {"local": account}})
    before = [{"command": ["exit 3"]}, {"command": ["never"]}]

    result = inline.run("deployService", made(PLAIN_ECS).deploy("1.1", before=before))

    [task] = result.output["tasks"]
    assert (result.exit_code, codes(result.errors), task["exitCode"], task["log"]) == (1, ["TASK_FAILED"], 3, log)
    assert task["logCommand"] in result.errors[0].message
    assert (len(started()), Ecs(inline).revisions()) == (1, ["order-api-family:1"])
    assert (result.output["regions"][0]["status"], PLAIN_ECS.serving(inline)) == ("notStarted", ["1.0"] * 2)


def test_a_task_that_cannot_start_fails_with_the_reason(inline, made):
    result = inline.run("runTask", made(PLAIN_ECS).deploy("unlaunchable", command=["x"]))
    assert (codes(result.errors), "CannotPullContainerError" in result.errors[0].message) == (["TASK_FAILED"], True)


def test_a_migration_runs_once_for_all_regions_and_a_lone_task_needs_one(inline, made):
    made(PLAIN_ECS, EAST, OTHER)
    assert codes(inline.run("runTask", PLAIN_ECS.stage(command=["x"])).errors) == ["AMBIGUOUS"]

    succeeded(inline.run("deployService", PLAIN_ECS.deploy("1.1", regions=[OTHER, EAST], before=[{"command": ["x"]}])))

    assert (len(started(OTHER)), len(started(EAST))) == (1, 0)


@pytest.mark.parametrize("ending", ["CANCELLED", "TIMED_OUT"])
def test_a_task_is_stopped_if_the_run_is_cancelled_or_out_of_time(inline, made, ending):
    def cancel(runtime, step):
        if ending == "CANCELLED" and type(step).__name__ == "AwaitEcsTaskEnded":
            runtime.interruption = Interrupted()

    result = inline.run("runTask", made(PLAIN_ECS).stage(command=["sleep 9000"], stageTimeoutMs=60_000), cancel)

    assert (codes(result.errors), codes(result.warnings)) == ([ending], ["TASK_INTERRUPTED"])
    assert [(task.raw["lastStatus"], task.raw["stopCode"]) for task in started()] == [("STOPPED", "UserInitiated")]
