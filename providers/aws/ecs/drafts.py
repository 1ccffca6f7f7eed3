"""Works out what a task definition would be with new settings, and registers nothing."""

from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Any

from pydantic import BaseModel

from providers.aws.client.clients import OWNER_TAG, Aws
from providers.aws.ecs.containers import balanced_container
from providers.aws.ecs.definitions import describe_definition
from providers.aws.ecs.documents import PLAIN_SETTINGS, REVISION_NAME, architecture_of, as_registered, privileges_gained
from providers.aws.ecs.revisions import MAX_REVISIONS_SEARCHED, active_revisions, revision_of
from providers.aws.ecs.services import known_service, primary_deployment, tags_of
from providers.aws.ecs.task_definition import ServiceIdentity, TaskDefinition, TaskDefinitionSpec, set_variables
from providers.aws.ecs.tasks import Raw, last_part
from providers.aws.ecs.versions import family_of, settings_of, version_of
from providers.aws.steps import Read
from providers.images import parse_address
from providers.outcomes import NotYet, OperationFailed, invalid
from providers.settings_diff import differences, fingerprint
from providers.versions import SettingsChange, Version

FIELD = "taskDefinition"


class DraftedDefinition(BaseModel):
    """It holds no value of a setting that may be a secret."""

    # Its images are as they are written, and empty where none is.
    version: Version
    # The revision that FAMILY[:N] stands for.
    revision: str | None = None
    # Those whose variables change.
    containers: list[str] = []
    differences: list[str] = []
    privileges: list[str] = []
    # The variables that were to be removed, and are not there.
    not_set: list[str] = []
    # What its images must be built for, if it says.
    architecture: str | None = None


class DraftEcsDefinition(Read[DraftedDefinition]):
    service: str
    # What the service has now.
    base: Version
    # The service's own container, if it is known.
    own: str | None = None
    settings: SettingsChange
    # The ECS cluster and the name of the ECS service that the definition must fit, if there is one.
    runs_in: tuple[str, str] | None = None

    def summary(self) -> str:
        return f"Check the task definition of {self.service} in {self.at}"

    def run(self, aws: Aws) -> DraftedDefinition:
        if not (before := describe_definition(aws, self.base.reference)):
            raise NotYet(f"ECS does not list {self.base.reference}")
        given, family = self.settings.definition, before["family"]
        revision = self._revision(aws, given) if isinstance(given, str) else None
        start = self._built(aws, SettingsChange(definition=revision or given), family)
        service = known_service(aws, *self.runs_in) if given and self.runs_in else {}
        if misfits := [invalid(FIELD, each) for each in _misfits(service, before, start)]:
            raise OperationFailed.of(misfits)
        for container in start["containerDefinitions"]:
            container.setdefault("image", "")
        version = version_of(start | {"taskDefinitionArn": ""}, self.service, balanced_container(service), {})
        version = version if given else self.base
        containers = self._containers(version)
        chosen = [each for each in start["containerDefinitions"] if each["name"] in containers]
        present = {
            each.get("name") for one in chosen for key in ("environment", "secrets") for each in one.get(key, [])
        }
        for container in chosen:
            set_variables(container, self.settings)
        old, new = (settings_of(as_registered(each)) for each in (before, start))
        expected = fingerprint(new if isinstance(given, dict) else settings_of(start))
        same = fingerprint(old) == fingerprint(new)
        gained = privileges_gained(before, start)
        if revision and family_of(revision) != family:
            gained.append(f"the settings of {last_part(revision)}, which is of another family")
        return DraftedDefinition(
            version=version.model_copy(
                update={"settings": self.base.settings, "reference": self.base.reference}
                if same
                else {"settings": expected, "reference": ""}
            ),
            revision=revision,
            containers=containers,
            differences=differences(old | _tags(before), new | _tags(start), PLAIN_SETTINGS)
            or ["the order or the spelling of some settings"] * (not same),
            privileges=gained,
            not_set=[name for name in self.settings.unset_env if name not in present],
            architecture=architecture_of(start),
        )

    def _revision(self, aws: Aws, name: str) -> str:
        parts = REVISION_NAME.fullmatch(name)
        assert parts
        if parts[2]:
            found = describe_definition(aws, name)
        else:
            found = next(_of_other_tools(aws, active_revisions(aws, parts[1])), {})
        if not found:
            whose = "" if parts[2] else " that another tool registered lately"
            raise OperationFailed("NOT_FOUND", f"{self.at} has no task definition {name}{whose}.", FIELD)
        return str(found["taskDefinitionArn"])

    def _built(self, aws: Aws, settings: SettingsChange, family: str) -> dict[str, Any]:
        spec = TaskDefinitionSpec(revision=self.base.reference, family=family, faithful=True).with_settings(settings)
        definition = TaskDefinition(aws, spec, ServiceIdentity(group=self.service, cluster=self.service), draft=True)
        if definition.problems:
            raise OperationFailed.of([invalid(FIELD, each.message) for each in definition.problems])
        return definition.arguments

    def _containers(self, version: Version) -> list[str]:
        """Like an image, a variable goes to every container of the service's own repository."""
        names = [each.container or "" for each in version.images]
        if strangers := [name for name in self.settings.containers if name not in names]:
            message = f"{self.service} has no container {strangers[0]!r}. It has: {', '.join(sorted(names))}."
            raise OperationFailed.of([invalid("container", message)])
        own = parse_address(version.image_of(self.own).id)
        alike = [each.container or "" for each in version.images if own.shares_repository_with(parse_address(each.id))]
        return self.settings.containers or alike


