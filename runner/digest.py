"""What a listing shows of a request."""

from runner.contract import Digest, OperationRequest
from runner.summary import account_of, applications_of, summarize
from runner.temporal_runtime import clipped


def digest_of(request: OperationRequest) -> Digest:
    bag = request.stage_context
    return Digest(
        summary=summarize(request.operation_type, bag, request.plan),
        application=clipped("".join(applications_of(bag)[:1])) or None,
        account=clipped(account_of(bag)) or None,
        actor=request.actor and clipped(request.actor),
        reason=request.reason and clipped(request.reason),
    )
