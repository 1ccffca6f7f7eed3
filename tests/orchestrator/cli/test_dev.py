"""`cloudops dev` as a real process. With `--aws`, the local cloud stands where AWS would."""

import json
import re
import signal
import subprocess
from pathlib import Path

from tests.support.cli import CLOUDOPS, cloudops, finished, process, with_settings
from tests.support.fleet import Inspector
from tests.support.shop import deploy, groups, serving

ROOT = Path(__file__).parents[3]


def snippet(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]


def dev(*arguments, env=None):
    return finished("dev", *arguments, env=env)


def test_the_readmes_first_real_deploy_is_made_once(cloud, tmp_path):
    env = cloud.environment | {"CLOUDOPS_CONFIG": str(tmp_path / "cloudops.toml")}
    assert cloudops("init", "--name", "prod", "--region", "us-east-1", env=env).code == 0
    subnets = cloud.client("ec2").describe_subnets(Filters=[{"Name": "tag-key", "Values": ["immutable_metadata"]}])
    [image] = cloud.client("ec2").describe_images(Filters=[{"Name": "name", "Values": ["shop-1.0"]}])["Images"]
    ours = {
        "ami-0123456789abcdef0": image["ImageId"],
        "subnet-0aaa, subnet-0bbb": ", ".join(each["SubnetId"] for each in subnets["Subnets"]),
        "securityGroups: [hello]": "securityGroups: [shop]",
        "targetGroups: [hello]": "targetGroups: [shop-main]",
    }
    (hello := tmp_path / "hello.yaml").write_text(
        re.sub("|".join(map(re.escape, ours)), lambda found: ours[found[0]], snippet("README.md", "yaml"))
    )

    first, again = (dev("--aws", "--", "cloudops", "run", "-f", hello, "--id", "a", "--json", env=env) for _ in "12")

    assert (first.code, again.code, again.json) == (0, 0, first.json), first.err + again.err
    assert "locks are private" in first.err
    assert serving(Inspector(cloud)) == {"hello-v000": 2}


def test_unfinished_work_on_aws_is_kept_and_resumed_only_when_asked(cloud, tmp_path):
    env = with_settings(cloud.environment, tmp_path)
    (request := tmp_path / "deploy.json").write_text(json.dumps(deploy()))
    cloud.faults.outage(3600, "autoscaling:CreateAutoScalingGroup")
    start = ("cloudops", "run", "createServerGroup", "-f", request, "--id", "a", "--detach")
    with process("dev", "--aws", "--", *start, env=env, stderr=subprocess.PIPE) as session:
        assert any("Stopping once that ends" in line for line in session.stderr)
        assert dev("--aws", "--", "true", env=env).code == 2
        session.send_signal(signal.SIGINT)
        session.wait()
    cloud.faults.clear()

    unasked = dev("--aws", "--", "true", env=env)
    assert (unasked.code, "Pass --yes" in unasked.err, groups(Inspector(cloud))) == (1, True, {})

    assert dev("--aws", "--yes", "--", "cloudops", "wait", "a", env=env).code == 0
    assert serving(Inspector(cloud)) == {"shop-main-v000": 2}


def test_the_manuals_python_runs_on_a_local_cloud_with_faults(tmp_path):
    (script := tmp_path / "resize.py").write_text(snippet("docs/cli.md", "python"))
    commands = f"cloudops run -f '{ROOT}/docs/examples/deploy.yaml' >&2 && '{CLOUDOPS[0]}' '{script}'"

    ran = dev("--faults", 0.2, "--seed", 1, "--", "sh", "-c", commands)

    assert (ran.code, ran.out) == (0, "SUCCEEDED []\n"), ran.err


def test_the_sample_has_something_of_each_kind_and_the_console_is_served(tmp_path):
    asks = ("clusters", "list", "approval list", "freeze", "history")
    commands = " && ".join(f"cloudops {each} --json > '{tmp_path}/{each}'" for each in asks)
    fetch = "import os, urllib.request as web; web.urlopen(os.environ['CLOUDOPS_DEV_CONSOLE'] + '/openapi.json')"
    # A session must never be led to the server that the user's shell names.
    env = {"CLOUDOPS_URL": "http://127.0.0.1:9"}

    ran = dev("--sample", "--", "sh", "-c", f'{commands} && "{CLOUDOPS[0]}" -c "{fetch}"', env=env)

    assert ran.code == 0, ran.err
    clusters, runs, approvals, freezes, history = (json.loads((tmp_path / each).read_text()) for each in asks)
    served = {(each["cluster"], each["cloudProvider"]) for each in clusters["serverGroups"] if each["healthy"]}
    assert served == {("shop-main", "aws"), ("cart-main", "aws"), ("orders-main", "ecs"), ("search-main", "ecs")}
    assert {each["status"] for each in runs["operations"]} == {"SUCCEEDED", "FAILED", "RUNNING"}
    assert (len(approvals["approvals"]), len(freezes["freezes"]), history["reachesBackTo"]) == (1, 1, None)
