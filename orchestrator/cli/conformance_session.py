"""Runs the conformance probes with a Temporal and a worker of their own, and sees Ctrl-C through to the clean-up."""

import asyncio
import signal
from collections.abc import Callable
from typing import TypeVar

from botocore.config import Config

from orchestrator.cli.output import tell
from orchestrator.cli.signals import signal_before, stop_signals
from orchestrator.client.client import Client
from orchestrator.conformance.sandbox import Sandbox
from orchestrator.errors import CloudOpsError
from orchestrator.local.temporal_server import TemporalServer
from orchestrator.worker import full_worker
from providers.attempts import Attempt
from providers.aws.client.errors import AWS_ERRORS, explain
from providers.aws.client.sessions import Sessions
from providers.local.clock import WallClock
from providers.outcomes import OperationFailed
from providers.steps import Location
from runner.contract import OperationRequest, WorkflowResult
from runner.settings import Notifications, Settings

T = TypeVar("T")


class RetryingSessions(Sessions):
    """The probes call AWS outside Temporal, so botocore does their retrying."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.accounts, settings.timing)
        self._config = self._config.merge(Config(retries={"mode": "standard", "total_max_attempts": 8}))


async def in_sandbox(settings: Settings, at: Location, name: str, work: Callable[[Sandbox], T]) -> T:
    # Without the team's record, routing and notifications: these deploys are nobody's news.
    own = Settings(
        accounts={at.account: settings.accounts[at.account]},
        timing=settings.timing,
        notifications=Notifications(url=None),
    )
    try:
        aws = RetryingSessions(own).open(at, Attempt())
    except (OperationFailed, *AWS_ERRORS) as error:
        raise CloudOpsError("ACCESS_DENIED", f"Cannot sign in to {at.account}: {explain(error)}") from None
    loop = asyncio.get_running_loop()
    async with TemporalServer() as server:
        temporal = await server.connect()
        client = Client(temporal)

        async def run_or_cancel(request: OperationRequest) -> WorkflowResult:
            id = await client.start(request)
            ending = asyncio.create_task(client.wait(id))
            while not ending.done():
                if sandbox.stopping.is_set():
                    await client.cancel(id)
                await asyncio.wait([ending], timeout=1)
            return ending.result()

        def operate(request: OperationRequest) -> WorkflowResult:
            return asyncio.run_coroutine_threadsafe(run_or_cancel(request), loop).result()

        sandbox = Sandbox(aws, name, own.timing, WallClock(), at.account, operate)
        with stop_signals(signal.SIGHUP) as signals:
            async with full_worker(temporal, own, Sessions(own.accounts, own.timing)):
                working = asyncio.create_task(asyncio.to_thread(work, sandbox))
                while await signal_before(working, signals):
                    sandbox.stopping.set()
                    tell(f"Cleaning up. If you kill this process, finish that with --clean-up {name}.")
                return working.result()
