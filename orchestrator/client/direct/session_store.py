"""Keeps sign-in sessions in Temporal, the one thing that all copies of `serve` share.

Each entry is a workflow that no worker runs. It exists until it is terminated or times out, and its memo is its value.
So signing in and out works while every worker is down.
"""

import hashlib
from contextlib import suppress
from datetime import timedelta

from temporalio.client import Client as Temporal
from temporalio.client import WorkflowExecutionDescription
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.exceptions import WorkflowAlreadyStartedError

from orchestrator.connection import translate_rpc_errors
from runner.identity import person
from runner.lock.activities import unless_gone

SESSION = "cloudops.Session"
# What a session keeps beside itself.
SESSION_PART = "cloudops.SessionPart"
UNPOLLED_QUEUE = "cloudops-sessions"
VALUE_MEMO = "sealed"


def sessions_of(name: str) -> str:
    """How the ids of a person's sessions start. A digest, since workflow ids are never encrypted."""
    return f"session/{hashlib.sha256(person(name).encode(errors='replace')).hexdigest()[:32]}/"


class SessionStore:
    def __init__(self, temporal: Temporal) -> None:
        self._temporal = temporal

    async def claim(self, id: str, seconds: float, kind: str = SESSION_PART) -> bool:
        """Adds the entry, unless it is there. Of several callers at once, one gets True."""
        with suppress(WorkflowAlreadyStartedError):
            await self._start(kind, id, seconds, {}, WorkflowIDConflictPolicy.FAIL)
            return True
        return False

    async def put(self, id: str, seconds: float, value: str) -> None:
        await self._start(SESSION_PART, id, seconds, {VALUE_MEMO: value}, WorkflowIDConflictPolicy.TERMINATE_EXISTING)

    async def has(self, id: str) -> bool:
        return await self._running(id) is not None

    async def get(self, id: str) -> str | None:
        run = await self._running(id)
        return await run.memo_value(VALUE_MEMO, None, type_hint=str) if run else None

    async def remove(self, id: str) -> bool:
        """Says whether it was there."""
        with translate_rpc_errors(self._temporal), unless_gone():
            await self._temporal.get_workflow_handle(id).terminate()
            return True
        return False

    async def remove_sessions(self, name: str) -> int:
        """Says how many the person had. Their parts are of no use without them, and time out."""
        query = f"WorkflowType = '{SESSION}' AND ExecutionStatus = 'Running'"
        query += f" AND WorkflowId STARTS_WITH '{sessions_of(name)}'"
        with translate_rpc_errors(self._temporal):
            ids = [run.id async for run in self._temporal.list_workflows(query)]
        return sum([await self.remove(id) for id in ids])

    async def _running(self, id: str) -> WorkflowExecutionDescription | None:
        with translate_rpc_errors(self._temporal), unless_gone():
            run = await self._temporal.get_workflow_handle(id).describe()
            return None if run.close_time else run
        return None

    async def _start(
        self, kind: str, id: str, seconds: float, memo: dict[str, str], if_there: WorkflowIDConflictPolicy
    ) -> None:
        with translate_rpc_errors(self._temporal):
            await self._temporal.start_workflow(
                kind,
                id=id,
                task_queue=UNPOLLED_QUEUE,
                execution_timeout=timedelta(seconds=seconds),
                id_conflict_policy=if_there,
                memo=memo,
            )
