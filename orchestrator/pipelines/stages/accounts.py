"""Finds the accounts that a pipeline names, as it is on the wire, since a run may have been started with anything."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from orchestrator.pipelines.expressions.syntax import has_expression
from orchestrator.pipelines.images import FINDERS
from orchestrator.pipelines.stages.cloud import DEPLOYS
from runner.stage_context import ACCOUNT_KEYS, EVERY_ACCOUNT, PROMOTION_KEYS

# Accounts are looked for only inside these, so that a tag or a variable called `account` is not taken for one.
HOLDER_KEYS = (
    *("clusters", "loadBalancers", "source", "entityRef"),
    *("deployments", "baseline", "serverGroupPairs", "control", "experiment"),
)
# An account that is named under one of these is only copied from.
SOURCE_KEYS = ("source", "imageOwnerAccount", "image_owner_account", *PROMOTION_KEYS)
PARAMETER = re.compile(r"""\$\{\s*(?:trigger\.)?parameters(?:\.(\w+)|\[['"]([^'"]+)['"]\])\s*\}""")


def pipeline_accounts(pipeline: Any) -> list[tuple[str, bool]]:
    """As `accounts_named`, for all of its stages."""
    pipeline = pipeline if isinstance(pipeline, dict) else {}
    listed = [stage for key in ("stages", "job") if isinstance(pipeline.get(key), list) for stage in pipeline[key]]
    stages = [stage for stage in (pipeline, *listed) if isinstance(stage, dict)]
    named = [each for stage in stages for each in accounts_named(stage, stage.get("type") in FINDERS)]
    # In other stages, `cluster` is only a name.
    return [*named, *accounts_named([stage.get("cluster") for stage in stages if stage.get("type") in tuple(DEPLOYS)])]


def judged_accounts(pipeline: Any, following: list[dict[str, Any]], parameters: Mapping[str, Any]) -> list[str]:
    """Whose a judgment is: the accounts that the stages after it change or, if none, all that its pipeline names."""
    changed = [name for name, only_read in pipeline_accounts({"stages": following}) if not only_read]
    names = changed or [name for name, _ in pipeline_accounts(pipeline)]
    return sorted({account_meant(name, parameters) for name in names})


def account_meant(name: str, parameters: Mapping[str, Any]) -> str:
    """A parameter cannot change during the run. Any other expression could come to stand for any account."""
    if (parameter := PARAMETER.fullmatch(name)) and (value := parameters.get(parameter[1] or parameter[2])):
        return value if isinstance(value, str) else EVERY_ACCOUNT
    return EVERY_ACCOUNT if has_expression(name) else name


def accounts_named(holder: Any, only_read: bool = False) -> Iterator[tuple[str, bool]]:
    """Yields each account with whether it is only read, and each expression that could stand for one."""
    if isinstance(holder, list):
        for each in holder:
            yield from accounts_named(each, only_read)
    elif isinstance(holder, dict):
        for key, value in holder.items():
            if has_expression(key):
                yield key, only_read
            elif key in ACCOUNT_KEYS and value not in (None, ""):
                yield str(value), only_read or key in SOURCE_KEYS
            elif key in HOLDER_KEYS:
                yield from accounts_named(value, only_read or key in SOURCE_KEYS)
    elif has_expression(holder):
        yield holder, only_read
