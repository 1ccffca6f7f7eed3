"""What the operations on a service have in common: finding it, locking it, reading it, and saying what runs where."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar

from cloud_ops.core.branches import side_by_side
from cloud_ops.core.context import Context
from cloud_ops.core.operation import CloudOperation, Credentials, Output
from cloud_ops.operations.service.inputs import SEVERAL, NamedServiceInput
from cloud_ops.operations.service.lookup import ServiceLocation, locate
from cloud_ops.operations.service.outputs import RegionResult, ServiceOutput, ServiceResult, TaskResult
from cloud_ops.operations.service.region import Region
from cloud_ops.release.history import Kind, Together
from cloud_ops.release.service_journal import ServiceJournal
from cloud_ops.release.state import read_state
from cloud_ops.release.target import Ability, Target
from cloud_ops.targets.providers import TARGETS
from providers.outcomes import OperationFailed

Asked = TypeVar("Asked", bound=NamedServiceInput)


def iam_actions_for(*abilities: Ability, also: Iterable[str] = ()) -> tuple[str, ...]:
    """On every provider, since the operation looks for the service on all of them."""
    needed = (target.iam_actions.get(ability, ()) for target in TARGETS.values() for ability in ("read", *abilities))
    return tuple(sorted({*also, *(action for actions in needed for action in actions)}))


class ServiceOperation(CloudOperation[Asked, Output], Generic[Asked, Output]):
    """It acts on whichever provider has the service, unless the request names one."""

    version = 2
    other_providers: ClassVar[tuple[str, ...]] = ("ecs",)
    # What it is to the service's record. A deploy does not go ahead without that.
    kind: ClassVar[Kind | None] = None

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        # By service.
        self._locations: dict[str, ServiceLocation] = {}
        self.regions_read: list[Region] = []
        # The runs whose releases were unfinished when those were read.
        self._stopped_runs: set[str] = set()
        earlier = context.earlier.output
        self.tasks = [task for task in map(TaskResult.model_validate, earlier.get("tasks", [])) if task.succeeded]
        # By service and region, what the run before this retry had committed.
        self.done_earlier = {
            (service["service"], each.region): each
            for service in earlier.get("services") or [earlier]
            for each in map(RegionResult.model_validate, service.get("regions", []))
            if each.previous
        }

    async def clusters(self, input: Asked, credentials: Credentials) -> list[tuple[str, str]]:
        return [
            (region, each.service)
            for each in input.each_service
            for region in (await self.location(each, credentials)).regions
        ]

    def lock_scope(self, region: str, name: str) -> str:
        location = self._locations[name]
        return location.ecs_clusters[region] if location.is_named else ""

    async def location(self, input: Asked, credentials: Credentials) -> ServiceLocation:
        """Of one service. It is looked up once, so that the operation keeps to the regions that were locked."""
        if input.service not in self._locations:
            self._locations[input.service] = await locate(
                self.context, credentials, input.service, input.all_regions, input.cloud_provider, input.ecs_cluster
            )
        provider = self._locations[input.service].provider
        if provider.cloud_provider not in self.providers():
            message = f"{input.service} {provider.lacks_capacity}, so {self.operation_type} does not apply to it."
            raise OperationFailed("UNSUPPORTED", message, "service")
        return self._locations[input.service]

    def target(self, input: Asked, credentials: Credentials, region: str, branch: Context) -> Target[Any]:
        location = self._locations[input.service]
        return location.provider(branch, credentials, region, location.ecs_clusters.get(region))

    def mended_runs(self) -> list[str]:
        """After it has succeeded: the stopped runs that it found, unless anything is unfinished still."""
        journals = [each.journal for each in self.regions_read]
        unsettled = any(each.unread or each.history.unfinished or each.history.temporary for each in journals)
        return [] if unsettled or self.context.planning else sorted(self._stopped_runs)

    def refuse_to_run_tasks_twice(self) -> None:
        if self.context.earlier.unknown_since:
            message = (
                "The run before this retry was terminated, so it is not known whether its task ran. "
                "Look in ECS and, if it may run again, start it under another id."
            )
            raise OperationFailed("STATE_UNKNOWN", message)

    async def read_region(self, input: Asked, target: Target[Any], kept: Sequence[str] | None = None) -> Region | None:
        """None if nothing of the service is enabled there."""
        groups = await target.find_cluster(input.service)
        if all(group.disabled for group in groups):
            return None
        journal = target.journal
        if not isinstance(journal, ServiceJournal):
            journal = await ServiceJournal.open(target, input.service, groups, required=self.kind is Kind.DEPLOY)
        return Region(journal, await read_state(journal, input.service, groups, kept=kept))

    async def read_regions(
        self,
        input: Asked,
        credentials: Credentials,
        kept: Sequence[str] | None = None,
        together: Together | None = None,
    ) -> list[Region]:
        """Reads every service in every region, each on a branch of its own.

        A region where nothing is enabled is left out, unless it was named.
        """
        services = {each.service: each for each in input.each_service}
        places = {name: (await self.location(each, credentials)).regions for name, each in services.items()}
        read: dict[tuple[str, str], Region] = {}

        async def read_one(service: Asked, name: str, branch: Context) -> None:
            if region := await self.read_region(service, self.target(service, credentials, name, branch), kept):
                read[region.key], region.journal.together = region, together
                self.regions_read.append(region)
                if (stopped := region.journal.history.unfinished) and stopped.run:
                    self._stopped_runs.add(stopped.run)
                if self.kind:
                    region.journal.close_on_failure(self.context, self.kind, region.state.current)

        keys = [(service, name) for service, names in places.items() for name in names]
        branches = {
            key: self.context.branch(earlier=self.context.earlier if key in self.done_earlier else None) for key in keys
        }
        await side_by_side(
            self.context,
            [
                (branch, partial(read_one, services[service], name, branch))
                for (service, name), branch in branches.items()
            ],
        )
        # Someone may have deployed or rolled back between the earlier run and this retry.
        self.done_earlier = {
            key: done for key, done in self.done_earlier.items() if key in read and read[key].runs(done)
        }
        for service, names in places.items():
            if idle := [name for name in names if (service, name) not in read]:
                message = f"{service} has no enabled group in {credentials.name}/{', '.join(idle)}"
                if services[service].regions or idle == names:
                    raise OperationFailed(
                        "NOT_FOUND", f"{message}. To bring one back, use enableServerGroup.", "service"
                    )
                self.context.warn("REGION_SKIPPED", f"{message}, so nothing is done there.", "regions")
        return [read[key] for key in keys if key in read]

    def command(self, input: Asked, credentials: Credentials, words: list[str], regions: Sequence[str]) -> str:
        """A command on these same services."""
        words = ["cloudops", *words, "--account", credentials.name]
        words += [word for region in regions for word in ("--region", region)]
        words += ["--provider", input.cloud_provider] if input.cloud_provider else []
        return shlex.join(words + (["--ecs-cluster", input.ecs_cluster] if input.ecs_cluster else []))

    def report(self, input: Asked, credentials: Credentials, results: Sequence[RegionResult] = ()) -> ServiceOutput:
        return self.report_each(input, credentials, {(input.service, each.region): each for each in results})

    def report_each(
        self, input: Asked, credentials: Credentials, results: Mapping[tuple[str, str], RegionResult]
    ) -> ServiceOutput:
        """Makes what has happened so far the operation's output, whether or not it goes on to fail."""
        services = [
            ServiceResult(
                service=each.service,
                account=credentials.name,
                cloud_provider=self._locations[each.service].provider.cloud_provider,
                regions=[
                    self.done_earlier.get(key, result) for key, result in results.items() if key[0] == each.service
                ],
            )
            for each in input.each_service
        ]
        whole = dict(services[0])
        if input.service == SEVERAL:
            whole |= {"service": ", ".join(each.service for each in services), "regions": [], "services": services}
        changed = [each for service in services for each in service.regions if each.previous]
        words, regions = (
            self.undo_words(input, changed) if changed else None,
            list(dict.fromkeys(each.region for each in changed)),
        )
        # A region that is named must have every service.
        everywhere = all((each.service, region) in results for each in services for region in regions)
        undo = self.command(input, credentials, words, regions * everywhere) if words else None
        self.context.output = output = ServiceOutput(**whole, tasks=self.tasks, undo_command=undo)
        return output

    def undo_words(self, input: Asked, changed: list[RegionResult]) -> list[str] | None:
        """The start of the command that takes back what was done in these regions."""
        return None
