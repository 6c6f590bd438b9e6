"""The services that store anything, and what a backup and a restore both do with them."""

from collections.abc import Container
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from ...channels import ownership as channels
from ...config.storage import ownership as config
from ...crm.storage import ownership as crm
from ...router.media import storage as media
from ...router.media.object_store import MediaStore
from ...router.privacy import ownership as router
from ...runtime.database import Database, open_database
from ...runtime.database.migrations import known_revisions, stored_revision
from ...runtime.errors import NotFound
from ...runtime.settings import Settings
from ...runtime.workspaces import owning_workspace
from ..failures import CommandError
from ..hosting import ServiceName, module_of

OWNERSHIPS = {
    "config": config.OWNERSHIP,
    "crm": crm.OWNERSHIP,
    "router": router.OWNERSHIP,
    "channels": channels.OWNERSHIP,
}
# A service's module imports all its features, and so completes its list of tables.
MIGRATIONS: dict[str, Path] = {name: module_of(ServiceName(name)).MIGRATIONS for name in OWNERSHIPS}
REQUIRED = {"config", "crm", "router"}
SECRET_KEY = "secret_key"


def in_folder(folder: Path) -> Settings:
    """SQLite files, whatever the environment says."""
    return Settings.model_construct(data_dir=folder)


def place_of(settings: Settings) -> str:
    return (
        "the database in REPASSE_DATABASE_URL" if settings.database_url else f"the folder {settings.data_dir.resolve()}"
    )


def database_of(settings: Settings, service: str) -> AbstractAsyncContextManager[Database]:
    return open_database(settings, service, MIGRATIONS[service])


async def services_in(settings: Settings) -> list[str]:
    """Those that have tables there. It migrates none, since an older release may be running on them."""
    found = {name: revision for name in OWNERSHIPS if (revision := await stored_revision(settings, name))}
    for name, revision in found.items():
        if revision != known_revisions(MIGRATIONS[name])[-1]:
            raise CommandError(
                f"the {name} tables in {place_of(settings)} are another release's; use that release's command. "
                "If it is an older one, you can stop it and run `repasse migrate`"
            )
    return list(found)


async def copy_files(
    archive: Database, live: Database, source: MediaStore, target: MediaStore, names: Container[str]
) -> int:
    """Those that the archive lists. Counts the ones that are missing, but for any that `live` has no use for by now."""
    missing = 0
    async for file in media.every(archive):
        try:
            if owning_workspace(file.workspace) in names:
                await source.copy_to(target, file)
        except NotFound:
            missing += await media.is_used(live, file.id)
    return missing
