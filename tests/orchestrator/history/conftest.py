import pytest

from tests.support.postgresql import running_postgresql


@pytest.fixture(scope="session")
def _postgresql():
    with running_postgresql() as server:
        yield server


@pytest.fixture
def postgresql(_postgresql):
    """A running server with an empty database."""
    import psycopg

    with psycopg.connect(_postgresql.url) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return _postgresql
