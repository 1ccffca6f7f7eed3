"""What is frozen, and the forms that set and lift a freeze."""

from collections.abc import Mapping

from starlette.responses import Response

from orchestrator.client.calls import freezes
from orchestrator.client.transport import Empty
from orchestrator.console.visit import Visit, action, page, redirect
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
async def freezes_page(visit: Visit) -> Response:
    listed = await visit.read("Freezes", freezes.list_freezes, Empty())
    holding, accounts = listed.freezes if listed else [], [*visit.caller.roles()]
    refusals = {each: await visit.why_not(freezes.freeze, FreezeRequest(account=each, reason="?")) for each in accounts}
    open_to_them = [account for account, why_not in refusals.items() if not why_not]
    policies = {account: visit.caller.settings.accounts[account].policy for account in accounts}
    return await visit.show(
        "freezes.html",
        every=5,
        listed=listed,
        why_no_lift={
            account: await visit.why_not(freezes.unfreeze, UnfreezeRequest(account=account))
            for account in {each.account for each in holding}
        },
        accounts=open_to_them or accounts,
        why_no_freeze=None if open_to_them else next(iter(refusals.values()), "You cannot see any account."),
        lengths=LENGTHS,
        duration=format_duration,
        schedules=[(account, each) for account, policy in policies.items() if policy for each in policy.freezes],
    )


@action("freeze")
async def freeze(visit: Visit, form: Mapping[str, str]) -> Response:
    fields = {name: form.get(name) for name in ("account", "service", "reason", "seconds")}
    await visit.client.freeze(FreezeRequest.model_validate(fields))
    return redirect("/freezes")


@action("unfreeze")
async def unfreeze(visit: Visit, form: Mapping[str, str]) -> Response:
    fields = {name: form.get(name) for name in ("account", "service", "reason", "since")}
    await visit.client.unfreeze(UnfreezeRequest.model_validate(fields))
    return redirect("/freezes")
