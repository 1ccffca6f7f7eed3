"""The one way from an HTTP request to Temporal, which the API and the console share."""

from dataclasses import dataclass

from starlette.requests import Request
from temporalio.client import Client as Temporal

from orchestrator.api.access import Access
from orchestrator.api.accounts_touched import RunReaches
from orchestrator.api.rules import RULES, Rule
from orchestrator.auth.authenticator import Authenticator
from orchestrator.client.direct.transport import TemporalTransport
from orchestrator.client.transport import Answer, Argument, Call, Transport
from orchestrator.errors import Refused


@dataclass(frozen=True)
class CheckedTransport:
    """Makes one caller's calls, each under its rule."""

    access: Access
    onward: Transport

    async def send(self, call: Call[Argument, Answer], argument: Argument) -> Answer:
        rule: Rule[Argument, Answer] = RULES[call]
        try:
            admitted = await rule.admit(self.access, argument)
        except Refused as refusal:
            if rule.if_unknown is None or refusal.code != "UNKNOWN_ID":
                raise
            return rule.if_unknown
        return await rule.narrow(self.access, await self.onward.send(call, admitted))

    async def why_not(self, call: Call[Argument, Answer], argument: Argument) -> str | None:
        """Why the call would be refused, or None. It is not made."""
        try:
            await RULES[call].admit(self.access, argument)
        except Refused as refusal:
            return str(refusal)
        return None


class ApiGateway:
    def __init__(self, temporal: Temporal, authenticator: Authenticator) -> None:
        self.authenticator = authenticator
        self.temporal = TemporalTransport(temporal)
        self._runs = RunReaches(temporal)

    async def transport_for(self, request: Request) -> CheckedTransport:
        """Raises `Refused` for a request from nobody whom the server knows."""
        access = Access(await self.authenticator.caller(request), self.temporal.temporal, self._runs)
        return CheckedTransport(access, self.temporal)
