"""Rewrites one group's scaling policies, alarms and schedules for its successor."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from cloud_ops.core.context import Context
from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.naming import cluster_of, twin_of
from providers.aws.cloudwatch.alarms import Alarm, PutAlarm
from providers.aws.scaling_rules import Policy, Scaling, ScheduledAction
from providers.outcomes import OperationFailed
from providers.server_groups import ServerGroup
from providers.steps import Location

MAX_NAME = 255
FIELD = "copySourceScalingPoliciesAndActions"


def renamed(name: str, source: str, group: str) -> str:
    """Names the copy of a policy or scheduled action. Such a name need be unique only within its group."""
    return name.replace(source, group)[:MAX_NAME]


def renamed_alarm(name: str, source: str, group: str) -> str:
    """Alarm names are unique in a region, so a copy's name must hold its group's. A twin's begin with it."""
    return renamed(name, source, group) if source in name and not twin_of(group) else f"{group}-{name}"[:MAX_NAME]


def substituted(value: Any, replacements: dict[str, str]) -> Any:
    """Replaces whole values at any depth: the group in metric dimensions, and policies in alarm actions."""
    if isinstance(value, dict):
        return {key: _substituted_at(key, each, replacements) for key, each in value.items()}
    if isinstance(value, list):
        return [substituted(each, replacements) for each in value]
    return replacements.get(value, value) if isinstance(value, str) else value


def _substituted_at(key: str, value: Any, replacements: dict[str, str]) -> Any:
    if key == "Expression" and isinstance(value, str):
        return _substituted_in_expression(value, replacements)
    # A group may be named just like its application's metric namespace.
    return value if key in ("Namespace", "MetricName", "Name") else substituted(value, replacements)


def _substituted_in_expression(expression: str, replacements: dict[str, str]) -> str:
    """A numbered group's name is replaced wherever it stands. Any other could be a namespace, unless it follows =."""

    def replace(word: re.Match[str]) -> str:
        is_value = expression[: word.start()].rstrip(" '\"\\").endswith("=")
        return replacements.get(word[0], word[0]) if is_value or cluster_of(word[0]) != word[0] else word[0]

    return re.sub(r"[\w.-]+", replace, expression)


def _usable_in(region: str, arn: str) -> bool:
    return any(part in arn for part in (f":{region}:", "::"))


class ScalingCopy(ABC):
    """Copies what was read from a source group. Each provider supplies the two writes."""

    def __init__(self, scaling: Scaling, source: ServerGroup) -> None:
        self._scaling = scaling
        self._source = source.name
        self._source_target_groups = source.target_groups
        # Those that may exist by now.
        self.alarms: list[str] = []

    def check(self, context: Context, balancers: list[str], swaps: Mapping[str, str]) -> None:
        """Refuses to make a group that would lack one of its source's ways to scale."""
        scaling = self._swapped(swaps)
        rules: list[Policy | Alarm] = [*scaling.policies, *scaling.alarms]
        for rule in [] if context.force or began_before_v3() else rules:
            if watched := self._left_by(rule, balancers):
                problem = f"{rule.name} scales {self._source} on {watched}, and the new group is not in that."
                remedy = (
                    f"Set {FIELD} to false, and give the new group policies of its own. Or use force, to copy the rest."
                )
                raise OperationFailed("CONSTRAINT_NOT_MET", f"{problem} {remedy}", FIELD)

    def _swapped(self, swaps: Mapping[str, str]) -> Scaling:
        """Rules that scale on the old side's requests go on to scale on the new side's."""
        text = self._scaling.model_dump_json()
        for new, old in swaps.items():
            text = text.replace(f'{old.rpartition(":")[2]}"', f'{new.rpartition(":")[2]}"')
        return Scaling.model_validate_json(text) if swaps else self._scaling

    def _left_by(self, rule: Policy | Alarm, balancers: list[str]) -> str | None:
        """A target group that the rule scales on, and the new group is not in."""
        # As metrics name them: targetgroup/NAME/ID.
        left = (arn.rpartition(":")[2] for arn in self._source_target_groups if arn not in balancers)
        return next((each for each in left if f'{each}"' in json.dumps(rule.settings)), None)

    async def write(
        self, context: Context, at: Location, group: str, balancers: list[str], swaps: Mapping[str, str]
    ) -> None:
        """`swaps` has, for each target group that the new group joins, the one that this takes over from."""
        self._scaling = self._swapped(swaps)

        def applies(kind: str, rule: Policy | Alarm) -> bool:
            """Whether to copy the rule. One that scales on others' traffic could shrink the group under its own."""
            if watched := self._left_by(rule, balancers):
                message = f"{group} in {at} gets no copy of {kind} {rule.name}: it is not in {watched}."
                context.warn("NOT_INHERITED", message, FIELD)
            return not watched

        replacements = {self._source: group}
        for policy in [each for each in self._scaling.policies if applies("policy", each)]:
            name = renamed(policy.name, self._source, group)
            settings = substituted(policy.settings, replacements)
            # Metrics that name no single group may well have a past.
            if settings.get("PolicyType") == "PredictiveScaling" and (
                settings != policy.settings or "Predefined" in json.dumps(settings)
            ):
                message = f"The predictive policy {name} of {group} in {at} makes no forecast for its first 24 hours."
                context.warn("NO_FORECAST_YET", message, FIELD)
            replacements[policy.arn] = await self.put_policy(context, at, group, name, settings)
        for alarm in [each for each in self._scaling.alarms if applies("alarm", each)]:
            # The copy must not go on driving some other group's policy.
            foreign = {arn for arn in alarm.actions() if ":scalingPolicy:" in arn and arn not in replacements}
            if abroad := {
                arn for arn in alarm.actions() - foreign - set(replacements) if not _usable_in(at.region, arn)
            }:
                message = f"The copy of alarm {alarm.name} in {at} cannot act on {', '.join(sorted(abroad))}."
                context.warn("NOT_INHERITED", message, FIELD)
            settings = {
                key: [arn for arn in value if arn not in foreign | abroad] if key.endswith("Actions") else value
                for key, value in alarm.settings.items()
            }
            copy = Alarm(
                name=renamed_alarm(alarm.name, self._source, group), settings=substituted(settings, replacements)
            )
            self.alarms.append(copy.name)
            await context.write(PutAlarm(at=at, alarm=copy))
        for action in self._scaling.scheduled_actions:
            named = action.model_copy(update={"name": renamed(action.name, self._source, group)})
            await self.put_scheduled_action(context, at, group, named)

    @abstractmethod
    async def put_policy(self, context: Context, at: Location, group: str, name: str, settings: dict[str, Any]) -> str:
        """Returns the new policy's ARN."""

    @abstractmethod
    async def put_scheduled_action(
        self, context: Context, at: Location, group: str, action: ScheduledAction
    ) -> None: ...
