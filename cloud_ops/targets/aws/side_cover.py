"""Points a watch at the new one of two target groups that swap roles at every deploy."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from cloud_ops.core.context import Context
from cloud_ops.release.watch_and_shift import Check, Watch
from providers.outcomes import OperationFailed
from providers.server_groups import target_group_name
from providers.stages import Sides
from providers.steps import Location
from providers.watch.alarm_definitions import CHILD, ReadAlarmDefinitions, child_name


async def aimed_at_new_sides(context: Context, at: Location, watch: Watch, sides: Sequence[Sides]) -> Watch:
    """Leaves out the alarms that see only an old side, and refuses that unless others see its new one."""
    read = ReadAlarmDefinitions(at=at, names=watch.alarms)
    definitions = await context.read(read) if watch.alarms and sides else {}
    texts, checks = {name: _text_of(name, definitions) for name in watch.alarms}, watch.checks
    kept = dict(texts)
    for each in sides:
        old, new = _dimension(each.old), _dimension(each.new)
        blind = [name for name, text in texts.items() if old in text and new not in text]
        if blind and not any(new in text for text in texts.values()):
            message = (
                f"The alarm {blind[0]} in {at} looks only at {target_group_name(each.old)}, and the new version will "
                f"be in {target_group_name(each.new)}. Name an alarm on that one too, or one that covers both."
            )
            raise OperationFailed("CONSTRAINT_NOT_MET", message, "watch.alarms")
        kept = {name: text for name, text in kept.items() if name not in blind}
        checks = [_aimed(check, number, each) for number, check in enumerate(checks)]
    return watch.model_copy(update={"alarms": list(kept), "checks": checks})


def _dimension(target_group: str) -> str:
    return target_group.rpartition(":")[2]


def _text_of(name: str, definitions: Mapping[str, dict[str, Any]], parents: tuple[str, ...] = ()) -> str:
    """What an alarm and its children look at."""
    settings = {} if name in parents else definitions.get(name, {})
    children = [child_name(found) for found in CHILD.finditer(settings.get("AlarmRule", ""))]
    own = json.dumps([settings.get("Dimensions"), settings.get("Metrics")])
    return own + "".join(_text_of(child, definitions, (*parents, name)) for child in children)


def _aimed(check: Check, number: int, sides: Sides) -> Check:
    old, new = _dimension(sides.old), _dimension(sides.new)
    if check.cloudwatch:
        dimensions = {key: new if value == old else value for key, value in check.cloudwatch.dimensions.items()}
        return check.model_copy(update={"cloudwatch": check.cloudwatch.model_copy(update={"dimensions": dimensions})})
    old, new = target_group_name(sides.old), target_group_name(sides.new)
    named = set(re.findall(r"targetgroup/([\w-]+)", check.prometheus or ""))
    if old in named and new not in named:
        message = f"The check {check.name} looks only at {old}, and the new version will be in {new}. Use $targetGroup."
        raise OperationFailed("CONSTRAINT_NOT_MET", message, f"watch.checks.{number}")
    return check
