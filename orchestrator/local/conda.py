"""Fetches programs from conda-forge into the user's cache, once.

py-rattler is large, but as an extra it would leave `demo` and `--standalone` with no Temporal after a plain install.
"""

import asyncio
import fcntl
import os
import shutil
import sys
from pathlib import Path


def cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cloudops"


async def conda_programs(package: str, version: str, cache: Path) -> Path:
    """The folder of the package's commands, installed under `cache` with all that they need."""
    root = cache / f"{package}-{version}"
    complete = root / "complete"
    if not complete.exists():
        root.mkdir(parents=True, exist_ok=True)
        with (root / "lock").open("w") as lock:
            # Parallel test processes all arrive here at once.
            await asyncio.to_thread(fcntl.flock, lock, fcntl.LOCK_EX)
            if not complete.exists():
                print(f"Fetching {package} {version} from conda-forge, once...", file=sys.stderr)
                await _install(f"{package} ={version}", root)
                complete.touch()
    return root / "env" / "bin"


async def _install(requirement: str, root: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    scratch = root / "download"
    shutil.rmtree(root / "env", ignore_errors=True)
    try:
        gateway = Gateway(cache_dir=scratch / "repodata")
        records = await solve(["conda-forge"], [requirement], gateway=gateway, virtual_packages=VirtualPackage.detect())
        await install(records, target_prefix=root / "env", cache_dir=scratch / "packages", show_progress=False)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
