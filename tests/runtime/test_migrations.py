"""Migrations beside other releases, and beside traffic."""

import asyncio
import shutil
from pathlib import Path

import asyncpg
import pytest
from sqlalchemy import text

from repasse.runtime.database import migrate, open_database
from repasse.runtime.errors import StartupError
from repasse.runtime.settings import Settings
from tests.support.pgbouncer import find_pgbouncer, pgbouncer
from tests.support.waiting import eventually

FIRST = Path(__file__).with_name("revisions")
SECOND = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "0002", "0001"


def upgrade():
"""
ADD_COLUMN = "op.add_column('things', sa.Column('colour', sa.Text))"
ADD_INDEX = "op.create_index('by_size', 'things', ['size'], postgresql_where=sa.text(\"id LIKE 'a%'\"))"
IS_VALID = "SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass('by_size')"
BUILDER = "SELECT pid FROM pg_stat_activity WHERE query LIKE 'CREATE INDEX CONC%' AND wait_event_type = 'Lock'"


@pytest.fixture
def later(tmp_path):
    """The revisions of a later release, whose second one takes the given steps."""

    def write(*steps, breaks_older=False):
        folder = shutil.copytree(FIRST, tmp_path / "later")
        body = "".join(f"    {step}\n" for step in steps)
        (folder / "0002_more.py").write_text(SECOND + body + ("breaks_older = True" if breaks_older else ""))
        return folder

    return write


@pytest.fixture
def settings(new_storage):
    return Settings(**new_storage(tables=False))


@pytest.fixture
async def live(postgres):
    """The settings of a PostgreSQL database whose table is in use, and two connections to it."""
    url = postgres.new_database()
    await migrate(Settings(database_url=url), "test", FIRST)
    slow, traffic = await asyncpg.connect(url), await asyncpg.connect(url)
    await traffic.execute("INSERT INTO things VALUES ('a', 1)")
    yield Settings(database_url=url), slow, traffic
    slow.terminate()
    traffic.terminate()


async def test_replicas_may_migrate_at_once(settings, later):
    revisions = later(ADD_COLUMN, ADD_INDEX)
    await asyncio.gather(*(migrate(settings, "test", revisions) for _ in range(4)))
    async with open_database(settings, "test", revisions) as database:
        assert await database.rows(text("SELECT colour FROM things")) == []


async def test_the_first_releases_tables_are_upgraded_and_still_name_the_revision_that_it_knows(settings, later):
    async with open_database(settings, "test", FIRST) as database:
        await database.run(text("DROP TABLE test_migrations"))
        await migrate(settings, "test", later(ADD_COLUMN))
        assert await database.rows(text("SELECT colour FROM things")) == []
        assert list(await database.one(text("SELECT * FROM test_schema"))) == ["0001"]


async def test_an_older_release_starts_on_tables_that_were_only_added_to(settings, later):
    await migrate(settings, "test", revisions := later(ADD_COLUMN))
    async with open_database(settings, "test", FIRST) as database:
        await database.run(text("INSERT INTO things (id) VALUES ('a')"))
    async with open_database(settings, "test", revisions) as database:
        assert list(await database.one(text("SELECT id, colour FROM things"))) == ["a", None]


async def test_an_older_release_refuses_tables_that_it_cannot_run_on(settings, later):
    await migrate(settings, "test", later("op.rename_table('things', 'items')", breaks_older=True))
    with pytest.raises(StartupError, match="revision 0002, which a newer release"):
        await migrate(settings, "test", FIRST)


async def test_a_migration_that_waits_for_a_table_lets_traffic_pass_and_tries_again(live, later):
    settings, slow, traffic = live
    async with slow.transaction():
        await slow.execute("SELECT FROM things")
        migrating = asyncio.create_task(migrate(settings, "test", later(ADD_COLUMN)))
        await eventually(lambda: traffic.fetchval("SELECT count(*) FROM pg_locks WHERE NOT granted"))
        await traffic.execute("INSERT INTO things VALUES ('b', 2)", timeout=20)
    await migrating
    assert await traffic.fetchval("SELECT count(*) FROM things WHERE colour IS NULL") == 2


async def test_an_index_is_built_beside_writes_and_through_a_pooler_even_after_a_build_was_cut(live, later, need):
    need(find_pgbouncer(), "PgBouncer")
    (direct, slow, traffic), revisions = live, later(ADD_INDEX)
    with pgbouncer(direct.database_url.get_secret_value()) as url:
        settings = Settings(database_url=url)
        async with slow.transaction():
            await slow.execute("INSERT INTO things VALUES ('b', 2)")
            migrating = asyncio.create_task(migrate(settings, "test", revisions))
            builder = await eventually(lambda: traffic.fetchval(BUILDER))
            await traffic.execute("INSERT INTO things VALUES ('c', 3)", timeout=20)
            await traffic.execute("SELECT pg_terminate_backend($1)", builder)
            with pytest.raises(StartupError):
                await migrating
        assert await traffic.fetchval(IS_VALID) is False
        await asyncio.gather(*(migrate(settings, "test", revisions) for _ in range(3)))
    assert await traffic.fetchval(IS_VALID) is True
    assert "'a%'" in await traffic.fetchval("SELECT pg_get_indexdef(to_regclass('by_size'))")
