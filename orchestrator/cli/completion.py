"""Completes service names in a shell."""

import asyncio
import re

from orchestrator.client.client import Client
from orchestrator.errors import CloudOpsError

# Someone has pressed Tab, and is waiting.
PATIENCE_SECONDS = 10


def complete_service(incomplete: str) -> list[str]:
    async def ask() -> set[str]:
        client = await Client.connect()
        listed = await client.clusters(brief=True) if await client.has_worker() else None
        return {group.cluster for group in listed.server_groups} if listed else set()

    try:
        names = asyncio.run(asyncio.wait_for(ask(), PATIENCE_SECONDS))
    except (CloudOpsError, TimeoutError):
        return []
    # Anyone who can make a group chooses its name, and zsh evaluates what it is offered.
    return sorted(name for name in names if name.startswith(incomplete) and re.fullmatch(r"[\w.-]+", name))
