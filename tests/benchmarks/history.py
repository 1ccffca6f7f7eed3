"""A page of `history` on a real PostgreSQL, with 10,000 rows and with 1,000,000."""

import asyncio
import statistics
import time
from datetime import UTC, datetime, timedelta

import psycopg
from pydantic import SecretStr

from orchestrator.history.paging import page_of
from orchestrator.history.store import HistoryStore
from runner.history.contract import HistoryQuery
from tests.benchmarks.harness import Figure
from tests.support.postgresql import running_postgresql

SIZES = (10_000, 1_000_000)
START = datetime(2020, 1, 1, tzinfo=UTC)
REPEATS = 50
# One a minute, among 50 services, 20 people and 5 accounts, so that each filter fills a page at either size.
LOAD = """
INSERT INTO cloudops_history (id, time, kind, service, account, region, operation_type, status, image_before,
    image_after, size_before, size_after, actor, actor_key, verified, approved_by, reason, skipped_stages, left_behind)
SELECT md5(n::text) || '/0', %s + n * interval '1 minute', 'change', 'service' || mod(n, 50), 'account' || mod(n, 5),
    'us-east-1', 'deployService', 'SUCCEEDED', 'shop-' || n, 'shop-' || n + 1, 4, 4, 'person' || mod(n, 20),
    'person' || mod(n, 20), true, 'ana', 'A release', '[]', '[]'
FROM generate_series(%s::int, %s::int) AS n
"""


def queries(store, size):
    middle = START + timedelta(minutes=size // 2)
    cursor = page_of(store.page(HistoryQuery(until=middle, limit=2)).changes, 1).next_cursor
    return {
        "the newest": HistoryQuery(),
        "from the middle": HistoryQuery(cursor=cursor),
        "of one service": HistoryQuery(service="service7"),
        "of one person": HistoryQuery(by="person7"),
        "of one account and quarter": HistoryQuery(
            accounts=["account2"], since=middle - timedelta(days=90), until=middle
        ),
    }


def milliseconds(store, query):
    started = time.perf_counter()
    assert len(store.page(query).changes) == query.limit
    return (time.perf_counter() - started) * 1000


def loaded(server, size):
    """A store with that many rows, in a database of its own."""
    with psycopg.connect(server.url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE rows{size}")
    url = server.url.removesuffix("postgres") + f"rows{size}"
    store = HistoryStore(SecretStr(url))
    store.page(HistoryQuery())
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(LOAD, (START, 1, size))
        connection.execute("VACUUM ANALYZE cloudops_history")
    return store


async def measure(cloud):
    return await asyncio.to_thread(figures)


def figures():
    """Times the worker's read, which is the only part of the command that the number of rows can change."""
    small, large = {}, {}
    with running_postgresql() as server:
        stores = [loaded(server, size) for size in SIZES]
        asked = [queries(store, size) for store, size in zip(stores, SIZES, strict=True)]
        for name in asked[0]:
            # In turns, so that whatever else the machine is doing slows both alike.
            turns = [
                [milliseconds(store, each[name]) for store, each in zip(stores, asked, strict=True)]
                for _ in range(REPEATS)
            ]
            small[name], large[name] = map(statistics.median, zip(*turns, strict=True))
    return [
        Figure(
            f"A page of history, {name}, among {SIZES[1]:,} rows",
            f"{large[name]:.1f} ms",
            f"{small[name]:.1f} ms among {SIZES[0]:,}",
            "at most 2 times",
            large[name] <= 2 * small[name],
        )
        for name in small
    ]
