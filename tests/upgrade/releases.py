"""Installs earlier releases from this repository's history, each in an environment of its own."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from orchestrator.local.conda import cache_directory
from providers.settings import Timing

ROOT = Path(__file__).parents[2]
# By format version.
RELEASES = {1: "c9f598c", 2: "891918c"}
PLUGIN = "docs/examples/instance-lifetime"


@dataclass(frozen=True)
class Release:
    source: Path
    # Commands that see nothing of today's code, wherever they are run.
    python: list[str]

    @property
    def cloudops(self):
        return [*self.python, "-c", "from orchestrator.cli.main import main; main()"]


def installed(commit):
    """With the dependencies that it was released with, and its example plugin. It is kept for the next run."""
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True)
    if archive.returncode:
        raise LookupError(f"The release {commit} is not in git's history here. Use a full clone: git fetch --unshallow")
    folder = cache_directory() / f"release-{commit}"
    source, python, complete = folder / "source", folder / "venv/bin/python", folder / "complete"
    if not complete.exists():
        source.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-x", "-C", source], input=archive.stdout, check=True)
        subprocess.run([sys.executable, "-I", "-m", "venv", "--clear", folder / "venv"], check=True)
        install = [python, "-I", "-m", "pip", "install", "--quiet", "--constraint", source / "constraints.txt"]
        subprocess.run([*install, source, source / PLUGIN], check=True)
        complete.touch()
    return Release(source, [str(python), "-I"])


def without_newer_keys(settings):
    """The second release refuses a key that it does not know, and a key at its default is left out of the file."""
    timing = settings.timing.model_copy(update=Timing().model_dump(include={"metric_delay_seconds"}))
    return settings.model_copy(update={"timing": timing})
