"""Runs parts of an operation side by side, each with a commit and an undo of its own."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from cloud_ops.core.context import Context
from cloud_ops.core.execution import outcome_from_exception
from cloud_ops.core.runtime import Interrupted
from providers.outcomes import OperationFailed

Work = Callable[[], Awaitable[None]]


async def side_by_side(context: Context, parts: Sequence[tuple[Context, Work]], *, in_turn: bool = False) -> None:
    """Runs each piece of work, which must use only its own branch of `context`, and returns once all have ended.

    A branch commits when its work returns, and is undone as soon as its work fails. The others go on regardless.
    If any failed, the gravest failure is raised, and the rest are reported with it.
    """
    # A plan lists each part's writes together.
    if in_turn or context.planning:
        endings = [await _run([branch], work) for branch, work in parts]
    else:
        endings = await asyncio.gather(*(_run([branch], work) for branch, work in parts))
    for branch, _ in parts:
        context.join(branch)
    if failures := sorted((each for each in endings if each), key=_gravity, reverse=True):
        notices = [notice for each in failures for notice in outcome_from_exception(each).errors]
        if isinstance(failures[0], OperationFailed):
            raise OperationFailed.of(notices)
        context.errors[:0] = notices
        raise failures[0]


async def all_or_none(context: Context, branches: Sequence[Context], work: Work) -> None:
    """Runs work that uses these branches of `context`. They all commit if it returns, or are undone, the last first."""
    error = await _run(branches, work)
    for branch in branches:
        context.join(branch)
        if error is None:
            branch.commit()
    if error:
        raise error


async def _run(branches: Sequence[Context], work: Work) -> Exception | None:
    try:
        await work()
    except Exception as error:
        preempted = isinstance(error, Interrupted) and error.preempted_by is not None
        for branch in reversed(branches):
            branch.errors.extend(await branch.unwind(preempted))
        return error
    return None


def _gravity(error: Exception) -> tuple[bool, bool, bool]:
    interrupted = isinstance(error, Interrupted)
    return bool(getattr(error, "preempted_by", None)), interrupted, not isinstance(error, OperationFailed)
