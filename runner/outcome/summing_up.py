"""Works a run's outcome out from the results of its operations. It reads nothing."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic import ValidationError

from cloud_ops.core.execution import Status
from cloud_ops.operations.service.outputs import RegionStatus, Running, ServiceOutput, ServiceResult
from cloud_ops.release.watch_and_shift import WatchReport
from providers.server_groups import CHANGED_MEANWHILE
from runner.contract import CANARY_OPERATION, SCHEDULE, DeployedGroup, WorkflowResult
from runner.outcome.model import Attempt, RunOutcome, ServiceOutcome, Serving
from runner.stage_context import account_of, regions_of, services_named

WORDS = {
    RegionStatus.ROLLED_BACK: "rolled back",
    RegionStatus.FAILED: "failed, and is as it was",
    RegionStatus.UNFINISHED: "stopped part way",
    RegionStatus.NOT_STARTED: "not started",
}
# These leave a service as an earlier operation left it.
NO_CHANGE = (RegionStatus.UNCHANGED, RegionStatus.FAILED, RegionStatus.NOT_STARTED)
# Stands for the regions of a request that names none, until the cloud has been read.
ANY_REGION = "*"


@dataclass(frozen=True)
class Part:
    """One operation that has ended: the run itself, or one of a pipeline's."""

    result: WorkflowResult
    # What it was asked.
    stage_context: dict[str, Any] = field(default_factory=dict)

    @property
    def ecs_cluster(self) -> str | None:
        named = self.stage_context.get("ecsCluster")
        return named if isinstance(named, str) and "services" not in self.stage_context else None

    @property
    def is_unsure(self) -> bool:
        """Whether what it last saw may not be what it left."""
        result = self.result
        return result.needs_attention or any(error.code == CHANGED_MEANWHILE for error in result.errors)


def sum_up(
    result: WorkflowResult, parts: Sequence[Part] = (), attempts: Sequence[Attempt] = (), *, undoing: bool = False
) -> RunOutcome:
    """`parts` are those of all the attempts, in order. With none, the result speaks for itself.

    A service whose `serving` is None still has to be read. `undoing` says that some operation has yet to end.
    """
    outcome = RunOutcome(verdict="", attempts=[*attempts])
    services: dict[tuple[str, str, str], ServiceOutcome] = {}
    for part in parts or [Part(result)]:
        each, output = part.result, service_output(part.result)
        # A canary destroys the groups that it makes.
        temporary = each.operation_type == CANARY_OPERATION and not each.needs_attention
        (outcome.undone if temporary else outcome.kept).extend(each.changes)
        outcome.undone += each.rolled_back
        outcome.left_behind += [change for change in each.left_behind if change not in outcome.left_behind]
        outcome.watches += [] if output else _watches(each)
        if output:
            outcome.tasks += [task for task in output.tasks if task not in outcome.tasks]
            if output.undo_command and output.undo_command not in outcome.undo_commands:
                outcome.undo_commands.append(output.undo_command)
        for later in _reported(part, output.each_service) if output else _unreported(part, services):
            key = (later.account, later.service, later.region)
            if later.region != ANY_REGION:
                services.pop((later.account, later.service, ANY_REGION), None)
            services[key] = _after(services.get(key), later)
    outcome.services = [*services.values()]
    owed = [each for each in attempts if each.needs_attention]
    outcome.needs_attention = bool(owed) if attempts else result.needs_attention
    outcome.verdict = _verdict(result, outcome) + (" Some of its operations are still stopping." if undoing else "")
    return outcome


def as_read(unknown: ServiceOutcome, groups: Sequence[DeployedGroup], at: datetime) -> list[ServiceOutcome]:
    """Fills in what serves, from the groups that a read of the service's account found."""
    own = [
        group
        for group in groups
        if group.cluster == unknown.service and unknown.cloud_provider in (None, group.cloud_provider)
        if unknown.ecs_cluster is None or group.ecs_cluster in (None, unknown.ecs_cluster)
    ]
    regions = sorted({group.region for group in own}) if unknown.region == ANY_REGION else [unknown.region]

    def serving(region: str) -> list[Serving]:
        return [
            Serving(
                group=group.name,
                image=group.image,
                image_name=group.image_name or group.image,
                **(
                    {}
                    if group.cloud_provider == SCHEDULE
                    else group.model_dump(include={"capacity", "healthy", "traffic"})
                ),
            )
            for group in own
            if group.region == region and (group.state == "enabled" or group.cloud_provider == SCHEDULE)
        ]

    return [
        unknown.model_copy(update={"region": region, "serving": serving(region), "read_at": at}) for region in regions
    ]


