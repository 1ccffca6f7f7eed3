"""`cloudops dev` on the local cloud."""

import asyncio
import signal
from pathlib import Path
from tempfile import TemporaryDirectory

from orchestrator.cli.output import tell
from orchestrator.cli.session_parts import PORT, UI_PORT, announce, for_session, run_child, serving_console
from orchestrator.cli.signals import signal_before, stop_signals
from orchestrator.cli.variables import CONSOLE_VARIABLE
from orchestrator.local.sample import fill
from orchestrator.local.settings import LOCAL_SETTINGS, settings_file
from orchestrator.local.stack import running_stack
from providers.local.ecs_seed import add_plain_service
from runner.errors import SettingsError
from runner.settings import Notifications

# What the tutorial deploys to.
FIRST_SERVICE = "orders", "registry.example.com/orders:41"
INTERRUPTED = 130


async def on_local_cloud(child: list[str] | None, faults: float, seed: int, sample: bool, as_json: bool) -> int:
    try:
        settings = LOCAL_SETTINGS.model_copy(update={"notifications": Notifications()})
    except ValueError:
        raise SettingsError("CLOUDOPS_NOTIFICATION_URL should be an http or https URL.") from None
    with stop_signals(signal.SIGHUP) as signals, TemporaryDirectory() as folder:
        (config := Path(folder) / "cloudops.toml").write_text(settings_file(LOCAL_SETTINGS))
        settings, port = for_session(settings, Path(folder), child)
        async with (
            running_stack(settings, port=0 if child else PORT, ui_port=0 if child else UI_PORT) as stack,
            serving_console(stack.temporal, settings, port) as console,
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
                return await run_child(child, variables | {CONSOLE_VARIABLE: console}, ("AWS_", "TEMPORAL_"), signals)
            tell("The local cloud has one account, `local`. Nothing here reaches AWS, and nothing is kept.")
            announce(stack.server, console, variables, as_json)
            await signals.get()
            return 0
