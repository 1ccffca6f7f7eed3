"""The object behind the `local_stack` fixture."""

import asyncio
import threading
import uuid
from collections.abc import Coroutine, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from typing import Any, TypeVar

from google.protobuf.duration_pb2 import Duration
from temporalio.api.operatorservice.v1 import UpdateNexusEndpointRequest
from temporalio.api.workflowservice.v1 import RegisterNamespaceRequest
from temporalio.client import Client as Temporal

from orchestrator.client.client import Client
from orchestrator.local.settings import LOCAL_SETTINGS
from orchestrator.local.temporal_server import TemporalServer
from orchestrator.worker import full_worker
from providers.local.cloud import LocalCloud
from providers.local.seed import REGIONS
from runner.approvals.endpoint import find_endpoint, spec_for
from runner.contract import OperationRequest, WorkflowResult
from runner.settings import Settings

T = TypeVar("T")


class Servers:
    """What a whole test session shares. Its event loop runs on a thread, so tests can be plain functions."""

    def __init__(self, cloud: LocalCloud) -> None:
        self.cloud = cloud
        self.temporal = TemporalServer()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True, name="local-stack").start()

    def call(self, coroutine: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    @contextmanager
    def entered(self, manager: AbstractAsyncContextManager[T]) -> Iterator[T]:
        value = self.call(manager.__aenter__())
        try:
            yield value
        finally:
            self.call(manager.__aexit__(None, None, None))

    def new_namespace(self) -> Temporal:
        async def register() -> Temporal:
            temporal = await self.temporal.connect(f"test-{uuid.uuid4().hex[:12]}")
            request = RegisterNamespaceRequest(
                namespace=temporal.namespace, workflow_execution_retention_period=Duration(seconds=24 * 3600)
            )
            await temporal.workflow_service.register_namespace(request)
            return temporal

        return self.call(register())

    async def hand_approvals_to(self, temporal: Temporal) -> None:
        """The endpoint's name is global to the server, so it follows the test under way."""
        if endpoint := await find_endpoint(temporal):
            spec = spec_for(temporal.namespace)
            request = UpdateNexusEndpointRequest(id=endpoint.id, version=endpoint.version, spec=spec)
            await temporal.operator_service.update_nexus_endpoint(request)


class LocalStack:
    """A freshly seeded local cloud and an empty Temporal namespace."""

    def __init__(self, servers: Servers) -> None:
        servers.cloud.reset()
        self._servers = servers
        self._temporal = servers.new_namespace()
        servers.call(servers.hand_approvals_to(self._temporal))
        self.client = Client(self._temporal)
        self.faults = servers.cloud.faults
        # The worker's calls to the cloud, in order.
        self.calls = servers.cloud.calls

    def run(self, operation_type: str, stage_context: dict[str, Any], **flags: Any) -> WorkflowResult:
        """Runs one operation to its end. `flags` are the request's optional keys."""
        request = OperationRequest(operation_type=operation_type, stage_context=stage_context, **flags)
        return self.call(self.client.wait(self.call(self.client.start(request))))

    def call(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Awaits a call on `client` from a test that is not async."""
        return self._servers.call(coroutine)

    def aws(self, service: str, region: str = REGIONS[0]) -> Any:
        """A boto3 client on the local cloud. It meets no faults."""
        return self._servers.cloud.client(service, region)

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point another process, such as `cloudops`, at this stack."""
        temporal = {"TEMPORAL_ADDRESS": self._servers.temporal.address, "TEMPORAL_NAMESPACE": self._temporal.namespace}
        return self._servers.cloud.environment | temporal | {"CLOUDOPS_URL": ""}

    @contextmanager
    def _worker(self, settings: Settings = LOCAL_SETTINGS) -> Iterator[None]:
        sessions = self._servers.cloud.sessions(settings.accounts, settings.timing)
        with self._servers.entered(full_worker(self._temporal, settings, sessions)):
            yield
