"""Finds the `temporal` command, fetching it once if need be."""

import asyncio
import fcntl
import os
import shutil
import sys
from pathlib import Path

from orchestrator.errors import Unavailable

PACKAGE = "temporalio-cli"
VERSION = "1.7.0"


def cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cloudops"


async def temporal_binary() -> Path:
    if on_path := shutil.which("temporal"):
        return Path(on_path)
    root = cache_directory() / f"{PACKAGE}-{VERSION}"
    binary = root / "temporal"
    if not binary.exists():
        root.mkdir(parents=True, exist_ok=True)
        with (root / "lock").open("w") as lock:
            # Parallel test processes all arrive here at once.
            await asyncio.to_thread(fcntl.flock, lock, fcntl.LOCK_EX)
            if not binary.exists():
                await _fetch(root / "download", binary)
    return binary


async def _fetch(scratch: Path, binary: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    print(f"Fetching Temporal's dev server ({PACKAGE} {VERSION}) from conda-forge, once...", file=sys.stderr)
    try:
        records = await solve(
            ["conda-forge"],
            [f"{PACKAGE} =={VERSION}"],
            gateway=Gateway(cache_dir=scratch / "repodata"),
            virtual_packages=VirtualPackage.detect(),
        )
        await install(records, target_prefix=scratch / "env", cache_dir=scratch / "packages", show_progress=False)
        # It appears only when it is whole.
        (scratch / "env" / "bin" / "temporal").replace(binary)
    except Exception as error:
        cause = " ".join(str(error).split())[:200]
        message = f"Cannot fetch {PACKAGE} from conda-forge ({cause}). Install Temporal's CLI, so that it is on PATH."
        raise Unavailable("NO_TEMPORAL", message) from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
