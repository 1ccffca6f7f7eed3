"""Admits a run to its account, or refuses it, and then holds it to what it was admitted for."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from datetime import timedelta
from typing import Any, TypeVar

from temporalio import workflow
from temporalio.common import RetryPolicy

from cloud_ops.core.execution import Status
from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.gate import Gate
from cloud_ops.core.runtime import Interrupted, RetriesExhausted
from cloud_ops.core.shown import Intent, Shown
from cloud_ops.release.going_back import ALREADY_ROLLED_BACK
from providers.outcomes import INVALID_INPUT, Notice, OperationFailed
from providers.steps import WriteStep
from runner.approvals.contract import MAX_EXPIRY_SECONDS, Approval, ApprovalStatus
from runner.approvals.wording import outcome_phrase
from runner.asked_at import asked_at
from runner.contract import OperationRequest
from runner.identity import identity_of
from runner.policy import freezes
from runner.policy.approval import RequiredApproval
from runner.policy.contract import APPROVAL_DENIED, NOT_ALLOWED, NOT_APPROVED, Freeze
from runner.policy.lookup import FREEZES_ACTIVITY, FreezeFilter
from runner.policy.preview import Preview
from runner.policy.rules import AccountRules
from runner.policy.shown_plans import ShownPlans
from runner.stage_context import regions_of
from runner.steps.runtime import TemporalRuntime

T = TypeVar("T")
# Plans the operation on that runtime, and fills the preview in.
Planner = Callable[[TemporalRuntime, Preview], Awaitable[None]]

STANDS = "That stands for the rest of this pipeline. To ask again, start a new one."
UNAPPROVED = Notice(
    code=NOT_APPROVED,
    message="The cloud has changed since it was planned, and what it would now do needs an approval. Run it again.",
)


class Admission(Gate):
    """The runner calls `admit` before it takes the locks, and `recheck` once it has them.

    A run whose plan only restores service passes a freeze and needs no approval. The cloud may change after the plan,
    so such a run is refused any write that is not marked as restoring service.
    """

    def __init__(
        self,
        runtime: TemporalRuntime,
        request: OperationRequest,
        rules: AccountRules,
        planner: Planner | None,
        ours: bool,
    ) -> None:
        """Unless the engine is `ours`, the plan is only what we would do in its place, and no write comes by here."""
        # The outcome of the approval, if one was needed.
        self.approval: Approval | None = None
        self.shipped: list[str] = []
        self._runtime = runtime
        self._request = request
        self._rules = rules
        self._planner = planner
        self._ours = ours
        self._services: Collection[str] = ()
        # It broke glass, or is a canary's clean-up.
        self._exempt = False
        # What stands in the way of any write that does not restore service.
        self._obstacle: Notice | None = None
        self._held_to = ShownPlans([request.shown] if request.shown else [])
        if request.origin and request.origin.judged and not began_before_v3():
            self._held_to.shown.append(Shown(at=asked_at(request)))

    def check_caller(self) -> None:
        request, rules = self._request, self._rules
        who, account = identity_of(request.identity, request.actor).name, rules.names[0]
        if not rules.origin_confirmed:
            raise OperationFailed(INVALID_INPUT, "Only a pipeline can give an operation an origin.", "origin")
        if rules.also_named:
            raise _not_admitted_to(rules.also_named[0])
        if rules.protected and request.forwarded and request.forwarded.preceding:
            raise OperationFailed(
                NOT_ALLOWED, f"The policy of {account} takes one operation at a time. Send each alone."
            )
        self._exempt = bool(request.break_glass) or rules.canary_cleanup
        if rules.canary_cleanup:
            return
        if request.break_glass and not rules.may_break_glass:
            raise OperationFailed(NOT_ALLOWED, f"The policy of {account} does not let {who} break glass.", "breakGlass")
        if not (request.break_glass or rules.may_deploy or rules.own_services):
            raise OperationFailed(NOT_ALLOWED, f"{who} is not one of the deployers that the policy of {account} names.")

    async def admit(self, services: Collection[str]) -> None:
        self._services, origin = services, self._request.origin
        frozen = freezes.refusal(self._rules.freezes, services, workflow.now())
        denial = origin.denial if origin and self._rules.protected else None
        if self._exempt or not (frozen or denial or self._rules.approvers):
            return
        preview = await self._preview()
        for service, privilege in preview.privileges:
            self.check_privilege(service, privilege)
        if self._restores_service(preview):
            self._obstacle = frozen or UNAPPROVED
            return
        problems = preview.outcome.errors if self._ours and preview.outcome.status is Status.FAILED else []
        if any(each.code in (ALREADY_ROLLED_BACK, "AMBIGUOUS") for each in problems):
            # The commands that these suggest pass a freeze, so to speak of one would mislead.
            raise OperationFailed.of(problems)
        if frozen or problems:
            raise OperationFailed.of([frozen, *problems] if frozen else problems)
        if denial:
            raise OperationFailed(APPROVAL_DENIED, denial if STANDS in denial else f"{denial} {STANDS}")
        await self._await_approval(preview)
        # Before the locks too, or --preempt would stop another run for one that is about to be refused.
        await self.checkpoint()

    async def recheck(self) -> None:
        if self._exempt or (self._obstacle and self._ours):
            return
        if obstacle := self._obstacle or await self._frozen():
            if not self._restores_service(await self._preview()):
                raise OperationFailed.of([obstacle])
            self._obstacle = obstacle

    async def compare_plans(self) -> None:
        """Plans again under the locks, so that a run which would do more than was shown changes nothing at all."""
        if self._held_to.plans and self._planner and (preview := await self._preview()).planned:
            self._held_to.planned_again(Shown.in_plan(preview.outcome.output, asked_at(self._request)))
        if not self._ours:
            self._held_to.refuse_if_changed()

    def check_intent(self, intent: Intent) -> None:
        self._held_to.check_intent(intent, asked_at(self._request))

    def check_privilege(self, service: str, privilege: str) -> None:
        if not (self._rules.may_deploy or self._request.break_glass):
            message = (
                f"The task definition would give {service} {privilege}. In {self._rules.names[0]} that takes one of "
                "the account's deployers, and not only a deployer of the service."
            )
            raise OperationFailed(NOT_ALLOWED, message, "taskDefinition")

    async def checkpoint(self) -> None:
        if not (self._exempt or self._obstacle) and (frozen := await self._frozen()):
            raise OperationFailed.of([frozen])

    def check_write(self, step: WriteStep[Any], recovering: bool) -> None:
        if (account := step.change().account) in self._rules.guarded_elsewhere:
            raise _not_admitted_to(account)
        if self._obstacle and not recovering:
            raise OperationFailed.of([self._obstacle])
        images = step.shipped_images()
        self._held_to.check_images(images)
        self.shipped += [image for image in images if image not in self.shipped]

    def _restores_service(self, preview: Preview) -> bool:
        # A forced run skips the traffic guard, so it cannot count as recovery.
        # With nothing to write, preempting another run is all that it would do.
        harmless = bool(preview.writes) or (self._ours and not self._request.preempt)
        certain = self._ours or _reads_one_way(self._request)
        return preview.only_recovers and harmless and certain and not self._request.force

    async def _frozen(self) -> Notice | None:
        current = await workflow.execute_local_activity(
            FREEZES_ACTIVITY,
            FreezeFilter(account_id=self._rules.account_id),
            result_type=list[Freeze],
            start_to_close_timeout=timedelta(seconds=30),
            retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=30)),
            summary="Look for a freeze",
        )
        return freezes.refusal(current, self._services, workflow.now())

    async def _preview(self) -> Preview:
        preview = Preview()
        if self._planner:
            # Its own, since a plan that fails leaves its runtime in the state of an undo.
            runtime = TemporalRuntime()
            runtime.timing = self._runtime.timing
            self._runtime.current = "Plan it, for the account's policy"
            planning = asyncio.ensure_future(self._planner(runtime, preview))
            await self._unless_interrupted(planning, lambda: runtime.interrupt(Interrupted()))
        for error in preview.outcome.errors if self._ours else []:
            if error.code == "RETRIES_EXHAUSTED":
                raise RetriesExhausted(error.message)
        return preview

    async def _await_approval(self, preview: Preview) -> None:
        def say(line: str) -> None:
            self._runtime.current = line
            self._runtime.report(line)

        wanted = RequiredApproval(self._request, self._rules, preview)
        asking = asyncio.create_task(wanted.obtain(say))
        decided = await self._unless_interrupted(asking, asking.cancel)
        sentence = f"The approval {decided.key} {outcome_phrase(decided)}."
        if decided.status is ApprovalStatus.DENIED:
            self.approval = decided
            raise OperationFailed(APPROVAL_DENIED, sentence)
        if not wanted.is_met_by(decided):
            why = " That is not what the policy requires." if decided.status is ApprovalStatus.APPROVED else ""
            raise OperationFailed(NOT_APPROVED, sentence + why)
        self.approval = decided
        if preview.planned:
            shown = Shown.in_plan(preview.outcome.output, asked_at(self._request))
            self._held_to.shown.append(shown.model_copy(update={"intents": None}) if began_before_v3() else shown)
        self._runtime.report(sentence)

    async def _unless_interrupted(self, task: asyncio.Future[T], stop: Callable[[], object]) -> T:
        try:
            while not task.done():
                await self._runtime.until(task.done, MAX_EXPIRY_SECONDS, "Wait for the account's policy")
        except Interrupted:
            stop()
            with suppress(Exception, asyncio.CancelledError):
                await task
            raise
        return task.result()


def _reads_one_way(request: OperationRequest) -> bool:
    """Whether Clouddriver is sure to read the request as our plan did. There, each of `asgs` may have its own size."""
    bag = request.stage_context
    names = {str(bag[key]) for key in ("serverGroupName", "asgName") if key in bag}
    return len(names) == len(regions_of(bag)) == 1 and not bag.get("asgs")


def _not_admitted_to(account: str) -> OperationFailed:
    message = f"It would also write in {account}, which is protected or frozen. Ask for that in a request of its own."
    return OperationFailed(NOT_ALLOWED, message)
