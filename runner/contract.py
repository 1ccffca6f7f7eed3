"""What goes over the wire. Programs in any language depend on these names, so they only ever grow."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints
from pydantic.alias_generators import to_camel

from cloud_ops.core.earlier_run import EarlierRun
from cloud_ops.core.execution import Outcome, Status
from cloud_ops.core.shown import Shown
from providers.outcomes import INVALID_INPUT, Change, Notice
from providers.server_groups import Capacity
from runner.identity import Identity

RUNNER_WORKFLOW = "UntypedCloudOperationRunner"
PIPELINE_WORKFLOW = "Pipeline"
CANARY_WORKFLOW = "CanaryAnalysis"
CANARY_OPERATION = "kayentaCanary"
CLUSTERS_WORKFLOW = "DescribeClusters"
TASK_QUEUE = "cloud-operations"
PROGRESS_QUERY = "progress"
# The type of the failure whose first detail is a WORKFLOW_FAILED result.
RESULT_FAILURE = "WorkflowFailed"
# The memo that lets a listing say what each run was, and how it ended.
MEMO_KEY = "cloudops"
# The memo of a retry or a resumption, which has the run id of the attempt before it.
FOLLOWS_KEY = "cloudops-follows"
# Of each list in a memo.
MAX_IN_MEMO = 20

# The provider of a scheduled task, which has no size, health or traffic.
SCHEDULE = "schedule"
STATE_UNKNOWN = "STATE_UNKNOWN"
UNSUPPORTED = "UNSUPPORTED"

# For a key that the documented JSON has only while it has a value.
OMITTED = Field(exclude_if=lambda value: value is None)
MAX_JUSTIFICATION = 1000
# A reason that must be given, so one that is blank is refused.
Justification = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_JUSTIFICATION)]


class Engine(StrEnum):
    TEMPORAL = "temporal"
    CLOUDDRIVER = "clouddriver"


class Wire(BaseModel):
    # Built on first use, since a command uses few of them.
    model_config = ConfigDict(
        defer_build=True,
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        hide_input_in_errors=True,
    )


class ApprovalSubject(Wire):
    """What a pipeline will do in an account that needs an approval."""

    # For the approver to read, one for each operation.
    lines: list[str] = []
    # Each stage's refId, with its account and whether it uses force.
    stages: list[str] = []
    # The services or other resources that they name.
    subjects: list[str] = []
    images: list[str] = []
    commands: list[str] = Field([], repr=False)


class Judged(Wire):
    """Who decided the judgments that a stage follows, for the record."""

    by: str
    verified: bool = False
    submitted_by: str | None = None
    reason: str | None = None


class PipelineOrigin(Wire):
    """What a pipeline says of one of its operations. The runner refuses it from anyone but a parent workflow."""

    # The pipeline's workflow id and run id.
    id: str
    run_id: str
    started: datetime | None = None
    # The refId of the operation's stage.
    stage: str = ""
    shipment: ApprovalSubject = ApprovalSubject()
    skipped: list[str] = []
    # The keys of the nearest judgments that were approved. The runner asks the approvals service about each.
    judgments: list[str] = []
    judged: Judged | None = None
    # A denial that the pipeline has met, and that no later approval has answered.
    denial: str | None = None
    # The image of a canary's baseline, which is not new to the account.
    already_running: list[str] = []


class Forwarded(Wire):
    """How a caller sent an operation to `cloudops serve`, so that Clouddriver can be sent the same."""

    # The caller's X-SPINNAKER-* headers.
    headers: dict[Annotated[str, StringConstraints(pattern="^x-spinnaker-")], str] = {}
    client_request_id: str | None = None
    provider_in_path: bool = True
    provider_in_body: bool = True
    name_in_path: bool = False
    # The operations that came before this one in the same request, when Clouddriver is to get them all at once.
    preceding: list[dict[str, dict[str, Any]]] = Field([], repr=False)


class OperationRequest(Wire):
    # A worker must refuse a flag that it does not know, not run without it.
    model_config = ConfigDict(extra="forbid")

    operation_type: str = Field(min_length=1, max_length=200)
    stage_context: dict[str, Any] = Field(repr=False)
    atomic: bool = False
    plan: bool = False
    force: bool = False
    preempt: bool = False
    actor: str | None = None
    reason: str | None = None
    # Why it must pass a freeze or a required approval.
    break_glass: Justification | None = None
    # Set by `cloudops serve`, for a caller who has signed in.
    identity: Identity | None = None
    origin: PipelineOrigin | None = None
    # The `shown` of the plan that a person confirmed. The run fails with PLAN_CHANGED if it would now do more.
    shown: Shown | None = None
    # Set for a retry, by the client or the pipeline.
    earlier: EarlierRun | None = None
    forwarded: Forwarded | None = None

    def to_wire(self) -> dict[str, Any]:
        """The request as JSON, without the flags that are off, which an older worker may not know."""
        return self.model_dump(mode="json", exclude_defaults=True)


class WorkflowResult(Wire):
    status: Status
    operation_id: str
    operation_type: str
    output: dict[str, Any] = {}
    errors: list[Notice] = []
    warnings: list[Notice] = []
    changes: list[Change] = []
    rolled_back: list[Change] = []
    left_behind: list[Change] = []

    @property
    def succeeded(self) -> bool:
        return self.status is Status.SUCCEEDED

    @property
    def needs_attention(self) -> bool:
        """Something was left behind, or the state is unknown."""
        return bool(self.left_behind) or any(error.code == STATE_UNKNOWN for error in self.errors)

    @property
    def exit_code(self) -> int:
        codes = {error.code for error in self.errors}
        if self.succeeded:
            return 0
        if self.needs_attention:
            return 3
        if self.status is Status.WORKFLOW_FAILED:
            return 4
        return 2 if self.status is Status.FAILED and codes & {INVALID_INPUT, UNSUPPORTED} else 1


def result_of(outcome: Outcome, operation_id: str, operation_type: str) -> WorkflowResult:
    return WorkflowResult(operation_id=operation_id, operation_type=operation_type, **vars(outcome))


class Hold(Wire):
    """One region's release, which waits for `continue` at a manual step or a pause."""

    operation_id: str
    region: str
    server_group_name: str
    # Such as `at 5% of the traffic`.
    title: str
    # When it is undone, unless someone has continued it.
    until: datetime
    # None at a manual step.
    paused_by: str | None = None
    # Given to `continue` as `hold`, with `operationId`, it makes sure that no later hold is passed.
    number: int
    command: str
    # While the new side has no traffic: the ARNs of its target groups, for testing.
    idle_target_groups: list[str] = []


