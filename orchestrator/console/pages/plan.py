"""A change to a service: its form, then its plan. It runs only when the viewer has seen the plan and agreed."""

import secrets
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta

from starlette.responses import Response

from cloud_ops.core.shown import Shown
from orchestrator.client.calls import runs
from orchestrator.client.views import RunStatus
from orchestrator.console.forms import Form
from orchestrator.console.page_request import PageRequest, action, page, redirect
from orchestrator.console.proposal import VERBS, Proposal, as_last_released, kept_in_words, mistakes_of
from orchestrator.console.service_view import VERSIONS, ServiceView, read_service, read_versions, why_not_start
from providers.outcomes import Notice

PLAN_HOLDS_FOR = timedelta(minutes=10)


@page("/change")
async def change_page(page_request: PageRequest) -> Response:
    return await _form(page_request, Proposal.model_validate(page_request.query))


@action("plan")
async def start_plan(page_request: PageRequest, form: Mapping[str, str]) -> Response:
    proposal = Proposal.model_validate({**form, "nonce": secrets.token_hex(8)})
    await page_request.client.require_worker()
    await page_request.client.start(proposal.request(plan=True), id=proposal.plan_id)
    return redirect("/plan", **proposal.fields)


@page("/plan")
async def plan_page(page_request: PageRequest) -> Response:
    return await _plan(page_request, Proposal.model_validate(page_request.query))


@action("run")
async def run_as_planned(page_request: PageRequest, form: Mapping[str, str]) -> Response:
    proposal, client = Proposal.model_validate(form), page_request.client
    if not await client.exists(proposal.run_id):
        plan = await client.status(proposal.plan_id)
        if not (plan.result and plan.result.succeeded) or _is_old(plan):
            # The plan's page says which it is.
            return redirect("/plan", **proposal.fields)
        if "breaks_glass" in form and "emergency" not in form:
            page_request.return_to("/plan", Form(form, {"emergency": "Say why it cannot wait."}), **proposal.fields)
            return await _plan(page_request, proposal)
        why = {"break_glass": form["emergency"]} if "breaks_glass" in form else {"reason": form.get("reason")}
        await client.require_worker()
        shown = Shown.in_plan(plan.result.output, plan.started)
        await client.start(proposal.request(shown=shown, **why), id=proposal.run_id)
    return redirect("/run", id=proposal.run_id)


async def _form(page_request: PageRequest, proposal: Proposal, errors: Sequence[Notice] = ()) -> Response:
    """A proposal that has been planned has a nonce, and its form has just what was typed."""
    view = await _service_of(page_request, proposal)
    versions = await read_versions(page_request, view) if proposal.ships or proposal.verb == "rollback" else None
    last = versions.last_release if versions else None
    usual = as_last_released(last, view.service.regions) if view.service else {}
    mistakes, boxes = mistakes_of(proposal.verb, errors)
    # Offered any sooner, a deploy would start with no safeguards filled in.
    unreadable = any(gap.what == VERSIONS and gap.why for gap in page_request.gaps)
    needs_versions = proposal.ships or (proposal.verb == "rollback" and not unreadable)
    ready = bool(proposal.nonce or (view.service and (versions or not needs_versions)))
    return await page_request.show(
        "change.html",
        every=2,
        settled=ready and not page_request.gaps,
        ready=ready,
        proposal=proposal,
        verb=VERBS[proposal.verb],
        view=view,
        versions=versions,
        last=last,
        kept=usual.get("kept"),
        kept_in_words=[*kept_in_words(usual.get("kept", "{}"))],
        form=Form(proposal.fields if proposal.nonce else usual | proposal.fields, mistakes),
        boxes=boxes,
    )


async def _plan(page_request: PageRequest, proposal: Proposal) -> Response:
    plan = await page_request.read("The plan", runs.status, runs.RunAttempt(id=proposal.plan_id))
    if plan and plan.result and not plan.result.succeeded:
        return await _form(page_request, proposal, plan.result.errors)
    started = await page_request.read("Runs", runs.exists, runs.RunId(id=proposal.run_id))
    view = await _service_of(page_request, proposal)
    versions = await read_versions(page_request, view) if proposal.ships else None
    policy = page_request.caller.settings.policy(proposal.account)
    return await page_request.show(
        "plan.html",
        every=2,
        settled=bool((started and started.exists) or (plan and _is_old(plan))),
        proposal=proposal,
        verb=VERBS[proposal.verb],
        plan=plan,
        is_old=plan and _is_old(plan),
        started=started and started.exists,
        approvers=policy.approvers if policy else None,
        view=view,
        last=versions and versions.last_release,
        why_not=await why_not_start(page_request, proposal.request()),
        why_no_break_glass=await why_not_start(page_request, proposal.request(break_glass="any")),
    )


async def _service_of(page_request: PageRequest, proposal: Proposal) -> ServiceView:
    return await read_service(page_request, proposal.account, proposal.service, proposal.provider, proposal.ecs_cluster)


def _is_old(plan: RunStatus) -> bool:
    return plan.ended is not None and datetime.now(UTC) - plan.ended > PLAN_HOLDS_FOR
