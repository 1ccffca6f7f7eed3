"""`--standalone` as a real process. The local cloud stands where AWS would."""

import json
import signal
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.cli import cloudops, finished, process, with_settings
from tests.support.fleet import Inspector
from tests.support.services import PLAIN_ECS

TEAM = """
[serve]
url = "http://127.0.0.1:9"
[auth]
issuer = "http://127.0.0.1:9"
client_id = "cloudops"
[accounts.local.policy]
deployers = ["*"]
"""


@pytest.mark.slow
def test_a_deploy_and_its_rollback_need_no_other_process(cloud, tmp_path):
    # The team's own settings, without its secrets. Its server is down.
    env = with_settings(cloud.environment, tmp_path, more=TEAM) | {"CLOUDOPS_URL": "http://127.0.0.1:9"}
    service = PLAIN_ECS.make(aws := Inspector(cloud))

    deployed = finished("deploy", service, "--image", service.image("1.1"), "--standalone", "--json", env=env)

    assert deployed.code == 0, deployed.err
    assert deployed.json["status"] == "SUCCEEDED"
    assert service.serving(aws) == ["1.1", "1.1"]

    assert "accounts at AWS_ENDPOINT_URL (127.0.0.1:" in deployed.err
    assert "REAL AWS" not in deployed.err

    status = finished("--standalone", "status", deployed.json["operationId"], env=env)
    (back,) = [line for line in status.out.splitlines() if line.startswith("To go back")]
    assert back.startswith("To go back: cloudops --standalone rollback ")

    assert finished("--standalone", "rollback", service, env=env).code == 0
    assert service.serving(aws) == ["1.0", "1.0"]


@pytest.mark.slow
def test_a_signal_reaches_the_command_and_its_undo_is_awaited(cloud, tmp_path):
    env = with_settings(cloud.environment, tmp_path)
    service = PLAIN_ECS.make(aws := Inspector(cloud))
    words = ("deploy", service, "--image", service.image("1.1"), "--watch-for", "1h", "--cancel-on-signal", "--json")

    with process(*words, "--standalone", env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as session:
        assert any("watch" in line.lower() for line in session.stderr)
        session.send_signal(signal.SIGTERM)
        out, _ = session.communicate()

    assert (session.returncode, json.loads(out)["status"]) == (1, "CANCELLED")
    assert service.serving(aws) == ["1.0", "1.0"]


@contextmanager
def watching(service, env):
    words = ("deploy", service, "--image", service.image("1.1"), "--watch-for", "1h", "--id", "bad", "--json")
    with process(*words, "--standalone", env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as session:
        assert any("watch" in line.lower() for line in session.stderr)
        yield session


@pytest.mark.slow
def test_a_second_command_joins_the_first_and_the_first_stays_for_it(cloud, tmp_path):
    env = with_settings(cloud.environment, tmp_path)
    service = PLAIN_ECS.make(aws := Inspector(cloud))

    with watching(service, env) as session:
        assert finished("dev", "--aws", "--json", env=env).json["errors"][0]["code"] == "ALREADY_RUNNING"
        back = finished("rollback", service, "--standalone", "--json", env=env)
        out, _ = session.communicate()

    assert (back.code, "Joining the session" in back.err) == (0, True), back.err
    assert (json.loads(out)["status"], service.serving(aws)) == ("CANCELLED", ["1.0", "1.0"])


@pytest.mark.slow
def test_unfinished_work_is_resumed_unasked_only_by_a_command_that_takes_it_over(cloud, tmp_path):
    env = with_settings(cloud.environment, tmp_path)
    service = PLAIN_ECS.make(aws := Inspector(cloud))
    with watching(service, env) as session:
        session.send_signal(signal.SIGTERM)
        assert any("cloudops --standalone cancel bad" in line for line in session.stderr)
        assert any("Stopping once that ends" in line for line in session.stderr)
        session.send_signal(signal.SIGTERM)
        session.communicate()

    other = finished("rollback", "another", "--standalone", "--json", env=env)
    assert other.json["errors"][0]["code"] == "UNFINISHED_WORK"

    assert finished("rollback", service, "--standalone", env=env).code == 0
    assert service.serving(aws) == ["1.0", "1.0"]


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("deploy orders --standalone --imgae x", "USAGE"),
        ("worker --standalone", "USAGE"),
        ("--standalone worker", "USAGE"),
        ("approval list --standalone", "BAD_SETTINGS"),
    ],
)
def test_what_cannot_run_starts_nothing(words, code, tmp_path):
    ran = cloudops(*words.split(), "--json", env={"CLOUDOPS_CONFIG": str(tmp_path / "cloudops.toml")})
    assert (ran.code, ran.json["errors"][0]["code"]) == (2, code)
    assert list(tmp_path.iterdir()) == []


def test_under_dev_it_uses_that_session():
    ran = cloudops("list", "--standalone", "--json", env={"CLOUDOPS_DEV_CONSOLE": "http://127.0.0.1:9"})
    assert ran.json["errors"][0]["code"] == "NO_TEMPORAL"
