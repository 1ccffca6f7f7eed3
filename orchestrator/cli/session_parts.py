"""What the sessions on the local cloud and on AWS share."""

import asyncio
import os
import shlex
import signal
import sys
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from pydantic import SecretStr
from temporalio.client import Client as Temporal

from orchestrator.cli.output import print_json, show, tell
from orchestrator.cli.signals import signal_before
from orchestrator.errors import Refused
from orchestrator.local.temporal_server import LOOPBACK, TemporalServer, free_ports
from runner.settings import HistorySettings, Settings

# Temporal's defaults, so that another terminal needs no settings. Any free port stands in for one that is taken.
PORT, UI_PORT = 7233, 8233
# That of `cloudops serve`.
CONSOLE_PORT = 7002


def serving_console(
    temporal: Temporal, settings: Settings, port: int, token: str | None = None
) -> AbstractAsyncContextManager[str]:
    from orchestrator.server.serving import serving

    return serving(temporal, settings, LOOPBACK, port, token)


def for_session(settings: Settings, folder: Path, child: list[str] | None) -> tuple[Settings, int]:
    """Returns the settings, with a history in that folder unless they name a database, and the console's port."""
    (port,) = free_ports(0 if child else CONSOLE_PORT)
    serve = settings.serve.model_copy(update={"url": f"http://{LOOPBACK}:{port}"})
    own = HistorySettings(url=SecretStr(f"sqlite:///{folder / 'history.db'}"))
    return settings.model_copy(update={"history": settings.history or own, "serve": serve}), port


def announce(server: TemporalServer, console: str, variables: dict[str, str], as_json: bool) -> None:
    tell(f"The console is at {console}", f"Temporal's UI is at {server.ui_url}")
    tell("Ctrl-C stops everything. For another terminal:")
    if as_json:
        print_json(
            {
                "console": console,
                "temporalAddress": server.address,
                "temporalUi": server.ui_url,
                "environment": variables,
            }
        )
    else:
        show(*(f"export {name}={shlex.quote(value)}" for name, value in variables.items()))


async def run_child(
    child: list[str], variables: dict[str, str], replaced: tuple[str, ...], signals: asyncio.Queue[int]
) -> int:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(replaced)} | variables
    # So that `cloudops` is found even from a virtual environment that is not active.
    environment["PATH"] = os.pathsep.join([os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)])
    try:
        process = await asyncio.create_subprocess_exec(*child, env=environment)
    except OSError as error:
        raise Refused("USAGE", f"Cannot run {child[0]!r}: {error.strerror}.") from None
    ending = asyncio.create_task(process.wait())
    while received := await signal_before(ending, signals):
        # A terminal has sent its Ctrl-C to the child already.
        if received != signal.SIGINT or not sys.stdin.isatty():
            process.send_signal(received)
    return code if (code := ending.result()) >= 0 else 128 - code
