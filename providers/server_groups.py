"""What every provider can say about a server group."""

from collections.abc import Collection
from datetime import datetime

from pydantic import BaseModel, ConfigDict

# The code of a failure that a person, an autoscaler or another tool caused while the operation ran.
CHANGED_MEANWHILE = "CHANGED_MEANWHILE"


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
    # Whether its own settings forbid a second copy, even during a deploy.
    stops_first: bool = False
    # The strategy by which the platform itself moves its traffic to a new version, if it declares one.
    own_strategy: str | None = None
    # The run that made it, if that was one of ours.
    owner: str | None = None
    # The infrastructure tool that its tags name, such as Terraform.
    managed_by: str | None = None
    instances: list[Instance] = []
    load_balancers: list[str] = []
    target_groups: list[str] = []
    # What our operations have noted in its tags.
    marks: dict[str, str] = {}

    @property
    def balancers(self) -> list[str]:
        """Its classic load balancers by name, and its target groups by ARN."""
        return self.load_balancers + self.target_groups

    @property
    def balanced(self) -> bool:
        return bool(self.balancers)

    @property
    def launches_from(self) -> str | None:
        """Names the launch template's version, the launch configuration or the task definition."""
        return None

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
    # Taking traffic from at least one. A target group that has only weights of 0 sends none.
    serving: list[str] = []
    # Known to at least one, and not draining.
    registered: list[str] = []
    # By load balancer, the units that take traffic from it. One that sends the group none is left out.
    serving_in: dict[str, int] = {}
    # The percentage of their rules' requests that its target groups get, where weights make that less than all.
    traffic_share: float | None = None

    def without(self, instance_ids: Collection[str]) -> "Health":
        lists = {name: getattr(self, name) for name in ("healthy", "serving", "registered")}
        return self.model_copy(update={name: [i for i in ids if i not in instance_ids] for name, ids in lists.items()})


class HealthGoal(BaseModel):
    """When a group counts as healthy."""

    units: int
    classic: bool = True
    target_groups: bool = True
    # False when it is enough that the instances exist.
    platform: bool = True
    # Launch failures before this time belong to someone else.
    since: datetime
    # The rest is what the request asked for beside health. A group that departs from it fails the wait.
    balancers: list[str] = []
    enabled: bool = False
    launches_from: str | None = None
    # Whether fewer units will do once something has lowered the desired size. None at all never will.
    follows_size: bool = False
    # Whether to wait until the deadline for launches that AWS may yet mend, as a rollback and an undo do.
    outlasts_failures: bool = False

    def units_for(self, desired: int) -> int:
        return min(self.units, max(desired, 1)) if self.follows_size else self.units

    def at_any_size(self) -> "HealthGoal":
        return self.model_copy(update={"follows_size": True})

    def serving_as(self, group: ServerGroup) -> "HealthGoal":
        """Also asks that the group be enabled, and keep the load balancers and launch settings that it has here."""
        kept = {"balancers": group.balancers, "launches_from": group.launches_from}
        return self.model_copy(update={"enabled": True, **kept})


def target_group_name(arn: str) -> str:
    return arn.split("/")[1] if "/" in arn else arn
