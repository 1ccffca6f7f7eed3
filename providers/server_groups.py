"""What every provider can say about a server group."""

from collections.abc import Collection
from datetime import datetime

from pydantic import BaseModel, ConfigDict


class Capacity(BaseModel):
    model_config = ConfigDict(frozen=True)

    min: int
    max: int
    desired: int

    def __str__(self) -> str:
        return f"min {self.min}, desired {self.desired}, max {self.max}"


EMPTY = Capacity(min=0, max=0, desired=0)


class Instance(BaseModel):
    """A virtual machine or a task."""

    id: str
    zone: str = ""
    state: str
    # Running, and sound as far as the platform itself can tell.
    up: bool
    leaving: bool = False
    weight: int = 1
    # Names the launch template's version, the launch configuration or the task definition.
    launched_from: str = ""


class ServerGroup(BaseModel):
    name: str
    created: datetime
    capacity: Capacity
    disabled: bool
    deleting: bool = False
    deletion_protected: bool = False
    # The run that made it, if that was one of ours.
    owner: str | None = None
    instances: list[Instance] = []
    load_balancers: list[str] = []
    target_groups: list[str] = []

    @property
    def balanced(self) -> bool:
        return bool(self.load_balancers or self.target_groups)

    def units(self, instance_ids: Collection[str]) -> int:
        """Capacity counts weights, not instances."""
        wanted = set(instance_ids)
        return sum(instance.weight for instance in self.instances if instance.id in wanted)


class Image(BaseModel):
    id: str
    name: str


class Health(BaseModel):
    """One group's instance ids, by what its load balancers say of them."""

    # Up, and healthy in every load balancer.
    healthy: list[str] = []
    # Taking traffic from at least one.
    serving: list[str] = []
    # Known to at least one, and not draining.
    registered: list[str] = []


class HealthGoal(BaseModel):
    """When a group counts as healthy."""

    units: int
    classic: bool = True
    target_groups: bool = True
    # False when it is enough that the instances exist.
    platform: bool = True
    # Launch failures before this time belong to someone else.
    since: datetime


def target_group_name(arn: str) -> str:
    return arn.split("/")[1] if "/" in arn else arn
