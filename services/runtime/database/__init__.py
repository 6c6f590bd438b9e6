"""One way to run SQLAlchemy Core statements on SQLite and on PostgreSQL."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from ..settings import Settings
from .expressions import NOW, among, greatest, insert
from .migrations import is_current, migrate
from .postgresql import open_postgresql
from .queries import Database, Duplicate, NewRow, Queries, Row
from .sqlite import open_sqlite

__all__ = [
    "NOW",
    "Database",
    "Duplicate",
    "NewRow",
    "Queries",
    "Row",
    "among",
    "greatest",
    "insert",
    "is_current",
    "migrate",
    "open_database",
]


@asynccontextmanager
async def open_database(settings: Settings, service: str, migrations: Path) -> AsyncIterator[Database]:
    """The service's database, with its tables brought up to date."""
    await migrate(settings, service, migrations)
    async with open_postgresql(settings) if settings.database_url else open_sqlite(settings, service) as database:
        yield database
