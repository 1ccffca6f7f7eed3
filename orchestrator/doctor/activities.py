"""Checks what a worker's settings point to: accounts, the database, Prometheus and the sign-in issuers."""

import asyncio
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

import httpx
from temporalio import activity

from orchestrator.doctor.access import closed_doors
from orchestrator.doctor.accounts import check_account
from orchestrator.doctor.findings import Finding, ok, problem, warning
from orchestrator.doctor.workflow import CHECK_ACTIVITY, CheckRequest, CheckResult
from orchestrator.errors import Unavailable
from orchestrator.history.store import HistoryStore
from providers.attempts import Attempt
from providers.aws.client.sessions import Sessions
from providers.executor import Executor
from providers.http import client
from providers.outcomes import OperationFailed
from providers.prometheus.client import PrometheusError, PrometheusSystem
from providers.steps import Step
from runner.contract import ClusterQuery
from runner.inventory import Inventory
from runner.policy.freezes import spelling_of, unknown_service
from runner.settings import HistorySettings, Settings
from runner.systems import systems_for


class SetUpChecks:
    def __init__(self, settings: Settings, sessions: Sessions) -> None:
        self._settings = settings
        self._sessions = sessions

    @activity.defn(name=CHECK_ACTIVITY)
    async def run(self, request: CheckRequest) -> CheckResult:
        settings = self._settings
        checks: list[Callable[[], list[Finding]]] = [
            *(partial(check_account, self._sessions, name) for name in settings.accounts),
            self._approvers,
            partial(closed_doors, settings),
            partial(_database, settings.history),
            self._prometheus,
            *(partial(_issuer, issuer) for issuer in self._issuers()),
        ]
        found = await asyncio.gather(*(asyncio.to_thread(check) for check in checks))
        found += [await self._scheduled_freezes(name) for name in settings.accounts]
        empty = problem("accounts", "The worker has none.", "Add one with `cloudops init`, and restart it.")
        return CheckResult(
            findings=[each for findings in found for each in findings] + [empty] * (not settings.accounts)
        )

    async def _scheduled_freezes(self, account: str) -> list[Finding]:
        """One of a misspelt service would be listed as in force, and stop nothing."""
        settings = self._settings
        policy = settings.accounts[account].policy
        if not (services := [each.service for each in (policy.freezes if policy else []) if each.service]):
            return []
        inventory = Inventory(settings, Executor(systems_for(settings, self._sessions), settings.timing))
        deployed = await inventory.take(ClusterQuery(account=account, brief=True))
        names = {group.cluster for group in deployed.server_groups}
        # The account's own checks say why it could not be listed.
        unknown = [] if deployed.errors else [each for each in services if not spelling_of(each, names)]
        remedy = f"Correct the freeze under [accounts.{account}.policy]. As it is, it stops nothing."
        return [problem(f"freezes of {account}", unknown_service(each, account, names), remedy) for each in unknown]

    def _issuers(self) -> list[str]:
        auth = self._settings.auth
        return list(dict.fromkeys(filter(None, [auth.issuer, *(rule.issuer for rule in auth.github)]))) if auth else []

    def _approvers(self) -> list[Finding]:
        accounts = self._settings.accounts
        protected = [name for name, account in accounts.items() if account.policy and account.policy.approvers]
        if protected and not self._settings.auth:
            detail = f"Nobody checks the name of whoever approves a change to {', '.join(protected)}."
            return [warning("sign-in", detail, "Add [auth] to the settings, and approve through `cloudops serve`.")]
        return []

    def _prometheus(self) -> list[Finding]:
        if not (settings := self._settings.prometheus):
            return []
        now = datetime.now(UTC)
        try:
            system = PrometheusSystem(settings, self._sessions, self._settings.timing)
            system.client(Step(), Attempt()).query_range("vector(1)", now, now, 60)
        except (PrometheusError, OperationFailed) as error:
            return [problem("prometheus", str(error), "Check [prometheus]. Meanwhile a deploy that queries it fails.")]
        return [ok("prometheus", f"{settings.url} answers queries.")]


def _database(history: HistorySettings | None) -> list[Finding]:
    if history is None:
        return [ok("database", "There is none, so `history` reaches back only as far as Temporal's retention.")]
    try:
        return [ok("database", HistoryStore(history.url).describe())]
    except Unavailable as error:
        return [problem("database", str(error), "Check [history]. Deploys go on, and are recorded once it is back.")]


def _issuer(issuer: str) -> list[Finding]:
    try:
        with client(10) as http:
            reply = http.get(f"{issuer.rstrip('/')}/.well-known/openid-configuration")
        calls_itself = reply.raise_for_status().json()["issuer"]
    except (httpx.HTTPError, ValueError, KeyError, TypeError) as error:
        detail = f"{issuer} did not answer as an OpenID Connect issuer ({type(error).__name__})."
        return [problem("sign-in", detail, "Check the issuer in [auth], and that `serve` can reach it.")]
    if calls_itself != issuer:
        return [problem("sign-in", f"{issuer} calls itself {calls_itself}.", "Write it exactly so in [auth].")]
    return [ok("sign-in", f"{issuer} answers.")]
