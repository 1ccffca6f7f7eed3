"""Lets Temporal itself filter runs by application, account and status."""

import logging
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest
from temporalio.client import Client
from temporalio.common import SearchAttributeKey
from temporalio.service import RPCError

from runner.contract import RunMemo

APPLICATION, ACCOUNT, STATUS = KEYS = ("CloudOpsApplication", "CloudOpsAccount", "CloudOpsStatus")
CALL_TIMEOUT = timedelta(seconds=10)
log = logging.getLogger(__name__)


async def register(client: Client) -> bool:
    """Whether they can be used. A workflow that set one which is not registered would hang."""
    if client.data_converter.payload_codec:
        # Temporal has to be able to read them.
        return False
    for key in KEYS:
        if not await _registered(client, key):
            request = AddSearchAttributesRequest(
                namespace=client.namespace, search_attributes={key: IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD}
            )
            # Temporal Cloud, for one, leaves this to an administrator.
            with suppress(RPCError):
                await client.operator_service.add_search_attributes(request, timeout=CALL_TIMEOUT)
            if not await _registered(client, key):
                log.info("The search attribute %s is not registered, so `cloudops list` will do the filtering", key)
                return False
    return True


def publish(memo: RunMemo) -> None:
    values = {APPLICATION: memo.application, ACCOUNT: memo.account, STATUS: memo.status and memo.status.value}
    updates = [
        SearchAttributeKey.for_keyword(key).value_set(value)
        for key, value in values.items()
        if value and value != workflow.info().typed_search_attributes.get(SearchAttributeKey.for_keyword(key))
    ]
    if updates:
        workflow.upsert_search_attributes(updates)


async def _registered(client: Client, key: str) -> bool:
    """Asks by a query, which any client may make, and which fails too if the name has another type."""
    try:
        await client.count_workflows(f"{key} STARTS_WITH '-'", rpc_timeout=CALL_TIMEOUT)
    except RPCError:
        return False
    return True
