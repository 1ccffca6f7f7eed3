import json
import signal
import subprocess

import pytest

from tests.orchestrator.conformance.test_probes import account_contents
from tests.support.cli import cloudops, eventually, process, with_settings

PLACE = ["--account", "local", "--region", "us-east-1", "--image", "shop-1.0"]


def test_it_creates_nothing_until_it_is_told_to(cloud, tmp_path):
    ran = cloudops("conformance", *PLACE, env=with_settings(cloud.environment, tmp_path))

    assert ran.code == 2 and "a VPC" in ran.err and "--yes" in ran.err
    assert cloud.calls == []


def test_an_account_with_a_policy_is_no_sandbox(cloud, tmp_path):
    env = with_settings(cloud.environment, tmp_path, more='[accounts.local.policy]\napprovers = ["ana@example.com"]\n')

    ran = cloudops("conformance", *PLACE, "--yes", env=env)

    assert ran.code == 2 and "has a policy" in ran.err
    assert cloud.calls == []


@pytest.mark.slow
def test_ctrl_c_in_a_deploy_cleans_up_and_still_reports(cloud, tmp_path):
    before, report = account_contents(cloud.client), tmp_path / "report.json"
    probes = ["--only", "template-tokens", "--only", "ec2-release", "--only", "ecs-release"]
    held = cloud.faults.hold("autoscaling:SuspendProcesses")
    env = with_settings(cloud.environment, tmp_path)

    with process("conformance", *PLACE, *probes, "--yes", "--report", report, env=env, stderr=subprocess.PIPE) as child:
        eventually(lambda: len(cloud.client("autoscaling").describe_auto_scaling_groups()["AutoScalingGroups"]) == 2)
        child.send_signal(signal.SIGINT)
        assert any("Cleaning up" in line for line in child.stderr)
        held.release()
        assert child.wait(120) == 1

    verdicts = [each["verdict"] for each in json.loads(report.read_text())["probes"]]
    assert verdicts == ["holds", "inconclusive", "inconclusive"]
    assert account_contents(cloud.client) == before
