"""The names and messages of workflows that only answer a question, for clients that should not load their code."""

from cloud_ops.operations.service.outputs import VersionsOutput
from providers.outcomes import Notice
from runner.contract import Engine, Wire

EXPLAIN_WORKFLOW = "ExplainRoute"
VERSIONS_WORKFLOW = "DescribeVersions"
NOT_LISTED = "NOT_LISTED"


class VersionsQuery(Wire):
    account: str
    service: str
    # Needed only where several services have the name.
    cloud_provider: str | None = None
    ecs_cluster: str | None = None


class VersionsAnswer(Wire):
    found: VersionsOutput | None = None
    error: Notice | None = None


class Facts(Wire):
    """What rules can ask about a request."""

    stage_type: str
    account: str
    # One request can name the groups of several.
    applications: list[str]
    # As it was sent, then the operation's other names.
    operation_types: list[str]
    cloud_provider: str
    atomic: bool


class RuleVerdict(Wire):
    rule: str
    engine: Engine
    # None for the rule that applies.
    mismatch: str | None


class Route(Wire):
    engine: Engine
    reason: str
    facts: Facts
    rules: list[RuleVerdict] = []
    # Why the request would be refused, where it is going.
    errors: list[Notice] = []
    warnings: list[Notice] = []
