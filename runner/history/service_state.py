"""Reads the image and size of services, for the record's before and after."""

import asyncio
from contextlib import suppress

from pydantic import BaseModel
from temporalio import activity

from cloud_ops.release.running import read_running
from cloud_ops.targets.providers import TARGETS, USUAL
from providers.attempts import Transient
from providers.executor import Executor
from providers.outcomes import OperationFailed
from runner.contract import ServiceState
from runner.read_only import reading_context
from runner.settings import Settings

STATES_ACTIVITY = "ReadServiceStates"


class StateQuery(BaseModel):
    account: str
    # Where to look first.
    cloud_provider: str
    # (region, service)
    services: list[tuple[str, str]]
    # By region/service, the ECS cluster, where the name alone does not say.
    scopes: dict[str, str] = {}


class ServiceStates:
    def __init__(self, settings: Settings, executor: Executor) -> None:
        self._settings = settings
        self._executor = executor

    @activity.defn(name=STATES_ACTIVITY)
    async def read(self, query: StateQuery) -> list[ServiceState | None]:
        """In the query's order. None for what could not be read, or is not a service."""
        if query.account not in self._settings.accounts:
            return [None] * len(query.services)
        return await asyncio.gather(*(self._state(query, *each) for each in query.services))

    async def _state(self, query: StateQuery, region: str, service: str) -> ServiceState | None:
        if ":" in service:
            # The lock on a load balancer or a security group.
            return None
        context = reading_context(self._executor, gives_way=False)
        unread = set(USUAL)
        for name in sorted(TARGETS, key=lambda name: name != query.cloud_provider):
            groups = TARGETS[name](
                context, self._settings.credentials(query.account), region, query.scopes.get(f"{region}/{service}")
            )
            with suppress(OperationFailed, Transient):
                if cluster := await groups.cluster(service):
                    enabled = [group for group in cluster if not group.disabled]
                    # An AMI's name goes beside its id, since the record outlives the image.
                    labels = dict.fromkeys(str(each.image) for each in (await read_running(groups, enabled)).values())
                    size = sum(group.capacity.desired for group in enabled)
                    return ServiceState(image=", ".join(labels) or None, size=size)
                unread.discard(name)
        return None if unread else ServiceState(size=0)
