"""The bytes of files, in a folder or in a bucket, or else in the database, which replicas share."""

import asyncio
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, TYPE_CHECKING

from ...runtime.database import Database
from ...runtime.errors import NotFound, Unavailable
from ...runtime.settings import Settings
from ...runtime.workspaces import owning_workspace
from .. import metrics
from . import pieces
from .storage import Media

if TYPE_CHECKING:
    from obstore.store import ObjectStore

log = logging.getLogger(__name__)

_COPIED_BYTES = 4 << 20


class MediaStore:
    def __init__(self, settings: Settings, database: Database, *, in_database: bool = False) -> None:
        self._url, self._database = settings.media_url or "", database
        self._folder: Path | None = None
        if self._url.startswith("file://"):
            self._folder = Path(self._url.removeprefix("file://"))
        elif not (self._url or settings.database_url):
            self._folder = settings.data_dir / "media"
        self._has_objects = bool(self._url or self._folder) and not in_database

    async def put(self, media: Media, content: IO[bytes]) -> None:
        if not self._has_objects:
            await pieces.put(self._database, media.id, content)
            return
        with _reaching(media):
            try:
                await self._objects.put_async(_key(media), content, max_concurrency=2)
            except FileNotFoundError as error:
                raise OSError(f"there is no such bucket: {error}") from None
            if self._folder:
                await asyncio.to_thread(_flush, self._folder / _key(media))

    async def read(self, media: Media, start: int, end: int) -> bytes:
        # What was stored before there was a bucket stays where it is.
        if stored := await pieces.read(self._database, media.id, start, end):
            return stored
        if not self._has_objects:
            raise not_found(media.id)
        with _reaching(media):
            return bytes(await self._objects.get_range_async(_key(media), start=start, end=end))

    async def delete(self, media: Media) -> None:
        await pieces.remove(self._database, media.id)
        if not self._has_objects:
            return
        with suppress(NotFound), _reaching(media):
            if self._folder:
                # The library writes under this name first, and a crash leaves it there.
                (self._folder / f"{_key(media)}#1").unlink(missing_ok=True)
            await self._objects.delete_async(_key(media))

    async def delete_folder(self, workspace: str) -> None:
        """Once its files are gone. A bucket has no folders."""
        if self._folder:
            with suppress(OSError):
                await asyncio.to_thread((self._folder / workspace).rmdir)

    async def copy_to(self, other: "MediaStore", media: Media) -> None:
        """Unless it is there already: a file never changes. Raises NotFound if it is not here."""
        with suppress(NotFound):
            if await other.read(media, media.size - 1, media.size):
                return
        with SpooledTemporaryFile(_COPIED_BYTES) as content:
            for start in range(0, media.size, _COPIED_BYTES):
                content.write(await self.read(media, start, min(start + _COPIED_BYTES, media.size)))
            if content.tell() != media.size:
                raise not_found(media.id)
            content.seek(0)
            await pieces.remove(other._database, media.id)
            await other.put(media, content)

    @cached_property
    def _objects(self) -> "ObjectStore":
        # Only a deployment that has files pays for the import.
        from obstore.store import LocalStore, S3Store

        if self._folder:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            return LocalStore(self._folder)
        # Not every bucket has bulk delete, and one that lacks it may answer as if the file were gone.
        return S3Store.from_url(
            self._url, disable_bulk_delete=True, retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=10)}
        )


def not_found(media_id: str) -> NotFound:
    return NotFound(f"the workspace has no file {media_id[:100]!r}", reason="MEDIA_NOT_FOUND")


def _key(media: Media) -> str:
    return f"{owning_workspace(media.workspace)}/{media.id}"


def _flush(path: Path) -> None:
    """The library leaves a file in the kernel's cache, where a power cut would lose it."""
    for written in (path, path.parent) if os.name == "posix" else ():
        descriptor = os.open(written, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _reaching(media: Media) -> Iterator[None]:
    from obstore.exceptions import BaseError

    try:
        yield
    except FileNotFoundError:
        raise not_found(media.id) from None
    except (BaseError, OSError) as error:
        # The text names the operator's bucket or folder, so no caller gets it.
        log.warning("the media store failed: %s", str(error).partition("\n")[0])
        metrics.MEDIA_STORE_FAULTS.inc()
        raise Unavailable("the media store failed; the log has the details") from None
