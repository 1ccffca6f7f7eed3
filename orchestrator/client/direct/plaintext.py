"""Keeps a client that has no encryption key from putting in Temporal what the workers would have encrypted."""

from temporalio.client import Client as Temporal

from orchestrator.client.direct.liveness import recent_pollers
from orchestrator.connection import is_on_loopback, translate_rpc_errors
from orchestrator.encryption import KEYS_VARIABLE
from orchestrator.errors import NO_WORKER, Unavailable
from orchestrator.worker_identity import WorkerIdentity


async def refuse_plaintext(temporal: Temporal) -> None:
    """Call it before sending anything that a user wrote. Each worker lists its keys in the name that it polls by."""
    if temporal.data_converter.payload_codec:
        return
    with translate_rpc_errors(temporal):
        pollers = await recent_pollers(temporal)
    if in_use := [keys[0] for each in pollers if (keys := WorkerIdentity.parse(each.identity).keys)]:
        message = f"The workers encrypt with the key {in_use[0]}, which is not in {KEYS_VARIABLE}. Nothing was sent."
        raise Unavailable("NO_KEY", message)
    if not (pollers or is_on_loopback(temporal.service_client.config.target_host)):
        raise Unavailable("NO_WORKER", f"{NO_WORKER} Nothing was sent, since only a worker can say whether to encrypt.")