class FindUnshippedEcsRevision(Read[str | None]):
    """The newest revision that another tool registered after `after`, if it never ran and has other settings."""

    family: str
    after: int
    known: list[Version]

    def run(self, aws: Aws) -> str | None:
        newer = takewhile(lambda arn: revision_of(arn) > self.after, active_revisions(aws, self.family))
        ran = {each.reference for each in self.known}
        found = next(_of_other_tools(aws, (arn for arn in newer if last_part(arn) not in ran)), None)
        if found and fingerprint(settings_of(found)) not in {each.settings for each in self.known}:
            return last_part(found["taskDefinitionArn"])
        return None


def _of_other_tools(aws: Aws, arns: Iterator[str]) -> Iterator[Raw]:
    described = (describe_definition(aws, arn) for arn in islice(arns, 4 * MAX_REVISIONS_SEARCHED))
    return (each for each in described if each and OWNER_TAG not in tags_of(each))


def _tags(definition: Raw) -> dict[str, Any]:
    return {"tags": {k: v for k, v in tags_of(definition).items() if k != OWNER_TAG and not k.startswith("aws:")}}


def _misfits(service: Raw, before: Raw, after: Raw) -> Iterator[str]:
    """What ECS would refuse only once a migration had run."""
    if not service:
        return
    name, mode = service["serviceName"], after.get("networkMode", "bridge")
    if (mode == "awsvpc") != (before.get("networkMode") == "awsvpc"):
        yield f"{name} has the networkMode {before.get('networkMode', 'bridge')}, and cannot be changed to {mode}."
    ports = {each["name"]: each.get("portMappings", []) for each in after["containerDefinitions"]}
    for each in [*service.get("loadBalancers", []), *service.get("serviceRegistries", [])]:
        container, port = each.get("containerName"), each.get("containerPort")
        if container and port and all(one.get("containerPort") != port for one in ports.get(container, [])):
            yield f"{name} sends traffic to port {port} of the container {container}, which the definition lacks."
    named = {each.get("name") for mappings in ports.values() for each in mappings}
    for each in primary_deployment(service).get("serviceConnectConfiguration", {}).get("services", []):
        if each["portName"] not in named:
            yield f"{name} serves the port named {each['portName']} in Service Connect, which the definition lacks."
