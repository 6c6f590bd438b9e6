"""Running migrations: together, in one piece, and never on the tables of a newer release."""

import asyncio
import shutil
from pathlib import Path

import asyncpg
import pytest
from sqlalchemy import text

from repasse.runtime.database import is_current, migrate, open_database
from repasse.runtime.errors import StartupError
from repasse.runtime.settings import Settings
from tests.support.pgbouncer import find_pgbouncer, pgbouncer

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


@pytest.fixture
def later(tmp_path):
    """The revisions of a later release, whose second one takes the given steps."""

    def write(*steps):
        folder = shutil.copytree(FIRST, tmp_path / "later")
        body = "".join(f"    {step}\n" for step in steps)
        (folder / "0002_more.py").write_text(SECOND + body)
        return folder

    return write


@pytest.fixture
def settings(new_storage):
    return Settings(**new_storage(tables=False))


async def test_replicas_may_migrate_at_once(settings, later):
    revisions = later(ADD_COLUMN, ADD_INDEX)
    await asyncio.gather(*(migrate(settings, "test", revisions) for _ in range(4)))
    async with open_database(settings, "test", revisions) as database:
        assert await database.rows(text("SELECT colour FROM things")) == []


async def test_a_release_refuses_the_tables_of_a_newer_one(settings, later):
    await migrate(settings, "test", later(ADD_COLUMN))
    with pytest.raises(StartupError, match="revision 0002, which a newer release"):
        await migrate(settings, "test", FIRST)


async def test_a_migration_that_fails_changes_nothing(settings, later):
    assert not await is_current(settings, "test", FIRST)
    await migrate(settings, "test", FIRST)
    with pytest.raises(StartupError, match="nothing_here"):
        await migrate(settings, "test", later(ADD_COLUMN, "op.execute('DELETE FROM nothing_here')"))
    assert await is_current(settings, "test", FIRST)
    async with open_database(settings, "test", FIRST) as database:
        await database.run(text("ALTER TABLE things ADD colour text"))


async def test_an_index_that_version_2_left_unbuilt_is_built_through_a_pooler_too(postgres, later, need):
    need(find_pgbouncer(), "PgBouncer")
    await migrate(Settings(database_url=(url := postgres.new_database())), "test", FIRST)
    direct = await asyncpg.connect(url)
    await direct.execute(
        "CREATE TABLE repasse_pending_indexes AS "
        "SELECT 'by_size' AS name, 'CREATE INDEX CONCURRENTLY by_size ON things (size)' AS statement"
    )
    with pgbouncer(url) as pooled:
        await migrate(Settings(database_url=pooled), "test", later(ADD_COLUMN))
    assert await direct.fetchval(IS_VALID) is True
    await direct.close()
