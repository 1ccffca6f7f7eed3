"""Decides where a request goes, and says why."""

from collections.abc import Iterator

from cloud_ops.core.registry import Registry
from providers.outcomes import Notice
from runner.clouddriver.live_rules import LiveRules
from runner.clouddriver.messages import sent_together
from runner.clouddriver.rules import facts_of
from runner.contract import UNSUPPORTED, Engine, OperationRequest
from runner.questions import Facts, Route

# Clouddriver reports that these have succeeded, and does nothing.
EMPTY_ON_ECS = frozenset(
    {
        "cloneServerGroup",
        "deleteScalingPolicy",
        "startServerGroup",
        "stopServerGroup",
        "updateLaunchConfig",
        "upsertScalingPolicy",
    }
)
# Stages that Orca carries out itself.
NOT_IN_CLOUDDRIVER = frozenset(
    {"disableCluster", "findImage", "findImageFromTags", "rollbackCluster", "scaleDownCluster", "shrinkCluster"}
)
# Orca sends these in the middle of its own stages. They keep Eureka and Spinnaker's records, which cloudops does not.
ONLY_IN_CLOUDDRIVER = frozenset(
    {
        "bulkUpsertEntityTags",
        "deleteEntityTags",
        "disableInstancesInDiscovery",
        "enableInstancesInDiscovery",
        "upsertEntityTags",
    }
)
RULES_DIFFER = Notice(
    code=UNSUPPORTED,
    message="`cloudops serve` and this worker have different routing rules. Make them agree, and send it again.",
)


def route(request: OperationRequest, registry: Registry, live: LiveRules | None, pinned: Engine | None = None) -> Route:
    """Chooses the engine for a request. `pinned` is the engine of an earlier run under the same id."""
    facts = facts_of(request, registry)
    earlier = sent_together(request)[:-1]
    if live is None:
        reason = "the worker's settings have no [routing] table"
        return Route(engine=Engine.TEMPORAL, reason=reason, facts=facts, errors=[RULES_DIFFER] if earlier else [])
    live.refresh()
    verdicts = live.rules.judge(facts)
    if pinned:
        engine, reason = pinned, "the first run under this id went there"
    elif request.atomic and (name := request.operation_type) in ONLY_IN_CLOUDDRIVER and not registry.named(name):
        engine, reason = Engine.CLOUDDRIVER, f"only Clouddriver has {name}"
    elif verdicts and verdicts[-1].mismatch is None:
        engine, reason = verdicts[-1].engine, f"{verdicts[-1].rule} applies"
    elif request.forwarded:
        engine, reason = Engine.CLOUDDRIVER, "no rule has moved this work of Orca's"
    else:
        engine, reason = Engine.TEMPORAL, f"no rule applies{' and it is not from Orca' if request.atomic else ''}"
    chosen = Route(engine=engine, reason=reason, facts=facts, rules=verdicts)
    for other in [route(each, registry, live, pinned) for each in earlier]:
        chosen.errors += other.errors if engine is other.engine is Engine.CLOUDDRIVER else [RULES_DIFFER]
    if live.problem:
        chosen.warnings.append(Notice(code="ROUTING_RULES_STALE", message=live.problem))
    if engine is Engine.CLOUDDRIVER:
        chosen.errors += _beyond_clouddriver(request, facts, f"This goes to Clouddriver, since {reason}")
        chosen.warnings += _caveats(request)
    return chosen


def _beyond_clouddriver(request: OperationRequest, facts: Facts, because: str) -> Iterator[Notice]:
    names, remedy = set(facts.operation_types), "Route it to temporal"
    if names & NOT_IN_CLOUDDRIVER or (facts.cloud_provider == "ecs" and names & EMPTY_ON_ECS):
        message = f"{because}, but Clouddriver cannot do {request.operation_type} on {facts.cloud_provider}. {remedy}."
        yield Notice(code=UNSUPPORTED, message=message, field="operationType")
    elif not request.atomic:
        strategy = _strategy(request)
        dropped = f"{f'the {strategy} strategy, ' if strategy else ''}any wait for health or draining, guards and undo"
        message = f"{because}, but Clouddriver would drop {dropped}. {remedy}, or set atomic and see to those yourself."
        yield Notice(code=UNSUPPORTED, message=message, field="strategy" if strategy else "atomic")


def _caveats(request: OperationRequest) -> Iterator[Notice]:
    if request.plan:
        message = "Clouddriver cannot plan, so this is what Temporal would do. The real run goes to Clouddriver."
        yield Notice(code="PLANNED_ON_TEMPORAL", message=message)
    elif request.atomic and (strategy := _strategy(request)):
        message = f"An atomic operation runs no strategy, so {strategy} is left to the caller."
        yield Notice(code="FIELD_IGNORED", message=message, field="strategy")


def _strategy(request: OperationRequest) -> str:
    strategy = str(request.stage_context.get("strategy") or "")[:80]
    return "" if strategy.lower() == "none" else strategy
