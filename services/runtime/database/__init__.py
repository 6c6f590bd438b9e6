"""One way to run SQLAlchemy Core statements on SQLite and on PostgreSQL."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from sqlalchemy import Table

from ..settings import Settings
from .expressions import NOW, among, greatest, insert
from .migrations import is_current, migrate
from .postgresql import open_postgresql, postgresql_transaction
from .queries import Database, Duplicate, NewRow, Queries, Row, Transaction
from .sqlite import open_sqlite, sqlite_transactions

__all__ = [
    "NOW",
    "Database",
    "Duplicate",
    "NewRow",
    "Queries",
    "Row",
    "Transaction",
    "among",
    "greatest",
    "insert",
    "is_current",
    "long_transactions",
    "migrate",
    "open_database",
]


@asynccontextmanager
async def open_database(settings: Settings, service: str, migrations: Path) -> AsyncIterator[Database]:
    """The service's database, with its tables brought up to date."""
    await migrate(settings, service, migrations)
    async with open_postgresql(settings) if settings.database_url else open_sqlite(settings, service) as database:
        yield database


@asynccontextmanager
async def long_transactions(
    settings: Settings, services: Sequence[str], *, writes: bool, locked: Sequence[Table] = ()
) -> AsyncIterator[Mapping[str, Transaction]]:
    """One for each service, for a backup or a restore. On SQLite, one that `writes` locks every table."""
    if settings.database_url:
        async with postgresql_transaction(settings, writes=writes, locked=locked) as transaction:
            yield dict.fromkeys(services, transaction)
    else:
        async with sqlite_transactions(settings, services, writes=writes) as transactions:
            yield transactions
