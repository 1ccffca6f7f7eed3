"""Tasks, kept nowhere but in Temporal. A task's id is its workflow's."""

import asyncio
import hashlib
import itertools
import json
import re
import uuid
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from temporalio.client import Client as Temporal
from temporalio.client import WorkflowExecution, WorkflowHandle, WorkflowQueryFailedError
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError

from orchestrator.client.direct.plaintext import refuse_plaintext
from orchestrator.client.direct.progress import QUERY_TIMEOUT, progress_of
from orchestrator.client.direct.starting import require_worker, run_exists
from orchestrator.clouddriver.access import TokenHolder, accounts_in
from orchestrator.clouddriver.forwarded_tasks import ReadTask, running_on_clouddriver, whole_task
from orchestrator.clouddriver.protocol import MAX_OPERATIONS, Problem, Task, running_task
from orchestrator.clouddriver.sequence import SEQUENCE_WORKFLOW, Sequence, with_dns_target
from orchestrator.connection import translate_rpc_errors
from orchestrator.errors import Refused
from runner.clouddriver.messages import HANDOVER_QUERY, Delivery, Receipt, sent_together
from runner.contract import MEMO_KEY, RUNNER_WORKFLOW, TASK_QUEUE, Engine, OperationRequest, RunMemo
from runner.resolver import Resolver
from runner.results import result_of_run
from runner.stage_context import memo_of
from runner.workflow_support.naming import clipped

ACCOUNTS_MEMO = "cloudopsAccounts"
ID_PREFIX = "task-"
MAX_LISTED = 1000
# A refusal that comes later than this shows as a failed task.
HANDOVER_SECONDS = 15


def task_id(client_request_id: str | None, accounts: list[str]) -> str:
    """The accounts are part of it, so that no caller can find or take the ids of another's accounts."""
    key = json.dumps([client_request_id or uuid.uuid4().hex, accounts])
    return ID_PREFIX + hashlib.sha256(key.encode()).hexdigest()[:32]


class Tasks:
    """Starts and reads the tasks that go through the runner."""

    def __init__(self, temporal: Temporal, resolver: Resolver) -> None:
        self._temporal = temporal
        self._resolver = resolver

    async def submit(self, caller: TokenHolder, requests: list[OperationRequest], client_request_id: str | None) -> str:
        operations = [each for request in requests for each in sent_together(request)]
        if not 1 <= len(operations) <= MAX_OPERATIONS:
            raise Problem.invalid(f"Send from 1 to {MAX_OPERATIONS} operations in one request.")
        if not all(caller.reaches(accounts_in([each])) for each in operations):
            raise Problem(403, "This token is not for every account that the request is about.")
        accounts = accounts_in(operations)
        id = task_id(client_request_id, accounts)
        if errors := await asyncio.to_thread(self._errors, requests):
            # A known id is answered whatever the body, or the rules, have become.
            if client_request_id and await run_exists(self._temporal, id):
                return id
            raise Problem.invalid(*errors)
        await require_worker(self._temporal, id)
        await refuse_plaintext(self._temporal)
        memo, alone = memo_of(requests[0]), len(requests) == 1
        with translate_rpc_errors(self._temporal), suppress(WorkflowAlreadyStartedError):
            await self._temporal.start_workflow(
                RUNNER_WORKFLOW if alone else SEQUENCE_WORKFLOW,
                requests[0].to_wire() if alone else Sequence(requests=requests),
                id=id,
                task_queue=TASK_QUEUE,
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                memo={MEMO_KEY: memo, ACCOUNTS_MEMO: accounts},
                static_summary=clipped(memo.summary),
            )
        return id

    async def refusal(self, id: str) -> Receipt | None:
        """Waits a little for the run to reach Clouddriver, and returns Clouddriver's answer if that was a refusal."""
        handle = self._temporal.get_workflow_handle(id)
        with suppress(TimeoutError, RPCError):
            async with asyncio.timeout(HANDOVER_SECONDS):
                for attempt in itertools.count(1):
                    await asyncio.sleep(0.05 * attempt)
                    ended = (await handle.describe()).close_time
                    if receipt := await _receipt(handle):
                        return receipt if receipt.delivery is Delivery.REFUSED else None
                    if ended or ((progress := await progress_of(handle)) and progress.waiting_for):
                        break
        return None

    async def refuse_own_work(self, sender: str) -> None:
        """A worker whose Clouddriver is this server would wait for its own lock, or call itself without end."""
        operation_id, _, run_id = sender.partition("/")
        if not run_id:
            # By its name alone, a caller could find out whether another account's operation exists.
            return
        with suppress(Refused), translate_rpc_errors(self._temporal):
            await self._temporal.get_workflow_handle(unquote(operation_id), run_id=run_id).describe()
            raise Problem(409, "routing.clouddriver_url names a `cloudops serve` on the worker's own namespace.")

    async def read(self, caller: TokenHolder, id: str, remote: ReadTask | None = None) -> Task | dict[str, Any] | None:
        """Returns the task, or None. A task in another's account looks just like one that does not exist."""
        if not re.fullmatch(f"{ID_PREFIX}[0-9a-f]{{32}}", id):
            return None
        handle = self._temporal.get_workflow_handle(id)
        with suppress(Refused), translate_rpc_errors(self._temporal):
            if not await _visible(run := await handle.describe(), caller):
                return None
            if run.close_time:
                return await whole_task(id, await result_of_run(self._temporal, id), remote)
            memo = await run.memo_value(MEMO_KEY, RunMemo(), type_hint=RunMemo)
            receipt = await _receipt(handle) if remote and memo.engine is Engine.CLOUDDRIVER else None
            if remote and receipt and receipt.task_id:
                return await running_on_clouddriver(id, receipt.task_id, remote) or running_task(id, [])
            progress = await progress_of(handle)
            return running_task(id, progress.lines, progress.current) if progress else running_task(id, [])
        return None

    async def running(self, caller: TokenHolder) -> list[Task]:
        query = f"WorkflowId STARTS_WITH '{ID_PREFIX}' AND ExecutionStatus = 'Running'"
        with translate_rpc_errors(self._temporal):
            runs = self._temporal.list_workflows(query, limit=MAX_LISTED)
            return [running_task(run.id, []) async for run in runs if await _visible(run, caller)]

    def _errors(self, requests: list[OperationRequest]) -> list[str]:
        errors, dns_name = [], None
        for request in requests:
            resolution = self._resolver.resolve(with_dns_target(request, dns_name).to_wire())
            errors += [f"{request.operation_type}: {error.message}" for error in resolution.errors]
            if request.operation_type in ("upsertLoadBalancer", "upsertAmazonLoadBalancerDescription"):
                dns_name = "not-yet-known.example"
        return errors


async def _visible(run: WorkflowExecution, caller: TokenHolder) -> bool:
    accounts = await run.memo_value(ACCOUNTS_MEMO, None)
    return accounts is not None and caller.reaches(accounts)


async def _receipt(handle: WorkflowHandle[Any, Any]) -> Receipt | None:
    """How Clouddriver answered the run. A run that has not been routed there does not know the query."""
    try:
        answer = await handle.query(HANDOVER_QUERY, rpc_timeout=QUERY_TIMEOUT)
    except (RPCError, WorkflowQueryFailedError):
        return None
    return Receipt.model_validate(answer) if answer else None
