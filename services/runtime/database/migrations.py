"""Brings one service's tables up to date, unless they already are."""

from pathlib import Path

import asyncpg
from sqlalchemy.exc import DBAPIError

from ..errors import StartupError
from ..settings import Settings
from .indexes import pending_indexes
from .urls import DatabaseUrl


async def migrate(settings: Settings, service: str, revisions: Path) -> None:
    try:
        if not (settings.database_url and await _is_current(DatabaseUrl.of(settings), service, _latest(revisions))):
            # Alembic and what it imports would stay in every replica's memory, at 15 MB.
            from .revisions import run_revisions

            await run_revisions(settings, service, revisions)
    except (OSError, ValueError, DBAPIError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        where = "REPASSE_DATABASE_URL" if settings.database_url else f"the folder {settings.data_dir}"
        cause = error.orig if isinstance(error, DBAPIError) else error
        raise StartupError(f"cannot open the {service} database: {str(cause) or 'no answer'}; check {where}") from error


def _latest(revisions: Path) -> str:
    """A revision's file is named for its number."""
    return max(file.stem.partition("_")[0] for file in revisions.glob("*.py"))


async def _is_current(url: DatabaseUrl, service: str, latest: str) -> bool:
    connection, history = await url.connect(), f"{service}_migrations"
    try:
        return bool(
            await connection.fetchval("SELECT to_regclass($1) IS NOT NULL", history)
            and await connection.fetchval(f"SELECT version_num FROM {history}") == latest
            and not await pending_indexes(connection)
        )
    finally:
        await connection.close()
