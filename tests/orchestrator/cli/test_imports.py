"""A command loads only what it needs. Each probe is a fresh process, which reports its modules as it ends."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import get_type_hints

import pytest

from orchestrator.cli import catalogue, commands
from orchestrator.client import client
from orchestrator.client.transport import CALLS
from tests.support.cli import cloudops

OURS = ("orchestrator", "runner", "cloud_ops", "providers")
NO_CLIENT_NEEDS = {
    *("boto3", "botocore", "moto", "fastapi", "uvicorn", "sqlalchemy", "rattler", "lark", "ruamel", "yaml"),
    *("rapidfuzz", "rich", "cloud_ops.targets"),
}
ENGINE = {"cloud_ops.core.context", "cloud_ops.release.model", "providers.steps", "runner.settings"}
# These run the engine's own checks in the client.
CHECK_BY_THEMSELVES = {"doctor", "route"}


def loaded_by(code, *arguments, **env):
    names = "[name for name, module in sys.modules.items() if module]"
    report = f"import atexit, json, sys; atexit.register(lambda: print(json.dumps({names})))"
    words = [sys.executable, "-c", f"{report}\n{code}", *arguments]
    ran = subprocess.run(words, env=os.environ | env, capture_output=True, text=True, input="")
    return ran, set(json.loads(ran.stdout.splitlines()[-1]))


def loaded_by_command(*arguments, **env):
    return loaded_by("from orchestrator.cli.main import main; main()", *arguments, **env)


@pytest.mark.parametrize("flag", ["--version", "--help"])
def test_version_and_help_load_typer_and_no_other_library(flag):
    ran, modules = loaded_by_command(flag)
    _, typers = loaded_by("import typer")

    assert ran.returncode == 0
    assert {name.partition(".")[0] for name in modules - typers} - sys.stdlib_module_names <= {"typer", *OURS}
    heavy = ("orchestrator.cli.commands.", "cloud_ops", "providers.")
    assert [name for name in modules if name.startswith(heavy)] == ["providers.lazy_names"]


def test_a_deploy_through_serve_loads_neither_temporal_nor_the_engine():
    ran, modules = loaded_by_command("deploy", "orders", "--image", "x:1", CLOUDOPS_URL="http://127.0.0.1:9")

    assert "did not answer" in ran.stderr
    assert modules & {*NO_CLIENT_NEEDS, *ENGINE, "temporalio", "nexusrpc"} == set()


def test_no_client_command_or_public_name_loads_temporal():
    names = sorted(catalogue.SUMMARIES.keys() - catalogue.NOT_CLIENTS - CHECK_BY_THEMSELVES)
    ran, modules = loaded_by(f"from orchestrator import *; from orchestrator.cli.main import build; build({names})")

    assert ran.returncode == 0, ran.stderr
    assert modules & {*NO_CLIENT_NEEDS, "temporalio", "nexusrpc", "httpx"} == set()


def test_the_calls_of_a_deploy_straight_to_temporal_load_no_more_than_its_sdk():
    ran, modules = loaded_by("from orchestrator.client.direct import runs, transport, workers")

    assert ran.returncode == 0, ran.stderr
    assert modules & {*NO_CLIENT_NEEDS, "httpx"} == set()


def test_every_call_has_a_body_that_takes_and_gives_what_it_declares():
    assert client.runs.status in CALLS
    for call in CALLS:
        assert [*get_type_hints(call.perform).values()][1:] == [call.takes, call.gives], call.path


def test_help_lists_every_command_once_under_a_heading():
    files = {file.stem for file in Path(commands.__file__).parent.glob("[a-z]*.py")}
    shown = cloudops("--help").out.partition("Get started:")[2]

    assert sorted(line.split()[0] for line in shown.splitlines() if line.startswith("  ")) == sorted(files)
    assert "Did you mean 'deploy'? See --help." in cloudops("dploy").err
