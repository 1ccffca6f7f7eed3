"""The object behind the `local_stack` fixture."""

import asyncio
import threading
import uuid
from collections.abc import Coroutine, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack, contextmanager
from functools import partial
from typing import Any, TypeVar

from google.protobuf.duration_pb2 import Duration
from temporalio.api.operatorservice.v1 import UpdateNexusEndpointRequest
from temporalio.api.workflowservice.v1 import RegisterNamespaceRequest
from temporalio.client import Client as Temporal

from orchestrator.client.client import Client
from orchestrator.local.rehearsal.rehearse import FaultOptions, Report, rehearse_on
from orchestrator.local.rehearsal.seeder import FIRST_ACCOUNT_ID
from orchestrator.local.settings import LOCAL_SETTINGS
from orchestrator.local.temporal_server import TemporalServer
from orchestrator.pipelines.contract import PipelineRequest
from orchestrator.worker import full_worker
from providers.local.cloud import LocalCloud
from providers.local.images import share_image
from providers.local.patches.traffic import Requests
from providers.local.seed import ACCOUNT_ID, ACCOUNT_NAME, IMAGES, REGIONS, seed_region
from providers.settings import Account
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
        self._settings = LOCAL_SETTINGS
        self._running = ExitStack()
        self._rehearsals = 0

    def run(self, operation_type: str, stage_context: dict[str, Any], **flags: Any) -> WorkflowResult:
        """Runs one operation to its end. `flags` are the request's optional keys."""
        request = OperationRequest(operation_type=operation_type, stage_context=stage_context, **flags)
        return self.call(self.client.wait(self.call(self.client.start(request))))

    def call(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Awaits a call on `client` from a test that is not async."""
        return self._servers.call(coroutine)

    def aws(self, service: str, region: str = REGIONS[0], account: str = ACCOUNT_NAME) -> Any:
        """A boto3 client on the local cloud. It meets no faults."""
        if account == ACCOUNT_NAME:
            return self._servers.cloud.client(service, region)
        return self._servers.cloud.client(service, region, self._settings.accounts[account].role_arn)

    def add_account(self, name: str, regions: Sequence[str] = REGIONS) -> None:
        """Adds an AWS account of its own, seeded as `local` is. Every account may launch the others' seeded images."""
        accounts = self._settings.accounts
        if name in accounts:
            raise ValueError(f"There is an account {name!r} already.")
        id = str(int(ACCOUNT_ID) + len(accounts))
        added = Account(account_id=id, regions=list(regions), role_arn=f"arn:aws:iam::{id}:role/cloudops")
        self._settings = self._settings.model_copy(update={"accounts": accounts | {name: added}})
        for region in regions:
            seed_region(partial(self.aws, region=region, account=name), region)
            neighbours = {key: each for key, each in self._settings.accounts.items() if region in each.regions}
            self._share_images(region, neighbours)
        self._running.close()
        self._running.enter_context(self._worker(self._settings))

    def rehearse(self, pipeline: PipelineRequest, **options: Any) -> Report:
        """Rehearses a pipeline as `cloudops rehearse` does, in accounts that it invents.

        The `options` are `fault_rate`, `seed`, `bad_image`, `flaky_image` and `fail`.
        """
        self._rehearsals += 1
        first_id = FIRST_ACCOUNT_ID + 1000 * self._rehearsals
        temporal, cloud = self._servers.new_namespace(), self._servers.cloud
        try:
            return self.call(rehearse_on(temporal, cloud, pipeline, FaultOptions(**options), first_account_id=first_id))
        finally:
            cloud.faults.random(0)

    def _share_images(self, region: str, accounts: dict[str, Account]) -> None:
        for name, owner in accounts.items():
            filters = [{"Name": "name", "Values": list(IMAGES)}]
            images = self.aws("ec2", region, name).describe_images(Owners=["self"], Filters=filters)["Images"]
            with self._servers.cloud.paused():
                for image in images:
                    share_image(
                        image["ImageId"], region, owner.account_id, (each.account_id for each in accounts.values())
                    )

    def requests(self) -> Requests:
        """What has become of the simulated requests to the application load balancers since the test began."""
        return self._servers.cloud.requests()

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
