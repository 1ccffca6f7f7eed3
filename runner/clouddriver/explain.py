"""Answers `cloudops route` from a worker, which alone knows the rules in force."""

from datetime import timedelta

from temporalio import activity, workflow

from cloud_ops.core.registry import installed_operations
from runner.clouddriver.live_rules import LiveRules
from runner.clouddriver.router import route
from runner.contract import OperationRequest
from runner.questions import EXPLAIN_WORKFLOW, Route

EXPLAIN_ACTIVITY = "ConsultRoutingRules"


@workflow.defn(name=EXPLAIN_WORKFLOW)
class ExplainRoute:
    @workflow.run
    async def run(self, request: OperationRequest) -> Route:
        answer: Route = await workflow.execute_local_activity(
            EXPLAIN_ACTIVITY, request, result_type=Route, schedule_to_close_timeout=timedelta(seconds=30)
        )
        return answer


class Explainer:
    def __init__(self, rules: LiveRules | None) -> None:
        self._rules = rules

    @activity.defn(name=EXPLAIN_ACTIVITY)
    async def explain(self, request: OperationRequest) -> Route:
        return route(request, installed_operations(), self._rules)
