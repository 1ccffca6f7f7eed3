"""Work that an earlier release began is finished by today's code. `make upgrade` runs these."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest

from providers.settings import Timing
from tests.support import pipelines
from tests.support.cli import CLOUDOPS, eventually, finished, process, timed, with_settings
from tests.support.fleet import Inspector
from tests.support.provider_ecs import Ecs
from tests.support.runs import status, wait
from tests.support.services import SERVICES
from tests.support.shop import codes, deploy, groups, serving, size, succeeded, target, templates
from tests.upgrade.releases import PLUGIN, RELEASES, ROOT, installed, without_newer_keys

EAST_2 = {"availabilityZones": {"us-east-2": ["us-east-2a"]}}
# A key at its default is left out of the settings file. A release refuses a key that it does not know.
FIRST_RELEASES_KEYS_ONLY = Timing().model_dump(
    include={"wait_heartbeat_seconds", "weight_delay_seconds", "metric_delay_seconds"}
)


@pytest.fixture(scope="module", params=RELEASES.values())
def release(request):
    return installed(request.param)


@pytest.fixture(scope="module")
def with_plugin(release, tmp_path_factory):
    """The variables that give today's code the release's example plugin."""
    site = tmp_path_factory.mktemp("plugin")
    offline = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--disable-pip-version-check"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, "--target", site, release.source / PLUGIN], check=True
    )
    return {"PYTHONPATH": f"{site}{os.pathsep}{ROOT}"}


class CommandLine:
    def __init__(self, command, env, folder):
        self._command, self._env, self._folder = command, env, folder

    def __call__(self, *arguments):
        ran = finished(*arguments, env=self._env, command=self._command)
        assert ran.code == 0, ran.out + ran.err
        return ran

    def file(self, name, document):
        (path := self._folder / f"{name}.json").write_text(json.dumps(document))
        return path

    def start(self, id, operation_type, stage_context):
        self("run", operation_type, "-f", self.file(id, stage_context), "--id", id, "--detach")


def retrying(stack, id):
    eventually(lambda: (activity := status(stack, id).activity) and activity.last_error)


def queued(stack, id, behind):
    eventually(lambda: (progress := status(stack, id).progress) and progress.waiting_for == behind)


def begin_work(stack, old):
    """Leaves two deploys and an undo half done, a lock queue, a pipeline at its approval, and one behind it."""
    ecs = Ecs(stack, "ecs")
    for id, first in (("first", deploy()), ("first-ecs", ecs.deploy())):
        old.start(id, "createServerGroup", first)
        succeeded(wait(stack, id))
    for action in ("elasticloadbalancing:DeregisterTargets", "ecs:UpdateService", "autoscaling:DeleteAutoScalingGroup"):
        stack.faults.outage(3600, action)
    old.start("deploy", "createServerGroup", deploy(amiName="shop-1.1"))
    old.start("deploy-ecs", "createServerGroup", ecs.deploy("1.1"))
    old.start(
        "undoing",
        "createServerGroup",
        deploy(stack="bad", targetGroups=[], strategy="")
        | {"loadBalancers": ["shop-classic"], "amiName": "shop-unhealthy", "stageTimeoutMs": 500},
    )
    for id in ("deploy", "deploy-ecs", "undoing"):
        retrying(stack, id)
    old.start("resize", "resizeServerGroup", target("shop-main-v001", capacity={"desired": 3}))
    queued(stack, "resize", behind="deploy")
    old.start("plugin", "limitInstanceLifetime", target("shop-main-v001", days=7))
    queued(stack, "plugin", behind="deploy")

    header = {"application": "shop", "name": "ship", "limitConcurrent": True, "keepWaitingPipelines": True}
    gate = pipelines.stage("gate", "manualJudgment", approvalKey="ship")
    ship = pipelines.stage("ship", "deploy", "gate", clusters=[deploy(**EAST_2)])
    old("pipeline", "run", old.file("gated", header | {"stages": [gate, ship]}), "--id", "gated", "--detach")
    eventually(lambda: "ship" in old("approval", "list").out)
    old("pipeline", "run", old.file("next", header | {"stages": [pipelines.wait("w")]}), "--id", "next", "--detach")
    queued(stack, "next", behind="gated")


def test_todays_worker_finishes_what_the_release_began(release, with_plugin, idle_stack, tmp_path):
    stack = idle_stack
    env = with_settings(stack.environment, tmp_path, timed(heartbeat_seconds=4, **FIRST_RELEASES_KEYS_ONLY))
    old, today = (CommandLine(each, env, tmp_path) for each in (release.cloudops, CLOUDOPS))
    with process("worker", env=env, command=release.cloudops, stderr=subprocess.DEVNULL) as worker:
        begin_work(stack, old)
        worker.terminate()
        assert worker.wait() == 0
    stack.faults.clear()

    with process("worker", env=env | with_plugin, stderr=subprocess.DEVNULL):
        today("approval", "approve", "ship", "--as", "alice")
        for id in ("deploy", "deploy-ecs", "resize", "plugin", "gated", "next"):
            succeeded(wait(stack, id))
        undone = wait(stack, "undoing")
        assert (undone.status, undone.left_behind) == ("FAILED", [])

        assert serving(stack) == {"shop-main-v001": 3}
        assert groups(stack)["shop-main-v001"]["MaxInstanceLifetime"] == 7 * 24 * 3600
        assert (
            sorted(groups(stack)) == [name[:-13] for name in templates(stack)] == ["shop-main-v000", "shop-main-v001"]
        )
        assert serving(stack, "us-east-2") == {"shop-main-v000": 2}
        assert Ecs(stack, "ecs").serving() == {"shop-ecs-v001": 2}

        assert today("status", "deploy", "--json").json["status"] == "SUCCEEDED"
        assert "gated" in today("list", "--since", "1h").out
        today("rollback", "shop-main", "--region", "us-east-1")
        assert list(serving(stack)) == ["shop-main-v000"]

        manual = (release.source / "docs/cli.md").read_text()
        program = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1].replace('"desired": 3', '"desired": 4')
        assert finished("-c", program, env=env, command=[sys.executable]).out.startswith("SUCCEEDED")
        assert size(groups(stack)["shop-main-v000"])[1] == 4


def test_services_that_the_second_release_deployed_roll_back_rightly(idle_stack, tmp_path):
    stack, release = idle_stack, installed(RELEASES[2])
    env = with_settings(stack.environment, tmp_path, without_newer_keys(timed()))
    old = CommandLine(release.cloudops, env, tmp_path)
    with process("worker", env=env, command=release.cloudops, stderr=subprocess.DEVNULL) as worker:
        for service in SERVICES:
            service.make(stack, size=1)
        eventually(lambda: all(service.serving(stack) for service in SERVICES))
        for version in ("1.1", "1.2"):
            for service in SERVICES:
                old.start(f"{service}-{version}", "deployService", service.deploy(version))
            for service in SERVICES:
                succeeded(wait(stack, f"{service}-{version}"))
        worker.terminate()
        assert worker.wait() == 0

    with stack._worker():
        for service in SERVICES:
            succeeded(stack.run("rollbackService", service.stage()))
            assert codes(stack.run("rollbackService", service.stage()).errors) == ["ALREADY_ROLLED_BACK"]
            assert (str(service), service.serving(stack)) == (str(service), ["1.1"])
            succeeded(stack.run("rollbackService", service.stage(further=True)))
            assert (str(service), service.serving(stack)) == (str(service), ["1.0"])


def test_todays_dev_resumes_from_the_releases_database(release, cloud, tmp_path):
    env = with_settings(cloud.environment, tmp_path, timed(**FIRST_RELEASES_KEYS_ONLY))
    (request := tmp_path / "deploy.json").write_text(json.dumps(deploy()))
    cloud.faults.outage(3600, "autoscaling:CreateAutoScalingGroup")
    start = (*release.cloudops, "run", "createServerGroup", "-f", request, "--id", "a", "--detach")
    with process("dev", "--aws", "--", *start, env=env, command=release.cloudops, stderr=subprocess.PIPE) as session:
        assert any("Stopping once that ends" in line for line in session.stderr)
        eventually(lambda: templates(Inspector(cloud)))
        session.send_signal(signal.SIGINT)
        session.wait()
    cloud.faults.clear()

    resumed = finished("dev", "--aws", "--yes", "--", "cloudops", "wait", "a", env=env)

    assert resumed.code == 0, resumed.err
    assert serving(Inspector(cloud)) == {"shop-main-v000": 2}


def test_a_missing_history_is_a_failure_that_says_so():
    with pytest.raises(LookupError, match="not in git's history"):
        installed("0" * 40)
