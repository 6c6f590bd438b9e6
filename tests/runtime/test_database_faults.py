"""A fault that may pass is `Unavailable`, so that callers wait. One that cannot is not."""

import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path

import asyncpg
import pytest
from sqlalchemy import text

from repasse.runtime.database import open_database
from repasse.runtime.database.postgresql import open_postgresql
from repasse.runtime.errors import Unavailable
from repasse.runtime.settings import Settings
from tests.operations.health import health_of
from tests.support.pgbouncer import find_pgbouncer, pgbouncer
from tests.support.ports import free_port
from tests.support.stack import running
from tests.support.waiting import eventually

REVISIONS = Path(__file__).with_name("revisions")
WRITE = text("INSERT INTO things VALUES ('a', 1)")
CLEAR = text("DELETE FROM things")


class Operator:
    """Changes a database, and a role of its own, from outside."""

    def __init__(self, connection, name, url):
        self._connection, self._name, self.url = connection, name, url

    async def run(self, statement):
        await self._connection.execute(statement.format(self._name))

    async def disconnect(self):
        await self.run("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = '{}'")


@pytest.fixture
async def operator(postgres):
    server, _, name = postgres.new_database().rpartition("/")
    connection = await asyncpg.connect(f"{server}/postgres")
    await connection.execute(f"CREATE ROLE {name} LOGIN; ALTER DATABASE {name} OWNER TO {name}")
    yield Operator(connection, name, f"{server.replace('repasse@', f'{name}@')}/{name}")
    await connection.close()


async def in_transaction(database, statement, **parameters):
    async with database.transaction() as transaction:
        await transaction.run(statement, **parameters)


@pytest.mark.parametrize(
    ("fault", "mend"),
    [
        ("ROLE {} NOLOGIN", "ROLE {} LOGIN"),
        ("ROLE {} CONNECTION LIMIT 0", "ROLE {} CONNECTION LIMIT -1"),
        ("DATABASE {} ALLOW_CONNECTIONS false", "DATABASE {} ALLOW_CONNECTIONS true"),
        # Sessions keep this setting, as connections stay with a primary that became a standby.
        ("DATABASE {} SET default_transaction_read_only = on", "DATABASE {} RESET default_transaction_read_only"),
    ],
)
async def test_a_server_that_takes_no_writes_for_a_while_is_unavailable_and_then_used_again(operator, fault, mend):
    async with open_database(Settings(database_url=operator.url), "test", REVISIONS) as database:
        await operator.run(f"ALTER {fault}")
        with pytest.raises(Unavailable):
            await database.run(WRITE)
        with pytest.raises(Unavailable):
            await in_transaction(database, WRITE)
        await operator.run(f"ALTER {mend}")
        await database.run(WRITE)


@pytest.mark.parametrize("timeout", ["lock_timeout", "statement_timeout"])
async def test_a_table_that_is_locked_past_a_timeout_is_unavailable(operator, timeout):
    settings = Settings(database_url=f"{operator.url}?options=-c%20{timeout}%3D200ms")
    async with open_database(settings, "test", REVISIONS) as database:
        other = await asyncpg.connect(operator.url)
        await other.execute("BEGIN; LOCK things")
        with pytest.raises(Unavailable):
            await database.run(WRITE)
        with pytest.raises(Unavailable):
            await in_transaction(database, WRITE)
        await other.close()


async def test_a_session_that_is_ended_inside_a_transaction_is_unavailable_and_leaves_nothing(operator):
    async with open_database(Settings(database_url=operator.url), "test", REVISIONS) as database:
        with pytest.raises(Unavailable):
            async with database.transaction() as transaction:
                await transaction.run(WRITE)
                await operator.disconnect()
        await database.run(WRITE)


async def test_a_locked_or_read_only_sqlite_file_is_unavailable(tmp_path):
    async with open_database(Settings(data_dir=tmp_path), "test", REVISIONS) as database:
        await database.run(text("PRAGMA busy_timeout = 0"))
        with closing(sqlite3.connect(tmp_path / "test.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            with pytest.raises(Unavailable, match="locked"):
                await in_transaction(database, WRITE)
        await database.run(WRITE)
        await database.run(text("PRAGMA query_only = ON"))
        with pytest.raises(Unavailable, match="readonly"):
            await database.run(CLEAR)


async def test_a_faulty_statement_or_a_refused_value_is_not_waited_for(new_storage):
    lasting = (sqlite3.Error, OverflowError, asyncpg.PostgresError)
    async with open_database(Settings(**new_storage(tables=False)), "test", REVISIONS) as database:
        await database.run(WRITE)
        for statement, parameters in (
            (WRITE, {}),
            (text("SELECT nothing FROM things"), {}),
            (text("UPDATE things SET size = NULL"), {}),
            (text("UPDATE things SET size = :size"), {"size": 2**70}),
        ):
            with pytest.raises(lasting):
                await database.run(statement, **parameters)
            with pytest.raises(lasting):
                await in_transaction(database, statement, **parameters)


async def test_readiness_follows_the_database_and_liveness_does_not(operator):
    port = free_port()
    async with running(database_url=operator.url, lease_seconds=1, health_port=port) as stack:
        probes = f"127.0.0.1:{port}"
        names = ("readiness", *(f"repasse.v1.{name}Service" for name in ("Config", "Crm", "Router")))

        async def all_say(status):
            said = await asyncio.gather(health_of(stack.address), *(health_of(probes, name) for name in names))
            return set(said) == {status}

        assert await all_say("SERVING")
        await operator.run("ALTER ROLE {} NOLOGIN")
        await operator.disconnect()
        await eventually(lambda: all_say("NOT_SERVING"))
        assert await health_of(probes) == await health_of(probes, "repasse.internal.v1.ExecutorService") == "SERVING"
        await operator.run("ALTER ROLE {} LOGIN")
        await eventually(lambda: all_say("SERVING"))
        await operator.run("ALTER ROLE {} SET default_transaction_read_only = on")
        await operator.disconnect()
        await eventually(lambda: all_say("NOT_SERVING"))
        await operator.run("ALTER ROLE {} RESET default_transaction_read_only")
        await eventually(lambda: all_say("SERVING"))


async def test_a_database_that_answers_nothing_is_not_ready_though_no_statement_has_failed(postgres, need, monkeypatch):
    need(find_pgbouncer(), "PgBouncer")
    monkeypatch.setattr("repasse.runtime.database.postgresql._SILENT_SECONDS", 0.5)
    with pgbouncer(postgres.new_database(), size=1) as url:
        async with open_postgresql(Settings(database_url=url, lease_seconds=1)) as database:

            async def is_ready(wanted):
                return database.is_ready() == wanted

            hog = await asyncpg.connect(url)
            await hog.execute("BEGIN")
            await eventually(lambda: is_ready(False), 4)
            await hog.close()
            await eventually(lambda: is_ready(True))
