"""Task definition revisions: one for each service. ECS has no token for registering one, so a tag stands in."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, ClassVar

from pydantic import BaseModel

from providers.aws.client.clients import OWNER_TAG, Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.ecs.containers import own_first
from providers.aws.ecs.definitions import definition_of, describe_definition
from providers.aws.ecs.services import EcsService, services_matching, tags_of
from providers.aws.ecs.task_definition import GROUP_LABEL, ServiceIdentity, TaskDefinition, TaskDefinitionSpec
from providers.aws.ecs.tasks import last_part
from providers.aws.steps import Read, Wait, Write
from providers.outcomes import Change, OperationFailed
from providers.steps import Pending

# Each costs a call, and some families keep every revision that they ever had.
MAX_REVISIONS_SEARCHED = 50


def revision_of(arn: str) -> int:
    return int(arn.rpartition(":")[2])


def active_revisions(aws: Aws, family: str) -> Iterator[str]:
    """Lists the family's active revisions, newest first."""
    pages = aws.ecs.get_paginator("list_task_definitions").paginate(familyPrefix=family, status="ACTIVE", sort="DESC")
    return (arn for page in pages for arn in page["taskDefinitionArns"] if last_part(arn).startswith(f"{family}:"))


class OwnRevisions(BaseModel):
    """Picks out what one run has registered in a family."""

    family: str
    owner: str
    # The newest revision before the run began, so that no older one need be looked at.
    after: int

    def find(self, aws: Aws) -> list[str]:
        """Finds the matching revisions, oldest first."""
        own = []
        for arn in active_revisions(aws, self.family):
            if revision_of(arn) <= self.after:
                break
            if tags_of(describe_definition(aws, arn)).get(OWNER_TAG) == self.owner:
                own.append(arn)
        return own[::-1]


class Registered(BaseModel):
    arn: str
    # An earlier attempt may have registered another, too lately to be listed.
    may_have_twin: bool = False


class RegisterEcsTaskDefinition(Write[Registered]):
    # Stored histories know the field by this name.
    recipe: TaskDefinitionSpec
    identity: ServiceIdentity
    own: OwnRevisions
    images: list[str]

    def change(self) -> Change:
        return self.at.change("taskDefinition", self.own.family, f"new revision for {', '.join(self.images)}")

    def shipped_images(self) -> list[str]:
        return self.images

    def planned(self) -> Registered:
        return Registered(arn=f"{self.own.family}:(new)")

    def run(self, aws: Aws) -> Registered:
        if aws.is_retry and (earlier := self.own.find(aws)):
            return Registered(arn=earlier[0], may_have_twin=True)
        definition = TaskDefinition(aws, self.recipe, self.identity)
        if definition.problems:
            raise OperationFailed.of(definition.problems)
        tags = tags_of(definition.arguments) | {OWNER_TAG: self.own.owner}
        pairs = [{"key": key, "value": value} for key, value in tags.items() if not key.startswith("aws:")]
        arguments: dict[str, Any] = definition.arguments | {"tags": pairs}
        arn = aws.ecs.register_task_definition(**arguments)["taskDefinition"]["taskDefinitionArn"]
        return Registered(arn=arn, may_have_twin=aws.is_retry)


class ListOwnEcsTaskDefinitions(Read[list[str]]):
    own: OwnRevisions

    def run(self, aws: Aws) -> list[str]:
        return self.own.find(aws)


class ListPrivateEcsTaskDefinitions(Read[list[str]]):
    """The active revisions that were made for one service, and that no other of its cluster uses."""

    group: str
    family: str
    # Matches the cluster's services.
    pattern: str

    def run(self, aws: Aws) -> list[str]:
        others = [raw for raw in services_matching(aws, self.pattern) if raw["serviceName"] != self.group]
        in_use = {raw.get("taskDefinition") for raw in others}
        candidates = islice(active_revisions(aws, self.family), MAX_REVISIONS_SEARCHED)
        return [arn for arn in candidates if arn not in in_use and self._made_for_group(aws, arn)]

    def _made_for_group(self, aws: Aws, arn: str) -> bool:
        containers = definition_of(aws, arn).get("containerDefinitions", [])
        return any(each.get("dockerLabels", {}).get(GROUP_LABEL) == self.group for each in containers)


class DeregisterEcsTaskDefinition(Write[None]):
    arn: str

    def change(self) -> Change:
        return self.at.change("taskDefinition", last_part(self.arn), "active -> deregistered")

    def is_destructive(self) -> bool:
        return True

    def run(self, aws: Aws) -> None:
        with ignoring(Kind.MISSING):
            aws.ecs.deregister_task_definition(taskDefinition=self.arn)


class DeregisterEcsTwinFamily(Write[None]):
    """A twin has a family to itself."""

    family: str

    def change(self) -> Change:
        return self.at.change("taskDefinition", self.family, "active -> deregistered")

    def is_destructive(self) -> bool:
        return True

    def run(self, aws: Aws) -> None:
        for arn in list(active_revisions(aws, self.family)):
            DeregisterEcsTaskDefinition(at=self.at, arn=arn).run(aws)


class AwaitEcsTaskDefinitionInactive(Wait):
    timeout_code: ClassVar[str] = "NOT_CONFIRMED"

    arn: str

    def summary(self) -> str:
        return f"Confirm that task definition {last_part(self.arn)} in {self.at} is deregistered"

    def check(self, aws: Aws) -> Pending | None:
        active = describe_definition(aws, self.arn).get("status") == "ACTIVE"
        return Pending(detail="the revision still active") if active else None


class ReadEcsServiceImages(Read[dict[str, str | None]]):
    """Each service's own image, as its task definition has it."""

    groups: list[EcsService]

    def run(self, aws: Aws) -> dict[str, str | None]:
        return {service.name: self._image(aws, service) for service in self.groups}

    def _image(self, aws: Aws, service: EcsService) -> str | None:
        definition = describe_definition(aws, service.task_definition) if service.task_definition else {}
        return own_first(definition, service.name, service.main_container)[0]["image"] if definition else None
