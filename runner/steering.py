"""Answers `pause` and `continue` for one run: who may, what it does, and who is told."""

import shlex
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError

from cloud_ops.core.execution import Status
from cloud_ops.core.gate import Gate
from cloud_ops.core.holds import ALREADY_CONTINUED, Act, Holds, Position
from providers.outcomes import OperationFailed
from runner.contract import ChangeNote, Hold, Progress
from runner.history.contract import EntryKind, FreezeRecording, HistoryEntry
from runner.history.notes import START_ROW_ACTIVITY, Row
from runner.holds import Continue, Pause, Steered, hold_lines
from runner.identity import Identity, asker, identity_of
from runner.policy.contract import FROZEN, NOT_ALLOWED
from runner.policy.freezes import REMEDY
from runner.policy.lookup import MAY_STEER_ACTIVITY, Steerer
from runner.policy.rules import AccountRules
from runner.workflow_support.progress_log import ProgressLog


@dataclass(frozen=True)
class Overseen:
    rules: AccountRules
    note: ChangeNote
    gate: Gate


class Steering(Holds):
    def __init__(self, log: ProgressLog) -> None:
        super().__init__()
        self._log = log
        self._rows = 0
        # Set before the run can have anything to hold.
        self.overseen: Overseen | None = None

    def shown_in(self, progress: Progress) -> Progress:
        facts = {"holds": self._shown(), "can_pause": bool(self.pausable)}
        return progress.model_copy(update=facts)

    async def answer_pause(self, request: Pause) -> Steered:
        who = identity_of(request.identity, request.actor)
        try:
            await self._require_role(who)
            act = self.pause(who.name, workflow.now())
        except OperationFailed as refusal:
            raise self._refused(refusal) from None
        answer = Steered(holds=self._shown())
        if act is None:
            answer.lines.append(f"{request.id} is held already.")
        else:
            answer.lines = self._say(who, "paused", act)
            await self._record(EntryKind.PAUSE, request, act, [*answer.lines, *hold_lines(answer.holds)])
        return answer

    async def answer_continue(self, request: Continue) -> Steered:
        who = identity_of(request.identity, request.actor)
        try:
            await self._require_role(who)
            await self._require_no_freeze()
            act = self.go_on(who.name, workflow.now(), number=request.hold, skip_the_rest=request.all)
        except OperationFailed as refusal:
            raise self._refused(refusal, " --all" if request.all else "") from None
        rest = ", skipping its remaining steps" if request.all else ""
        lines = self._say(who, "continued", act, rest)
        await self._record(EntryKind.CONTINUE, request, act, lines)
        return Steered(lines=lines)

    async def announce(self, position: Position) -> None:
        if self.overseen and self.overseen.rules.hooked:
            note = self.overseen.note
            heading = f"{note.operation_type} in {note.account} by {asker(note.actor, note.verified)} needs a person."
            await self._hand_over(None, [heading, *hold_lines(self._shown([position]))])

    def _shown(self, positions: list[Position] | None = None) -> list[Hold]:
        id = workflow.info().workflow_id
        return [
            Hold(
                operation_id=id,
                region=each.region,
                server_group_name=each.name,
                title=each.title,
                until=until,
                paused_by=self.paused.by if self.paused and not each.waits_until else None,
                number=self.number,
                command=f"cloudops continue {shlex.quote(id)} --hold {self.number}",
                idle_target_groups=each.idle_target_groups,
            )
            for each in positions or self.under_way
            if (until := self.held_until(each))
        ]

    def _say(self, who: Identity, did: str, act: Act, rest: str = "") -> list[str]:
        name = asker(who.name, who.verified)
        lines = [f"{name} {did} {each.name} in {each.region} {each.title}{rest}." for each in act.positions]
        for line in lines:
            self._log.add(line)
        return lines

    def _refused(self, refusal: OperationFailed, flags: str = "") -> ApplicationError:
        code, message = refusal.notices[0].code, refusal.notices[0].message
        if code == ALREADY_CONTINUED:
            message += f" {_what_waits_now(self._shown(), flags)}"
        if code == FROZEN:
            message = message.replace(REMEDY, "The release can go on once that has ended, and can be cancelled now.")
        return ApplicationError(message, type=code, non_retryable=True)

    async def _require_role(self, who: Identity) -> None:
        """By the policy as it is now: a hold may last for days."""
        if self.overseen is None or not self.under_way:
            return
        note, account = self.overseen.note, self.overseen.rules.names[0]
        services = sorted({each.service for each in note.targets if each.service})
        began_it = (who.name, who.verified) == (note.actor, note.verified)
        if not (began_it or await _locally(MAY_STEER_ACTIVITY, Steerer(account=account, services=services, who=who))):
            message = f"{who.name} did not start it, and the policy of {account} gives them no role that covers it."
            raise OperationFailed(NOT_ALLOWED, message)

    async def _require_no_freeze(self) -> None:
        if self.overseen and self.under_way:
            await self.overseen.gate.checkpoint()

    async def _record(self, kind: EntryKind, request: Pause, act: Act, lines: list[str]) -> None:
        assert self.overseen
        note, who = self.overseen.note, identity_of(request.identity, request.actor)
        regions = {each.region for each in act.positions}
        lines = [*lines, f"Reason: {request.reason}" if request.reason else "", f"Id: {workflow.info().workflow_id}"]
        for target in [each for each in note.targets if each.region in regions] or note.targets[:1]:
            entry = HistoryEntry(
                id="",
                time=act.at,
                kind=kind,
                service=target.service,
                account=note.account,
                region=target.region,
                operation_type=f"{kind} --all" if isinstance(request, Continue) and request.all else kind,
                status=Status.SUCCEEDED,
                actor=who.name,
                verified=who.verified,
                reason=request.reason,
                operation_id=workflow.info().workflow_id,
                pipeline_id=note.pipeline_id,
            )
            await self._hand_over(entry, lines)
            lines = []

    async def _hand_over(self, entry: HistoryEntry | None, lines: list[str]) -> None:
        assert self.overseen
        self._rows += 1
        info = workflow.info()
        id = f"{info.run_id}/hold/{self._rows}"
        recording = FreezeRecording(
            entry=entry and entry.model_copy(update={"id": id}),
            store=self.overseen.rules.recorded,
            lines=lines,
            operation_id=info.workflow_id,
        )
        await _locally(START_ROW_ACTIVITY, Row(id=id, recording=recording))


def _what_waits_now(holds: list[Hold], flags: str = "") -> str:
    """For a continue that was refused as a repeat, in case it was not one."""
    places = ", ".join(f"{each.server_group_name} in {each.region} {each.title}" for each in holds)
    commands = " and ".join(f"`{command}{flags}`" for command in dict.fromkeys(each.command for each in holds))
    return f"A later hold has {places}. To pass that too, type {commands}." if holds else "Nothing is held now."


async def _locally(activity: str, argument: Any) -> Any:
    return await workflow.execute_local_activity(
        activity,
        argument,
        start_to_close_timeout=timedelta(seconds=30),
        retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=30)),
    )
