"""Starts the local stack, and stops it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from temporalio.client import Client as Temporal

from orchestrator.local.settings import LOCAL_SETTINGS
from orchestrator.local.temporal_server import TemporalServer
from orchestrator.worker import full_worker
from providers.local.cloud import LocalCloud
from runner.settings import Settings


@dataclass(frozen=True)
class Stack:
    server: TemporalServer
    temporal: Temporal
    cloud: LocalCloud


@asynccontextmanager
async def running_stack(
    settings: Settings = LOCAL_SETTINGS, *, port: int = 0, ui_port: int | None = None
) -> AsyncIterator[Stack]:
    async with TemporalServer(port=port, ui_port=ui_port) as server:
        with LocalCloud() as cloud:
            temporal = await server.connect()
            async with full_worker(temporal, settings, cloud.sessions(settings.accounts, settings.timing)):
                yield Stack(server, temporal, cloud)
