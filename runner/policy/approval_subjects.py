"""What a pipeline will do in an account. A yes holds for what the approver was shown, and for nothing else."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import Any

from cloud_ops.core.formats import began_before_v3
from runner.approvals.contract import ApprovalScope
from runner.contract import ApprovalSubject
from runner.stage_context import account_of, commands_named, images_named, subjects_named

# Of a shipment's lines, images and commands, so that all of them fit in an approval's instructions.
MAX_CHARACTERS = 3500
SETTINGS_KEYS = ("taskDefinition", "setEnv", "unsetEnv")


def shipment_of(stage_ref: str, bag: dict[str, Any], force: bool) -> ApprovalSubject:
    """Describes one operation of a stage."""
    stage = f"{stage_ref} in {account_of(bag)}{' with force' if force else ''}"
    return ApprovalSubject(
        stages=[stage],
        subjects=[*subjects_named(bag), *_settings_named(bag)],
        images=images_named(bag),
        commands=commands_named(bag),
    )


def _settings_named(bag: dict[str, Any]) -> Iterator[str]:
    """Says what changes beside images, with no value. The fingerprint keeps a yes from covering other values."""
    if began_before_v3() or not ("service" in bag or "services" in bag):
        return
    for each in [bag, *(bag["services"] if isinstance(bag.get("services"), list) else [])]:
        if isinstance(each, dict) and (changed := [key for key in SETTINGS_KEYS if each.get(key)]):
            values = json.dumps([*map(each.get, changed), each.get("variables"), bag.get("variables")], sort_keys=True)
            yield f"{' and '.join(changed)} {hashlib.sha256(values.encode()).hexdigest()[:12]}"


def combined(parts: Iterable[ApprovalSubject]) -> ApprovalSubject:
    """Joins the first part and as many more as an approver can be shown. The rest are asked about when they come."""
    whole = ApprovalSubject()
    for part in parts:
        joined = ApprovalSubject(**{key: list(dict.fromkeys([*kept, *getattr(part, key)])) for key, kept in whole})
        if (
            not whole.stages
            or sum(len(text) + 10 for text in joined.lines + joined.images + joined.commands) <= MAX_CHARACTERS
        ):
            whole = joined
    return whole


def covers(shown: ApprovalSubject | ApprovalScope, part: ApprovalSubject) -> bool:
    return all(
        set(getattr(part, key)) <= set(getattr(shown, key)) for key in ("stages", "subjects", "images", "commands")
    )
