"""Reads an account's policy and freezes, which workflow code cannot do itself."""

from datetime import UTC, datetime

from pydantic import BaseModel
from temporalio import activity
from temporalio.client import WorkflowExecutionDescription

from providers.outcomes import Notice
from runner.contract import CANARY_WORKFLOW, PIPELINE_WORKFLOW, OperationRequest, PipelineOrigin
from runner.identity import Identity, identity_of
from runner.lock.activities import unless_gone
from runner.policy.contract import NOT_ALLOWED, Freeze
from runner.policy.freezes import current_freezes
from runner.policy.roles import Roles
from runner.policy.rules import AccountRules
from runner.settings import Settings

FREEZES_ACTIVITY = "ReadFreezes"
MAY_STEER_ACTIVITY = "cloudops.MaySteer"


class FreezeFilter(BaseModel):
    # None for every account.
    account_id: str | None = None


class Steerer(BaseModel):
    """Someone who would pause or continue a release of these services."""

    account: str
    services: list[str]
    who: Identity


class PolicyLookup:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def rules_for(self, request: OperationRequest, named: list[str]) -> AccountRules:
        """Call it from one of the run's activities. Of several accounts, the first that is guarded decides."""
        settings, accounts = self._settings, self._settings.accounts
        freezes = await self.freezes(FreezeFilter())
        frozen = {freeze.account_id for freeze in freezes}
        guarded = [
            name
            for name, each in accounts.items()
            if settings.auth or each.account_id in frozen or settings.policy(name)
        ]
        # Clouddriver's accounts need not be in the settings, nor be spelt as they are there.
        spellings = {name.lower(): name for name in accounts}
        names = [name if name in accounts else spellings.get(name.lower(), name) for name in named]
        name = next((each for each in names if each in guarded), names[0])
        account_id = accounts[name].account_id if name in accounts else name
        roles, who = Roles.of(settings, name), identity_of(request.identity, request.actor)
        elsewhere = [each for each in guarded if accounts[each].account_id != account_id]
        destroys = request.operation_type == "destroyServerGroup"
        parent = await _own_parent() if destroys or request.origin else None
        return AccountRules(
            names=settings.names_of(name) or [name],
            account_id=account_id,
            may_deploy=roles.may_deploy(who),
            own_services=roles.services_of(who),
            may_break_glass=roles.may_break_glass(who),
            approvers=roles.approvers,
            verified_only=settings.auth is not None,
            freezes=[freeze for freeze in freezes if freeze.account_id == account_id],
            protected=settings.policy(name) is not None,
            recorded=settings.history is not None,
            hooked=settings.notifications.url is not None,
            guarded_elsewhere=elsewhere,
            also_named=[each for each in names if each in elsewhere],
            origin_confirmed=request.origin is None or await _descends_from(parent, request.origin),
            # A canary destroys nothing but its own groups.
            canary_cleanup=destroys and parent is not None and parent.workflow_type == CANARY_WORKFLOW,
        )

    @activity.defn(name=MAY_STEER_ACTIVITY)
    async def may_steer(self, asked: Steerer) -> bool:
        """The same people as may cancel it."""
        return Roles.of(self._settings, asked.account).may_freeze(asked.who, asked.services)

    def unreadable(self, request: OperationRequest, account: str) -> list[Notice]:
        """A plan of a promotion shows what the source runs, so it needs the role too."""
        who = identity_of(request.identity, request.actor)
        message = f"{who.name} is not one of the readers of {account}, so nothing can be promoted from there."
        allowed = Roles.of(self._settings, account).may_read(who)
        return [] if allowed else [Notice(code=NOT_ALLOWED, message=message, field="fromAccount")]

    @activity.defn(name=FREEZES_ACTIVITY)
    async def freezes(self, wanted: FreezeFilter) -> list[Freeze]:
        freezes = await current_freezes(activity.client(), self._settings, datetime.now(UTC))  # noqa: TID251
        return [freeze for freeze in freezes if wanted.account_id in (None, freeze.account_id)]


async def _descends_from(parent: WorkflowExecutionDescription | None, origin: PipelineOrigin) -> bool:
    """Whether the run's parent is that pipeline, or a canary of it."""
    if parent and parent.workflow_type == CANARY_WORKFLOW:
        parent = await _parent_of(parent)
    return parent is not None and (parent.workflow_type, parent.run_id) == (PIPELINE_WORKFLOW, origin.run_id)


async def _own_parent() -> WorkflowExecutionDescription | None:
    """Only the server can write who a run's parent is."""
    info = activity.info()
    return await _parent_of(await _described(info.workflow_id or "", info.workflow_run_id))


async def _parent_of(run: WorkflowExecutionDescription | None) -> WorkflowExecutionDescription | None:
    return await _described(run.parent_id, run.parent_run_id) if run and run.parent_id else None


async def _described(id: str, run_id: str | None) -> WorkflowExecutionDescription | None:
    with unless_gone():
        return await activity.client().get_workflow_handle(id, run_id=run_id).describe()
    return None
