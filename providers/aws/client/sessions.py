"""Turns an account's name into AWS clients whose identity has been checked."""

import math
import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import botocore.session
from botocore.config import Config
from botocore.credentials import ReadOnlyCredentials
from botocore.exceptions import NoCredentialsError

from providers.attempts import Attempt
from providers.aws.client.clients import Aws
from providers.aws.client.coalescing import ReadCoalescer
from providers.aws.client.hooks import watch
from providers.aws.client.memo import ReadMemo
from providers.aws.client.parsing import with_quick_parsing
from providers.aws.client.roles import OperationCredentials
from providers.outcomes import INVALID_INPUT, OperationFailed
from providers.settings import Account, Timing
from providers.steps import Location

CONNECTIONS_PER_CLIENT = 64


class Sessions:
    """Clients for every configured account, shared by all threads."""

    def __init__(self, accounts: Mapping[str, Account], timing: Timing) -> None:
        self.accounts = accounts
        # Told each call's account, service, name and outcome.
        self.count_call: Callable[[str, str, str, str], None] = lambda *_: None
        self._config = Config(
            retries={"total_max_attempts": 1},
            connect_timeout=timing.call_timeout_seconds,
            read_timeout=timing.call_timeout_seconds,
            max_pool_connections=CONNECTIONS_PER_CLIENT,
            user_agent_extra="cloudops",
        )
        self._coalescer = ReadCoalescer()
        self._memo = ReadMemo()
        self._identities: dict[str, AccountSession] = {}
        self._lock = threading.Lock()

    def open(self, at: Location, attempt: Attempt) -> Aws:
        account = self.accounts.get(at.account)
        if account is None or at.region not in account.regions:
            raise OperationFailed(INVALID_INPUT, f"This worker's cloudops.toml does not list {at}.")
        identity = self._signed_in(at.account, at.region)
        # An operation that shared a read with someone who is last in line would wait there too.
        gives_way = attempt.operation_began == math.inf
        memo = self._memo if attempt.run_id else ReadMemo()
        return Aws(
            client=partial(identity.client, region=at.region),
            account_id=account.account_id,
            region=at.region,
            elsewhere=lambda name, region: self.open(Location(account=name, region=region), attempt),
            share=lambda name, read: self._coalescer.read((at, name, gives_way), read),
            once=lambda name, read: memo.read((at, attempt.run_id, name), read),
            note=lambda name, answer: memo.note((at, attempt.run_id, name), answer),
            known=lambda kind: attempt.answers.of_kind((at, kind)) if attempt.answers else {},
            is_retry=attempt.number > 1,
            already_read=attempt.already_read,
        )

    def keys(self, account: str) -> ReadOnlyCredentials:
        """The account's present keys, for signing a request that botocore does not make."""
        if account not in self.accounts:
            raise OperationFailed(INVALID_INPUT, f"This worker's cloudops.toml does not list the account {account}.")
        return self._signed_in(account, self.accounts[account].regions[0]).keys()

    def forget(self, account: str) -> None:
        """Drops credentials that AWS called expired, so that the next attempt loads them afresh."""
        with self._lock:
            self._identities.pop(account, None)

    def source_session(self, account: Account) -> botocore.session.Session:
        """Where an account's keys come from, before any role is assumed."""
        return with_quick_parsing(botocore.session.Session(profile=account.profile))

    def create_client(self, session: botocore.session.Session, service: str, region: str, **keys: Any) -> Any:
        return session.create_client(service, region_name=region, config=self._config, **keys)

    def _signed_in(self, account: str, region: str) -> "AccountSession":
        with self._lock:
            if account not in self._identities:
                self._identities[account] = AccountSession(self, account, self.accounts[account])
            identity = self._identities[account]
        identity.verify(region)
        identity.assume_role()
        return identity


class AccountSession:
    """One account's credentials and clients."""

    def __init__(self, sessions: Sessions, name: str, account: Account) -> None:
        self._sessions = sessions
        self._name = name
        self._account = account
        self._session: botocore.session.Session | None = None
        self._clients: dict[tuple[str, str], Any] = {}
        self._role: OperationCredentials | None = None
        self._verified = False
        # botocore's sessions are not thread-safe; its clients are.
        self._lock = threading.Lock()

    def client(self, service: str, region: str) -> Any:
        with self._lock:
            if (service, region) not in self._clients:
                self._session = self._session or self._log_in()
                self._clients[service, region] = self._watched(self._session, service, region)
            return self._clients[service, region]

    def verify(self, region: str) -> None:
        if self._verified:
            return
        actual = self.client("sts", region).get_caller_identity()["Account"]
        if actual != self._account.account_id:
            self._sessions.forget(self._name)
            raise OperationFailed(
                "ACCOUNT_MISMATCH",
                f"The worker's credentials for {self._name!r} belong to account {actual}, "
                f"but cloudops.toml says {self._account.account_id}. Correct one or the other.",
                "account",
            )
        self._verified = True

    def assume_role(self) -> None:
        """Assumes the account's role now, so that a refusal is not taken for a write that went unanswered."""
        if self._role:
            self._role.get_frozen_credentials()

    def keys(self) -> ReadOnlyCredentials:
        credentials = self._session.get_credentials() if self._session else None
        if credentials is None:
            raise NoCredentialsError
        return credentials.get_frozen_credentials()

    def _watched(self, session: botocore.session.Session, service: str, region: str) -> Any:
        client = self._sessions.create_client(session, service, region)
        watch(client, lambda *call: self._sessions.count_call(self._name, *call))
        return client

    def _log_in(self) -> botocore.session.Session:
        source = self._sessions.source_session(self._account)
        keys = source.get_credentials()
        if keys is None:
            raise NoCredentialsError
        if self._account.role_arn is None:
            return source
        self._role = OperationCredentials(self._watched(source, "sts", self._account.regions[0]), keys, self._account)
        assumed = self._sessions.source_session(self._account)
        # botocore has no public way to give a session refreshable credentials.
        assumed._credentials = self._role  # type: ignore[attr-defined]
        return assumed
