"""Says who the caller is taken to be, and ends a person's sessions."""

from temporalio.client import Client as Temporal

from orchestrator.actor import current_actor
from orchestrator.client.calls.identity import SessionsEnded, SignOut, Whoami
from orchestrator.client.direct.session_store import SessionStore
from orchestrator.client.transport import Empty
from runner.identity import identity_of


async def whoami(temporal: Temporal, _: Empty) -> Whoami:
    """The caller's name and groups, and their roles in each account."""
    return Whoami(identity=identity_of(None, current_actor()))


async def end_sessions(temporal: Temporal, given: SignOut) -> SessionsEnded:
    """Ends all of one person's sessions. Through `serve`, only the caller's own."""
    return SessionsEnded(ended=await SessionStore(temporal).remove_sessions(given.name))
