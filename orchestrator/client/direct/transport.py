"""The transport that goes straight to Temporal."""

from dataclasses import dataclass

from temporalio.client import Client as Temporal

from orchestrator.client.direct.plaintext import refuse_plaintext
from orchestrator.client.transport import Answer, Argument, Call


@dataclass(frozen=True)
class TemporalTransport:
    """Makes each call in this process, with its own credentials for Temporal."""

    temporal: Temporal

    async def send(self, call: Call[Argument, Answer], argument: Argument) -> Answer:
        if call.method == "POST" and call.stores_text:
            await refuse_plaintext(self.temporal)
        return await call.perform(self.temporal, argument)
