"""Restores a backup. All that can refuse it, or that changes it, is done to an unpacked copy first."""

from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from ...channels.inbound import storage as inbox
from ...config.storage import workspaces
from ...config.storage.secrets import Vault
from ...router import unfinished
from ...router.media.object_store import MediaStore
from ...runtime.database import long_transactions, migrate
from ...runtime.database.copying import copy_rows
from ...runtime.settings import Settings
from ...runtime.workspaces import with_sandbox
from ..failures import CommandError
from ..local import keep_key, kept_key, new_key
from . import archive
from .archive import Manifest
from .services import MIGRATIONS, OWNERSHIPS, SECRET_KEY, copy_files, database_of, in_folder, place_of, services_in


@dataclass
class Restore:
    """What a restore would do. `prepare` changes nothing in the installation."""

    settings: Settings
    copy: Settings
    manifest: Manifest
    workspaces: list[str]
    replaced: list[str]
    """Those of them that the installation has."""
    unfinished: Counter[str]
    arrivals: int
    """Webhooks that had just come in. They are answered in any case."""
    unreadable_secrets: list[str]
    new_key: str | None
    """For an installation that has no secret key yet."""

    @classmethod
    async def prepare(cls, settings: Settings, path: Path, workspace: str, folder: Path) -> "Restore":
        manifest, copy = archive.unpack(path, folder), in_folder(folder)
        if workspace and workspace not in manifest.workspaces:
            raise CommandError(f"{path} has no workspace {workspace!r}; it has: {', '.join(manifest.workspaces)}")
        chosen = [workspace] if workspace else manifest.workspaces
        present = await _workspaces_in(settings)
        if deleting := [name for name in chosen if present.get(name)]:
            raise CommandError(f"{deleting[0]} is still being deleted from {place_of(settings)}; let that end first")
        for service, revisions in MIGRATIONS.items():
            await migrate(copy, service, revisions)
        counts, arrivals = Counter[str](), 0
        async with database_of(copy, "router") as router, database_of(copy, "channels") as channels:
            for name in chosen:
                counts += await unfinished.count(router, name)
                arrivals += sum((await inbox.waiting(channels, name)).values())
        key, unreadable = await _reseal(settings, copy)
        unreadable = [secret for secret in unreadable if secret.partition("/")[0] in chosen]
        replaced = [name for name in chosen if name in present]
        return cls(settings, copy, manifest, chosen, replaced, counts, arrivals, unreadable, key)

    async def give_up_unfinished(self) -> None:
        async with database_of(self.copy, "router") as router:
            for name in self.workspaces:
                await unfinished.give_up(router, name)

    async def write_rows(self) -> None:
        """In one transaction, during which whatever the services write waits, unless PostgreSQL only gains rows."""
        settings, services = self.settings, list(OWNERSHIPS)
        for service, revisions in MIGRATIONS.items():
            await migrate(settings, service, revisions)
        if self.new_key:
            keep_key(settings.data_dir / SECRET_KEY, self.new_key)
        names = [name for workspace in self.workspaces for name in with_sandbox(workspace)]
        locked = [table for owned in OWNERSHIPS.values() for table in owned.tables] if self.replaced else []
        async with (
            long_transactions(self.copy, services, writes=False) as sources,
            long_transactions(settings, services, writes=True, locked=locked) as targets,
        ):
            for service, owned in OWNERSHIPS.items():
                async with AsyncExitStack() as restoring:
                    for name in names:
                        await restoring.enter_async_context(owned.restoring(targets[service], name))
                        await owned.clear(targets[service], name)
                    is_whole = self.workspaces == self.manifest.workspaces
                    await copy_rows(owned, sources[service], targets[service], None if is_whole else names)

    async def write_files(self) -> int:
        """After their rows, so that none is ever stored with no row by which to erase it. Counts the missing."""
        async with database_of(self.settings, "router") as live, database_of(self.copy, "router") as copied:
            stores = MediaStore(self.copy, copied, in_database=True), MediaStore(self.settings, live)
            return await copy_files(copied, live, *stores, self.workspaces)


async def _workspaces_in(settings: Settings) -> dict[str, bool]:
    if "config" not in await services_in(settings):
        return {}
    async with database_of(settings, "config") as config:
        return await workspaces.names(config)


async def _reseal(settings: Settings, copy: Settings) -> tuple[str | None, list[str]]:
    """Gives a key if it had to make one, and the secrets that the installation will not open."""
    own = settings.secret_key.get_secret_value() if settings.secret_key else kept_key(settings.data_dir / SECRET_KEY)
    archives = kept_key(copy.data_dir / SECRET_KEY)
    key = own or new_key()
    async with database_of(copy, "config") as database:
        unreadable = await Vault(database, key).reseal(Vault(database, archives or key))
    return (key if archives and not own else None), unreadable
