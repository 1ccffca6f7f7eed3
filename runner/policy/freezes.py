"""Finds the freezes that hold, and says which of them stops a change."""

import re
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim
from temporalio.client import Client as Temporal

from cloud_ops.core.naming import SUFFIX, cluster_of
from providers.outcomes import Notice
from providers.service_names import NameSearch, no_such_service
from providers.settings import ScheduledFreeze
from runner.lock.activities import unless_gone
from runner.policy.contract import FREEZES_ID, FREEZES_MEMO, FROZEN, Freeze
from runner.settings import Settings

REMEDY = "Wait for it to end or, in an emergency, pass --break-glass REASON."


async def current_freezes(temporal: Temporal, settings: Settings, now: datetime) -> list[Freeze]:
    """In every account: those that people have set, then those that the settings schedule."""
    declared: list[Freeze] = []
    with unless_gone():
        run = await temporal.get_workflow_handle(FREEZES_ID).describe()
        if run.close_time is None:
            declared = await run.memo_value(FREEZES_MEMO, [], type_hint=list[Freeze])
    return [freeze for freeze in (*declared, *scheduled_freezes(settings, now)) if freeze.holds_at(now)]


def scheduled_freezes(settings: Settings, now: datetime) -> Iterator[Freeze]:
    for name, account in settings.accounts.items():
        for schedule in account.policy.freezes if account.policy else []:
            since = latest_start(schedule, now)
            if since and now < (until := since + timedelta(seconds=schedule.duration)):
                yield Freeze(
                    account=name,
                    account_id=account.account_id,
                    service=schedule.service,
                    reason=schedule.reason or f"the schedule {schedule.cron} in {schedule.time_zone}",
                    since=since,
                    until=until,
                )


def latest_start(schedule: ScheduledFreeze, now: datetime) -> datetime | None:
    # The search leaves out the moment that it starts from.
    local = (now.replace(microsecond=0) + timedelta(seconds=1)).astimezone(ZoneInfo(schedule.time_zone))
    start = next(CronSim(schedule.cron, local, reverse=True), None)
    return start.astimezone(UTC) if start else None


def same_service(one: str, other: str) -> bool:
    return cluster_of(one.lower()) == cluster_of(other.lower())


def spelling_of(service: str, names: Collection[str]) -> str | None:
    """Of the services that exist, the one that a freeze of this name would stop."""
    return service if service in names else next((name for name in sorted(names) if same_service(name, service)), None)


def unknown_service(service: str, account: str, names: Collection[str]) -> str:
    near = NameSearch(service=service, pattern=re.escape(service), suffix=SUFFIX).among(names).near
    return no_such_service(service, account, near)


def refusal(freezes: list[Freeze], services: Collection[str], now: datetime) -> Notice | None:
    """Why a change to these services cannot go ahead, given their account's freezes."""
    for freeze in freezes:
        applies = freeze.service is None or any(same_service(freeze.service, each) for each in services)
        if applies and freeze.holds_at(now):
            return Notice(code=FROZEN, message=f"{freeze.sentence()} {REMEDY}")
    return None
