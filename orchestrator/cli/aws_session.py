"""`cloudops dev --aws` and `--standalone`: a private Temporal and a worker, on the accounts of the settings."""

import asyncio
import os
import secrets
import shlex
import signal
import time
from collections.abc import Collection
from contextlib import nullcontext
from urllib.parse import urlsplit

from orchestrator.cli.output import agrees, on_terminal, tell
from orchestrator.cli.session_folder import SessionFolder, session_folder
from orchestrator.cli.session_parts import PORT, UI_PORT, announce, for_session, run_child, serving_console
from orchestrator.cli.signals import signal_before, stop_signals
from orchestrator.cli.variables import CONSOLE_VARIABLE
from orchestrator.client.client import Client
from orchestrator.client.views import RUNNING, RunSummary
from orchestrator.errors import CloudOpsError, Refused
from orchestrator.local.temporal_server import TemporalServer
from orchestrator.worker import account_problems, full_worker
from providers.aws.client.sessions import Sessions
from runner.auth_settings import is_loopback
from runner.settings import Settings, load_settings

# Temporal's listing lags its runs a little.
LISTING_LAG_SECONDS = 1
# How long another session is given to start or to stop.
JOIN_SECONDS = 60


async def on_aws(
    child: list[str] | None,
    resume_unasked: bool,
    as_json: bool,
    *,
    with_console: bool = True,
    takes_over: Collection[str] = (),
) -> int:
    """Unfinished runs are also resumed unasked if `takes_over` has the id, or a service, of each."""
    settings, deadline = load_settings(), time.monotonic() + JOIN_SECONDS
    with session_folder() as folder:
        while not folder.own():
            if not child or time.monotonic() > deadline:
                message = f"Another `cloudops dev --aws` or `--standalone` is using {folder.path}."
                raise Refused("ALREADY_RUNNING", f"{message} A command with --standalone joins it.")
            if variables := folder.join():
                tell(f"Joining the session that is using {folder.path}.")
                with stop_signals(signal.SIGHUP) as signals:
                    return await run_child(child, variables | {CONSOLE_VARIABLE: ""}, ("TEMPORAL_",), signals)
            await asyncio.sleep(0.2)
        tell(
            f"Using {_whose_accounts()}: {', '.join(settings.accounts) or 'none'}. Cluster locks are private to this "
            "process, so they do not keep out a colleague or CI. A team needs a shared Temporal."
        )
        used_before = folder.database.exists()
        async with TemporalServer(port=0 if child else PORT, ui_port=UI_PORT, database=folder.database) as server:
            if used_before:
                unfinished = await _unfinished(Client(await server.connect()))
                named = all({run.operation_id, *run.services} & set(takes_over) for run in unfinished)
                _require_leave_to_resume(unfinished, resume_unasked or named)
            return await _work(server, folder, settings, child, as_json, with_console)


def _require_leave_to_resume(unfinished: list[RunSummary], given: bool) -> None:
    if not unfinished:
        return
    tell("Unfinished from last time:", *_lines(unfinished))
    if not (given or (on_terminal() and agrees("Resume it now?"))):
        id = shlex.quote(unfinished[0].operation_id)
        ways = f"To undo it: `cloudops cancel {id} --standalone`. To resume it: `cloudops dev --aws --yes`."
        raise CloudOpsError("UNFINISHED_WORK", f"Nothing was resumed. {ways}")


async def _work(
    server: TemporalServer,
    folder: SessionFolder,
    settings: Settings,
    child: list[str] | None,
    as_json: bool,
    with_console: bool,
) -> int:
    # The owner's token takes the place of the team's.
    alone = settings.model_copy(update={"serve": settings.serve.model_copy(update={"tokens": {}})})
    settings, port = for_session(alone, folder.path, child)
    sessions, token = Sessions(settings.accounts, settings.timing), secrets.token_urlsafe(32)
    temporal = await server.connect()
    if problems := await account_problems(sessions, settings):
        tell(*(f"warning: {problem}" for problem in problems))
    with stop_signals(signal.SIGHUP) as signals:
        async with (
            full_worker(temporal, settings, sessions),
            serving_console(temporal, settings, port, token) if with_console else nullcontext("") as console,
        ):
            folder.admit_guests(server.environment)
            code, variables = 0, server.environment | {"CLOUDOPS_TOKEN": token}
            if child:
                code = await run_child(child, variables | {CONSOLE_VARIABLE: console}, ("TEMPORAL_",), signals)
            else:
                announce(server, f"{console}/?token={token}", variables, as_json)
                await signals.get()
            await _let_work_finish(Client(temporal), folder, signals)
            return code


def _whose_accounts() -> str:
    endpoint = urlsplit(os.environ.get("AWS_ENDPOINT_URL", ""))
    if is_loopback(endpoint.hostname or ""):
        return f"accounts at AWS_ENDPOINT_URL ({endpoint.netloc.rpartition('@')[2]})"
    return "REAL AWS accounts"


async def _unfinished(client: Client) -> list[RunSummary]:
    await asyncio.sleep(LISTING_LAG_SECONDS)
    return await client.list(status=RUNNING)


def _lines(runs: list[RunSummary]) -> list[str]:
    return [f"  {run.operation_id}: {run.summary}" for run in runs]


async def _let_work_finish(client: Client, folder: SessionFolder, signals: asyncio.Queue[int]) -> None:
    async def until_idle() -> None:
        while await _unfinished(client) or not folder.close_to_guests():
            pass

    if (unfinished := await _unfinished(client)) or not folder.close_to_guests():
        tell("Still running:", *(_lines(unfinished) or ["  a command in another terminal"]))
        tell("Stopping once that ends. Ctrl-C stops now and leaves it half done.")
        idle = asyncio.create_task(until_idle())
        await signal_before(idle, signals)
        idle.cancel()
