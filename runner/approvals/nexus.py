"""The Nexus service that `contract.py` has the messages of."""

import nexusrpc

from runner.approvals.contract import Approval, ApprovalRequest, Attachment, Decision, Lookup, OutcomeNotice, Reminder


@nexusrpc.service(name="approvals")
class Approvals:
    request_approval: nexusrpc.Operation[ApprovalRequest, Approval] = nexusrpc.Operation(name="requestApproval")
    remind_approver: nexusrpc.Operation[Reminder, None] = nexusrpc.Operation(name="remindApprover")
    submit_decision: nexusrpc.Operation[Decision, Approval] = nexusrpc.Operation(name="submitDecision")
    attach_context: nexusrpc.Operation[Attachment, None] = nexusrpc.Operation(name="attachApprovalContext")
    notify_requester: nexusrpc.Operation[OutcomeNotice, None] = nexusrpc.Operation(name="notifyRequester")
    get_approval: nexusrpc.Operation[Lookup, Approval] = nexusrpc.Operation(name="getApproval")
