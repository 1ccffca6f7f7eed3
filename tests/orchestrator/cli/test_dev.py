"""`cloudops dev` as a real process. With `--aws`, the local cloud stands where AWS would."""

import json
import re
import shutil
import signal
import subprocess
from pathlib import Path

import httpx
from hatchling.builders.wheel import WheelBuilder

from tests.support.cli import CLOUDOPS, cloudops, eventually, finished, process, with_settings
from tests.support.fleet import Inspector
from tests.support.shop import deploy, groups, serving

ROOT = Path(__file__).parents[3]


def snippet(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]


def dev(*arguments, env=None):
    return finished("dev", *arguments, env=env)


def test_a_deploy_on_aws_is_made_once_for_its_id(cloud, tmp_path):
    env = cloud.environment | {"CLOUDOPS_CONFIG": str(tmp_path / "cloudops.toml")}
    assert cloudops("init", "--name", "prod", "--region", "us-east-1", env=env).code == 0
    (request := tmp_path / "deploy.json").write_text(json.dumps(deploy(account="prod")))
    command = ("cloudops", "run", "createServerGroup", "-f", request, "--id", "a", "--json")

    first, again = (dev("--aws", "--", *command, env=env) for _ in "12")

    assert (first.code, again.code, again.json) == (0, 0, first.json), first.err + again.err
    assert "locks are private" in first.err
    assert serving(Inspector(cloud)) == {"shop-main-v000": 2}


def test_unfinished_work_on_aws_is_kept_and_resumed_only_when_asked(cloud, tmp_path):
    env = with_settings(cloud.environment, tmp_path)
    (request := tmp_path / "deploy.json").write_text(json.dumps(deploy()))
    cloud.faults.outage(3600, "autoscaling:CreateAutoScalingGroup")
    start = ("cloudops", "run", "createServerGroup", "-f", request, "--id", "a", "--detach")
    with process("dev", "--aws", "--", *start, env=env, stderr=subprocess.PIPE) as session:
        assert any("Stopping once that ends" in line for line in session.stderr)
        session.send_signal(signal.SIGINT)
        session.wait()
    cloud.faults.clear()

    unasked = dev("--aws", "--", "true", env=env)
    assert (unasked.code, "cloudops dev --aws --yes" in unasked.err, groups(Inspector(cloud))) == (1, True, {})

    assert dev("--aws", "--yes", "--", "cloudops", "wait", "a", env=env).code == 0
    assert serving(Inspector(cloud)) == {"shop-main-v000": 2}


def test_the_console_on_aws_answers_only_to_the_token_of_this_start(cloud, tmp_path):
    env = with_settings(cloud.environment, tmp_path)
    child = ["sh", "-c", 'echo "$CLOUDOPS_DEV_CONSOLE $CLOUDOPS_TOKEN"; cat']
    earlier = dev("--aws", "--", *child, env=env).out.split()[1]
    create = {"request": {"operationType": "createServerGroup", "stageContext": deploy()}}

    with process("dev", "--aws", "--", *child, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as session:
        try:
            url, token = session.stdout.readline().split()
            with httpx.Client(base_url=url, trust_env=False, timeout=120) as http:
                for headers in ({}, {"Authorization": f"Bearer {earlier}"}, {"Accept": "text/html"}):
                    replies = [
                        http.get("/", params={"token": earlier}, headers=headers),
                        http.post("/api/v1/operations", json=create, headers=headers),
                        http.post("/aws/ops", json=[{"createServerGroup": deploy()}], headers=headers),
                        http.post("/console/freeze", data={"account": "local", "reason": "mine"}, headers=headers),
                    ]
                    assert [reply.status_code for reply in replies] == [401] * 4
                assert http.get("/api/v1/runs", headers={"Authorization": f"Bearer {token}"}).json()["runs"] == []
                assert "Services" in http.get("/", params={"token": token}, follow_redirects=True).text
                assert http.post("/console/freeze", data={"account": "local", "reason": "mine"}).status_code == 303
        finally:
            session.communicate("")
    assert groups(Inspector(cloud)) == {}


def test_the_manuals_python_runs_on_a_local_cloud_with_faults(tmp_path):
    (script := tmp_path / "scale.py").write_text(snippet("docs/reference/clients.md", "python"))

    ran = dev("--faults", 0.2, "--seed", 1, "--", CLOUDOPS[0], script)

    assert (ran.code, ran.out) == (0, "SUCCEEDED []\n"), ran.err


def test_the_sample_and_the_console_work_from_a_wheel(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    shutil.unpack_archive(wheel, installed := tmp_path / "installed", "zip")
    check = f"import orchestrator; assert orchestrator.__file__.startswith({str(installed)!r})"
    command = [*CLOUDOPS[:2], f"{check}; {CLOUDOPS[2]}"]
    # A session must never be led to the server that the user's shell names.
    env = {"PYTHONPATH": str(installed), "CLOUDOPS_URL": "http://127.0.0.1:9"}
    child = ["sh", "-c", 'echo "$CLOUDOPS_DEV_CONSOLE [$CLOUDOPS_URL]"; cat']
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}

    with process("dev", "--sample", "--", *child, env=env, command=command, cwd=tmp_path, **pipes) as session:
        try:
            url, cleared = session.stdout.readline().split()
            with httpx.Client(base_url=url, trust_env=False, timeout=120) as http:
                check_sample(http)
        finally:
            session.communicate("")
    assert (cleared, session.returncode) == ("[]", 0)


def check_sample(http):
    def listed(path, key):
        return http.get(f"/api/v1/{path}").json()[key]

    served = {
        (each["cluster"], each["cloudProvider"]) for each in listed("clusters", "serverGroups") if each["healthy"]
    }
    assert served == {("shop-main", "aws"), ("cart-main", "aws"), ("orders-main", "ecs"), ("search-main", "ecs")}
    assert {each["status"] for each in listed("runs", "runs")} == {"SUCCEEDED", "FAILED", "RUNNING"}
    (approval,) = listed("approvals", "approvals")
    for path, words in {
        "/": "5 services",
        "/service?account=local&name=orders-main": "example.com/orders:42",
        "/runs": "Retry failed payments",
        "/run?id=shop-release-41": "<polyline",
        "/approvals": "Promote",
        f"/approval?key={approval['key']}": "Ship it to",
        "/freezes": "The index is being rebuilt",
        "/history.csv": "Queries are queueing",
        "/history": "Queries are queueing",
    }.items():
        page = eventually(lambda path=path, words=words: words in (text := http.get(path).text) and text)
    assert "no history database" not in page
    files = set(re.findall(r'"(/static/[^"]+)"', page))
    assert len(files) >= 4 and all(http.get(each).is_success for each in files)
