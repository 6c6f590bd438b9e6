"""Brings one service's tables up to date. Each service has its own folder of revisions and its own history."""

import zlib
from pathlib import Path

import asyncpg
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import URL, Connection, NullPool, create_engine, func, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import create_async_engine

from ..errors import StartupError
from ..settings import Settings
from .postgresql import TIMEOUT_SECONDS, dsn_of
from .sqlite import path_of

_LOCK = zlib.crc32(b"repasse migrations")


async def migrate(settings: Settings, service: str, revisions: Path) -> None:
    """Runs in one transaction, under a lock, so that replicas may all start at once."""
    try:
        if settings.database_url:
            dsn = dsn_of(settings)
            engine = create_async_engine(
                "postgresql+asyncpg://",
                async_creator=lambda: asyncpg.connect(dsn, timeout=TIMEOUT_SECONDS),
                poolclass=NullPool,
            )
            async with engine.begin() as server:
                await server.execute(select(func.pg_advisory_xact_lock(_LOCK)))
                await server.run_sync(_upgrade, service, revisions)
        else:
            url = URL.create("sqlite", database=str(path_of(settings, service)))
            with create_engine(url, poolclass=NullPool).begin() as file:
                file.exec_driver_sql("BEGIN IMMEDIATE")
                _upgrade(file, service, revisions)
    except (OSError, ValueError, DBAPIError, asyncpg.PostgresError) as error:
        where = "REPASSE_DATABASE_URL" if settings.database_url else f"the folder {settings.data_dir}"
        cause = error.orig if isinstance(error, DBAPIError) else error
        raise StartupError(f"cannot open the {service} database: {cause}; check {where}") from error


def _upgrade(connection: Connection, service: str, revisions: Path) -> None:
    history = f"{service}_schema"
    config = Config(attributes={"connection": connection, "version_table": history})
    config.set_main_option("path_separator", "newline")
    for option, path in (("script_location", Path(__file__).with_name("alembic")), ("version_locations", revisions)):
        config.set_main_option(option, str(path).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    stored = MigrationContext.configure(connection, opts={"version_table": history}).get_current_revision()
    if stored is not None and stored not in known:
        raise StartupError(
            f"the {service} tables are at revision {stored}, which a newer release of Repasse wrote; "
            "run that release, or restore a backup from before the upgrade"
        )
    command.upgrade(config, "head")
