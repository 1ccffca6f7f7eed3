"""Says who the caller is taken to be."""

from temporalio.client import Client as Temporal

from orchestrator.actor import current_actor
from orchestrator.client.transport import Empty, call
from runner.contract import Wire
from runner.identity import Identity, identity_of


class Whoami(Wire):
    identity: Identity
    # By account: reader, deployer, approver. None for a client with its own credentials for Temporal.
    roles: dict[str, list[str]] | None = None


@call("GET", "/whoami")
async def whoami(temporal: Temporal, _: Empty) -> Whoami:
    """The caller's name and groups, and their roles in each account."""
    return Whoami(identity=identity_of(None, current_actor()))
