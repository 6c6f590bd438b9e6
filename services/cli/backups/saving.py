"""Makes a backup, while the services run."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from ...config.storage import workspaces
from ...config.storage.secrets import Vault
from ...router.media.object_store import MediaStore
from ...runtime.database import long_transactions, migrate
from ...runtime.database.copying import copy_rows
from ...runtime.settings import Settings
from ...runtime.workspaces import with_sandbox
from ..failures import CommandError
from ..local import keep_key, kept_key, new_key
from . import archive
from .archive import Manifest
from .services import (
    MIGRATIONS,
    OWNERSHIPS,
    REQUIRED,
    SECRET_KEY,
    copy_files,
    database_of,
    in_folder,
    place_of,
    services_in,
)


class Saved(NamedTuple):
    manifest: Manifest
    missing_files: int


async def save(settings: Settings, path: Path, workspace: str) -> Saved:
    """With no workspace named, all of them."""
    archive.check_replaceable(path)
    if missing := sorted(REQUIRED.difference(services := await services_in(settings))):
        raise CommandError(
            f"{place_of(settings)} has no {' or '.join(missing)} tables; "
            "give the --data-dir or the REPASSE_DATABASE_URL that the services have"
        )
    # A key from the environment is the operator's to keep. One that `serve` made would be lost with its folder.
    generated_key = None if settings.secret_key else kept_key(settings.data_dir / SECRET_KEY)
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as folder:
        copy = in_folder(Path(folder))
        manifest = Manifest.now([], services, has_secret_key=bool(generated_key))
        manifest.workspaces = await _copy_rows(settings, copy, services, workspace)
        missing_files = await _copy_files(settings, copy, manifest.workspaces)
        if generated_key:
            await _reseal(copy, generated_key)
        archive.pack(Path(folder), manifest, path)
    return Saved(manifest, missing_files)


async def _copy_rows(settings: Settings, copy: Settings, services: list[str], workspace: str) -> list[str]:
    for service in services:
        await migrate(copy, service, MIGRATIONS[service])
    async with (
        long_transactions(copy, services, writes=True) as targets,
        long_transactions(settings, services, writes=False) as sources,
    ):
        known = await workspaces.names(sources["config"])
        live = [name for name, is_deleted in known.items() if not is_deleted]
        if workspace and workspace not in live:
            raise CommandError(
                f"there is no workspace {workspace!r}; {place_of(settings)} has: {', '.join(live) or 'none'}"
            )
        chosen = [workspace] if workspace else live
        # One that is being deleted is left out.
        names = (
            None if chosen == list(known) and not workspace else [each for one in chosen for each in with_sandbox(one)]
        )
        for service in services:
            await copy_rows(OWNERSHIPS[service], sources[service], targets[service], names)
    return chosen


async def _copy_files(settings: Settings, copy: Settings, chosen: list[str]) -> int:
    async with database_of(settings, "router") as live, database_of(copy, "router") as copied:
        stores = MediaStore(settings, live), MediaStore(copy, copied, in_database=True)
        return await copy_files(copied, live, *stores, chosen)


async def _reseal(copy: Settings, generated_key: str) -> None:
    """Under a key of the archive's own, so that one client's backup opens no other's secrets."""
    key = keep_key(copy.data_dir / SECRET_KEY, new_key()).get_secret_value()
    async with database_of(copy, "config") as database:
        await Vault(database, key).reseal(Vault(database, generated_key))
