"""What a listing says of a pipeline."""

from orchestrator.pipelines.contract import PipelineRequest
from orchestrator.pipelines.stages.accounts import account_meant, pipeline_accounts
from runner.contract import MAX_IN_MEMO, RunMemo
from runner.workflow_support.naming import clipped


def pipeline_memo(request: PipelineRequest, evaluated: dict[str, str] | None = None) -> RunMemo:
    """`evaluated` has the values of the application and name, where those are expressions."""
    pipeline = request.pipeline | (evaluated or {})
    name, application = (
        word[:80] if isinstance(word, str) else ""
        for word in (pipeline.get("name") or pipeline.get("description"), pipeline.get("application"))
    )
    words = ("plan" if request.plan else "", "pipeline", name, application and f"of {application}")
    accounts = {clipped(account_meant(each, request.parameters)) for each, _ in pipeline_accounts(request.pipeline)}
    return RunMemo(
        summary=" ".join(filter(None, words)),
        application=application.lower() or None,
        actor=request.actor and clipped(request.actor),
        reason=request.reason and clipped(request.reason),
        accounts=sorted(accounts)[:MAX_IN_MEMO],
    )
