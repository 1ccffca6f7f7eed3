"""Puts together everything that one worker runs."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from temporalio.client import Client as Temporal

from providers.aws.sessions import Sessions
from runner.settings import Settings
from runner.worker import Extras, running_worker


@asynccontextmanager
async def full_worker(temporal: Temporal, settings: Settings, sessions: Sessions) -> AsyncIterator[None]:
    async with running_worker(temporal, settings, sessions, Extras()):
        yield
