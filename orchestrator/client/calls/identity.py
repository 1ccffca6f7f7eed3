"""The calls on identities and sessions."""

from orchestrator.client.transport import Arguments, Empty, call
from runner.approvals.contract import Name
from runner.contract import Wire
from runner.identity import Identity


class Whoami(Wire):
    identity: Identity
    # By account: reader, deployer, approver. None for a client with its own credentials for Temporal.
    roles: dict[str, list[str]] | None = None


class SignOut(Arguments):
    name: Name


class SessionsEnded(Wire):
    ended: int


whoami = call("GET", "/whoami", Empty, Whoami, "identity:whoami")
end_sessions = call("POST", "/sessions/end", SignOut, SessionsEnded, "identity:end_sessions", stores_text=False)
