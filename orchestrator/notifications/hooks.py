"""The only code that sees a hook's URL, which is a secret."""

import logging
from functools import cache

import httpx
from temporalio import activity
from temporalio.exceptions import ApplicationError

from orchestrator.notifications.delivery import CHOOSE_ACTIVITY, POST_ACTIVITY
from orchestrator.notifications.message import DEFAULT_CHANNEL, Channels, Message, slack_body
from runner.settings import Notifications

REPLY_SECONDS = 10
# Loading the trusted certificates blocks the event loop, so it is done once.
_tls = cache(httpx.create_ssl_context)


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
        # Every failure is retried: a revoked or missing URL can be corrected in the settings meanwhile.
        if trouble := await self._trouble_posting(message):
            raise ApplicationError(f"The notification hook {trouble}.", type="HookFailed")

    async def _trouble_posting(self, message: Message) -> str | None:
        url = self._urls.get(message.channel) or self._urls.get(DEFAULT_CHANNEL)
        if url is None:
            return "is not in this worker's settings"
        try:
            async with httpx.AsyncClient(verify=_tls(), timeout=REPLY_SECONDS) as http:
                headers = {"Idempotency-Key": message.id}
                async with http.stream(
                    "POST", url.get_secret_value(), json=slack_body(message, self._console), headers=headers
                ) as reply:
                    return None if reply.is_success else f"answered {reply.status_code}"
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            # The error's own text may quote the URL.
            return f"could not be reached ({type(error).__name__})"


def _plain(channel: str) -> str:
    return channel.strip().removeprefix("#").casefold()
