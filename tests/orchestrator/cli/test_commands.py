import json
import os
import pty
import re
import signal
import subprocess
import tomllib
from pathlib import Path

import pytest

from orchestrator.client import client as client
from tests.support.cli import cloudops, eventually, process
from tests.support.runs import status, until_doing, wait
from tests.support.shop import deploy, groups, serving, succeeded

ROOT = Path(__file__).parents[3]
EXAMPLE = ROOT / "docs/examples/deploy.yaml"


def test_an_operation_can_be_planned_run_and_looked_up(local_stack):
    def ran(*arguments, **options):
        outcome = cloudops(*arguments, env=local_stack.environment, **options)
        assert outcome.code == 0, outcome
        return outcome

    plan = ran("plan", "-f", EXAMPLE, "--id", "d1", "--json").json["output"]["plan"]
    assert ([write["type"] for write in plan[:2]], groups(local_stack)) == (["launchTemplate", "serverGroup"], {})
    assert ran("plan", "-f", EXAMPLE).out.startswith("PLANNED")
    result = ran(
        "run", "-f", EXAMPLE, "--id", "d1", "--set", "capacity.desired=3", "--reason", "\x1b[2J", "--json"
    ).json
    assert serving(local_stack) == {"shop-main-v000": 3}

    assert ran("wait", "d1", "--json").json == ran("status", "d1", "--json").json["result"] == result
    assert ": \\x1b[2J\nSUCCEEDED" in ran("status", "d1").out
    assert "already ended" in ran("cancel", "d1").out
    assert "shop-main-v000  enabled  2/3/4            3 of 3" in ran("clusters", "shop").out
    assert ran("clusters", "sho", "--json").json["serverGroups"] == []
    eventually(lambda: ran("list", "--since", "12h", "--json").json["operations"][0]["status"] == "SUCCEEDED")
    detached = ran("run", "createServerGroup", "-f", "-", "--detach", stdin=json.dumps(deploy())).out.strip()
    succeeded(wait(local_stack, detached))
    assert cloudops("run", "-f", EXAMPLE, "--set", "account=prod", env=local_stack.environment).code == 2


@pytest.mark.parametrize(
    ("arguments", "code", "fragment"),
    [
        (["run", "-f", EXAMPLE], 5, "Cannot reach Temporal at 127.0.0.1:9"),
        (["run", "-f", "nowhere.yaml"], 2, "Cannot read nowhere.yaml"),
        (["run", "--set", "a=1"], 2, "Name the operation"),
        (["run", "x", "--set", "a"], 2, "KEY=VALUE"),
        (["run", "--wrong"], 2, "No such option"),
        (["list", "--since", "yesterday"], 2, "such as 30m"),
        (["operations", "nope"], 2, "no such operation"),
        (["worker"], 2, "Run `cloudops init`"),
    ],
)
def test_trouble_is_one_line_and_one_document(arguments, code, fragment, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ran = cloudops(*arguments, "--json")
    assert (ran.code, ran.err.count("\n")) == (code, 1)
    assert fragment in ran.err
    assert fragment in ran.json["errors"][0]["message"]


def test_with_no_worker_nothing_is_left_to_start_later(idle_stack, monkeypatch):
    monkeypatch.setattr("orchestrator.client.runs.WORKER_GRACE_SECONDS", 0)
    ran = cloudops("run", "-f", EXAMPLE, "--id", "d1", env=idle_stack.environment)
    assert (ran.code, "Start one with `cloudops worker`" in ran.err) == (5, True)
    assert "nothing with the id" in cloudops("status", "d1", env=idle_stack.environment).err
    elsewhere = cloudops("wait", "d1", env=idle_stack.environment | {"TEMPORAL_NAMESPACE": "nope"})
    assert (elsewhere.code, "TEMPORAL_NAMESPACE" in elsewhere.err) == (5, True)


def test_ctrl_c_leaves_the_operation_running_unless_asked_to_cancel(local_stack):
    def interrupted(*arguments):
        with process(*arguments, env=local_stack.environment, stderr=subprocess.PIPE) as child:
            while "healthy" not in (line := child.stderr.readline()):
                assert line
            child.send_signal(signal.SIGINT)
            return child.stderr.read(), child.wait()

    said, code = interrupted("run", "-f", EXAMPLE, "--id", "d1", "--set", "amiName=shop-unhealthy")
    assert (code, "cloudops cancel d1" in said) == (130, True)
    until_doing(local_stack, "d1", "healthy")

    assert interrupted("wait", "d1", "--cancel-on-signal")[1] == 1
    assert (status(local_stack, "d1").status, groups(local_stack)) == ("CANCELLED", {})


def test_on_a_terminal_a_destructive_run_shows_its_plan_and_asks(local_stack):
    def answering(answer):
        ours, theirs = pty.openpty()
        arguments = ("run", "-f", EXAMPLE, "--set", "strategy=highlander")
        with process(*arguments, env=local_stack.environment, stdin=theirs, stderr=theirs) as child:
            os.close(theirs)
            shown = b""
            while b"[y/N]" not in shown:
                shown += os.read(ours, 4096)
            os.write(ours, answer)
            with pytest.raises(OSError, match=r"Input/output|closed"):
                while os.read(ours, 4096):
                    pass
                raise OSError("closed")
            os.close(ours)
            return shown.decode(), child.wait()

    succeeded(local_stack.run("createServerGroup", deploy()))
    shown, code = answering(b"\n")
    assert ("CANNOT BE UNDONE" in shown, code, list(groups(local_stack))) == (True, 1, ["shop-main-v000"])
    assert (answering(b"y\n")[1], list(groups(local_stack))) == (0, ["shop-main-v001"])


def test_init_writes_the_callers_account_and_never_overwrites(cloud, tmp_path):
    env = cloud.environment | {"CLOUDOPS_CONFIG": str(tmp_path / "c.toml")}
    assert cloudops("init", "--name", "prod", "--region", "us-east-2", env=env).code == 0
    assert cloudops("init", env=env).code == 2
    written = tomllib.loads((tmp_path / "c.toml").read_text())
    assert written == {"accounts": {"prod": {"account_id": "123456789012", "regions": ["us-east-2"]}}}


def test_the_catalogue_gives_fields_schema_and_a_least_privilege_policy():
    [entry] = cloudops("operations", "resizeServerGroup", "--provider", "aws", "--json").json["operations"]
    assert "serverGroupName" in entry["inputSchema"]["properties"]
    assert "Also `asgName`" in cloudops("operations", "resizeServerGroup").out

    def allowed(*arguments):
        statements = cloudops("operations", *arguments, "--iam-policy").json["Statement"]
        return {action: "Condition" in statement for statement in statements for action in statement["Action"]}

    assert allowed("resizeServerGroup", "--provider", "aws") == dict.fromkeys(entry["iamActions"], False)
    assert allowed("--pass-role", "arn:aws:iam::123456789012:role/shop")["iam:PassRole"]
    assert all(
        action.split(":")[1].startswith(("Describe", "Get", "BatchGet", "List")) for action in allowed("--read-only")
    )


@pytest.mark.parametrize("words", ["deploy", "rollback", "dev", "pipeline run"])
def test_help_names_values_and_not_their_python_types(words):
    shown = cloudops(*words.split(), "--help").out
    assert "Options:" in shown
    assert not re.findall(r"<(?:str|int|float|list|path)", shown)
