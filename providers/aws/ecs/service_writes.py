"""Creates, sizes and deletes services."""

from functools import partial
from typing import Any

from botocore.exceptions import ClientError

from providers.aws.client.clients import OWNER_TAG, Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.ecs.limits import given_back
from providers.aws.ecs.services import arn_and_tag_count, describe_service, known_service, scalable, tags_of
from providers.aws.ecs.sizing import PARKED_TAG, SCALING_KINDS, Bounds, Parked
from providers.aws.ecs.tasks import last_part
from providers.aws.steps import Write
from providers.outcomes import Change, NotYet, OperationFailed


class ServiceWrite(Write[None]):
    ecs_cluster: str
    group: str

    def on_service(self, detail: str) -> Change:
        return self.at.change("serverGroup", self.group, detail)

    def scalable(self) -> dict[str, Any]:
        return scalable(self.ecs_cluster, self.group)

    def deregister_target(self, aws: Aws) -> None:
        """The service's scaling policies and scheduled actions go with it."""
        with ignoring(Kind.MISSING):
            aws.application_autoscaling.deregister_scalable_target(**self.scalable())


class CreateEcsService(ServiceWrite):
    owner: str
    token: str
    task_definition: str
    count: int
    tags: dict[str, str]
    # The remaining arguments of AWS's call.
    settings: dict[str, Any]

    def change(self) -> Change:
        return self.on_service(f"absent -> created in ECS cluster {self.ecs_cluster} with desired {self.count}")

    def run(self, aws: Aws) -> None:
        tags: list[Any] = [{"key": key, "value": value} for key, value in (self.tags | {OWNER_TAG: self.owner}).items()]
        with ignoring(Kind.DUPLICATE):
            aws.ecs.create_service(
                cluster=self.ecs_cluster,
                serviceName=self.group,
                clientToken=self.token,
                taskDefinition=self.task_definition,
                desiredCount=self.count,
                tags=tags,
                **self.settings,
            )
            return
        existing = describe_service(aws, self.ecs_cluster, self.group)
        if existing is None or existing["status"] != "ACTIVE":
            raise NotYet("the name is held by a service that is being deleted or is not listed yet")
        if tags_of(existing).get(OWNER_TAG) != self.owner:
            message = f"Someone else has just made the service {self.group} in {self.at}. See who, then try again."
            raise OperationFailed("NAME_TAKEN", message)


class RedeployEcsService(ServiceWrite):
    """ECS starts a deployment only if something differs, so a repeat starts none."""

    before: str
    after: str
    # Further arguments of AWS's call.
    settings: dict[str, Any]

    def change(self) -> Change:
        also = f", with new {', '.join(self.settings)}" if self.settings else ""
        return self.on_service(f"task definition {last_part(self.before)} -> {last_part(self.after)}{also}")

    def run(self, aws: Aws) -> None:
        update = partial(aws.ecs.update_service, cluster=self.ecs_cluster, service=self.group, **self.settings)
        try:
            # Naming the revision again would bring it back, if ECS had just rolled it back.
            if self.before != self.after:
                update(taskDefinition=self.after)
                return
        except ClientError as error:
            # ECS takes no deregistered revision, not even the one that the service has.
            refused = "inactive" in str(error).lower()
            if not refused or known_service(aws, self.ecs_cluster, self.group)["taskDefinition"] != self.after:
                raise
        if self.settings:
            update()


class SetEcsDesiredCount(ServiceWrite):
    before: int
    after: int

    def change(self) -> Change:
        return self.on_service(f"desired {self.before} -> desired {self.after}")

    def is_destructive(self) -> bool:
        return self.after < self.before

    def run(self, aws: Aws) -> None:
        aws.ecs.update_service(cluster=self.ecs_cluster, service=self.group, desiredCount=self.after)


class SetEcsScalingBounds(ServiceWrite):
    before: Bounds | None
    after: Bounds | None

    def change(self) -> Change:
        return self.on_service(f"{self.before or 'no auto scaling'} -> {self.after or 'no auto scaling'}")

    def run(self, aws: Aws) -> None:
        if self.after is None:
            self.deregister_target(aws)
            return
        suspended: Any = {f"{kind}Suspended": kind in self.after.suspended for kind in SCALING_KINDS}
        aws.application_autoscaling.register_scalable_target(
            MinCapacity=self.after.min, MaxCapacity=self.after.max, SuspendedState=suspended, **self.scalable()
        )


class SetEcsParkedSize(ServiceWrite):
    before: Parked | None
    after: Parked | None

    def change(self) -> Change:
        before, after = (str(each.capacity) if each else "not recorded" for each in (self.before, self.after))
        return self.on_service(f"size to enable at: {before} -> {after}")

    def run(self, aws: Aws) -> None:
        arn, _ = arn_and_tag_count(aws, self.ecs_cluster, self.group)
        if self.after:
            aws.ecs.tag_resource(resourceArn=arn, tags=[{"key": PARKED_TAG, "value": self.after.tag()}])
        else:
            aws.ecs.untag_resource(resourceArn=arn, tagKeys=[PARKED_TAG])


class RemoveEcsAutoScaling(ServiceWrite):
    def change(self) -> Change:
        return self.on_service("auto scaling, with its policies and schedules -> removed")

    def is_destructive(self) -> bool:
        return True

    def run(self, aws: Aws) -> None:
        self.deregister_target(aws)


class DeleteEcsService(ServiceWrite):
    def change(self) -> Change:
        return self.on_service("present -> deleted, with its tasks")

    def is_destructive(self) -> bool:
        return True

    def run(self, aws: Aws) -> None:
        with ignoring(Kind.MISSING):
            aws.ecs.delete_service(cluster=self.ecs_cluster, service=self.group, force=True)


class RestoreEcsDeploymentLimits(ServiceWrite):
    """Gives a service its own rules back, unless someone has set others since a deploy borrowed them."""

    borrowed: dict[str, int]
    own: dict[str, int]

    def change(self) -> Change:
        limits = ", ".join(f"{key} {self.borrowed[key]} -> {value}" for key, value in self.own.items())
        return self.on_service(limits)

    def run(self, aws: Aws) -> None:
        current: Any = known_service(aws, self.ecs_cluster, self.group).get("deploymentConfiguration", {})
        own: Any = given_back(current, self.borrowed, self.own)
        if own != current:
            aws.ecs.update_service(cluster=self.ecs_cluster, service=self.group, deploymentConfiguration=own)
