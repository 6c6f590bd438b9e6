"""Restores a backup. All that can refuse it, or that changes it, is done to an unpacked copy first."""

from collections import Counter
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ...channels.inbound import storage as inbox
from ...config.storage import api_keys, workspaces
from ...config.storage import tables as config_tables
from ...config.storage.secrets import Vault
from ...crm.storage import erasures
from ...crm.storage import transactions as contacts
from ...crm.storage.contacts import Who
from ...router import unfinished
from ...router.media.object_store import MediaStore
from ...router.privacy import erasure
from ...runtime.database import Database, Queries, long_transactions, migrate
from ...runtime.database.copying import copy_rows
from ...runtime.errors import NotFound
from ...runtime.settings import Settings
from ...runtime.workspaces import with_sandbox
from ..failures import CommandError
from ..local import keep_key, kept_key, random_key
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
    is_new: bool
    """Whether the installation has no tables yet."""
    replaced: list[str] = field(default_factory=list)
    """Those of the workspaces that the installation has."""
    namesakes: list[str] = field(default_factory=list)
    """Those of them that were created apart from the backup's."""
    returning_keys: list[str] = field(default_factory=list)
    unfinished: Counter[str] = field(default_factory=Counter)
    arrivals: int = 0
    """Webhooks that had just come in. They are answered in any case."""
    unreadable_secrets: list[str] = field(default_factory=list)
    new_key: str | None = None
    """For an installation that has no secret key yet."""

    @classmethod
    async def prepare(cls, settings: Settings, path: Path, workspace: str | None, folder: Path) -> "Restore":
        manifest, copy = archive.unpack(path, folder), in_folder(folder)
        if workspace and workspace not in manifest.workspaces:
            raise CommandError(f"{path} has no workspace {workspace!r}; it has: {', '.join(manifest.workspaces)}")
        chosen, is_new = [workspace] if workspace else manifest.workspaces, "config" not in await services_in(settings)
        for service, revisions in MIGRATIONS.items():
            await migrate(copy, service, revisions)
        plan = cls(settings, copy, manifest, chosen, is_new)
        async with AsyncExitStack() as stack:
            copied = await stack.enter_async_context(database_of(copy, "config"))
            live = None if is_new else await stack.enter_async_context(database_of(settings, "config"))
            await plan._reseal(copied, live)
            if live:
                await plan._compare(copied, live)
        await plan._count_unfinished()
        return plan

    async def _reseal(self, copied: Database, live: Database | None) -> None:
        given, folder = self.settings.secret_key, self.settings.data_dir
        own = given.get_secret_value() if given else kept_key(folder / SECRET_KEY)
        archives, key = kept_key(self.copy.data_dir / SECRET_KEY), own or random_key()
        if archives and live and await Vault(live, key).has_another_key():
            raise CommandError(
                f"the secrets in {place_of(self.settings)} have another key than this command has; "
                "give it the services' REPASSE_SECRET_KEY or --data-dir. If that key is lost, delete those secrets"
            )
        unreadable = await Vault(copied, key).reseal(Vault(copied, archives or key))
        self.unreadable_secrets = [secret for secret in unreadable if secret.partition("/")[0] in self.workspaces]
        self.new_key = key if archives and not own else None

    async def _compare(self, copied: Database, live: Database) -> None:
        self.replaced = await self._present_in(live)
        for name in self.replaced:
            if (await workspaces.get(live, name)).create_time != (await workspaces.get(copied, name)).create_time:
                self.namesakes.append(name)
        for name in self.workspaces:
            known, keys = await api_keys.all_of(live, name), (await api_keys.all_of(copied, name)).values()
            returning = (key for key in keys if key.id not in known and not key.HasField("revoke_time"))
            self.returning_keys += (f"{name}/{key.name or key.id}" for key in returning)

    async def _present_in(self, config: Queries) -> list[str]:
        present = await workspaces.names(config)
        if deleting := [name for name in self.workspaces if present.get(name)]:
            raise CommandError(f"{deleting[0]} is still being deleted; nothing was changed, so let that end first")
        return [name for name in self.workspaces if name in present]

    async def _count_unfinished(self) -> None:
        async with database_of(self.copy, "router") as router, database_of(self.copy, "channels") as channels:
            for name in self.workspaces:
                self.unfinished += await unfinished.count(router, name)
                self.arrivals += sum((await inbox.waiting(channels, name)).values())

    async def give_up_unfinished(self) -> None:
        async with database_of(self.copy, "router") as router:
            for name in self.workspaces:
                await unfinished.give_up(router, name)

    async def write_rows(self) -> None:
        """In one transaction, which the services' writes wait for. On PostgreSQL, only replacing holds them all."""
        settings, services = self.settings, list(OWNERSHIPS)
        for service, revisions in MIGRATIONS.items():
            await migrate(settings, service, revisions)
        if self.new_key:
            keep_key(settings.data_dir / SECRET_KEY, self.new_key)
        names = [name for workspace in self.workspaces for name in with_sandbox(workspace)]
        await self._erase_again(names)
        every_table = [table for owned in OWNERSHIPS.values() for table in owned.tables]
        locked = every_table if self.replaced else [config_tables.workspaces]
        async with (
            long_transactions(self.copy, services, writes=False) as sources,
            long_transactions(settings, services, writes=True, locked=locked) as targets,
        ):
            if added := set(await self._present_in(targets["config"])).difference(self.replaced):
                raise CommandError(f"{min(added)} has been created meanwhile; nothing was changed, so run this again")
            for service, owned in OWNERSHIPS.items():
                async with AsyncExitStack() as restoring:
                    for name in names:
                        await restoring.enter_async_context(owned.restoring(targets[service], name))
                        await owned.clear(targets[service], name)
                    is_whole = self.workspaces == self.manifest.workspaces
                    await copy_rows(owned, sources[service], targets[service], None if is_whole else names)

    async def _erase_again(self, names: list[str]) -> None:
        """Takes out of the copy whoever was erased since. The router then deletes their files, as after any erasure."""
        async with (
            database_of(self.settings, "crm") as live,
            database_of(self.copy, "crm") as crm,
            database_of(self.copy, "router") as router,
        ):
            for name in names:
                for id_ in await erasures.all_of(live, name) - await erasures.all_of(crm, name):
                    with suppress(NotFound):
                        await erasure.clear(router, name, await contacts.erase(crm, Who.by_id(name, id_)))

    async def write_files(self) -> int:
        """After their rows, so that none is ever stored with no row by which to erase it. Counts the missing."""
        async with database_of(self.settings, "router") as live, database_of(self.copy, "router") as copied:
            stores = MediaStore(self.copy, copied, in_database=True), MediaStore(self.settings, live)
            return await copy_files(copied, live, *stores, self.workspaces)
