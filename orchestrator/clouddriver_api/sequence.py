"""Runs the operations of one request in order, so that the server need remember nothing."""

import asyncio
from contextlib import suppress
from typing import Any

from temporalio import workflow
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import ApplicationError, ChildWorkflowError, WorkflowAlreadyStartedError

from cloud_ops.execution import Status
from orchestrator.clouddriver_api.protocol import SEQUENCE_TYPE
from providers.outcomes import Notice
from runner.contract import (
    MEMO_KEY,
    PROGRESS_QUERY,
    RESULT_FAILURE,
    RUNNER_WORKFLOW,
    STATE_UNKNOWN,
    OperationRequest,
    Progress,
    RunMemo,
    Wire,
    WorkflowResult,
)
from runner.stage_context import memo_of
from runner.workflow_support.conditions import until_done

SEQUENCE_WORKFLOW = "OperationSequence"


class Sequence(Wire):
    requests: list[OperationRequest]


def with_dns_target(request: OperationRequest, dns_name: str | None) -> OperationRequest:
    """In Clouddriver, a DNS record with no target points at the load balancer made earlier in the request."""
    if dns_name and request.operation_type == "upsertAmazonDNSDescription" and not request.stage_context.get("target"):
        return request.model_copy(update={"stage_context": request.stage_context | {"target": dns_name}})
    return request


@workflow.defn(name=SEQUENCE_WORKFLOW)
class OperationSequence:
    def __init__(self) -> None:
        self._progress = Progress()
        self._cancelled = False
        self._child: workflow.ChildWorkflowHandle[Any, WorkflowResult] | None = None

    @workflow.run
    async def run(self, sequence: Sequence) -> WorkflowResult:
        work = asyncio.create_task(self._run(sequence.requests))
        result = _combined(await until_done(work, self._cancel), len(sequence.requests))
        digest = workflow.memo_value(MEMO_KEY, RunMemo(), type_hint=RunMemo)
        ending = {"status": result.status, "left_behind": len(result.left_behind)}
        workflow.upsert_memo({MEMO_KEY: digest.model_copy(update=ending)})
        return result

    @workflow.query(name=PROGRESS_QUERY)
    def progress(self) -> Progress:
        return self._progress

    def _cancel(self) -> None:
        self._cancelled = True
        if self._child:
            self._child.cancel()

    async def _run(self, requests: list[OperationRequest]) -> list[WorkflowResult]:
        results: list[WorkflowResult] = []
        for number, request in enumerate(requests, start=1):
            if self._cancelled or (results and not results[-1].succeeded):
                break
            id, digest = f"{workflow.info().workflow_id}-{number}", memo_of(request)
            self._progress.current = f"{digest.summary}, as {id}"
            results.append(await self._result(with_dns_target(request, _last_dns_name(results)), id, digest))
            self._progress.lines.append(f"{digest.summary}: {results[-1].status}")
        return results

    async def _result(self, request: OperationRequest, id: str, digest: RunMemo) -> WorkflowResult:
        try:
            self._child = await workflow.start_child_workflow(
                RUNNER_WORKFLOW,
                request.to_wire(),
                id=id,
                result_type=WorkflowResult,
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
                memo={MEMO_KEY: digest},
            )
            if self._cancelled:
                self._child.cancel()
            return await self._child
        except (ChildWorkflowError, WorkflowAlreadyStartedError) as error:
            cause = error.cause or error
        if isinstance(cause, ApplicationError) and cause.type == RESULT_FAILURE:
            with suppress(ValueError, IndexError):
                return WorkflowResult.model_validate(cause.details[0])
        unknown = Notice(code=STATE_UNKNOWN, message=f"{id} ended without a result ({cause}), so nothing was undone.")
        return WorkflowResult(
            status=Status.WORKFLOW_FAILED, operation_id=id, operation_type=request.operation_type, errors=[unknown]
        )


def _last_dns_name(results: list[WorkflowResult]) -> str | None:
    made = [each.output["loadBalancers"] for each in results if isinstance(each.output.get("loadBalancers"), dict)]
    balancers = [each for by_region in made for each in by_region.values() if isinstance(each, dict)]
    return balancers[-1].get("dnsName") if balancers else None


def _combined(results: list[WorkflowResult], asked: int) -> WorkflowResult:
    combined = WorkflowResult(
        status=results[-1].status if results else Status.SUCCEEDED,
        operation_id=workflow.info().workflow_id,
        operation_type=SEQUENCE_TYPE,
        output={
            "results": [
                each.model_dump(include={"status", "operation_id", "operation_type", "output"}) for each in results
            ]
        },
        errors=[notice for each in results for notice in each.errors],
        warnings=[notice for each in results for notice in each.warnings],
        changes=[change for each in results for change in each.changes],
        rolled_back=[change for each in results for change in each.rolled_back],
        left_behind=[change for each in results for change in each.left_behind],
    )
    if len(results) < asked:
        combined.status = Status.CANCELLED if combined.succeeded else combined.status
        message = f"The request stopped after {len(results)} of its {asked} operations."
        combined.errors.append(Notice(code="NOT_RUN", message=message))
    return combined
