"""The only code that sees a hook's URL, which is a secret."""

import asyncio
import logging
import re
from contextlib import suppress
from datetime import timedelta

import httpx
from temporalio import activity
from temporalio.exceptions import ApplicationError

from orchestrator.notifications.delivery import CHOOSE_ACTIVITY, OUTCOME_SECONDS, POST_ACTIVITY
from orchestrator.notifications.message import DEFAULT_CHANNEL, Channels, Message, slack_body, tidy
from providers.http import async_client
from runner.lock.activities import unless_gone
from runner.outcome.reading import read_outcome
from runner.outcome.text import brief_lines
from runner.settings import Notifications

log = logging.getLogger(__name__)
REPLY_SECONDS = 10
# Beside a 5xx. Any other answer is for good, as Slack's are for a revoked hook or an archived channel.
MAY_MEND = (httpx.codes.REQUEST_TIMEOUT, httpx.codes.TOO_MANY_REQUESTS)
MAX_PAUSE_SECONDS = 3600


class Hooks:
    def __init__(self, settings: Notifications, console: str | None = None) -> None:
        self._console = console
        self._urls = {_plain(name): url for name, url in settings.channels.items()}
        if settings.url:
            self._urls[DEFAULT_CHANNEL] = settings.url
        # At INFO, httpx logs each request's URL.
        logging.getLogger("httpx").setLevel(logging.WARNING)

    @activity.defn(name=CHOOSE_ACTIVITY)
    async def choose(self, wanted: Channels) -> Channels:
        """One channel for each hook that would be reached."""
        names = [_plain(name) if _plain(name) in self._urls else DEFAULT_CHANNEL for name in wanted.names]
        return Channels(names=list({self._urls[name]: name for name in names if name in self._urls}.values()))

    @activity.defn(name=POST_ACTIVITY)
    async def post(self, message: Message) -> None:
        url = self._urls.get(message.channel) or self._urls.get(DEFAULT_CHANNEL)
        if url is None:
            raise _failure("is not in this worker's settings")
        reply = await self._reply_to(await _with_outcome(message), url.get_secret_value())
        if isinstance(reply, str):
            raise _failure(f"could not be reached ({reply})")
        if reply.is_success:
            return
        if permanent := not (reply.is_server_error or reply.status_code in MAY_MEND):
            log.error(
                "A notification was dropped: its hook answered %d. Correct the hook under [notifications].",
                reply.status_code,
                extra={"fields": {"channel": message.channel, "notificationId": message.id}},
            )
        raise _failure(f"answered {reply.status_code}", permanent, _retry_after(reply))

    async def _reply_to(self, message: Message, url: str) -> httpx.Response | str:
        """Or the name of the error, whose own text may quote the URL."""
        try:
            async with async_client(REPLY_SECONDS) as http:
                headers = {"Idempotency-Key": message.id}
                async with http.stream("POST", url, json=slack_body(message, self._console), headers=headers) as reply:
                    return reply
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            return type(error).__name__


async def _with_outcome(message: Message) -> Message:
    """It goes without, rather than late or never."""
    if message.about:
        with suppress(TimeoutError), unless_gone():
            async with asyncio.timeout(OUTCOME_SECONDS):
                outcome = await read_outcome(activity.client(), message.about.id, message.about.run_id)
            lines = [*message.lines[:1], *tidy(brief_lines(outcome)), *message.lines[1:]]
            return message.model_copy(update={"lines": lines})
    return message


def _failure(trouble: str, permanent: bool = False, delay: timedelta | None = None) -> ApplicationError:
    message = f"The notification hook {trouble}."
    return ApplicationError(message, type="HookFailed", non_retryable=permanent, next_retry_delay=delay)


def _retry_after(reply: httpx.Response) -> timedelta | None:
    seconds = reply.headers.get("retry-after", "")
    return timedelta(seconds=min(int(seconds), MAX_PAUSE_SECONDS)) if re.fullmatch("[1-9][0-9]{0,8}", seconds) else None


def _plain(channel: str) -> str:
    return channel.strip().removeprefix("#").casefold()
