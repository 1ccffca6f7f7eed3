"""deploy, rollback, scale and task at the command line, on a real Temporal."""

import tomllib
from pathlib import Path

import pytest

from cloud_ops.core.inputs import wire_names
from cloud_ops.operations.service.inputs import DeployServiceInput, ServicesInput
from orchestrator.cli.stages import stage_lines
from orchestrator.files.service_file import DEPLOY_KEYS
from orchestrator.local.settings import LOCAL_SETTINGS
from orchestrator.pipelines.contract import StageView
from tests.support.cli import cloudops, eventually, finished
from tests.support.services import PLAIN_EC2, PLAIN_ECS, Ec2Service

EXAMPLE = Path(__file__).parents[3] / "docs/examples/deploy.yaml"


@pytest.mark.parametrize(
    "setting", ["dockerImageAddress=", "amiName=", "image=repo:2", "imageId=ami-1", "containerToImageMap.web=repo:"]
)
def test_a_setting_that_would_deploy_the_old_image_again_is_refused(setting):
    ran = cloudops("run", "cloneServerGroup", "--set", setting)
    assert (ran.code, setting.partition("=")[0] in ran.err) == (2, True)


def test_the_other_commands_pass_over_every_key_that_only_a_deploy_has():
    own = DeployServiceInput.model_fields.keys() - ServicesInput.model_fields.keys()
    assert {wire_names(DeployServiceInput.model_fields[name])[0] for name in own} == DEPLOY_KEYS


def test_the_account_is_looked_up_and_never_guessed(idle_stack):
    def scale(name, *words):
        ran = cloudops("scale", name, 3, "--plan", *words, env=idle_stack.environment)
        return ran.code, ran.err + ran.out

    PLAIN_EC2.make(idle_stack)
    local = LOCAL_SETTINGS.accounts["local"]
    unreachable = local.model_copy(update={"account_id": "999999999999"})
    with idle_stack._worker(LOCAL_SETTINGS.model_copy(update={"accounts": {"one": local, "two": local}})):
        assert scale("user-api") == (2, "cloudops: one and two each have a user-api. Give --account.\n")
        assert scale("user-apu") == (
            1,
            "cloudops: There is no service user-apu in any account. Did you mean user-api?\n",
        )
        assert scale("user-api", "--account", "")[0] == 2
        assert "size: min 1, desired 2, max 2 -> min 1, desired 3, max 3" in scale("user-api", "--account", "two")[1]
    with idle_stack._worker(LOCAL_SETTINGS.model_copy(update={"accounts": {"one": local, "two": unreachable}})):
        code, said = scale("user-api")
    assert (code, "two/us-east-1" in said, "Give --account" in said) == (1, True, True)


def test_one_file_serves_every_command_and_a_shell_completes_the_name(local_stack, tmp_path):
    def ran(*words, **variables):
        return cloudops(*words, env=local_stack.environment | variables)

    PLAIN_ECS.make(local_stack)
    Ec2Service("order-x", "order-$(reboot)").make(local_stack, size=1)
    file = tmp_path / "service.yaml"
    file.write_text("service: order-api\naccount: local\nbefore: [{command: ['false']}]\n")

    empty, unknown = ran("deploy", "-f", file, "--image", ""), ran("deploy", "-f", file, "--image", "x", "--set", "a=1")
    assert (empty.code, "image is empty" in empty.out, unknown.code, "a is not a field" in unknown.out) == (2, True) * 2
    assert [call for call in local_stack.calls if call.write] == []
    assert "exited with 3" in ran("task", "-f", file, "--", "exit", "3").out
    assert ran("scale", "-f", file, 3, "--json").json["output"]["regions"][0]["capacity"]["desired"] == 3

    asking = {"_CLOUDOPS_COMPLETE": "complete_bash", "COMP_WORDS": "cloudops rollback ord", "COMP_CWORD": "2"}
    assert finished(env=local_stack.environment | asking).out.split() == ["order-api"]


def test_a_long_result_is_condensed_plans_are_not_listed_and_leftovers_can_be_acknowledged(local_stack):
    def ran(*words):
        return cloudops(*words, env=local_stack.environment)

    def left_behind():
        return [each["operationId"] for each in ran("list", "--left-behind", "--json").json["operations"]]

    ran("run", "-f", EXAMPLE)
    ran("plan", "-f", EXAMPLE)
    local_stack.faults.refuse("autoscaling:DeleteAutoScalingGroup")
    failed = ran("run", "-f", EXAMPLE, "--id", "d2", "--set", "strategy=highlander", "--set", "capacity.min=1")
    assert (failed.code, "  local/us-east-1: shop-main-v001, shop-main-v000" in failed.out) == (3, True)
    assert "marks: set" not in failed.out + failed.err
    assert "marks: set" in ran("status", "d2", "--verbose").out

    eventually(lambda: left_behind() == ["d2"])
    assert ("plan " in ran("list").out, "plan " in ran("list", "--plans").out) == (False, True)
    assert ran("acknowledge", "d2", "--reason", "Deleted it by hand").code == 0
    assert (left_behind(), "FAILED, acknowledged by" in ran("list").out) == ([], True)


def test_stages_with_no_name_are_told_apart():
    stages = [StageView(ref_id=ref, name="deploy", type="deploy") for ref in ("east", "west")]
    assert [line.split()[:2] for line in stage_lines(stages)] == [["east", "(deploy)"], ["west", "(deploy)"]]


def test_init_adds_an_account_and_keeps_the_rest_of_the_file(cloud, tmp_path):
    path, before = (
        tmp_path / "c.toml",
        b'# Ours\r\n[accounts.old]\r\naccount_id = "999999999999"\r\nregions = ["eu-west-1"]',
    )
    path.write_bytes(before)
    env = cloud.environment | {"CLOUDOPS_CONFIG": str(path)}

    assert [cloudops("init", "--name", name, env=env).code for name in ("old", "prod", "again")] == [2, 0, 2]

    assert path.read_bytes().startswith(before)
    assert list(tomllib.loads(path.read_text())["accounts"]) == ["old", "prod"]
