"""What every provider can say about a server group."""

from collections.abc import Collection, Iterable
from datetime import datetime

from pydantic import BaseModel, ConfigDict

from providers.outcomes import Notice
from providers.steps import Pending, Wait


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


class GroupWait(Wait):
    group: str

    def unseen(self) -> Pending:
        return Pending(detail=f"{self.group} not listed by AWS")

    def rivals(self, enabled: Iterable[str]) -> Pending | None:
        """None when no other group of the cluster is enabled."""
        others = [name for name in enabled if name != self.group]
        if not others:
            return None
        detail = f"{', '.join(others)} enabled too"
        message = (
            f"{self.group} in {self.at} should serve alone, but AWS shows {detail}. See who else changes this cluster."
        )
        return Pending(detail=detail, give_up=Notice(code="NOT_CONFIRMED", message=message), may_mend=True)
