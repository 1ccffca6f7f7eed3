import ast
import os
import subprocess
import sys
from pathlib import Path

import cloud_ops
import providers
from tests.support.cli import process, with_settings
from tests.support.shop import codes, deploy, groups, succeeded, target

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "docs/examples/instance-lifetime"


def test_the_example_is_short_and_imports_only_public_names():
    source = (PACKAGE / "instance_lifetime.py").read_text()
    public = {module.__name__: set(module.__all__) for module in (cloud_ops, providers)}
    imports = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ImportFrom)]

    assert len(source.splitlines()) < 60
    assert [{name.name for name in each.names} - public[each.module] for each in imports] == [set(), set()]


def test_a_worker_finds_the_installed_example_and_plans_runs_and_undoes_it(idle_stack, tmp_path):
    offline = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--disable-pip-version-check"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, "--target", tmp_path / "site", PACKAGE], check=True
    )
    env = with_settings(idle_stack.environment, tmp_path) | {"PYTHONPATH": f"{tmp_path / 'site'}{os.pathsep}{ROOT}"}

    def limit(days, **flags):
        return idle_stack.run("limitInstanceLifetime", target("shop-main-v000", days=days), **flags)

    def lifetime():
        return groups(idle_stack)["shop-main-v000"].get("MaxInstanceLifetime")

    with process("worker", env=env, stderr=subprocess.DEVNULL):
        assert codes(limit(7).errors) == ["NOT_FOUND"]
        succeeded(idle_stack.run("createServerGroup", deploy()))
        assert (len(succeeded(limit(7, plan=True)).output["plan"]), lifetime()) == (1, None)

        idle_stack.faults.inject("lost_reply", "autoscaling:UpdateAutoScalingGroup")
        assert (len(succeeded(limit(7)).changes), lifetime()) == (1, 7 * 24 * 3600)

        idle_stack.faults.refuse("autoscaling:DescribeAutoScalingGroups", call=2, times=1)
        assert (len(limit(1).rolled_back), lifetime()) == (1, 7 * 24 * 3600)
