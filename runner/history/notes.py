"""Notes, in a run's memo, what the record will say of it. A workflow of its own reads that once the run has ended."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

from pydantic import BaseModel
from temporalio import activity, workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import FailureError

from runner.approvals.contract import Approval, ApprovalStatus
from runner.contract import ChangeNote, ChangeTarget, OperationRequest, ServiceState
from runner.history.contract import ENTRY_MEMO, RECORD_FREEZE_WORKFLOW, FreezeRecording
from runner.history.service_state import STATES_ACTIVITY, StateQuery
from runner.identity import identity_of
from runner.lock.messages import ClusterKey
from runner.stage_context import images_named, regions_of, services_named, source_named, subject_of
from runner.workflow_support.naming import clipped
from runner.workflow_support.starting import start_once_only

RECORD_WORKFLOW = "RecordChange"
START_ACTIVITY = "StartRecordChange"
START_ROW_ACTIVITY = "cloudops.StartRecordRow"
MAX_TARGETS = 100
MAX_TEXT = 1000
# The record does without a before or an after sooner than hold a change up for longer.
READ_TIMEOUT = timedelta(seconds=10)


class Recording(BaseModel):
    """The argument of the workflow that waits for a run to end, then records it and announces it."""

    operation_id: str
    run_id: str
    # Stands in for the memo if Temporal has forgotten the run by then.
    note: ChangeNote
    store: bool
    # However it ends. A failure or a rollback is announced either way, if `announce_trouble`.
    announce: bool
    announce_trouble: bool = False
    # It is past a freeze or an approval on its own say, which is announced at once.
    breaks_glass: bool


@activity.defn(name=START_ACTIVITY)
async def start_recording(recording: Recording) -> None:
    await start_once_only(RECORD_WORKFLOW, recording, f"record/{recording.run_id}")


class Row(BaseModel):
    id: str
    recording: FreezeRecording


@activity.defn(name=START_ROW_ACTIVITY)
async def start_row(row: Row) -> None:
    memo = {ENTRY_MEMO: row.recording.entry} if row.recording.entry else None
    await start_once_only(RECORD_FREEZE_WORKFLOW, row.recording, f"record/{row.id}", memo)


class NoteTaker:
    """Builds one run's `ChangeNote`. It takes only names from the stage context: the rest may be secret."""

    def __init__(self, request: OperationRequest, operation_type: str, account: str, cloud_provider: str) -> None:
        who, origin = identity_of(request.identity, request.actor), request.origin
        self._bag: dict[str, Any] = request.stage_context
        self._cloud_provider = cloud_provider
        self._locked: list[tuple[str, str]] = []
        self._scopes: dict[str, str] = {}
        services: list[str | None] = [*services_named(self._bag)] or [subject_of(self._bag) or None]
        regions: list[str | None] = [*regions_of(self._bag)] or [None]
        self.note = ChangeNote(
            operation_type=operation_type,
            account=clipped(account),
            actor=who.name,
            verified=who.verified,
            reason=request.reason and request.reason[:MAX_TEXT],
            break_glass=request.break_glass,
            image_asked=", ".join(images_named(self._bag))[:MAX_TEXT] or None,
            **source_named(self._bag),
            pipeline_id=origin.id if origin else None,
            skipped_stages=origin.skipped if origin else [],
            targets=[
                ChangeTarget(service=service and clipped(service), region=region and clipped(region))
                for service in dict.fromkeys(services[:MAX_TARGETS])
                for region in regions[:MAX_TARGETS]
            ][:MAX_TARGETS],
        )
        # The policy's own approval, if there is one, takes its place.
        if judged := origin and origin.judged:
            self.note.approved_by, self.note.decision_verified = judged.by, judged.verified
            self.note.decision_submitted_by, self.note.decision_reason = judged.submitted_by, judged.reason

    async def start_recording(self, *, store: bool, announce: bool, announce_trouble: bool, breaks_glass: bool) -> None:
        info = workflow.info()
        recording = Recording(
            operation_id=info.workflow_id,
            run_id=info.run_id,
            note=self.note,
            store=store,
            announce=announce,
            announce_trouble=announce_trouble,
            breaks_glass=breaks_glass,
        )
        await workflow.execute_local_activity(
            START_ACTIVITY,
            recording,
            start_to_close_timeout=timedelta(seconds=30),
            retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=30)),
            summary="Have it recorded and announced",
        )

    def locks(self, clusters: list[ClusterKey]) -> None:
        """What is locked says better than the request what will change."""
        self._locked = list(dict.fromkeys((each.region, each.name) for each in clusters))[:MAX_TARGETS]
        self._scopes = {f"{each.region}/{each.name}": each.scope for each in clusters if each.scope}
        if self._locked:
            self.note.targets = [
                ChangeTarget(service=clipped(name), region=clipped(region)) for region, name in self._locked
            ]

    def decided(self, approval: Approval | None) -> None:
        if approval:
            approved = approval.status is ApprovalStatus.APPROVED
            self.note.approved_by = approval.decided_by if approved else None
            self.note.denied_by = None if approved else approval.decided_by
            self.note.decision_verified = bool(approval.identity and approval.identity.verified)
            self.note.decision_submitted_by = approval.submitted_by
            self.note.decision_reason = approval.reason and approval.reason[:MAX_TEXT]

    async def read_before(self) -> None:
        for target, state in zip(self.note.targets, await self._states(), strict=False):
            target.before = state

    async def read_after(self) -> None:
        for target, state in zip(self.note.targets, await self._states(), strict=False):
            target.after = state

    async def _states(self) -> list[ServiceState | None]:
        if self._locked:
            with suppress(FailureError):
                states: list[ServiceState | None] = await workflow.execute_local_activity(
                    STATES_ACTIVITY,
                    StateQuery(
                        account=self.note.account,
                        cloud_provider=self._cloud_provider,
                        services=self._locked,
                        scopes=self._scopes,
                    ),
                    result_type=list[ServiceState | None],
                    start_to_close_timeout=READ_TIMEOUT,
                    retry_policy=RetryPolicy(maximum_attempts=1),
                    summary="Read the image and size, for the record",
                )
                return states
        return []
