"""The options that every command which starts an operation takes."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from typing import Any

from orchestrator.cli import requests
from orchestrator.cli.output import JsonFlag, VerboseFlag


@dataclass(frozen=True)
class RunOptions:
    file: requests.FileOption = None
    settings: requests.SetOption = None
    id: requests.IdOption = None
    detach: requests.DetachOption = False
    force: requests.ForceOption = False
    preempt: requests.PreemptOption = False
    reason: requests.ReasonOption = None
    break_glass: requests.BreakGlassOption = None
    yes: requests.YesOption = False
    retry_failed: requests.RetryFailedOption = False
    cancel_on_signal: requests.CancelOnSignalOption = False
    verbose: VerboseFlag = False
    as_json: JsonFlag = False

    @property
    def request_flags(self) -> dict[str, Any]:
        return {"force": self.force, "preempt": self.preempt, "reason": self.reason, "breakGlass": self.break_glass}


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer each field of a dataclass parameter as an option, and hands the command the dataclass."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: each.annotation for name, each in parameters.items() if is_dataclass(each.annotation)
    }
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(command)
    def flat(**values: Any) -> None:
        gathered = {name: groups[name](**{key: values.pop(key) for key in keys}) for name, keys in members.items()}
        command(**values, **gathered)

    listed = [each for name, each in parameters.items() if name not in groups]
    listed += [each for group in members.values() for each in group.values()]
    flat.__annotations__ = {each.name: each.annotation for each in listed}
    flat.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in listed]
    )
    return flat