def service_output(result: WorkflowResult) -> ServiceOutput | None:
    """None unless it is the result of an operation on services."""
    with suppress(ValidationError):
        return ServiceOutput.model_validate(result.output) if "regions" in result.output else None
    return None


def _reported(part: Part, outputs: list[ServiceResult]) -> Iterator[ServiceOutcome]:
    for output in outputs:
        for region in output.regions:
            sized = output.cloud_provider != SCHEDULE
            sure = region.status is RegionStatus.NOT_STARTED or not part.is_unsure
            yield ServiceOutcome(
                service=output.service,
                account=output.account,
                region=region.region,
                cloud_provider=output.cloud_provider,
                ecs_cluster=part.ecs_cluster,
                status=region.status,
                words=_words(region.status, part.result),
                serving=[_serving(region, sized)] if sure and region.status is not RegionStatus.UNFINISHED else None,
                previous=region.previous and _serving(region.previous, sized),
                watch=region.watch,
                log=region.log,
            )


def _unreported(part: Part, known: dict[tuple[str, str, str], ServiceOutcome]) -> Iterator[ServiceOutcome]:
    """The services of an operation that says nothing of them: one that was terminated, or one of Spinnaker's."""
    bag, result = part.stage_context, part.result
    account, regions = account_of(bag), regions_of(bag)
    for service in dict.fromkeys(services_named(bag)):
        earlier = [each for key, each in known.items() if key[:2] == (account, service)]
        if result.needs_attention:
            for region in regions or sorted({each.region for each in result.left_behind}) or [ANY_REGION]:
                yield ServiceOutcome(
                    service=service,
                    account=account,
                    region=region,
                    ecs_cluster=part.ecs_cluster,
                    status=RegionStatus.UNFINISHED,
                    words=WORDS[RegionStatus.UNFINISHED],
                )
        elif result.changes:
            yield from (each.model_copy(update={"serving": None}) for each in earlier)


def _after(earlier: ServiceOutcome | None, later: ServiceOutcome) -> ServiceOutcome:
    if earlier is None:
        return later
    decisive = earlier if later.status in NO_CHANGE and earlier.status not in NO_CHANGE else later
    return later.model_copy(
        update={
            "status": decisive.status,
            "words": decisive.words,
            "serving": None if decisive.status is RegionStatus.UNFINISHED else later.serving,
            "previous": earlier.previous or later.previous,
            "watch": later.watch or earlier.watch,
        }
    )


def _words(status: RegionStatus, result: WorkflowResult) -> str:
    if status is RegionStatus.FAILED and result.status is Status.CANCELLED:
        return "cancelled, and is as it was"
    return WORDS.get(status, status.value)


def _serving(running: Running, sized: bool) -> Serving:
    capacity = running.capacity if sized else None
    return Serving(
        group=running.server_group_name,
        image=running.image,
        image_name=running.image_name,
        version=running.version,
        capacity=capacity,
    )


def _watches(result: WorkflowResult) -> list[WatchReport]:
    # A plugin's output may use the same key for something else.
    with suppress(ValidationError, TypeError):
        return [WatchReport.model_validate(each) for each in result.output.get("watches", [])]
    return []


def _verdict(result: WorkflowResult, outcome: RunOutcome) -> str:
    dealt_with_by = next(filter(None, (each.acknowledged_by for each in reversed(outcome.attempts))), None)
    if outcome.needs_attention or dealt_with_by:
        who = "It" if result.needs_attention else "An earlier attempt"
        what = f"{who} left something behind" if outcome.left_behind else f"{who} stopped with no word of what it left"
        return (
            f"{what}, which needs a person."
            if outcome.needs_attention
            else f"{what}. {dealt_with_by} has dealt with that."
        )
    if result.succeeded:
        return "It did what was asked." if outcome.kept or outcome.undone else "It changed nothing in the cloud."
    if outcome.kept and service_output(result) and all(each.status in NO_CHANGE for each in outcome.services):
        stays = "Its tasks have run, and their work stays." if outcome.tasks else "What it tidied up first stays so."
        return f"Every service is as it was. {stays}"
    if outcome.kept:
        return "Some of its changes stand, and the rest were undone." if outcome.undone else "Its changes so far stand."
    return "Everything that it changed was undone." if outcome.undone else "It changed nothing in the cloud."
