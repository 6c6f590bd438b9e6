"""A backup's file: a ZIP of a manifest and a SQLite database for each service, as docs/guides/backups.md states."""

import errno
import os
import zipfile
import zlib
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from pydantic import AwareDatetime, BaseModel

from ...runtime.database.migrations import known_revisions
from ..failures import CommandError
from .services import MIGRATIONS, REQUIRED, SECRET_KEY

_FORMAT = 1
_MANIFEST = "repasse-backup.json"
_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError


class _Header(BaseModel):
    """What every format will start with."""

    format: int
    release: str


class Manifest(_Header):
    create_time: AwareDatetime
    workspaces: list[str]
    revisions: dict[str, str]
    """Of each service's tables."""
    has_secret_key: bool

    @classmethod
    def now(cls, workspaces: list[str], services: list[str], *, has_secret_key: bool) -> "Manifest":
        return cls(
            format=_FORMAT,
            release=version("repasse"),
            create_time=datetime.now(UTC),
            workspaces=workspaces,
            revisions={name: known_revisions(MIGRATIONS[name])[-1] for name in services},
            has_secret_key=has_secret_key,
        )

    @property
    def entries(self) -> list[str]:
        return [*(f"{name}.db" for name in self.revisions), *[SECRET_KEY] * self.has_secret_key]


def check_replaceable(path: Path, names: list[str], *, is_whole: bool) -> None:
    """Only by a later backup of the same thing. A whole one may lack the workspaces that were deleted since."""
    if not path.exists():
        return
    try:
        with zipfile.ZipFile(path) as archive:
            earlier = set(Manifest.model_validate_json(archive.read(_MANIFEST)).workspaces)
    except _DAMAGE:
        raise CommandError(f"{path} is there already, and is no backup; choose another name") from None
    if earlier.difference(names) and (not is_whole or earlier.isdisjoint(names)):
        raise CommandError(f"{path} is a backup of {', '.join(sorted(earlier))}; choose another name, or delete it")


def pack(folder: Path, manifest: Manifest, path: Path) -> None:
    """The folder is beside `path`, which is replaced only by a whole archive."""
    packed = folder / "archive"
    packed.touch(mode=0o600)
    with packed.open("wb") as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(_MANIFEST, manifest.model_dump_json(indent=2))
            for name in manifest.entries:
                archive.write(folder / name, name)
                (folder / name).unlink()
        file.flush()
        os.fsync(file.fileno())
    packed.replace(path)


def unpack(path: Path, folder: Path) -> Manifest:
    """Reads all of it, which checks every entry's checksum."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                manifest = _understood(archive.read(_MANIFEST), path)
                archive.extractall(folder, manifest.entries)
        except (*_DAMAGE, OSError) as error:
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                raise
            raise CommandError(f"{path} is damaged, or is no backup of Repasse's; nothing was changed") from None
    return manifest


def _understood(text: bytes, path: Path) -> Manifest:
    header = _Header.model_validate_json(text)
    if header.format == _FORMAT:
        manifest = Manifest.model_validate_json(text)
        if REQUIRED - manifest.revisions.keys():
            raise ValueError("a service is missing")
        if all(
            name in MIGRATIONS and at in known_revisions(MIGRATIONS[name]) for name, at in manifest.revisions.items()
        ):
            return manifest
    raise CommandError(f"a newer release of Repasse ({header.release}) wrote {path}; restore it with that one")
