"""What a run changes only for as long as it lasts. Each is noted first, so that the next run can put it back."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from cloud_ops.release.capacity import CapacityFields
from providers.routes import ForwardingRule, percentages
from providers.server_groups import Capacity, ServerGroup, target_group_name


class OnGroup(BaseModel):
    model_config = ConfigDict(frozen=True)

    group: str


class Pinned(OnGroup):
    """The minimum is held at the desired size, so that no policy shrinks the group before it has the traffic."""

    kind: Literal["pinned"] = "pinned"
    pinned: int
    real: int
    # Where the same run had pinned it before. It is still there if the run stopped between this note and its write.
    earlier: int | None = None

    def holds_for(self, now: Capacity) -> bool:
        return now.min in (self.pinned, self.earlier)

    def without(self, now: Capacity) -> Capacity:
        return now.model_copy(update={"min": self.real}) if self.holds_for(now) and self.real < now.min else now


class Surge(OnGroup):
    """The group has room for its old and its new instances together."""

    kind: Literal["surge"] = "surge"
    resting: Capacity
    raised: Capacity
    since: datetime | None = None
    # What scaling policies have added since. They add to the raised size, and mean it for the resting one.
    added: int = 0
    # What an earlier change of ours had made it. The note comes before the write, so it may have that size still.
    earlier: Capacity | None = None

    @classmethod
    def above(cls, group: str, resting: Capacity, units: int, now: datetime) -> Self:
        # The minimum too, or a scaling policy would take the idle half away again.
        desired = resting.desired + units
        raised = Capacity(min=desired, desired=desired, max=max(resting.max, desired))
        return cls(group=group, resting=resting, raised=raised, since=now)

    def holds_for(self, now: Capacity) -> bool:
        """Once someone else has set the minimum, the size is theirs."""
        return now.min in (self.raised.min, self.resting.desired) or now == self.earlier

    def may_have_grown(self, now: Capacity) -> bool:
        return now != self.earlier and now.desired - self.added not in (self.resting.desired, self.raised.desired)

    def without(self, now: Capacity) -> Capacity:
        """The size to go back to. A number that someone else has set meanwhile stays."""
        resting, raised = self.resting, self.raised
        if now == self.earlier:
            return resting
        # The desired size falls as the old instances go, down to a minimum that is held at the resting size.
        ours = resting.desired <= now.desired - self.added <= raised.desired
        theirs = CapacityFields(
            min=None if self.holds_for(now) else now.min,
            desired=None if ours else now.desired,
            max=None if now.max == raised.max else now.max,
        )
        return theirs.over(resting.model_copy(update={"desired": min(resting.desired + self.added, resting.max)}))


class Held(OnGroup):
    """The group may not scale in, and some of its instances may be out of service."""

    kind: Literal["held"] = "held"


class Unproven(OnGroup):
    """The group was made by a deploy that has not finished, or is being left by a rollback that has not."""

    kind: Literal["unproven"] = "unproven"


class Protected(OnGroup):
    """These instances are protected from scale-in, while the group shrinks."""

    kind: Literal["protected"] = "protected"
    instance_ids: list[str]


class BorrowedLimits(OnGroup):
    """The platform's own limits on a deployment are set so that it launches first."""

    kind: Literal["limits"] = "limits"
    borrowed: dict[str, int]
    own: dict[str, int]


class Shifting(BaseModel):
    """Weights are moving between these target groups, so either may get requests for a while after its weight is 0."""

    model_config = ConfigDict(frozen=True)

    kind: Literal["shifting"] = "shifting"
    target_groups: list[str]
    settling_seconds: float


class Twinned(OnGroup):
    """A twin stands beside the group, in target groups of its own, and the group's rules name those too."""

    kind: Literal["twinned"] = "twinned"
    twin: str
    # For the ARN of each of the group's target groups, the name of the twin's.
    sides: dict[str, str]
    # False where the twin's target group is an idle one of the user's.
    copied: bool
    # As they were before.
    routes: list[ForwardingRule]

    def vacated(self, route: ForwardingRule) -> ForwardingRule:
        """The rule with the twin's weight given to the group."""
        weights = dict(route.weights)
        for live, name in self.sides.items():
            for side in [arn for arn in route.weights if target_group_name(arn) == name and weights[arn]]:
                weights |= {live: weights.get(live, 0) + weights[side], side: 0}
        return route.weighing(weights)

    def without_twin(self, route: ForwardingRule) -> ForwardingRule:
        """The rule as it was before. Of one that someone else has changed since, only the twin's part is undone."""
        before = next((each for each in self.routes if each.rule == route.rule), None)
        sides = {arn for arn in route.weights if target_group_name(arn) in self.sides.values()}
        if not sides or not (before or self.copied):
            return route
        gone = sides - set(before.weights if before else ())
        weights = {arn: weight for arn, weight in self.vacated(route).weights.items() if arn not in gone}
        shares = percentages(weights)
        return before if before and shares == percentages(before.weights) else route.weighing(weights)


class Detained(BaseModel):
    """Something that would run the service's newest version is kept on an earlier one, until that has passed."""

    model_config = ConfigDict(frozen=True)

    kind: Literal["detained"] = "detained"
    # As its provider addresses it.
    follower: list[str]
    follows: str
    held_at: str


SizeChange = Pinned | Surge
TemporaryChange = Annotated[
    Pinned | Surge | Held | Unproven | Protected | BorrowedLimits | Detained | Shifting | Twinned,
    Field(discriminator="kind"),
]


def size_change(group: ServerGroup, changes: Iterable[TemporaryChange]) -> SizeChange | None:
    """The noted change that the group's size still shows."""
    for change in changes:
        if isinstance(change, Pinned | Surge) and change.group == group.name and change.holds_for(group.capacity):
            return change
    return None


def resting_capacity(group: ServerGroup, changes: Iterable[TemporaryChange]) -> Capacity:
    """The group's real size: what it has, without what an unfinished run added."""
    change = size_change(group, changes)
    return change.without(group.capacity) if change else group.capacity
