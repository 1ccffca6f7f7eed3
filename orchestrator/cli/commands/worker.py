import asyncio

from orchestrator.cli.output import JsonFlag, print_json, tell
from orchestrator.cli.signals import stop_signals
from orchestrator.connection import connect, require_namespace
from runner.contract import TASK_QUEUE
from runner.settings import load_settings


def command(as_json: JsonFlag = False) -> None:
    """Run a stateless worker for everything, against the configured Temporal and accounts."""
    from orchestrator.worker import account_problems, full_worker
    from providers.aws.sessions import Sessions

    settings = load_settings()
    sessions = Sessions(settings.accounts, settings.timing)

    async def work() -> None:
        temporal = await connect()
        await require_namespace(temporal)
        with stop_signals() as signals:
            async with full_worker(temporal, settings, sessions):
                address = temporal.service_client.config.target_host
                tell(
                    f"Worker polling {TASK_QUEUE} at {address}, for accounts: {', '.join(settings.accounts) or 'none'}."
                )
                if as_json:
                    print_json({"address": address, "namespace": temporal.namespace, "accounts": [*settings.accounts]})
                tell(*(f"warning: {problem}" for problem in await account_problems(sessions, settings)))
                await signals.get()

    asyncio.run(work())
