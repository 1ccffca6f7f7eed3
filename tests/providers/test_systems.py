"""A step can belong to an outside system other than AWS."""

import sqlite3
from contextlib import closing

import pytest

from providers.attempts import Attempt, Transient
from providers.executor import Executor
from providers.outcomes import OperationFailed
from providers.settings import Timing
from providers.steps import ReadStep
from providers.systems import Fail, Retry, System


class AskSqlite(ReadStep[int]):
    system = "sqlite"

    query: str

    def run(self, database) -> int:
        return database.execute(self.query).fetchone()[0]


class Sqlite(System):
    name = "sqlite"

    def __init__(self, database):
        self._database = database

    def client(self, step, attempt):
        return self._database

    def diagnose(self, step, error):
        if not isinstance(error, sqlite3.Error):
            return None
        return Retry(str(error)) if "locked" in str(error) else Fail(OperationFailed("BAD_QUERY", str(error)))


def test_its_own_client_runs_it_and_its_own_table_sorts_its_errors(tmp_path):
    with (
        closing(sqlite3.connect(tmp_path / "db", timeout=0)) as ours,
        closing(sqlite3.connect(tmp_path / "db")) as other,
    ):
        executor = Executor([Sqlite(ours)], Timing())

        def ask(query):
            return executor.run(AskSqlite(query=query), Attempt())

        assert ask("SELECT 6 * 7") == 42
        with pytest.raises(OperationFailed, match="syntax error"):
            ask("SELEKT")
        with pytest.raises(Transient) as bug:
            ask("SELECT 1 WHERE 0")
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(Transient, match="locked") as busy:
            ask("SELECT count(*) FROM sqlite_master")
    assert (bug.value.is_bug, busy.value.is_bug) == (True, False)
