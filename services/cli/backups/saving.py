"""Makes a backup, while the services run."""

import asyncio
import glob
import shutil
import tempfile
import time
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
from ..local import keep_key, kept_key, random_key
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

_LONGEST_RUN_SECONDS = 12 * 3_600


class Saved(NamedTuple):
    path: Path
    manifest: Manifest
    missing_files: int


async def save(settings: Settings, path: Path, workspace: str | None) -> Saved:
    """With no workspace named, all of them."""
    if missing := sorted(REQUIRED.difference(services := await services_in(settings))):
        raise CommandError(
            f"{place_of(settings)} has no {' or '.join(missing)} tables; "
            "give the --data-dir or the REPASSE_DATABASE_URL that the services have"
        )
    # A key from the environment is the operator's to keep. One that `serve` made would be lost with its folder.
    generated_key = None if settings.secret_key else kept_key(settings.data_dir / SECRET_KEY)
    await _check_names(settings, path, workspace)
    with _folder_beside(path) as folder:
        copy = in_folder(Path(folder))
        manifest = Manifest.now([], services, has_secret_key=bool(generated_key))
        manifest.workspaces = await _copy_rows(settings, copy, services, workspace)
        missing_files = await _copy_files(settings, copy, manifest.workspaces)
        if generated_key:
            await _reseal(copy, generated_key)
        if missing_files and await asyncio.to_thread(path.exists):
            # The earlier backup may be the last that has those files.
            path = path.with_stem(f"{path.stem}-incomplete")
        archive.pack(Path(folder), manifest, path)
    return Saved(path, manifest, missing_files)


async def _check_names(settings: Settings, path: Path, workspace: str | None) -> None:
    async with database_of(settings, "config") as config:
        live = [name for name, is_deleted in (await workspaces.names(config)).items() if not is_deleted]
    if workspace and workspace not in live:
        raise CommandError(
            f"there is no workspace {workspace!r}; {place_of(settings)} has: {', '.join(live) or 'none'}"
        )
    archive.check_replaceable(path, [workspace] if workspace else live, is_whole=not workspace)


def _folder_beside(path: Path) -> tempfile.TemporaryDirectory[str]:
    """It also deletes those that a run which was killed has left."""
    prefix = f"{path.name}.unfinished-"
    for left in path.parent.glob(f"{glob.escape(prefix)}*"):
        if left.stat().st_mtime < time.time() - _LONGEST_RUN_SECONDS:
            shutil.rmtree(left)
    return tempfile.TemporaryDirectory(prefix=prefix, dir=path.parent)


async def _copy_rows(settings: Settings, copy: Settings, services: list[str], workspace: str | None) -> list[str]:
    for service in services:
        await migrate(copy, service, MIGRATIONS[service])
    async with (
        long_transactions(copy, services, writes=True) as targets,
        long_transactions(settings, services, writes=False) as sources,
    ):
        known = await workspaces.names(sources["config"])
        # One that is being deleted is left out.
        chosen = [name for name, is_deleted in known.items() if not is_deleted and workspace in (None, name)]
        is_all = chosen == list(known) and not workspace
        names = None if is_all else [name for one in chosen for name in with_sandbox(one)]
        for service in services:
            await copy_rows(OWNERSHIPS[service], sources[service], targets[service], names)
    return chosen


async def _copy_files(settings: Settings, copy: Settings, chosen: list[str]) -> int:
    async with database_of(settings, "router") as live, database_of(copy, "router") as copied:
        stores = MediaStore(settings, live), MediaStore(copy, copied, in_database=True)
        return await copy_files(copied, live, *stores, chosen)


async def _reseal(copy: Settings, generated_key: str) -> None:
    """Under a key of the archive's own, so that one client's backup opens no other's secrets."""
    key = keep_key(copy.data_dir / SECRET_KEY, random_key()).get_secret_value()
    async with database_of(copy, "config") as database:
        await Vault(database, key).reseal(Vault(database, generated_key))
