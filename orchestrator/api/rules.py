"""Who may make each call. A call with no rule here has no route, and a test fails.

A rule's `admit` raises `Refused`, or returns the argument to send, with the caller's own name in it.
Its `narrow` takes out of the answer what the caller may not see.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from orchestrator.api.access import Access
from orchestrator.api.accounts_touched import operation_reach, pipeline_reach
from orchestrator.approvals.rules import check_decision
from orchestrator.auth.caller import CallerKind
from orchestrator.client.calls import approvals, freezes, history, identity, runs, workers
from orchestrator.client.calls.runs import Acknowledgement, Resumption
from orchestrator.client.listing import RunPage
from orchestrator.client.transport import Answer, Argument, Call
from orchestrator.errors import Refused
from providers.outcomes import INVALID_INPUT
from runner.approvals.contract import requester_name
from runner.contract import ClusterQuery, Deployed, OperationRequest
from runner.history.contract import HistoryQuery
from runner.holds import Pause
from runner.identity import person
from runner.policy.contract import FREEZES_ID, NOT_ALLOWED, FreezeList, FreezeRequest, UnfreezeRequest
from runner.questions import VersionsQuery

# A run with one of these ids would stand in the way of a lock, an approval, a freeze, the record or a session.
RESERVED_ID = re.compile(
    rf"{FREEZES_ID}$|task-[0-9a-f]{{32}}"
    r"|(acknowledged|approval|approvals-probe|cluster-lock|notification|pipeline-queue|record|session)/"
)

Signed = TypeVar("Signed", bound=BaseModel)
Named = TypeVar("Named", bound=runs.RunId)
Steering = TypeVar("Steering", bound=Pause)
InAccount = TypeVar("InAccount", ClusterQuery, VersionsQuery)
Placed = TypeVar("Placed", bound=approvals.InNamespace)


async def _unchanged(access: Access, value: Argument) -> Argument:
    return value


@dataclass(frozen=True)
class Rule(Generic[Argument, Answer]):
    call: Call[Argument, Answer]
    admit: Callable[[Access, Argument], Awaitable[Argument]] = _unchanged
    narrow: Callable[[Access, Answer], Awaitable[Answer]] = _unchanged
    # The answer for an id that `admit` does not know, or hides. Without one, that is a refusal.
    if_unknown: Answer | None = None


def _signed(access: Access, request: Signed) -> Signed:
    """Replaces whatever the request says of its sender. Only a local caller keeps the name that they typed."""
    caller = access.caller
    if caller.kind is CallerKind.LOCAL:
        return request.model_copy(update={"identity": None})
    return request.model_copy(update={"identity": caller.identity, "actor": caller.name})


def _check_id(id: str | None) -> None:
    if id is not None and RESERVED_ID.match(id):
        raise Refused(INVALID_INPUT, f"The id {id!r} is of a form that cloudops keeps for itself. Choose another.")


async def _start_operation(access: Access, start: runs.StartOperation) -> runs.StartOperation:
    request = _signed(access, start.request)
    access.require_start(operation_reach(request.to_wire()), breaks_glass=bool(request.break_glass))
    _check_id(start.id)
    if request.forwarded or request.origin:
        raise Refused(INVALID_INPUT, "forwarded and origin are not for a caller to set. Leave them out.")
    return start.model_copy(update={"request": request})


async def _start_pipeline(access: Access, start: runs.StartPipeline) -> runs.StartPipeline:
    request = _signed(access, start.request)
    request.check_size()
    access.require_start(pipeline_reach(request.to_wire()), breaks_glass=bool(request.break_glass), own_pipeline=True)
    _check_id(start.id)
    if request.resumes or request.also_skip:
        raise Refused(INVALID_INPUT, "resumes and alsoSkip are not for a caller to set. Use /pipelines/resume.")
    return start.model_copy(update={"request": request})


async def _resume(access: Access, resumption: Resumption) -> Resumption:
    touched = await access.run(resumption.id)
    own = touched.asked_by == access.caller.name
    access.require_start(touched, breaks_glass=bool(resumption.break_glass), own_pipeline=own)
    return _signed(access, resumption)


async def _read_run(access: Access, run: Named) -> Named:
    await access.run(run.id)
    return run


async def _cancel(access: Access, run: runs.RunId) -> runs.RunId:
    await access.require_stop(run.id)
    return run


async def _acknowledge(access: Access, given: Acknowledgement) -> Acknowledgement:
    # Whoever could have stopped the run may answer for what it left.
    await access.require_stop(given.id)
    return _signed(access, given)


async def _steer(access: Access, request: Steering) -> Steering:
    # The runner checks the account's policy too, but knows nothing of what a token is limited to.
    await access.require_stop(request.id)
    return _signed(access, request)


async def _visible_runs(access: Access, page: RunPage) -> RunPage:
    if access.caller.reads_everything:
        return page
    seen = await asyncio.gather(*map(access.sees_run, page.runs))
    return page.model_copy(update={"runs": [run for run, sees in zip(page.runs, seen, strict=True) if sees]})


async def _read_account(access: Access, query: InAccount) -> InAccount:
    if query.account:
        access.require_reader(query.account)
    return query


async def _visible_clusters(access: Access, deployed: Deployed) -> Deployed:
    caller = access.caller
    hidden = [f" {account}/" for account in caller.settings.accounts if not caller.may_read(account)]
    readable = {account: caller.may_read(account) for account in {each.account for each in deployed.server_groups}}
    return Deployed(
        server_groups=[group for group in deployed.server_groups if readable[group.account]],
        errors=[each for each in deployed.errors if not any(place in each.message for place in hidden)],
        warnings=[each for each in deployed.warnings if not any(place in each.message for place in hidden)],
    )


async def _route(access: Access, request: OperationRequest) -> OperationRequest:
    access.require_start(operation_reach(request.to_wire() | {"plan": True}))
    return _signed(access, request)


async def _whoami(access: Access, _: identity.Whoami) -> identity.Whoami:
    return identity.Whoami(identity=access.caller.identity, roles=access.caller.roles())


async def _end_sessions(access: Access, given: identity.SignOut) -> identity.SignOut:
    if access.caller.kind is not CallerKind.LOCAL and given.name != access.caller.name:
        raise Refused(NOT_ALLOWED, "Ending someone else's sessions takes Temporal's credentials. Unset CLOUDOPS_URL.")
    return given


async def _own_namespace(access: Access, argument: Placed) -> Placed:
    if argument.namespace is not None:
        raise Refused(INVALID_INPUT, "The server chooses the namespace of approvals. Leave it out.")
    return argument


async def _visible_approvals(access: Access, page: approvals.ApprovalPage) -> approvals.ApprovalPage:
    if access.caller.reads_everything:
        return page
    found = await asyncio.gather(*(access.find_approval(each.key) for each in page.approvals))
    seen = {each.key for each in found if each and access.sees_approval(each)}
    return page.model_copy(update={"approvals": [each for each in page.approvals if each.key in seen]})


async def _read_approval(access: Access, named: approvals.ApprovalKey) -> approvals.ApprovalKey:
    await _own_namespace(access, named)
    if not access.caller.reads_everything:
        await access.approval(named.key)
    return named


async def _decide(access: Access, given: approvals.Decide) -> approvals.Decide:
    await _own_namespace(access, given)
    caller, decision = access.caller, given.decision.model_copy(update={"identity": None})
    approval = await access.approval(decision.key)
    if not caller.is_human:
        raise access.refusal("is not a person, and only a person can approve or deny")
    if caller.kind is CallerKind.PERSON:
        if decision.submitted_by and person(decision.decided_by) != person(caller.name):
            raise access.refusal(f"cannot decide as {decision.decided_by}")
        own = {"identity": caller.identity, "decided_by": caller.name, "submitted_by": None}
        decision = decision.model_copy(update=own)
    if not approval.approvers:
        access.require_judge(approval)
    check_decision(approval, decision)
    return given.model_copy(update={"decision": decision})


async def _remind(access: Access, named: approvals.ApprovalKey) -> approvals.ApprovalKey:
    await _own_namespace(access, named)
    access.require_participant(await access.approval(named.key))
    return named


async def _attach(access: Access, given: approvals.Attach) -> approvals.Attach:
    await _own_namespace(access, given)
    attachment, caller = given.attachment, access.caller
    access.require_participant(await access.find_approval(attachment.key))
    if caller.kind is not CallerKind.LOCAL:
        attachment = attachment.model_copy(update={"requester": requester_name(caller.name)})
    return given.model_copy(update={"attachment": attachment})


async def _visible_freezes(access: Access, listed: FreezeList) -> FreezeList:
    return FreezeList(freezes=[each for each in listed.freezes if access.caller.may_read(each.account)])


async def _freeze(access: Access, request: FreezeRequest) -> FreezeRequest:
    if not access.caller.may_freeze(request.account, [request.service] if request.service else []):
        raise access.refusal(f"may not freeze {request.account}")
    return _signed(access, request)


async def _unfreeze(access: Access, request: UnfreezeRequest) -> UnfreezeRequest:
    if not access.caller.may_unfreeze(request.account):
        raise access.refusal(f"may not lift a freeze of {request.account}")
    return _signed(access, request)


async def _history(access: Access, query: HistoryQuery) -> HistoryQuery:
    for account in query.accounts or []:
        access.require_reader(account)
    if query.accounts is None and not access.caller.reads_everything:
        return query.model_copy(update={"accounts": [*access.caller.roles()]})
    return query


_LISTED: list[Rule[Any, Any]] = [
    Rule(runs.start_operation, _start_operation),
    Rule(runs.start_pipeline, _start_pipeline),
    Rule(runs.resume_pipeline, _resume),
    Rule(runs.list_runs, narrow=_visible_runs),
    Rule(runs.exists, _read_run, if_unknown=runs.RunExists(exists=False)),
    Rule(runs.status, _read_run),
    Rule(runs.outcome, _read_run),
    Rule(runs.result, _read_run),
    Rule(runs.cancel, _cancel),
    Rule(runs.pause, _steer),
    Rule(runs.continue_run, _steer),
    Rule(runs.acknowledge, _acknowledge),
    Rule(workers.workers),
    Rule(workers.clusters, _read_account, _visible_clusters),
    Rule(workers.versions, _read_account),
    Rule(workers.route, _route),
    Rule(identity.whoami, narrow=_whoami),
    Rule(identity.end_sessions, _end_sessions),
    Rule(approvals.list_approvals, _own_namespace, _visible_approvals),
    Rule(approvals.approval, _read_approval),
    Rule(approvals.decide, _decide),
    Rule(approvals.remind, _remind),
    Rule(approvals.attach, _attach),
    Rule(freezes.list_freezes, narrow=_visible_freezes),
    Rule(freezes.freeze, _freeze),
    Rule(freezes.unfreeze, _unfreeze),
    Rule(history.history, _history),
    Rule(history.retention),
]
RULES = {rule.call: rule for rule in _LISTED}
