"""Runs a service's revisions with Alembic. Each service has its own folder of revisions and its own history.

`SERVICE_migrations` holds the revision that the tables are at. `SERVICE_schema` holds the oldest revision whose code
can still run on them, and a release starts if it knows that one. A revision only adds, unless its module says
`breaks_older = True`.
"""

import asyncio
import logging
import time
import zlib
from pathlib import Path

import asyncpg
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import URL, Connection, NullPool, create_engine, func, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from ..errors import StartupError
from ..retry import backoff
from ..settings import Settings
from .indexes import build_pending_indexes, defer_indexes
from .sqlite import path_of
from .urls import DatabaseUrl

log = logging.getLogger(__name__)

_LOCK = zlib.crc32(b"repasse migrations")
# Every statement on a table queues behind a migration that waits for it, so the migration soon gives way.
_LONGEST_LOCK_WAIT = "500ms"
_GIVING_WAY = (asyncpg.LockNotAvailableError.sqlstate, asyncpg.DeadlockDetectedError.sqlstate)
_TRYING_SECONDS = 120


async def run_revisions(settings: Settings, service: str, revisions: Path) -> None:
    """Runs each revision in a transaction of its own, under a lock, so that replicas may all start at once."""
    history = _History(service, revisions)
    if settings.database_url:
        await _migrate_postgresql(DatabaseUrl.of(settings), history)
    else:
        _migrate_sqlite(path_of(settings, service), history)


class _History:
    def __init__(self, service: str, revisions: Path) -> None:
        self.service = service
        self._config = Config()
        self._config.set_main_option("path_separator", "newline")
        paths = {"script_location": Path(__file__).with_name("alembic"), "version_locations": revisions}
        for option, path in paths.items():
            self._config.set_main_option(option, str(path).replace("%", "%%"))
        self._scripts = ScriptDirectory.from_config(self._config)
        self._known = [script.revision for script in self._scripts.walk_revisions()][::-1]

    def advance(self, connection: Connection) -> bool:
        """Runs the next revision, if there is one, and says whether more are left."""
        table = f"{self.service}_migrations"
        applied = MigrationContext.configure(connection, opts={"version_table": table})
        needed = MigrationContext.configure(connection, opts={"version_table": f"{self.service}_schema"})
        current, oldest = applied.get_current_revision(), needed.get_current_revision()
        if oldest is not None and oldest not in self._known:
            raise StartupError(
                f"the {self.service} tables need revision {oldest}, which a newer release of Repasse wrote; "
                "run that release, or restore a backup from before the upgrade"
            )
        if current is None and oldest is not None:
            # The first release kept only the one table.
            applied.stamp(self._scripts, current := oldest)
        if current is not None and current not in self._known[:-1]:
            return False
        revision = self._known[self._known.index(current) + 1 if current else 0]
        self._config.attributes.update(connection=connection, version_table=table)
        command.upgrade(self._config, revision)
        if oldest is None or getattr(self._scripts.get_revision(revision).module, "breaks_older", False):
            needed.stamp(self._scripts, revision)
        return revision != self._known[-1]


def _migrate_sqlite(path: Path, history: _History) -> None:
    with create_engine(URL.create("sqlite", database=str(path)), poolclass=NullPool).begin() as file:
        file.exec_driver_sql("BEGIN IMMEDIATE")
        while history.advance(file):
            pass


async def _migrate_postgresql(url: DatabaseUrl, history: _History) -> None:
    # Statements with no name, which are all that a pooler can be counted on to carry.
    unnamed = {"prepared_statement_cache_size": 0, "prepared_statement_name_func": lambda: ""}
    engine = create_async_engine(
        "postgresql+asyncpg://", connect_args={"async_creator_fn": url.connect, **unnamed}, poolclass=NullPool
    )
    async with engine.connect() as server:
        await server.run_sync(defer_indexes)
        more = True
        while more:
            more = await _advance_when_free(server, history)
            await build_pending_indexes(url)


async def _advance_when_free(server: AsyncConnection, history: _History) -> bool:
    deadline, waits = time.monotonic() + _TRYING_SECONDS, backoff(0.5, 5)
    while True:
        try:
            async with server.begin():
                await _set_locally(server, lock_timeout="0", statement_timeout="0")
                await server.execute(select(func.pg_advisory_xact_lock(_LOCK)))
                await _set_locally(server, lock_timeout=_LONGEST_LOCK_WAIT, idle_in_transaction_session_timeout="30s")
                return await server.run_sync(history.advance)
        except DBAPIError as error:
            if getattr(error.orig, "sqlstate", None) not in _GIVING_WAY or time.monotonic() > deadline:
                raise
            log.warning("a long transaction holds one of the %s tables; the migration will try again", history.service)
        await asyncio.sleep(next(waits))


async def _set_locally(server: AsyncConnection, **settings: str) -> None:
    await server.execute(select(*(func.set_config(name, value, True) for name, value in settings.items())))
