"""Refuses what would quietly do harm, unless the run was forced."""

from cloud_ops.core.context import Context
from cloud_ops.core.formats import began_before_v3
from providers.outcomes import OperationFailed


def refuse_unless_forced(
    context: Context, code: str, problem: str, remedy: str, field: str | None, *, warning: str
) -> None:
    """A forced run gets the warning instead, and so does one that began when a warning was all there was."""
    if not (context.force or began_before_v3()):
        raise OperationFailed(code, f"{problem} {remedy} To go ahead all the same, use force.", field)
    context.warn(warning, problem, field)


def guard_is_on(context: Context) -> bool:
    return not (context.atomic or context.force)


def traffic_guard(problem: str) -> OperationFailed:
    return OperationFailed("TRAFFIC_GUARD", f"{problem} If you mean it, use force.")
