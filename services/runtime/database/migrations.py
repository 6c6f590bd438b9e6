"""Brings one service's tables up to date, and refuses those of a newer release.

`SERVICE_schema` holds the revision that the tables are at. Every release reads it, so an older one refuses them too.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import asyncpg
from sqlalchemy.exc import DBAPIError

from ..errors import StartupError
from ..settings import Settings
from .urls import DatabaseUrl


async def migrate(settings: Settings, service: str, revisions: Path) -> None:
    if not await is_current(settings, service, revisions):
        # Alembic and what it imports would stay in every replica's memory, at 15 MB.
        from .revisions import run_revisions

        with _opening(settings, service):
            await run_revisions(settings, service, revisions)


async def is_current(settings: Settings, service: str, revisions: Path) -> bool:
    """Changes no table."""
    known = known_revisions(revisions)
    revision = await stored_revision(settings, service)
    if revision is not None and revision not in known:
        raise StartupError(
            f"the {service} tables are at revision {revision}, which a newer release of Repasse wrote; "
            "run that release, or restore a backup from before the upgrade"
        )
    return revision == known[-1]


def known_revisions(folder: Path) -> list[str]:
    """A revision's file is named for its number."""
    return sorted(file.stem.partition("_")[0] for file in folder.glob("*.py"))


async def stored_revision(settings: Settings, service: str) -> str | None:
    """None if the service has no tables there."""
    with _opening(settings, service):
        return await _stored_revision(settings, service)


async def _stored_revision(settings: Settings, service: str) -> str | None:
    query, row = f"SELECT version_num FROM {service}_schema", None
    if settings.database_url:
        connection = await DatabaseUrl.of(settings).connect()
        try:
            with suppress(asyncpg.UndefinedTableError):
                row = await connection.fetchrow(query)
        finally:
            await connection.close()
    elif (path := settings.data_dir / f"{service}.db").exists():
        with closing(sqlite3.connect(path)) as file:
            if file.execute(f"PRAGMA table_info({service}_schema)").fetchall():
                row = file.execute(query).fetchone()
    return str(row[0]) if row else None


@contextmanager
def _opening(settings: Settings, service: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, DBAPIError, sqlite3.Error, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        where = "REPASSE_DATABASE_URL" if settings.database_url else f"the folder {settings.data_dir}"
        cause = error.orig if isinstance(error, DBAPIError) else error
        raise StartupError(f"cannot open the {service} database: {str(cause) or 'no answer'}; check {where}") from error
