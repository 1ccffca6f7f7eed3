"""What is frozen, and the forms that set and lift a freeze."""

from collections.abc import Mapping

from pydantic import ValidationError
from starlette.responses import Response

from orchestrator.client.calls import freezes
from orchestrator.client.transport import Empty
from orchestrator.console.forms import Form, mistakes_in
from orchestrator.console.page_request import PageRequest, action, page, redirect
from orchestrator.errors import Refused
from providers.durations import format_duration
from runner.policy.contract import FreezeRequest, UnfreezeRequest

HOUR = 3600
LENGTHS = {
    HOUR: "1 hour",
    4 * HOUR: "4 hours",
    12 * HOUR: "12 hours",
    24 * HOUR: "1 day",
    72 * HOUR: "3 days",
    168 * HOUR: "1 week",
}


@page("/freezes")
async def freezes_page(page_request: PageRequest) -> Response:
    listed = await page_request.read("Freezes", freezes.list_freezes, Empty())
    holding, accounts = listed.freezes if listed else [], [*page_request.caller.roles()]
    refusals = {
        each: await page_request.why_not(freezes.freeze, FreezeRequest(account=each, reason="?")) for each in accounts
    }
    open_to_them = [
        account
        for account, why_not in refusals.items()
        if not why_not or page_request.caller.deploys_some_services(account)
    ]
    policies = {account: page_request.caller.settings.accounts[account].policy for account in accounts}
    return await page_request.show(
        "freezes.html",
        every=5,
        listed=listed,
        why_no_lift={
            account: await page_request.why_not(freezes.unfreeze, UnfreezeRequest(account=account))
            for account in {each.account for each in holding}
        },
        accounts=open_to_them or accounts,
        why_no_freeze=None if open_to_them else next(iter(refusals.values()), "You cannot see any account."),
        lengths=LENGTHS,
        duration=format_duration,
        schedules=[(account, each) for account, policy in policies.items() if policy for each in policy.freezes],
    )


@action("freeze")
async def freeze(page_request: PageRequest, form: Mapping[str, str]) -> Response:
    fields = {name: form.get(name) for name in ("account", "service", "reason", "seconds")}
    try:
        await page_request.client.freeze(FreezeRequest.model_validate(fields))
    except (ValidationError, Refused) as error:
        page_request.return_to("/freezes", Form(form, mistakes_in(error, {"NOT_FOUND": "service"})))
        return await freezes_page(page_request)
    return redirect("/freezes")


@action("unfreeze")
async def unfreeze(page_request: PageRequest, form: Mapping[str, str]) -> Response:
    fields = {name: form.get(name) for name in ("account", "service", "reason", "since")}
    await page_request.client.unfreeze(UnfreezeRequest.model_validate(fields))
    return redirect("/freezes")
