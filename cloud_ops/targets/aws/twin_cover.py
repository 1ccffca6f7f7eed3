"""Points a watch's alarms and checks at a twin, where they name the original or its target groups."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NoReturn

from cloud_ops.core.naming import cluster_of
from cloud_ops.release.capabilities import AlarmCover, TwinCover
from cloud_ops.targets.aws.scaling_copy import MAX_NAME
from providers.aws.cloudwatch.alarms import Alarm, PutAlarm
from providers.aws.ecs.services import EcsService
from providers.aws.ecs.versions import family_of
from providers.outcomes import OperationFailed
from providers.prometheus.queries import fill_text
from providers.server_groups import ServerGroup, target_group_name
from providers.steps import Location, WriteStep
from providers.watch.alarm_definitions import CHILD, PutCompositeAlarm, child_name
from providers.watching import Sources, Threshold

# Here AWS says which service a value is of. Elsewhere the application does, and a twin may give the original's name.
ECS_NAMESPACES = ("AWS/ECS", "ECS/")
SIDE_VARIABLE = re.compile(r"\$\{?(group|targetGroup)\b")


class TwinCoverer:
    def __init__(self, at: Location, original: ServerGroup, twin: str, sides: Mapping[str, str]) -> None:
        """`sides` has the ARN of the twin's target group for each of the original's."""
        self._at, self._original, self._twin = at, original, twin
        # By a dimension's name and its value for the original, its value for the twin.
        self._swaps = {("TargetGroup", old.rpartition(":")[2]): new.rpartition(":")[2] for old, new in sides.items()}
        self._ecs_cluster = None
        if isinstance(original, EcsService):
            self._ecs_cluster = original.ecs_cluster
            self._swaps["ServiceName", original.name] = twin
            self._swaps["TaskDefinitionFamily", family_of(original.launches_from)] = twin
        else:
            self._swaps["AutoScalingGroupName", original.name] = twin
        self._names = [*(value for _, value in self._swaps), cluster_of(original.name), *map(target_group_name, sides)]
        self._copies: dict[str, WriteStep[None]] = {}

    def cover(self, sources: Sources, definitions: Mapping[str, dict[str, Any]]) -> TwinCover:
        alarms = {name: self._alarm(name, definitions, ()) for name in sources.alarms}
        checks = [self._check(number, each, sources.variables) for number, each in enumerate(sources.thresholds)]
        return TwinCover(
            alarms=alarms,
            # Children come before their parents.
            copies=list(self._copies.values()),
            thresholds=[each for some in checks for each in some],
        )

    def _alarm(self, name: str, definitions: Mapping[str, dict[str, Any]], parents: tuple[str, ...]) -> AlarmCover:
        settings = definitions.get(name)
        if settings is None or name in parents:
            self._refuse(name, "is missing, or is its own child")
        if "AlarmRule" in settings:
            return self._composite(name, definitions, parents)
        metrics = [each["MetricStat"]["Metric"] for each in settings.get("Metrics", []) if "MetricStat" in each]
        expressions = [each["Expression"] for each in settings.get("Metrics", []) if "Expression" in each]
        queries = [*expressions, settings.get("LogQuery", ""), json.dumps(settings.get("EvaluationCriteria", ""))]
        # Plain arithmetic holds only the ids of metrics, and one of those may be spelt like the service.
        if named := self._named_in(" ".join(each for each in queries if each not in expressions or _is_query(each))):
            self._refuse(name, f"names {named} in a query")
        changed = [each for each in [settings, *metrics] if self._for_twin(_dimensions(each)) != _dimensions(each)]
        if not changed:
            return AlarmCover(early=[name], late=[name])
        if "ThresholdMetricId" in settings or any("ANOMALY_DETECTION_BAND" in each for each in expressions):
            self._refuse(name, "compares with an anomaly band, which a new metric does not have")
        copy = self._with_twins_dimensions(settings)
        blind = any(self._is_blind(each.get("Namespace", ""), _dimensions(each)) for each in changed)
        if not blind:
            # The copy may never get data, which is then neither good nor bad.
            copy["TreatMissingData"] = "missing"
        copied = self._name_for(name, "watch")
        self._copies[copied] = PutAlarm(
            at=self._at, alarm=Alarm(name=copied, settings=copy | {"ActionsEnabled": False})
        )
        own = [] if blind else [name]
        fires_on_too_little = (
            settings["ComparisonOperator"].startswith("LessThan")
            or settings.get("TreatMissingData") == "breaching"
            or any(re.search(r"<|-", each) for each in expressions)
        )
        if not fires_on_too_little:
            return AlarmCover(early=[*own, copied], late=[*own, copied], blind=blind)
        stats = [each.get("MetricStat", each) for each in settings.get("Metrics", [settings])]
        seconds = max(each.get("Period", 60) for each in stats) * settings.get("EvaluationPeriods", 1)
        return AlarmCover(early=own, late=[*own, copied], blind=blind, looks_back=seconds)

    def _composite(self, name: str, definitions: Mapping[str, dict[str, Any]], parents: tuple[str, ...]) -> AlarmCover:
        rule = definitions[name]["AlarmRule"]
        operators = set(re.findall(r"[A-Z_]+", CHILD.sub("", rule)))
        if unknown := operators - {"AND", "OR", "NOT", "TRUE", "FALSE"}:
            self._refuse(name, f"has {min(unknown)} in its rule")
        asked = [(found[1], child_name(found)) for found in CHILD.finditer(rule)]
        children = {child: self._alarm(child, definitions, (*parents, name)) for _, child in asked}
        covered = {child: each for child, each in children.items() if each.late != [child]}
        if not covered:
            return AlarmCover(early=[name], late=[name])
        cover = AlarmCover(
            late=[self._copy_rule(self._name_for(name, "watch"), rule, {k: v.late for k, v in children.items()})],
            blind=any(each.blind for each in covered.values()),
            looks_back=max(each.looks_back for each in covered.values()),
        )
        if any(state != "ALARM" and child in covered for state, child in asked):
            # It may fire because a copy has had no data yet.
            return replace(cover, looks_back=cover.looks_back or 60)
        if not cover.looks_back:
            return replace(cover, early=cover.late)
        # Without its children that fire on too little, a rule of AND and OR fires only where the whole one would.
        early = {child: each.early for child, each in children.items()}
        if "NOT" in operators or not any(early.values()):
            return cover
        return replace(cover, early=[self._copy_rule(self._name_for(name, "early"), rule, early)])

    def _copy_rule(self, name: str, rule: str, stand_ins: Mapping[str, list[str]]) -> str:
        def asking(found: re.Match[str]) -> str:
            terms = [f'{found[1]}("{each}")' for each in stand_ins[child_name(found)]] or ["FALSE"]
            return f"({(' OR ' if found[1] == 'ALARM' else ' AND ').join(terms)})" if terms[1:] else terms[0]

        self._copies[name] = PutCompositeAlarm(at=self._at, name=name, rule=CHILD.sub(asking, rule))
        return name

    def _check(self, number: int, check: Threshold, variables: Mapping[str, str]) -> list[Threshold]:
        if check.query is not None:
            spelt = re.sub(r"\$\{?cluster\b\}?", variables["cluster"], check.query)
            if not SIDE_VARIABLE.search(spelt) and (named := self._named_in(spelt)):
                message = (
                    f"The check {check.name} names {named}, so it may not see {self._twin}, the temporary twin that "
                    "runs the new version during a shift. Select by $group or $targetGroup, which name the twin."
                )
                raise OperationFailed("CONSTRAINT_NOT_MET", message, f"watch.checks.{number}")
            return [check]
        filled = {key: fill_text(value, variables) for key, value in check.dimensions.items()}
        swapped = {key: value for key, value in self._for_twin(filled).items() if value != filled[key]}
        if not swapped:
            return [check]
        on_twin = check.model_copy(update={"dimensions": check.dimensions | swapped, "min_needs_all_traffic": True})
        if not self._is_blind(check.namespace, filled):
            return [check, on_twin.model_copy(update={"name": f"{check.name} (twin)", "allow_no_data": True})]
        # The original is going to be idle, so it can fail a maximum but prove nothing.
        on_original = check.model_copy(update={"name": f"{check.name} (original)", "min": None, "allow_no_data": True})
        return [on_twin, *([] if check.max is None else [on_original])]

    def _for_twin(self, dimensions: dict[str, str]) -> dict[str, str]:
        if self._ecs_cluster and dimensions.get("ClusterName", self._ecs_cluster) != self._ecs_cluster:
            return dimensions
        return {key: self._swaps.get((key, value), value) for key, value in dimensions.items()}

    def _is_blind(self, namespace: str, dimensions: dict[str, str]) -> bool:
        """Whether a metric that names the original is sure to leave the twin out."""
        swapped = {key for key, value in dimensions.items() if (key, value) in self._swaps}
        return namespace.startswith(ECS_NAMESPACES) or swapped != {"ServiceName"}

    def _with_twins_dimensions(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._with_twins_dimensions(each) for each in value]
        if not isinstance(value, dict):
            return value
        copy = {key: self._with_twins_dimensions(each) for key, each in value.items()}
        if dimensions := self._for_twin(_dimensions(value)):
            copy["Dimensions"] = [{"Name": key, "Value": each} for key, each in dimensions.items()]
        return copy

    def _named_in(self, text: str) -> str | None:
        return next((each for each in self._names if re.search(rf"(?<![\w-]){re.escape(each)}(?![\w-])", text)), None)

    def _name_for(self, alarm: str, purpose: str) -> str:
        """Removing the twin deletes every alarm whose name begins with its own."""
        name = f"{self._twin}-{purpose}-{alarm}".replace('"', "'")
        return name if len(name) <= MAX_NAME else name[: MAX_NAME - 8] + hashlib.sha256(name.encode()).hexdigest()[:8]

    def _refuse(self, alarm: str, problem: str) -> NoReturn:
        message = (
            f"The alarm {alarm} in {self._at} {problem}, so it cannot be made to see the temporary twin that runs "
            f"{self._original.name}'s new version during a shift. Watch an alarm with a fixed threshold on plain "
            "metrics, or a check that uses $group or $targetGroup. Or deploy without a shift."
        )
        raise OperationFailed("CONSTRAINT_NOT_MET", message, "watch.alarms")


def _dimensions(metric: Mapping[str, Any]) -> dict[str, str]:
    return {each["Name"]: each["Value"] for each in metric.get("Dimensions", [])}


def _is_query(expression: str) -> bool:
    return bool(re.search(r"""['"]|\bSELECT\b""", expression, re.IGNORECASE))
