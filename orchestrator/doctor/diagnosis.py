"""Runs the checks in order, each as far as those before it allow."""

import os
from collections.abc import AsyncIterator
from datetime import timedelta

from temporalio.api.taskqueue.v1 import PollerInfo
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client as Temporal
from temporalio.client import WorkflowFailureError
from temporalio.service import RPCError

from orchestrator.client.client import URL_VARIABLE, Client
from orchestrator.client.direct.liveness import recent_pollers
from orchestrator.client.direct.starting import require_worker
from orchestrator.client.runs import new_id
from orchestrator.connection import connect, is_on_loopback, translate_rpc_errors
from orchestrator.doctor.findings import Finding, ok, problem, warning
from orchestrator.doctor.workers import check_keys, check_workers
from orchestrator.doctor.workflow import CHECK_TIMEOUT, CheckRequest, CheckWorker
from orchestrator.errors import CloudOpsError, Unavailable
from orchestrator.worker_identity import WorkerIdentity, key_ids
from runner.approvals.contract import ENDPOINT, Reminder
from runner.approvals.endpoint import create_command, find_endpoint
from runner.approvals.reachability import ApprovalsProbe
from runner.contract import TASK_QUEUE
from runner.errors import SettingsError
from runner.settings import Settings, load_settings, settings_path
from runner.version import installed_version

SHORT_RETENTION = timedelta(days=3)


async def diagnose() -> AsyncIterator[Finding]:
    settings = None
    if settings_path().exists() or os.environ.get("CLOUDOPS_CONFIG"):
        try:
            settings = load_settings()
            yield ok("settings", f"{settings_path()} has these accounts: {', '.join(settings.accounts) or 'none'}.")
        except SettingsError as error:
            yield problem("settings", str(error), "A worker or `serve` would refuse to start with them.")
    else:
        yield ok("settings", f"There is no {settings_path()} here. Only workers and `serve` need one.")
    subject = "serve" if os.environ.get(URL_VARIABLE, "").strip() else "temporal"
    try:
        async for finding in _through_serve() if subject == "serve" else _through_temporal(settings):
            yield finding
    except CloudOpsError as error:
        # Each of these messages ends with its own remedy.
        yield problem(subject, str(error), "The checks after this one were not made.")


async def _through_serve() -> AsyncIterator[Finding]:
    client = await Client.connect()
    yield ok("sign-in", f"{os.environ[URL_VARIABLE]} knows you as {(await client.whoami()).identity.name}.")
    await client.require_worker()
    yield ok("workers", f"One is polling. For the other checks, run this without {URL_VARIABLE}, beside a worker.")


async def _pollers(temporal: Temporal) -> list[PollerInfo]:
    """A worker that is starting gets as long as other commands give it."""
    try:
        await require_worker(temporal)
    except Unavailable as error:
        if error.code != "NO_WORKER":
            raise
        return []
    with translate_rpc_errors(temporal):
        return await recent_pollers(temporal)


async def _through_temporal(settings: Settings | None) -> AsyncIterator[Finding]:
    temporal = await connect()
    yield await _namespace(temporal)
    pollers = await _pollers(temporal)
    workers = [WorkerIdentity.parse(poller.identity) for poller in pollers]
    for finding in check_workers(workers, installed_version()):
        yield finding
    on_loopback = is_on_loopback(temporal.service_client.config.target_host)
    yield (keys := check_keys(workers, key_ids(temporal), on_loopback))
    answerable = workers and keys.status != "problem"
    if answerable:
        yield await _nexus(temporal, (settings or Settings()).approvals.answer_seconds)
    if answerable and any(worker.settings for worker in workers):
        findings = await _ask_a_worker(temporal)
    elif settings:
        yield warning(
            "workers", "None could be asked, so the rest is as this machine sees it.", "Run this again later."
        )
        findings = await _check_from_here(settings)
    else:
        findings = [warning("accounts", "Not checked.", "Run this again once a worker of this version can be asked.")]
    for finding in findings:
        yield finding


async def _namespace(temporal: Temporal) -> Finding:
    with translate_rpc_errors(temporal):
        request = DescribeNamespaceRequest(namespace=temporal.namespace)
        config = (await temporal.workflow_service.describe_namespace(request)).config
    retention = config.workflow_execution_retention_ttl.ToTimedelta()
    place = f"The namespace {temporal.namespace} at {temporal.service_client.config.target_host}"
    detail = f"{place} keeps a run for {retention / timedelta(hours=1):.0f} hours."
    if retention < SHORT_RETENTION:
        return warning(
            "temporal", detail, "After that its id can run again. Keep runs for longer than CI re-runs jobs."
        )
    return ok("temporal", detail)


async def _nexus(temporal: Temporal, answer_seconds: float) -> Finding:
    remedy = f"Approvals need it, and a worker where it points. To create it: {create_command(temporal.namespace)}"
    try:
        if await find_endpoint(temporal) is None:
            return problem("nexus", f"There is no endpoint {ENDPOINT}.", remedy)
    except RPCError:
        # Temporal Cloud does not let a namespace's key list endpoints. The call below tells all the same.
        pass
    id = new_id("approvals-probe")
    try:
        with translate_rpc_errors(temporal):
            await temporal.execute_workflow(
                ApprovalsProbe.run,
                Reminder(key=id),
                id=id,
                task_queue=TASK_QUEUE,
                execution_timeout=timedelta(seconds=answer_seconds),
            )
    except WorkflowFailureError:
        return problem("nexus", f"The endpoint {ENDPOINT} did not answer.", remedy)
    return ok("nexus", f"The endpoint {ENDPOINT} answers.")


async def _ask_a_worker(temporal: Temporal) -> list[Finding]:
    try:
        with translate_rpc_errors(temporal):
            result = await temporal.execute_workflow(
                CheckWorker.run,
                CheckRequest(),
                id=new_id("doctor"),
                task_queue=TASK_QUEUE,
                execution_timeout=CHECK_TIMEOUT + timedelta(seconds=15),
            )
    except WorkflowFailureError as failure:
        return [problem("workers", f"None finished its checks: {failure.cause}", "Read the workers' logs.")]
    return result.findings


async def _check_from_here(settings: Settings) -> list[Finding]:
    # Imported late, since a client usually needs neither boto3 nor SQLAlchemy.
    from orchestrator.doctor.activities import SetUpChecks
    from providers.aws.client.sessions import Sessions

    return (await SetUpChecks(settings, Sessions(settings.accounts, settings.timing)).run(CheckRequest())).findings