class Progress(Wire):
    """The answer to the progress query."""

    # Only the latest lines are kept; `first_line` is the number of the first of them.
    lines: list[str] = []
    first_line: int = 0
    current: str | None = None
    # The operation that holds the cluster lock which this one is waiting for.
    waiting_for: str | None = None
    holds: list[Hold] = []
    # Whether a release has a step to come that is not held.
    can_pause: bool = False


class ClusterQuery(Wire):
    application: str | None = None
    account: str | None = None
    region: str | None = None
    # Leaves out images, health and locks, which cost calls for each group.
    brief: bool = False


class DeployedGroup(Wire):
    account: str
    region: str
    cloud_provider: str
    cluster: str
    name: str
    created: datetime
    state: str
    image: str | None
    capacity: Capacity
    instances: int
    healthy: int
    # Healthy where traffic is sent.
    serving: int = 0
    lock_holder: str | None = None
    # An AMI's, where `image` is its id.
    image_name: str | None = None
    ecs_cluster: str | None = None
    # When its version was put into service, and by whom: a name, or "another tool".
    since: datetime | None = None
    deployed_by: str | None = None
    # Its share of its cluster's traffic, in percent, going by weights and healthy capacity.
    traffic: float | None = None
    image_digest: str | None = None
    # It stands in for its cluster's own group while traffic is shifted, and is then removed.
    twin: bool = False

    @property
    def shown_image(self) -> str:
        return self.image_name or self.image or "unknown"


class Deployed(Wire):
    server_groups: list[DeployedGroup] = []
    # Where nothing could be listed, and where only some providers could.
    errors: list[Notice] = []
    warnings: list[Notice] = []


class ServiceState(Wire):
    """Of a service's enabled groups."""

    image: str | None = None
    size: int | None = None


class ChangeTarget(Wire):
    service: str | None = None
    region: str | None = None
    before: ServiceState | None = None
    after: ServiceState | None = None


class ChangeNote(Wire):
    """What the history will say of a change, beside its result. Each target becomes a row."""

    operation_type: str
    account: str
    actor: str
    verified: bool = False
    reason: str | None = None
    break_glass: str | None = None
    pipeline_id: str | None = None
    skipped_stages: list[str] = []
    approved_by: str | None = None
    denied_by: str | None = None
    decision_verified: bool | None = None
    decision_submitted_by: str | None = None
    decision_reason: Annotated[str | None, OMITTED] = None
    image_asked: str | None = None
    build: Annotated[int | None, OMITTED] = None
    commit: Annotated[str | None, OMITTED] = None
    link: Annotated[str | None, OMITTED] = None
    # The images that its writes named.
    shipped: list[str] = []
    targets: list[ChangeTarget] = []


class RunMemo(Wire):
    summary: str = ""
    application: str | None = None
    account: str | None = None
    # Set by the run once it has reached an engine, or by the client to keep a retry on that engine.
    engine: Engine | None = None
    actor: str | None = None
    reason: str | None = None
    status: Status | None = None
    left_behind: int = 0
    change: Annotated[ChangeNote | None, OMITTED] = None
    # What its request names. A pipeline has `accounts` in place of `account`.
    accounts: Annotated[list[str] | None, OMITTED] = None
    services: Annotated[list[str] | None, OMITTED] = None
    regions: Annotated[list[str] | None, OMITTED] = None
    images: Annotated[list[str] | None, OMITTED] = None
