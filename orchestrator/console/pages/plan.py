"""Deploy, roll back and scale. Each is planned first, and runs only when the viewer has seen the plan and agreed."""

import hashlib
import secrets
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from pydantic import BaseModel
from starlette.responses import Response

from cloud_ops.core.shown import Shown
from orchestrator.client.calls import runs
from orchestrator.client.views import RunStatus
from orchestrator.console.page_request import PageRequest, action, page, redirect
from orchestrator.console.pages.service import freezes_on, why_not_change
from orchestrator.errors import Refused
from runner.contract import OperationRequest

PLAN_HOLDS_FOR = timedelta(minutes=10)


class Proposal(BaseModel):
    """What a form asked for. It travels in the plan's address, and the ids of the plan and the run are made from it.

    So an address cannot show one plan and run another, and a second click finds the run that the first one started.
    """

    verb: Literal["deploy", "rollback", "scale"]
    account: str
    service: str
    # So that asking for the same thing tomorrow is a new run.
    nonce: str
    region: str | None = None
    provider: str | None = None
    image: str | None = None
    to: str | None = None
    # As typed. The operation checks them, as it does the command line's.
    desired: str | None = None
    min: str | None = None
    max: str | None = None
    alarm: str | None = None
    watch_for: str | None = None

    @property
    def fields(self) -> dict[str, str]:
        return self.model_dump(exclude_none=True)

    @property
    def run_id(self) -> str:
        return f"{self.verb}-{hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:20]}"

    @property
    def plan_id(self) -> str:
        return f"plan-{self.run_id}"

    def request(self, **flags: Any) -> OperationRequest:
        named = self.model_dump(include={"account", "service", "image", "to", "desired", "min", "max"})
        watch = _given({"alarms": self.alarm and [self.alarm], "duration": self.watch_for})
        bag = named | {"regions": self.region and [self.region], "cloudProvider": self.provider, "watch": watch}
        return OperationRequest(operation_type=f"{self.verb}Service", stage_context=_given(bag), **flags)


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def _is_old(plan: RunStatus) -> bool:
    return plan.ended is not None and datetime.now(UTC) - plan.ended > PLAN_HOLDS_FOR


@action("plan")
async def start_plan(page_request: PageRequest, form: Mapping[str, str]) -> Response:
    proposal = Proposal.model_validate({**form, "nonce": secrets.token_hex(8)})
    await page_request.client.require_worker()
    await page_request.client.start(proposal.request(plan=True), id=proposal.plan_id)
    return redirect("/plan", **proposal.fields)


@page("/plan")
async def plan_page(page_request: PageRequest) -> Response:
    proposal = Proposal.model_validate(page_request.query)
    plan = await page_request.read("The plan", runs.status, runs.RunAttempt(id=proposal.plan_id))
    started = await page_request.read("Runs", runs.exists, runs.RunId(id=proposal.run_id))
    policy = page_request.caller.settings.policy(proposal.account)
    return await page_request.show(
        "plan.html",
        every=1,
        settled=bool(plan and plan.result),
        proposal=proposal,
        plan=plan,
        is_old=plan and _is_old(plan),
        started=started and started.exists,
        approvers=policy.approvers if policy else None,
        freezes=await freezes_on(page_request, proposal.account, proposal.service),
        why_not=await why_not_change(page_request, proposal.account, proposal.service),
        why_no_break_glass=await why_not_change(page_request, proposal.account, proposal.service, break_glass="any"),
    )


@action("run")
async def run_as_planned(page_request: PageRequest, form: Mapping[str, str]) -> Response:
    proposal, client = Proposal.model_validate(form), page_request.client
    if not await client.exists(proposal.run_id):
        plan = await client.status(proposal.plan_id)
        if not (plan.result and plan.result.succeeded) or _is_old(plan):
            # The plan's page says which it is.
            return redirect("/plan", **proposal.fields)
        if "breaks_glass" in form and "reason" not in form:
            raise Refused("INVALID_INPUT", "Breaking glass takes a reason. Go back and give one.")
        why = {"break_glass" if "breaks_glass" in form else "reason": form.get("reason")}
        await client.require_worker()
        shown = Shown.in_plan(plan.result.output, plan.started)
        await client.start(proposal.request(shown=shown, **why), id=proposal.run_id)
    return redirect("/run", id=proposal.run_id)
