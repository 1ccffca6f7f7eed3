"""A settings file of 891918c, with [auth] and a policy, under today's code. `make upgrade` runs this."""

import json
import re
import subprocess
from contextlib import contextmanager

import pytest

from orchestrator import Refused
from orchestrator.local.settings import LOCAL_SETTINGS
from orchestrator.local.temporal_server import free_ports
from runner.approvals.contract import Decision
from tests.support import pipelines, policy
from tests.support.cli import CLOUDOPS, finished, process, with_settings
from tests.support.runs import wait
from tests.support.shop import deploy, serving, succeeded
from tests.support.sign_in import SECRETS, ServerWithSignIn, issuing, whoami
from tests.upgrade.releases import installed, without_newer_keys

# As the release's manual has them. The policy is last, so that a line can be added to it.
TABLES = """
[history]
url = "sqlite:///history.db"

[serve]
url = "http://127.0.0.1:{port}"

[auth]
issuer = "{issuer}"
client_id = "cloudops"

[[auth.github]]
issuer = "{issuer}"
claims = {{repository = "acme/*", ref = "refs/heads/main"}}

[accounts.local.policy]
approvers = ["group:release"]
deployers = ["group:engineers", "github:acme/*"]
"""
CALLERS = ("sam", "dana", "ana", "acme/shop")


@contextmanager
def running(*arguments, env, command=CLOUDOPS):
    with process(
        *arguments, "--json", env=env, command=command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as child:
        assert child.stdout.readline(), "it did not start"
        yield
        child.terminate()
        assert child.wait() == 0


def roles(site):
    return {name: whoami(site, site.token_of(name)).json()["roles"].get("local", []) for name in CALLERS}


def test_the_file_loads_doctor_says_who_has_lost_what_and_its_lines_give_that_back(idle_stack, tmp_path):
    stack, release, (port,) = idle_stack, installed("891918c"), free_ports(0)
    serve = ("serve", "--port", port)
    with issuing() as issuer:
        site = ServerWithSignIn(f"http://127.0.0.1:{port}", issuer)
        env = with_settings(
            stack.environment | SECRETS,
            tmp_path,
            without_newer_keys(LOCAL_SETTINGS),
            more=TABLES.format(port=port, issuer=issuer.url),
        )
        ship = pipelines.stage("2", "deploy", "1", clusters=[deploy(amiName="shop-1.1")])
        request = pipelines.request(pipelines.stage("1", "manualJudgment"), ship)
        (pipeline := tmp_path / "pipeline.json").write_text(json.dumps(request.pipeline))
        (first := tmp_path / "first.json").write_text(json.dumps(deploy()))

        with running("worker", env=env, command=release.cloudops), running(*serve, env=env, command=release.cloudops):
            before, as_dana = roles(site), site.environment("dana")
            for command in (
                ("run", "createServerGroup", "-f", first, "--break-glass", "the first deploy"),
                ("pipeline", "run", pipeline, "--id", "held", "--detach"),
            ):
                assert (ran := finished(*command, env=as_dana, command=release.cloudops)).code == 0, ran.err
            key = policy.pending(stack, "held").key
            policy.recorded(stack, 1)
        assert (before["sam"], before["dana"]) == (["reader"], ["reader", "deployer", "break-glass"])

        with running("worker", env=env), running(*serve, env=env):
            assert whoami(site, as_dana["CLOUDOPS_TOKEN"]).status_code == 401
            deployer = ["reader", "deployer"]
            assert roles(site) == {"sam": [], "dana": deployer, "ana": ["reader", "approver"], "acme/shop": deployer}
            findings = finished("doctor", "--json", env=env).json["findings"]

            decision = Decision(key=key, approved=True, decided_by="x", reason="Staging is clean")
            with pytest.raises(Refused, match="Nobody has requested"):
                stack.call(site.client("sam").decide(decision))
            stack.call(site.client("ana").decide(decision))
            succeeded(wait(stack, "held"))
            assert serving(stack) == {"shop-main-v001": 2}
            earlier, later = policy.recorded(stack, 2)
            assert (earlier.kind, later.approved_by, later.decision_reason) == (
                "break-glass",
                "ana@example.com",
                decision.reason,
            )

        lines = [
            re.search(r"\w+ = \[.*?\]", each["remedy"])[0] for each in findings if each["subject"] == "access to local"
        ]
        assert lines == ['readers = ["*"]', 'break_glass = ["group:engineers", "github:acme/*"]']
        with (tmp_path / "cloudops.toml").open("a") as file:
            file.write("\n".join(lines))
        with running(*serve, env=env):
            assert roles(site) == before
