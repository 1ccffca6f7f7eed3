"""Runs the `cloudops` command: in this process, which is quick, or as a real one."""

import io
import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from orchestrator.cli.main import run
from orchestrator.local.settings import LOCAL_SETTINGS, settings_file

CLOUDOPS = [sys.executable, "-c", "from orchestrator.cli.main import main; main()"]


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def cloudops(*arguments, env=None, stdin=""):
    """In this process. `env` is usually `local_stack.environment`."""
    out, err = io.StringIO(), io.StringIO()
    given = io.TextIOWrapper(io.BytesIO(stdin.encode()))
    with patch.dict(os.environ, env or {}), patch("sys.stdin", given), redirect_stdout(out), redirect_stderr(err):
        code = run([str(argument) for argument in arguments])
    return Ran(code, out.getvalue(), err.getvalue())


def finished(*arguments, env=None, command=CLOUDOPS):
    """A real process, run to its end with nothing on stdin."""
    words = [*command, *map(str, arguments)]
    ran = subprocess.run(words, env=os.environ | (env or {}), capture_output=True, text=True, input="")
    return Ran(ran.returncode, ran.stdout, ran.stderr)


def eventually(condition, seconds=120):
    """Returns the first truthy answer."""
    start = time.monotonic()
    while not (answer := condition()):
        waited = time.monotonic() - start
        assert waited < seconds, "the condition never held"
        # Most conditions ask a server, and asking often would slow what they wait for.
        time.sleep(min(0.05 + waited / 20, 0.25))
    return answer


def timed(**changes):
    """The local settings, with these changes to their timing."""
    return LOCAL_SETTINGS.model_copy(update={"timing": LOCAL_SETTINGS.timing.model_copy(update=changes)})


def with_settings(env, folder, settings=LOCAL_SETTINGS, more=""):
    """`env`, plus a cloudops.toml in `folder`."""
    path = Path(folder) / "cloudops.toml"
    path.write_text(settings_file(settings) + more)
    return env | {"CLOUDOPS_CONFIG": str(path)}


@contextmanager
def process(*arguments, env, command=CLOUDOPS, **options):
    """A real process, killed at the end if it is still there."""
    child = subprocess.Popen([*command, *map(str, arguments)], env=os.environ | env, text=True, **options)
    try:
        yield child
    finally:
        child.kill()
        child.wait()
