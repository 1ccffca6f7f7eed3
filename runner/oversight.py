"""Puts the account's policy and the record round one run, at the points where the workflow calls for them."""

from cloud_ops.core.execution import Outcome
from cloud_ops.core.registry import installed_operations
from providers.outcomes import OperationFailed
from runner.clouddriver.messages import sent_together
from runner.contract import Engine, OperationRequest, RunMemo
from runner.history.notes import NoteTaker
from runner.lock.messages import ClusterKey
from runner.policy.admission import Admission
from runner.policy.contract import NOT_ALLOWED
from runner.policy.roles import SERVICE_OPERATIONS, covers_services
from runner.resolver import Resolution
from runner.runners import CloudOperationRunner, TemporalRunner
from runner.stage_context import provider_of, services_named
from runner.steering import Overseen, Steering
from runner.steps.runtime import TemporalRuntime
from runner.workflow_support.ending import record_memo
from runner.workflow_support.naming import clipped

MAX_SHIPPED = 10


class Oversight:
    """For a plan, a read or a run of format 1: it takes no step of its own."""

    async def begin(self) -> None:
        """Raises OperationFailed if the caller may not ask."""

    async def admit(self, runner: CloudOperationRunner) -> list[ClusterKey]:
        """Returns what to lock, once the run may go ahead."""
        return await runner.clusters()

    def expect_wait(self) -> None:
        """Another run may hold a lock, so a freeze could begin before this one has it."""

    async def before_change(self) -> None:
        """Called once the locks are held."""

    async def after_change(self, outcome: Outcome) -> None:
        """Called while the locks are still held, whatever the outcome."""


class ChangeOversight(Oversight):
    """With no policy, freeze, database or hook, its only step is to look for a freeze after a wait for a lock."""

    def __init__(
        self,
        runtime: TemporalRuntime,
        request: OperationRequest,
        resolution: Resolution,
        ours: TemporalRunner | None,
        memo: RunMemo,
        steering: Steering,
    ) -> None:
        assert resolution.policy
        bag, on_temporal = request.stage_context, resolution.engine is not Engine.CLOUDDRIVER
        self._request, self._rules, self._memo = request, resolution.policy, memo
        self._admission = Admission(runtime, request, self._rules, ours.preview if ours else None, on_temporal)
        if ours:
            ours.submit_to(self._admission)
            ours.answer_to(steering)
        # Under the operation's own name, whichever alias the request used.
        known = installed_operations().by_key[resolution.operation] if resolution.operation else None
        named = resolution.accounts_at_stake(request)
        account = next((name for name in named if name in self._rules.names), self._rules.names[0])
        types = [*(each.operation_type for each in sent_together(request)[:-1]), (known or request).operation_type]
        self._notes = NoteTaker(request, clipped(", ".join(types)), account, provider_of(bag))
        steering.overseen = Overseen(self._rules, self._notes.note, self._admission)
        self._is_service_command = on_temporal and types[-1] in SERVICE_OPERATIONS
        self._waited = False
        self._started = False

    async def begin(self) -> None:
        rules, glass = self._rules, bool(self._request.break_glass)
        # The same object, so that the memo of the run's end has all that is noted until then.
        self._memo.change = self._notes.note
        if rules.recorded or rules.protected or glass or rules.hooked:
            await self._notes.start_recording(
                store=rules.recorded,
                announce=rules.protected or glass,
                announce_trouble=rules.hooked,
                breaks_glass=glass and rules.may_break_glass and not rules.canary_cleanup,
            )
        self._admission.check_caller()

    async def admit(self, runner: CloudOperationRunner) -> list[ClusterKey]:
        clusters = await runner.clusters()
        self._notes.locks(clusters)
        services = [*services_named(self._request.stage_context), *(each.name for each in clusters)]
        self._require_own_services(services)
        try:
            await self._admission.admit(services)
        finally:
            self._notes.decided(self._admission.approval)
        return clusters

    def _require_own_services(self, services: list[str]) -> None:
        """Holds someone who deploys only some services to those."""
        rules = self._rules
        if rules.may_deploy or rules.canary_cleanup or self._request.break_glass:
            return
        if not (self._is_service_command and covers_services(rules.own_services, services)):
            message = (
                f"The policy of {rules.names[0]} lets {self._notes.note.actor} change only "
                f"{', '.join(rules.own_services)}, with {', '.join(sorted(SERVICE_OPERATIONS))}."
            )
            raise OperationFailed(NOT_ALLOWED, message)

    def expect_wait(self) -> None:
        self._waited = True

    async def before_change(self) -> None:
        if self._waited or self._rules.protected:
            await self._admission.recheck()
        await self._admission.compare_plans()
        self._started = True
        if self._rules.recorded:
            await self._notes.read_before()
        if self._rules.recorded or self._rules.protected:
            # For the record of a run that is terminated.
            record_memo(self._memo)

    async def after_change(self, outcome: Outcome) -> None:
        self._notes.note.shipped = self._admission.shipped[:MAX_SHIPPED]
        preempted = any(error.code == "PREEMPTED" for error in outcome.errors)
        if self._started and self._rules.recorded and not preempted:
            await self._notes.read_after()
