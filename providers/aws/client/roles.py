"""Assumes a role once for each operation, so that CloudTrail says which operation made each call."""

import hashlib
import re
from functools import lru_cache
from typing import Any

from botocore.credentials import (
    AssumeRoleCredentialFetcher,
    Credentials,
    DeferredRefreshableCredentials,
    ReadOnlyCredentials,
)

from providers.attempts import current_attempt
from providers.aws.client.clients import without_none
from providers.settings import Account

MAX_SESSION_NAME = 64
SESSIONS_KEPT = 4096


def session_name(operation_id: str) -> str:
    """An id that STS would not take is cut to fit, and given a digest that keeps it apart from others."""
    name = f"cloudops-{operation_id}" if operation_id else "cloudops"
    allowed = re.sub(r"[^\w+=,.@-]", ".", name, flags=re.ASCII)
    if allowed == name and len(name) <= MAX_SESSION_NAME:
        return name
    return f"{allowed[: MAX_SESSION_NAME - 9]}-{hashlib.sha256(operation_id.encode()).hexdigest()[:8]}"


class OperationCredentials(Credentials):
    """Signs each call as the operation that makes it. Clients are costly to build, and this lets them be shared."""

    def __init__(self, sts: Any, source: Credentials, account: Account) -> None:
        super().__init__("", "", method="assume-role")
        self._sts = sts
        self._source = source
        self._account = account
        self._session = lru_cache(SESSIONS_KEPT)(self._new_session)

    def get_frozen_credentials(self) -> ReadOnlyCredentials:
        attempt = current_attempt.get(None)
        return self._session(attempt.operation_id if attempt else "").get_frozen_credentials()

    def _new_session(self, operation_id: str) -> Credentials:
        fetcher = AssumeRoleCredentialFetcher(
            lambda *_, **__: self._sts,
            self._source,
            self._account.role_arn or "",
            without_none(RoleSessionName=session_name(operation_id), ExternalId=self._account.external_id),
        )
        return DeferredRefreshableCredentials(fetcher.fetch_credentials, "assume-role")
