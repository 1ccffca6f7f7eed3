"""The calls on approvals."""

from typing import Annotated

from pydantic import Field

from orchestrator.client.listing import Cursor, PageSize
from orchestrator.client.transport import Arguments, call
from runner.approvals.contract import Approval, ApprovalSummary, Attachment, Decision, Name
from runner.contract import Wire


class InNamespace(Arguments):
    namespace: Annotated[
        str | None, Field(description="Only for a client with its own credentials for Temporal. The API refuses it.")
    ] = None


class ApprovalQuery(InNamespace):
    ended_too: bool = False
    limit: PageSize = 100
    cursor: Cursor = None


class ApprovalPage(Wire):
    approvals: list[ApprovalSummary]
    # None on the last page.
    next_cursor: str | None = None


class ApprovalKey(InNamespace):
    key: Name


class Decide(InNamespace):
    decision: Decision


class Attach(InNamespace):
    attachment: Attachment
    # The attachment's subject is only a default, for an approval that nobody has requested yet.
    any_subject: bool = False


list_approvals = call("GET", "/approvals", ApprovalQuery, ApprovalPage, "approvals:list_approvals")
approval = call("GET", "/approvals/status", ApprovalKey, Approval, "approvals:approval")
decide = call("POST", "/approvals/decide", Decide, Approval, "approvals:decide", stores_text=False)
remind = call("POST", "/approvals/remind", ApprovalKey, Approval, "approvals:remind", stores_text=False)
attach = call("POST", "/approvals/attach", Attach, Approval, "approvals:attach", stores_text=False)
