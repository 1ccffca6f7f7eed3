"""Finds the `temporal` command, fetching it once if need be."""

import shutil
from pathlib import Path

from orchestrator.errors import Unavailable
from orchestrator.local.conda import cache_directory, conda_programs

PACKAGE = "temporalio-cli"
VERSION = "1.7.0"


async def temporal_binary() -> Path:
    if on_path := shutil.which("temporal"):
        return Path(on_path)
    try:
        return await conda_programs(PACKAGE, VERSION, cache_directory()) / "temporal"
    except Exception as error:
        cause = " ".join(str(error).split())[:200]
        message = f"Cannot fetch {PACKAGE} from conda-forge ({cause}). Install Temporal's CLI, so that it is on PATH."
        raise Unavailable("NO_TEMPORAL", message) from None
