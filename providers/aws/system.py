"""AWS, as the executor sees it."""

from functools import partial

from providers.attempts import Attempt
from providers.aws.client.clients import Aws
from providers.aws.client.errors import AWS_ERRORS, Kind, classify, explain, refusal
from providers.aws.client.sessions import Sessions
from providers.aws.steps import AwsStep, Write
from providers.rate_limit import AdaptiveRateLimiter
from providers.systems import Fail, Retry, System


class AwsSystem(System[AwsStep]):
    name = AwsStep.system

    def __init__(self, sessions: Sessions, *, rate_limited: bool = True) -> None:
        """The rate limiters sleep in real time, so a run on a virtual clock goes without them."""
        self.sessions = sessions
        self._rate_limited = rate_limited
        self._rate_limiters: dict[tuple[str, ...], AdaptiveRateLimiter] = {}

    def client(self, step: AwsStep, attempt: Attempt) -> Aws:
        if self._rate_limited:
            attempt.rate_limiters = partial(self._rate_limiter, step.at.account)
        return self.sessions.open(step.at, attempt)

    def diagnose(self, step: AwsStep, error: Exception) -> Retry | Fail | None:
        if not isinstance(error, AWS_ERRORS):
            return None
        kind = classify(error)
        if kind is Kind.EXPIRED:
            self.sessions.forget(step.at.account)
        if kind in (Kind.THROTTLED, Kind.TRANSIENT, Kind.EXPIRED):
            return Retry(explain(error))
        # A write names only what was just read or made, so "not found" is most likely AWS lagging.
        lagging = kind is Kind.MISSING and isinstance(step, Write)
        return Fail(refusal(error, str(step.at)), may_clear=kind is Kind.BUSY or lagging)

    def _rate_limiter(self, account: str, service: str, region: str) -> AdaptiveRateLimiter:
        key = (account, service, region)
        return self._rate_limiters.get(key) or self._rate_limiters.setdefault(key, AdaptiveRateLimiter())
