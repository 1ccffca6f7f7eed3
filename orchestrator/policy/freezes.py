"""The workflow that keeps the freezes that people set, and the one that lists all freezes."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from pydantic import BaseModel
from temporalio import activity, workflow
from temporalio.exceptions import ApplicationError

from cloud_ops.core.execution import Status
from cloud_ops.core.naming import cluster_of
from orchestrator.history.workflows import record_entry
from providers.outcomes import INVALID_INPUT, Notice
from runner.history.contract import EntryKind, HistoryEntry
from runner.identity import Identity, asker, identity_of
from runner.policy.contract import (
    FREEZES_MEMO,
    FREEZES_WORKFLOW,
    LIST_WORKFLOW,
    NOT_ALLOWED,
    Freeze,
    FreezeChange,
    FreezeList,
    FreezeRequest,
    UnfreezeRequest,
    Unfrozen,
)
from runner.policy.freezes import same_service, scheduled_freezes
from runner.policy.lookup import FREEZES_ACTIVITY, FreezeFilter
from runner.policy.roles import Roles
from runner.settings import Settings

CHECK_ACTIVITY = "CheckFreezeRequest"
# Every run reads them all.
MAX_FREEZES = 100
CALL_TIMEOUT = timedelta(seconds=30)
REPEAT_WITHIN = timedelta(seconds=10)


class FreezeCheck(BaseModel):
    account: str
    who: Identity
    lifting: bool
    service: str | None = None


class FreezeRights(BaseModel):
    refusal: Notice | None = None
    account_id: str = ""
    recorded: bool = False
    scheduled: list[Freeze] = []


class FreezeChecker:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @activity.defn(name=CHECK_ACTIVITY)
    async def check(self, asked: FreezeCheck) -> FreezeRights:
        settings, name = self._settings, asked.account
        if name not in settings.accounts:
            message = f"There is no account {name!r}. The worker's settings name: {', '.join(settings.accounts)}."
            return FreezeRights(refusal=Notice(code=INVALID_INPUT, message=message))
        roles, services = Roles.of(settings, name), [asked.service] if asked.service else []
        if not (roles.may_unfreeze(asked.who) if asked.lifting else roles.may_freeze(asked.who, services)):
            verb = "unfreeze" if asked.lifting else "freeze"
            message = f"The policy of {name} does not let {asked.who.name} {verb} it."
            return FreezeRights(refusal=Notice(code=NOT_ALLOWED, message=message))
        scheduled = list(scheduled_freezes(settings, datetime.now(UTC)))  # noqa: TID251 (it runs in an activity)
        account_id = settings.accounts[name].account_id
        return FreezeRights(account_id=account_id, recorded=settings.history is not None, scheduled=scheduled)


@workflow.defn(name=FREEZES_WORKFLOW)
class Freezes:
    """Runs for as long as any freeze holds. Runners read its memo, which takes no worker and no workflow task."""

    @workflow.init
    def __init__(self, state: FreezeList) -> None:
        self._freezes = state.freezes
        self._updates = 0

    @workflow.run
    async def run(self, state: FreezeList) -> None:
        seen = 0
        while True:
            ends = [freeze.until for freeze in self._freezes if freeze.until]
            timeout = max(min(ends) - workflow.now(), timedelta(seconds=1)) if ends else None
            with suppress(TimeoutError):
                await workflow.wait_condition(
                    lambda seen=seen: self._updates > seen,  # type: ignore[misc]
                    timeout=timeout if self._freezes else CALL_TIMEOUT,
                )
            await workflow.wait_condition(workflow.all_handlers_finished)
            seen = self._updates
            self._keep(self._freezes)
            if not workflow.all_handlers_finished():
                continue
            if not self._freezes:
                return
            if workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(FreezeList(freezes=self._freezes), memo={FREEZES_MEMO: self._freezes})

    @workflow.update
    async def freeze(self, request: FreezeRequest) -> Freeze:
        """Adds to the freezes that hold. It replaces none, or a short one would be a way to lift a long one."""
        who, rights = await self._checked(request, lifting=False)
        if len(self._freezes) >= MAX_FREEZES:
            raise ApplicationError(
                f"There are {MAX_FREEZES} freezes, which is the limit. Lift some.", type="LIMIT_REACHED"
            )
        freeze = Freeze(
            account=request.account,
            account_id=rights.account_id,
            service=request.service and cluster_of(request.service),
            reason=request.reason,
            by=who.name,
            since=workflow.now(),
            until=workflow.now() + timedelta(seconds=request.seconds) if request.seconds else None,
        )
        if same := next((each for each in self._freezes if _repeats(freeze, each)), None):
            return same
        self._keep([*self._freezes, freeze])
        await _record(EntryKind.FREEZE, request, freeze.until, rights, freeze.sentence())
        return freeze

    @workflow.update
    async def unfreeze(self, request: UnfreezeRequest) -> Unfrozen:
        who, rights = await self._checked(request, lifting=True)
        lifted = [
            each
            for each in self._freezes
            if each.account_id == rights.account_id
            and each.holds_at(workflow.now())
            and (request.service is None or same_service(each.service or "", request.service))
            and request.since in (None, each.since)
        ]
        self._keep([each for each in self._freezes if each not in lifted])
        remaining = [each for each in (*self._freezes, *rights.scheduled) if each.account_id == rights.account_id]
        if lifted:
            what = f"{request.service} in {request.account}" if request.service else f"the account {request.account}"
            why = f" ({request.reason})" if request.reason else ""
            sentence = f"{asker(who.name, who.verified)} has unfrozen {what}{why}."
            await _record(EntryKind.UNFREEZE, request, None, rights, sentence)
        return Unfrozen(lifted=lifted, remaining=remaining)

    async def _checked(self, request: FreezeChange, *, lifting: bool) -> tuple[Identity, FreezeRights]:
        self._updates += 1
        who = identity_of(request.identity, request.actor)
        rights: FreezeRights = await workflow.execute_local_activity(
            CHECK_ACTIVITY,
            FreezeCheck(account=request.account, who=who, lifting=lifting, service=request.service),
            result_type=FreezeRights,
            start_to_close_timeout=CALL_TIMEOUT,
        )
        if rights.refusal:
            raise ApplicationError(rights.refusal.message, type=rights.refusal.code)
        return who, rights

    def _keep(self, freezes: list[Freeze]) -> None:
        holding = [freeze for freeze in freezes if freeze.holds_at(workflow.now())]
        if holding != self._freezes:
            self._freezes = holding
            workflow.upsert_memo({FREEZES_MEMO: holding})


def _repeats(freeze: Freeze, earlier: Freeze) -> bool:
    """Whether it is the same request sent again at once, by a second click or by a client that got no answer."""
    gap = freeze.since - earlier.since
    moved = earlier.model_copy(update={"since": freeze.since, "until": earlier.until and earlier.until + gap})
    return gap < REPEAT_WITHIN and earlier.holds_at(freeze.since) and moved == freeze


async def _record(
    kind: EntryKind, request: FreezeChange, until: datetime | None, rights: FreezeRights, announcement: str
) -> None:
    who = identity_of(request.identity, request.actor)
    entry = HistoryEntry(
        id=str(workflow.uuid4()),
        time=workflow.now(),
        kind=kind,
        service=request.service and cluster_of(request.service),
        account=request.account,
        status=Status.SUCCEEDED,
        actor=who.name,
        verified=who.verified,
        reason=request.reason,
        until=until,
    )
    await record_entry(entry, store=rights.recorded, announcement=announcement)


@workflow.defn(name=LIST_WORKFLOW)
class DescribeFreezes:
    """A worker does the listing, since only its settings have the schedules."""

    @workflow.run
    async def run(self, wanted: FreezeFilter) -> FreezeList:
        freezes = await workflow.execute_local_activity(
            FREEZES_ACTIVITY, wanted, result_type=list[Freeze], start_to_close_timeout=CALL_TIMEOUT
        )
        return FreezeList(freezes=freezes)
