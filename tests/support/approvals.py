"""Another team's caller. It has its own namespace, and knows the service only by the names in the manual."""

import uuid
from contextlib import contextmanager

from temporalio import workflow
from temporalio.exceptions import NexusOperationError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from orchestrator.local.settings import LOCAL_SETTINGS
from runner.settings import Notifications
from tests.support.cli import eventually


@workflow.defn
class Call:
    def __init__(self):
        self.accepted = False

    @workflow.run
    async def run(self, call: dict):
        service = workflow.create_nexus_client(service="approvals", endpoint="cloudops-approvals")
        try:
            # Unlike ABANDON, this sends a cancellation on to the service.
            handle = await service.start_operation(
                call["operation"],
                call["input"],
                cancellation_type=workflow.NexusOperationCancellationType.WAIT_REQUESTED,
            )
            self.accepted = True
            return await handle
        except NexusOperationError as error:
            causes = [error]
            while causes[-1].__cause__:
                causes.append(causes[-1].__cause__)
            kinds = [getattr(getattr(each, "type", None), "name", getattr(each, "type", None)) for each in causes]
            refused = "BAD_REQUEST" if "BAD_REQUEST" in kinds else kinds[-1]
            return {"refused": str(refused), "message": str(causes[-1])}

    @workflow.query
    def waiting(self):
        return self.accepted


class Outsider:
    def __init__(self, servers, temporal):
        self._call, self._temporal = servers.call, temporal

    def start(self, operation, **input):
        call = {"operation": operation, "input": input}
        return self._call(self._temporal.start_workflow(Call.run, call, id=str(uuid.uuid4()), task_queue="theirs"))

    def result(self, handle):
        return self._call(handle.result())

    def ask(self, operation, **input):
        return self.result(self.start(operation, **input))

    def request(self, key, requester="rita", subject="shop 1.1", **terms):
        """Returns once the service has accepted or refused it."""
        handle = self.start("requestApproval", key=key, requester=requester, subject=subject, **terms)
        eventually(lambda: self._call(handle.query(Call.waiting)) or not self.running(handle))
        return handle

    def decide(self, key, by="alice", approved=True, **more):
        return self.ask("submitDecision", key=key, decidedBy=by, approved=approved, **more)

    def running(self, handle):
        return self._call(handle.describe()).close_time is None

    def cancel(self, handle):
        self._call(handle.cancel())
        eventually(lambda: not self.running(handle))


@contextmanager
def outsider_on(servers):
    temporal = servers.new_namespace()

    async def worker():
        return Worker(temporal, task_queue="theirs", workflows=[Call], workflow_runner=UnsandboxedWorkflowRunner())

    with servers.entered(servers.call(worker())):
        yield Outsider(servers, temporal)


def hooked(hook, **more):
    channels = {"#deploys": hook.url("deploys"), "dana": hook.url("dana")}
    return LOCAL_SETTINGS.model_copy(update={"notifications": Notifications(url=hook.url(), channels=channels)} | more)
