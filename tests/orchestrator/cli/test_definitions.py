"""Task definitions, variables and builds, as people type them and keep them."""

import json

import pytest
import yaml

from orchestrator.cli.sources import source_fields
from orchestrator.errors import Refused
from orchestrator.files.definitions import load_definition
from orchestrator.history.entries import announcement
from runner.identity import Identity
from runner.policy.approval_subjects import covers, shipment_of
from tests.support.cli import cloudops, eventually
from tests.support.definitions import serving_definition, variables_in, written
from tests.support.policy import decide, governed, pending, recorded
from tests.support.runs import start, wait
from tests.support.services import PLAIN_ECS
from tests.support.shop import codes, succeeded

GITHUB = {
    "GITHUB_ACTIONS": "true",
    "GITHUB_SHA": "9fceb02d0ae598e95dc970b74767f19372d61af8",
    "GITHUB_SERVER_URL": "https://github.com",
    "GITHUB_REPOSITORY": "acme/shop",
    "GITHUB_RUN_ID": "7",
}
RUN = "https://github.com/acme/shop/actions/runs/7"


def made(stack):
    PLAIN_ECS.make(stack, size=1)
    eventually(lambda: PLAIN_ECS.serving(stack))


def test_only_variables_are_replaced_and_values_stay_as_they_are_written(tmp_path):
    text = "a: ${ var.db }:5432\nb: ${HOME} $x\nc: True\nd: 1.50\ne: 007\nf:\n"
    (tmp_path / "web.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))

    loaded = load_definition("web.yaml", {"db": 'a", "b": "c'}, tmp_path)

    assert loaded == {"a": 'a", "b": "c:5432', "b": "${HOME} $x", "c": "True", "d": "1.50", "e": "007", "f": None}
    assert [load_definition(each, {}, tmp_path) for each in ("web", "web:7")] == ["web", "web:7"]


@pytest.mark.parametrize(
    ("text", "said"), [("[]", "one task definition"), ('{"image": "{{ must_env `IMAGE` }}"}', "function must_env")]
)
def test_a_file_that_is_no_plain_definition_is_refused(tmp_path, text, said):
    (tmp_path / "web.json").write_text(text)

    with pytest.raises(Refused, match=said):
        load_definition("web.json", {}, tmp_path)


def test_a_path_that_no_file_can_have_is_refused():
    with pytest.raises(Refused, match="Check the path"):
        load_definition("web\0.json", {})


def test_variables_cannot_swell_a_definition_past_a_requests_size():
    with pytest.raises(Refused, match="values come to over 256 KiB"):
        load_definition({"family": "${var.db}" * 300}, {"db": "a" * 1000})


def test_gitlab_supplies_what_neither_the_file_nor_an_option_does(monkeypatch):
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    for name, value in {"GITLAB_CI": "true", "CI_COMMIT_SHA": "abc", "CI_PIPELINE_URL": RUN}.items():
        monkeypatch.setenv(name, value)

    assert source_fields({}, None, None, None) == {"commit": "abc", "link": RUN}
    assert source_fields({"link": "its own"}, "4", "def", None) == {"build": "4", "commit": "def"}


def test_a_yes_to_a_stage_covers_no_other_settings():
    one, same, other = (shipment_of("1", PLAIN_ECS.stage(setEnv={"DB": each}), False) for each in ("db1", "db1", "db2"))

    assert (covers(one, same), covers(one, other), "db1" in one.model_dump_json()) == (True, False, False)


def test_a_job_ships_its_file_and_the_history_says_where_it_came_from(idle_stack, tmp_path):
    stack = idle_stack
    (tmp_path / "web.yaml").write_text(yaml.safe_dump(written(PLAIN_ECS, DB="${var.db}", POOL="${var.pool}")))
    service = PLAIN_ECS.stage(taskDefinition="web.yaml", variables={"pool": 5})
    (tmp_path / "service.json").write_text(json.dumps(service))

    def ran(*words):
        return cloudops(*words, env=stack.environment | GITHUB)

    with stack._worker(governed(database=f"sqlite:///{tmp_path}/h.db")):
        made(stack)
        deploy = ("deploy", "-f", str(tmp_path / "service.json"), "--build", "102", "--set-env", "KEY=a=swordfish")
        unknown = ran(*deploy)
        assert (unknown.code, "${var.db} has no value" in unknown.err, PLAIN_ECS.serving(stack)) == (2, True, ["1.0"])

        shipped = ran(*deploy, "--var", "db=db2", "--unset-env", "PASSWORD")

        assert shipped.code == 0, shipped
        assert variables_in(serving_definition(stack, PLAIN_ECS)) == {"DB": "db2", "POOL": "5", "KEY": "a=swordfish"}
        [row] = recorded(stack, 1)
        assert (row.build, row.commit, row.link) == (102, GITHUB["GITHUB_SHA"], RUN)
        assert f"From: build 102, commit 9fceb02d0ae5, {RUN}" in announcement([row])
        assert "swordfish" not in shipped.out + shipped.err + row.model_dump_json()
        assert f"build 102, commit 9fceb02d0ae5, {RUN}" in ran("versions", PLAIN_ECS.name, "--account", "local").out
        restarted = ran("restart", "-f", str(tmp_path / "service.json"))
        assert (restarted.code, "restarted" in restarted.out.lower()) == (0, True), restarted


def test_an_approver_sees_the_diff_and_a_deployer_of_one_service_gains_no_role(idle_stack):
    stack, dana = idle_stack, Identity(name="dana", verified=True)
    policy = {"services": {PLAIN_ECS.name: {"deployers": ["dana"]}}, "deployers": ["root"], "approvers": ["ana"]}
    definition = written(PLAIN_ECS, DB_HOST="swordfish")
    with stack._worker(governed(**policy)):
        made(stack)
        admin = {"taskRoleArn": "arn:aws:iam::123456789012:role/admin"}
        host = {"volumes": [{"name": "root", "host": {"sourcePath": "/"}}]}
        others = stack.aws("ecs").register_task_definition(**definition | {"family": "billing"})["taskDefinition"]
        for wider in (definition | admin, definition | host, others["taskDefinitionArn"]):
            refused = stack.run("deployService", PLAIN_ECS.stage(taskDefinition=wider), identity=dana)
            assert (codes(refused.errors), refused.changes) == (["NOT_ALLOWED"], [])

        id = start(stack, "deployService", PLAIN_ECS.stage(taskDefinition=definition), identity=dana)
        approval = pending(stack, id)
        assert "DB_HOST: added (value hidden)" in approval.instructions
        assert ("memory: 512 -> 1024" in approval.instructions, "swordfish" in approval.model_dump_json()) == (
            True,
            False,
        )
        decide(stack, approval)
        succeeded(wait(stack, id))
    with stack._worker(governed(**policy | {"approvers": None})):
        stage = PLAIN_ECS.stage(taskDefinition=definition | admin)
        assert codes(stack.run("deployService", stage, identity=dana).errors) == ["NOT_ALLOWED"]
        succeeded(stack.run("deployService", stage, identity=Identity(name="root", verified=True)))
    assert serving_definition(stack, PLAIN_ECS)["taskRoleArn"] == admin["taskRoleArn"]
