"""What a listing says of a pipeline."""

from typing import Any

from orchestrator.pipelines.contract import PipelineRequest
from orchestrator.pipelines.expressions.syntax import has_expression
from orchestrator.pipelines.stages.accounts import account_meant, accounts_named, pipeline_accounts
from runner.contract import MAX_IN_MEMO, RunMemo
from runner.stage_context import services_named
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
        services=_services(request.pipeline.get("stages")),
        accounts=sorted(accounts)[:MAX_IN_MEMO],
    )


def _services(stages: Any) -> list[str] | None:
    """None unless each stage that names an account names its service too, so that the list is whole."""
    acting = (
        [each for each in stages if isinstance(each, dict) and any(accounts_named(each))]
        if isinstance(stages, list)
        else []
    )
    named = [services_named(each) for each in acting]
    services = sorted({clipped(name) for names in named for name in names})
    return services if all(named) and 0 < len(services) <= MAX_IN_MEMO and not has_expression(services) else None
