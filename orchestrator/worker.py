"""Puts together everything that one worker runs."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from temporalio.client import Client as Temporal

from orchestrator.approvals.endpoint import ensure_endpoint
from orchestrator.approvals.wiring import approval_extras
from orchestrator.http.sequence import OperationSequence
from orchestrator.pipelines.worker import with_pipelines
from providers.attempts import Attempt, Transient
from providers.aws.identity import CheckIdentity
from providers.aws.sessions import Sessions
from providers.execution import Executor
from providers.outcomes import OperationFailed
from providers.steps import Location
from runner.settings import Settings
from runner.worker import Extras, running_worker


def all_extras(settings: Settings, searchable: bool = False) -> Extras:
    extras = with_pipelines(approval_extras(settings), settings, searchable)
    return replace(extras, workflows=[*extras.workflows, OperationSequence])


@asynccontextmanager
async def full_worker(
    temporal: Temporal, settings: Settings, sessions: Sessions, searchable: bool = False
) -> AsyncIterator[None]:
    if settings.approvals.create_endpoint:
        await ensure_endpoint(temporal)
    async with running_worker(temporal, settings, sessions, all_extras(settings, searchable), searchable):
        yield


async def account_problems(sessions: Sessions, settings: Settings) -> list[str]:
    """Tries each account's credentials, so that a mistake shows at start-up and not in the first deploy."""
    executor = Executor(sessions, settings.timing)

    def problem(name: str) -> str | None:
        try:
            executor.run(CheckIdentity(at=Location(account=name, region=settings.accounts[name].regions[0])), Attempt())
        except (OperationFailed, Transient) as error:
            return f"account {name} is not usable: {error}"
        return None

    return [
        each for each in await asyncio.gather(*(asyncio.to_thread(problem, name) for name in settings.accounts)) if each
    ]
