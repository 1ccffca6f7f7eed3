"""Runs one attempt at a step, and sorts whatever goes wrong into business failures and transient ones."""

import logging
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeVar

from providers.answers import Answers, Relay
from providers.attempts import Abandoned, Attempt, Transient, current_attempt
from providers.outcomes import NotYet, OperationFailed
from providers.settings import Timing
from providers.steps import READ_AGAIN, LookingStep, ReadStep, Step, WaitStep, WriteStep
from providers.systems import Fail, Retry, System

T = TypeVar("T")
log = logging.getLogger(__name__)


class Executor:
    """Makes single attempts. Whoever calls it does the retrying, by the rules in `providers.retries`."""

    def __init__(
        self, systems: Iterable[System[Any]], timing: Timing, now: Callable[[], datetime] = lambda: datetime.now(UTC)
    ) -> None:
        self.timing = timing
        self._systems = {system.name: system for system in systems}
        self._now = now
        self._relay = Relay(timing.stale_read_seconds)

    def run(self, step: ReadStep[Any] | WriteStep[Any], attempt: Attempt) -> Any:
        if isinstance(step, ReadStep):
            return self._look(step, step.run, attempt, is_last=lambda _: True)
        if self._outlasted_its_reason(step, attempt):
            raise OperationFailed(READ_AGAIN, f"{step.summary()}: what made it safe was read too long ago.")
        return self._attempt(step, step.run, attempt)

    def poll(self, step: WaitStep, attempt: Attempt, asked: datetime | None = None) -> bool:
        """One look; true when the wait is over. `asked` is when the look began, if a shared read came first."""
        asked = asked or self._now()
        look = partial(attempt.polling.look, step, now=asked, timing=self.timing)
        pending = self._look(step, look, attempt, is_last=lambda pending: pending is None)
        if pending is None:
            return True
        attempt.memory.detail = pending.detail
        overdue = step.deadline is not None and asked >= step.deadline
        if pending.give_up is None or (pending.until_deadline and not overdue):
            attempt.memory.stuck_since = None
        else:
            tolerance = self.timing.patience_seconds if pending.may_mend else self.timing.stale_read_seconds
            if self._stuck_for(attempt) > tolerance or overdue:
                raise OperationFailed.of([pending.give_up])
        if overdue:
            raise OperationFailed(step.timeout_code, f"{step.summary()}: timed out with {pending.detail}.")
        return False

    def _look(self, step: LookingStep, action: Callable[[Any], T], attempt: Attempt, is_last: Callable[[T], bool]) -> T:
        at_once = step.follows_look is not None and attempt.number == 1 and not attempt.paused
        given = self._relay.take((attempt.run_id, step.follows_look), self._now()) if at_once else None
        answers = attempt.answers = given or Answers(self._now())
        try:
            result = self._attempt(step, action, attempt)
        finally:
            attempt.answers, attempt.paused = None, True
        if attempt.run_id and step.look_number is not None and is_last(result):
            self._relay.leave((attempt.run_id, step.look_number), answers, self._now())
        return result

    def _outlasted_its_reason(self, step: WriteStep[Any], attempt: Attempt) -> bool:
        # One that is partly done, or that AWS is making wait, would lose its place by starting again.
        under_way = attempt.memory.batches_done or attempt.memory.stuck_since
        return bool(
            attempt.number > 1 and not under_way and step.justified_until and self._now() > step.justified_until
        )

    def _attempt(self, step: Step, action: Callable[[Any], T], attempt: Attempt) -> T:
        attempt.clock = self._now
        token = current_attempt.set(attempt)
        try:
            return self._classified(step, action, attempt)
        except OperationFailed as failure:
            failure.untouched = attempt.number == 1 and not attempt.wrote and not attempt.in_doubt
            raise
        finally:
            current_attempt.reset(token)

    def _classified(self, step: Step, action: Callable[[Any], T], attempt: Attempt) -> T:
        system = self._systems[step.system]
        try:
            return action(system.client(step, attempt))
        except OperationFailed:
            raise
        except Abandoned as error:
            raise Transient(str(error)) from None
        except NotYet as error:
            raise self._for_a_while(attempt, OperationFailed("CLOUD_BUSY", f"{step.summary()}: {error}")) from None
        except Exception as error:
            match system.diagnose(step, error):
                case Retry(message):
                    raise Transient(message, in_doubt=attempt.in_doubt) from None
                case Fail(failure, may_clear):
                    raise self._for_a_while(attempt, failure) if may_clear else failure from None
            # A bug. Retrying lets a fixed worker finish the job.
            log.exception("%s failed unexpectedly", type(step).__name__)
            raise Transient(f"{type(error).__name__}: {error}", in_doubt=attempt.in_doubt, is_bug=True) from None

    def _for_a_while(self, attempt: Attempt, failure: OperationFailed) -> Exception:
        if self._stuck_for(attempt) > self.timing.busy_seconds:
            return failure
        return Transient(str(failure), in_doubt=attempt.in_doubt)

    def _stuck_for(self, attempt: Attempt) -> float:
        now = self._now()
        attempt.memory.stuck_since = attempt.memory.stuck_since or now
        return (now - attempt.memory.stuck_since).total_seconds()
