"""The two kinds of `cloudops dev`: on the local cloud, and on real AWS."""

import asyncio
import fcntl
import os
import secrets
import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from pydantic import SecretStr
from temporalio.client import Client as Temporal

from orchestrator.cli.output import agrees, on_terminal, print_json, show, tell
from orchestrator.cli.signals import signal_before, stop_signals
from orchestrator.cli.variables import CONSOLE_VARIABLE
from orchestrator.client.client import Client
from orchestrator.client.views import RUNNING
from orchestrator.errors import CloudOpsError, Refused
from orchestrator.local.temporal_server import LOOPBACK, TemporalServer, free_ports
from orchestrator.worker import account_problems, full_worker
from providers.aws.client.sessions import Sessions
from runner.auth_settings import is_loopback
from runner.errors import SettingsError
from runner.settings import HistorySettings, Notifications, Settings, load_settings, settings_path

# Temporal's defaults, so that another terminal needs no settings. Any free port stands in for one that is taken.
PORT, UI_PORT = 7233, 8233
# That of `cloudops serve`.
CONSOLE_PORT = 7002
# What the tutorial deploys to.
FIRST_SERVICE = "orders", "registry.example.com/orders:41"
INTERRUPTED = 130
# Temporal's listing lags its runs a little.
LISTING_LAG_SECONDS = 1


async def on_local_cloud(child: list[str] | None, faults: float, seed: int, sample: bool, as_json: bool) -> int:
    # These load moto, which a session on AWS has no use for.
    from orchestrator.local.sample import fill
    from orchestrator.local.settings import LOCAL_SETTINGS, settings_file
    from orchestrator.local.stack import running_stack
    from providers.local.ecs_seed import add_plain_service

    try:
        settings = LOCAL_SETTINGS.model_copy(update={"notifications": Notifications()})
    except ValueError:
        raise SettingsError("CLOUDOPS_NOTIFICATION_URL should be an http or https URL.") from None
    with stop_signals(signal.SIGHUP) as signals, TemporaryDirectory() as folder:
        (config := Path(folder) / "cloudops.toml").write_text(settings_file(LOCAL_SETTINGS))
        settings, port = _for_session(settings, Path(folder), child)
        async with (
            running_stack(settings, port=0 if child else PORT, ui_port=0 if child else UI_PORT) as stack,
            _console(stack.temporal, settings, port) as console,
        ):
            if sample:
                tell("Filling the local cloud with a sample.")
                filling = asyncio.create_task(fill(stack))
                if await signal_before(filling, signals):
                    filling.cancel()
                    return INTERRUPTED
                filling.result()
            else:
                await asyncio.to_thread(add_plain_service, stack.cloud.client, *FIRST_SERVICE)
            if faults:
                stack.cloud.faults.random(faults, seed=seed)
            variables = stack.server.environment | stack.cloud.environment | {"CLOUDOPS_CONFIG": str(config)}
            if child:
                return await _run_child(child, variables | {CONSOLE_VARIABLE: console}, ("AWS_", "TEMPORAL_"), signals)
            tell("The local cloud has one account, `local`. Nothing here reaches AWS, and nothing is kept.")
            _announce(stack.server, console, variables, as_json)
            await signals.get()
            return 0


async def on_aws(child: list[str] | None, resume_unasked: bool, as_json: bool, *, with_console: bool = True) -> int:
    settings = load_settings()
    sessions = Sessions(settings.accounts, settings.timing)
    tell(
        f"Using {_whose_accounts()}: {', '.join(settings.accounts) or 'none'}. Cluster locks are private to this "
        "process, so they do not keep out a colleague or CI. A team needs a shared Temporal."
    )
    with _own_database() as database:
        # The owner's token takes the place of the team's.
        alone = settings.model_copy(update={"serve": settings.serve.model_copy(update={"tokens": {}})})
        settings, port = _for_session(alone, database.parent, child)
        token, used_before = secrets.token_urlsafe(32), database.exists()
        async with TemporalServer(port=0 if child else PORT, ui_port=UI_PORT, database=database) as server:
            temporal = await server.connect()
            client = Client(temporal)
            if used_before and (unfinished := await _unfinished(client)):
                tell("Unfinished from last time:", *unfinished)
                if not (resume_unasked or (on_terminal() and agrees("Resume it now?"))):
                    raise CloudOpsError(
                        "UNFINISHED_WORK",
                        f"Nothing was resumed. Pass --yes to `cloudops dev --aws` to resume what {database} holds.",
                    )
            if problems := await account_problems(sessions, settings):
                tell(*(f"warning: {problem}" for problem in problems))
            with stop_signals(signal.SIGHUP) as signals:
                async with (
                    full_worker(temporal, settings, sessions),
                    _console(temporal, settings, port, token) if with_console else nullcontext("") as console,
                ):
                    code, variables = 0, server.environment | {"CLOUDOPS_TOKEN": token}
                    if child:
                        code = await _run_child(child, variables | {CONSOLE_VARIABLE: console}, ("TEMPORAL_",), signals)
                    else:
                        _announce(server, f"{console}/?token={token}", variables, as_json)
                        await signals.get()
                    await _let_work_finish(client, signals)
                    return code


def _whose_accounts() -> str:
    endpoint = urlsplit(os.environ.get("AWS_ENDPOINT_URL", ""))
    if is_loopback(endpoint.hostname or ""):
        return f"accounts at AWS_ENDPOINT_URL ({endpoint.netloc.rpartition('@')[2]})"
    return "REAL AWS accounts"


def _console(
    temporal: Temporal, settings: Settings, port: int, token: str | None = None
) -> AbstractAsyncContextManager[str]:
    from orchestrator.server.serving import serving

    return serving(temporal, settings, LOOPBACK, port, token)


def _for_session(settings: Settings, folder: Path, child: list[str] | None) -> tuple[Settings, int]:
    """Returns the settings, with a history in that folder unless they name a database, and the console's port."""
    (port,) = free_ports(0 if child else CONSOLE_PORT)
    serve = settings.serve.model_copy(update={"url": f"http://{LOOPBACK}:{port}"})
    own = HistorySettings(url=SecretStr(f"sqlite:///{folder / 'history.db'}"))
    return settings.model_copy(update={"history": settings.history or own, "serve": serve}), port


@contextmanager
def _own_database() -> Iterator[Path]:
    """Locks and yields the session's database. It is kept beside the settings, whose accounts its runs name."""
    folder = settings_path().resolve().parent / ".cloudops"
    folder.mkdir(mode=0o700, exist_ok=True)
    (folder / ".gitignore").write_text("*\n")
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refused("ALREADY_RUNNING", f"Another `cloudops dev --aws` is using {folder}. Use that one.") from None
        yield folder / "aws.db"


async def _unfinished(client: Client) -> list[str]:
    await asyncio.sleep(LISTING_LAG_SECONDS)
    return [f"  {run.operation_id}: {run.summary}" for run in await client.list(status=RUNNING)]


async def _let_work_finish(client: Client, signals: asyncio.Queue[int]) -> None:
    async def until_idle() -> None:
        while await _unfinished(client):
            pass

    if unfinished := await _unfinished(client):
        tell("Still running:", *unfinished, "Stopping once that ends. Ctrl-C stops now and leaves it half done.")
        idle = asyncio.create_task(until_idle())
        await signal_before(idle, signals)
        idle.cancel()


def _announce(server: TemporalServer, console: str, variables: dict[str, str], as_json: bool) -> None:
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


async def _run_child(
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
