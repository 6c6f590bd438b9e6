"""Readies a turn's images and PDFs for its agents, and says of every other file why they do not get it."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext
from typing import NamedTuple

from repasse.internal.v1.executor_pb2 import PromptFile
from repasse.v1.router_pb2 import AUTHOR_CONTACT, Attachment, Message

from ...runtime.cache import Cache
from ...runtime.database import Database
from ...runtime.fair_limiter import FairLimiter
from ...runtime.retry import while_unavailable
from .. import metrics
from ..prompts.window import FILES_BACK
from . import storage as media
from .decoding import MAX_PAGES, Decoders, Unreadable, as_jpeg, open_pdf
from .files import Files
from .storage import Media

MAX_FILES = 30
MAX_BYTES = 20 << 20
"""In a prompt. In base64 it is still within the 32 MB of a request to Anthropic."""
_MAX_IMAGE_BYTES = 50 << 20
_LIGHT_BYTES = 2 << 20
_PDF = "application/pdf"
_IMAGES = tuple(f"image/{kind}" for kind in ("jpeg", "png", "webp", "gif", "bmp", "tiff", "avif"))
NOT_STORED = "it is not stored"
_NO_ROOM = "it came with more files, pages or bytes than can be shown at once"
_LOOK_UP_SECONDS = 30


class _Ready(NamedTuple):
    content: bytes = b""
    pages: int = 0
    unread: str = ""


def wanted(messages: Sequence[Message], history: Sequence[Message]) -> list[Attachment]:
    """The contact's files that have not become words, this turn's first and then the latest."""
    return [
        attachment
        for message in (*messages, *reversed(history))
        if message.attachments and message.author == AUTHOR_CONTACT and not message.deleted
        for attachment in message.attachments
        if attachment.media_id and not (attachment.text and attachment.mime_type.startswith("audio/"))
    ]


class Vision:
    def __init__(self, database: Database, files: Files, decoders: Decoders) -> None:
        self._database, self._files, self._decoders = database, files, decoders
        self._ready = Cache(self._prepare, size=64 << 20, seconds=600, weigh=lambda ready: len(ready.content) + 1_000)
        self._loading = FairLimiter("files to show", slots=4, each=2, max_waiting=100_000)
        # A turn holds its files, several times over, for as long as its models take.
        self._heavy = FairLimiter("turns with large files", slots=8, each=4, max_waiting=100_000)

    @asynccontextmanager
    async def shown(
        self, workspace: str, messages: Sequence[Message], history: Sequence[Message], untranscribed: Mapping[str, str]
    ) -> AsyncIterator[dict[str, PromptFile]]:
        """By id. `untranscribed` says why some audio has no transcript."""
        recent = {attachment.media_id: attachment for attachment in wanted(messages, history[-FILES_BACK:])}
        ids = [id_ for id_, attachment in recent.items() if attachment.mime_type in (_PDF, *_IMAGES)][:MAX_FILES]
        found = await while_unavailable(lambda: media.find(self._database, workspace, ids), _LOOK_UP_SECONDS)
        is_heavy = sum(file.size for file in found.values()) > _LIGHT_BYTES
        async with self._heavy.slot(workspace) if is_heavy else nullcontext():
            ready = await self._within_limits([found[id_] for id_ in ids if id_ in found])
            shown = {}
            for attachment in wanted(messages, history):
                id_, type_ = attachment.media_id, attachment.mime_type
                if id_ in ready:
                    content, _, unread = ready[id_]
                elif type_.startswith("audio/"):
                    content, unread = b"", untranscribed.get(id_, "it was not transcribed")
                elif type_ not in (_PDF, *_IMAGES):
                    content, unread = b"", "only images and PDFs can be shown"
                elif id_ not in recent:
                    content, unread = b"", "it was sent too long ago to be shown again"
                else:
                    content, unread = b"", NOT_STORED if id_ in ids else _NO_ROOM
                type_ = "image/jpeg" if content and type_ != _PDF else type_
                name = attachment.file_name
                shown[id_] = PromptFile(media_id=id_, mime_type=type_, file_name=name, content=content, unread=unread)
            yield shown

    async def _within_limits(self, files: list[Media]) -> dict[str, _Ready]:
        ready: dict[str, _Ready] = {}
        room, pages, failure = MAX_BYTES, MAX_PAGES, ""
        for file in files:
            try:
                one = _Ready(unread=failure) if failure else await self._ready.get(file)
            except Unreadable as error:  # The store is failing, and each other file would wait as long.
                one = _Ready(unread=(failure := str(error)))
            if len(one.content) > room or one.pages > pages:
                one = _Ready(unread=_NO_ROOM)
            ready[file.id], room, pages = one, room - len(one.content), pages - one.pages
        return ready

    async def _prepare(self, file: Media) -> _Ready:
        """Raises Unreadable only for what may pass, which is then not cached."""
        limit = MAX_BYTES if file.mime_type == _PDF else _MAX_IMAGE_BYTES
        if file.size > limit:
            ready = _Ready(unread=f"it has more than {limit >> 20} MiB")
        else:
            async with self._loading.slot(file.workspace):
                content = await self._files.read(file)
                ready = await self._decode(file, content) if content else _Ready(unread=NOT_STORED)
        metrics.FILES_DECODED.labels("unreadable" if ready.unread else "ready").inc()
        return ready

    async def _decode(self, file: Media, content: bytes) -> _Ready:
        try:
            if file.mime_type != _PDF:
                return _Ready(await self._decoders.run(file.workspace, as_jpeg, content))
            pages, decrypted = await self._decoders.run(file.workspace, open_pdf, content)
            return _Ready(decrypted or content, pages)
        except Unreadable as error:
            return _Ready(unread=str(error))
