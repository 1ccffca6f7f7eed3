"""Sessions that can reach nothing but the local cloud, whatever the environment says."""

import os
from collections.abc import Mapping
from functools import cache
from typing import Any

import botocore.session
from botocore.config import Config

from providers.aws.client.parsing import with_quick_parsing
from providers.aws.client.sessions import Sessions
from providers.local.transport import Serve, connect_in_process
from providers.settings import Account, Timing

FAKE_KEY = "local"
# As (config key, variable, default, converter): no profile, and no files of the user's.
NO_USER_CONFIG = {
    "profile": (None, None, None, None),
    "config_file": (None, None, os.devnull, None),
    "credentials_file": (None, None, os.devnull, None),
}


def fake_session() -> botocore.session.Session:
    session = with_quick_parsing(botocore.session.Session(session_vars=NO_USER_CONFIG))
    session.set_credentials(FAKE_KEY, FAKE_KEY)
    return session


class LocalSessions(Sessions):
    def __init__(self, endpoint: str, accounts: Mapping[str, Account], timing: Timing) -> None:
        super().__init__(accounts, timing)
        self._endpoint = endpoint
        self._config = self._config.merge(Config(proxies={}))

    def source_session(self, account: Account) -> botocore.session.Session:
        return fake_session()

    def create_client(self, session: botocore.session.Session, service: str, region: str, **keys: Any) -> Any:
        return super().create_client(session, service, region, **(keys | {"endpoint_url": self._endpoint}))


class InProcessSessions(LocalSessions):
    """Opens no socket, and reuses clients, which cost more to build than a whole deploy costs to run."""

    def __init__(
        self,
        endpoint: str,
        accounts: Mapping[str, Account],
        timing: Timing,
        serve: Serve,
        clients: dict[tuple[str, str], Any],
    ) -> None:
        super().__init__(endpoint, accounts, timing)
        self._serve = serve
        self._clients = clients

    def source_session(self, account: Account) -> botocore.session.Session:
        # Assuming a role changes the session's keys, so that one cannot be shared.
        return fake_session() if account.role_arn else _shared_session()

    def create_client(self, session: botocore.session.Session, service: str, region: str, **keys: Any) -> Any:
        clients = self._clients if session is _shared_session() else {}
        if (service, region) not in clients:
            clients[service, region] = super().create_client(session, service, region, **keys)
            connect_in_process(clients[service, region], self._serve)
        return clients[service, region]


_shared_session = cache(fake_session)
