"""The same promises on PostgreSQL and on SQLite."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from pydantic import SecretStr

from orchestrator import Refused
from orchestrator.history.schema import HISTORY, VERSION_TABLE
from orchestrator.history.store import HistoryStore
from runner.history.contract import HistoryEntry, HistoryQuery

NOON = datetime(2026, 7, 1, 12, tzinfo=UTC)


@pytest.fixture(params=["postgresql", "sqlite"])
def url(request, tmp_path):
    sqlite = request.param == "sqlite"
    return SecretStr(f"sqlite:///{tmp_path}/history.db" if sqlite else request.getfixturevalue("postgresql").url)


def entry(number, **fields):
    usual = {"time": NOON + timedelta(hours=number // 3), "account": "prod", "status": "SUCCEEDED", "actor": "ana"}
    return HistoryEntry(id=f"run/{number:03}", **usual | fields)


def numbers(store, **filters):
    found, cursor = [], None
    while True:
        page = store.page(HistoryQuery(limit=2, cursor=cursor, **filters))
        found += [int(each.id[-3:]) for each in page.changes]
        if not (cursor := page.next_cursor):
            return found


def test_workers_that_start_together_migrate_once_and_write_each_row_once(url):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: HistoryStore(url).add([entry(0), entry(1)]), range(4)))
    store = HistoryStore(url)
    store.add([entry(1, status="FAILED")])
    assert store.page(HistoryQuery()).changes == [entry(1), entry(0)]

    with store._engine.begin() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, HISTORY.metadata) == []
        # As a later release would leave it.
        connection.execute(sa.text("ALTER TABLE cloudops_history ADD COLUMN later TEXT"))
        connection.execute(sa.text(f"UPDATE {VERSION_TABLE} SET version_num = '9999'"))
    HistoryStore(url).add([entry(2)])
    assert numbers(store) == [2, 1, 0]
    assert set(HISTORY.columns.keys()) == {*HistoryEntry.model_fields, "actor_key"}


def test_filters_and_pages(url):
    store, tokyo = HistoryStore(url), timezone(timedelta(hours=9))
    odd = entry(
        9, service="shop", actor="Bob (github 1)", account="test", reason="a\0b'%", left_behind=["é"], until=NOON
    )
    store.add([*map(entry, range(9)), odd])

    assert numbers(store) == list(range(9, -1, -1))
    assert numbers(store, service="shop") == numbers(store, by="bob") == numbers(store, accounts=["test"]) == [9]
    assert numbers(store, accounts=[]) == numbers(store, service="%") == []
    hour = {"since": (NOON + timedelta(hours=1)).astimezone(tokyo), "until": NOON + timedelta(hours=2)}
    assert numbers(store, **hour) == [5, 4, 3]
    assert store.page(HistoryQuery(limit=1)).changes == [odd.model_copy(update={"reason": "a\ufffdb'%"})]
    with pytest.raises(Refused, match="not a cursor"):
        store.page(HistoryQuery(cursor="é"))


def test_a_database_of_the_first_schema_gains_the_new_column_and_keeps_its_rows(url, monkeypatch):
    upgrade, store = command.upgrade, HistoryStore(url)
    with monkeypatch.context() as earlier:
        earlier.setattr(command, "upgrade", lambda config, _: upgrade(config, "0001"))
        with store._transaction() as connection:
            row = entry(0, service="Shop").model_dump(
                by_alias=False, exclude={"decision_reason", "build", "commit", "link"}
            ) | {"actor_key": "ana"}
            connection.execute(sa.insert(HISTORY).values(row))

    (store := HistoryStore(url)).add([entry(1, decision_reason="Looks right")])

    assert store.page(HistoryQuery()).changes == [entry(1, decision_reason="Looks right"), entry(0, service="Shop")]
    assert numbers(store, service="shop") == [0]


def test_it_leaves_no_prepared_statement_for_a_pooler_to_lose(postgresql):
    store = HistoryStore(SecretStr(postgresql.url))
    for number in range(12):
        store.add([entry(number)])

    with store._transaction() as connection:
        assert connection.scalar(sa.text("SELECT count(*) FROM pg_prepared_statements")) == 0
