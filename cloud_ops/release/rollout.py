"""What every strategy is."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Generic, TypeVar

from cloud_ops.core.formats import began_before_v3
from cloud_ops.release.capacity import healthy_needed
from cloud_ops.release.model import HealthRule, Release, ReleaseResult, Strategy
from cloud_ops.release.target import Target
from cloud_ops.release.temporary import TemporaryChange
from cloud_ops.release.traffic_shares import refuse_if_idle
from providers.server_groups import HealthGoal

PLATFORM_HEALTH = frozenset({"Amazon", "ecs"})

T = TypeVar("T", bound=Target[Any])


def health_goal(target: Target[Any], rule: HealthRule, desired: int, *, takes_traffic: bool = True) -> HealthGoal:
    percentage = rule.percentage
    if percentage is None:
        percentage = 100 if desired < 10 else 90 if desired < 20 else 95
    return target.goal(healthy_needed(desired, percentage), rule.providers if takes_traffic else PLATFORM_HEALTH)


def _checking_balancers(target: Target[Any], release: Release) -> Release:
    """A request may skip the load balancers' checks only where it replaces nothing that passes them."""
    context, providers = target.context, release.health.providers
    replaces = release.strategy is not Strategy.NONE and any(each.serving_in for each in release.state.health.values())
    if providers is None or not replaces or context.force or context.atomic or began_before_v3():
        return release
    goal = target.goal(0, providers)
    if not (goal.classic and goal.target_groups):
        message = "The load balancers' checks count all the same, since this replaces what serves. Force skips them."
        context.warn("FIELD_IGNORED", message, "interestingHealthProviderNames")
    return replace(release, health=replace(release.health, providers=None))


class Rollout(ABC, Generic[T]):
    """A release in one region that has been checked, and has written nothing yet."""

    def __init__(self, target: T, release: Release, name: str) -> None:
        self.target = target
        self.context = target.context
        self.release = _checking_balancers(target, release)
        self.options = release.options
        # The group that will serve.
        self.name = name
        # The group in which the new version is being started.
        self.newcomer = name
        self.prepared_at = target.context.now()

    @property
    def entrances(self) -> list[str]:
        """The load balancers and target groups from which the group must be getting traffic for this to succeed."""
        groups = self.release.state.groups
        return next((each.balancers for each in groups if each.name == self.name and each.capacity.desired), [])

    @property
    def first_changes(self) -> list[TemporaryChange]:
        """Those that it is sure to make, which are noted with its intent so that one write records both."""
        return []

    async def require_traffic(self) -> None:
        # A twin that a stopped run left may have it all, until this run takes it back.
        if not self.target.journal.left_twin:
            await refuse_if_idle(self.target, self.name, self.entrances)

    @property
    def just_confirmed(self) -> bool:
        """Whether the run has not paused since it last saw the group healthy and serving alone."""
        return False

    @abstractmethod
    async def roll_out(self) -> ReleaseResult:
        """Takes the region up to its commit."""

    @abstractmethod
    async def confirm(self, *, waited: bool) -> None:
        """Reads what the release has come to, as its last act. `waited` says that the last look at health is old."""

    def goal_for(self, desired: int) -> HealthGoal:
        return health_goal(self.target, self.release.health, desired)
