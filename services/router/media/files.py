"""A workspace's files: takes them in, gives them out, and deletes those that no conversation uses."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from functools import partial
from tempfile import SpooledTemporaryFile

from repasse.v1.config_pb2 import GetDocumentRequest
from repasse.v1.router_pb2 import Attachment, GetMediaRequest, GetMediaResponse, UploadMediaRequest
from repasse.v1.turn_pb2 import ReplyAttachment

from ...runtime.database import Database
from ...runtime.errors import DeadlineExceeded, InvalidArgument, NotFound, Unavailable
from ...runtime.fair_limiter import FairLimiter
from ...runtime.fields import check_text
from ...runtime.ids import new_id
from ...runtime.retry import while_unavailable
from ...runtime.rpc.peers import Peers
from ...runtime.tasks import Tasks
from ...team import limits
from ...team.files import MEDIA_PREFIX, attachment_of
from .. import metrics
from . import mime_types
from . import storage as media
from .decoding import Unreadable
from .object_store import MediaStore, not_found
from .storage import UPLOAD_PREFIX, Media

MAX_BYTES = 128 << 20
MAX_WHOLE_BYTES = 32 << 20
"""In one response."""
PIECE_BYTES = 1 << 20
_NAME_CHARS = 255
_UPLOAD_SECONDS = 600
_READ_RETRY_SECONDS = 5
_SWEEP_BATCH = 100


class Files:
    def __init__(self, database: Database, peers: Peers, store: MediaStore, tasks: Tasks, sweep_seconds: float) -> None:
        self._database, self._peers, self._store = database, peers, store
        self._uploads = FairLimiter("uploads", slots=32, each=8, max_waiting=1_000)
        self._downloads = FairLimiter("downloads", slots=128, each=16, max_waiting=1_000)
        tasks.every(sweep_seconds, self.sweep)

    async def upload(self, first: UploadMediaRequest, rest: AsyncIterator[UploadMediaRequest] | None = None) -> str:
        """It goes through a temporary file, so that a slow or a failed sender costs the store nothing."""
        check_text("mime_type", first.mime_type, limits.NAME)
        check_text("file_name", first.file_name, _NAME_CHARS)
        await self._peers.versions.current(first.workspace)
        async with self._uploads.slot(first.workspace):
            with SpooledTemporaryFile(PIECE_BYTES) as content:
                piece: UploadMediaRequest | None = first
                try:
                    async with asyncio.timeout(_UPLOAD_SECONDS):
                        while piece is not None:
                            if content.tell() + len(data := piece.content) > MAX_BYTES:
                                raise _too_large(f"the file has more than {MAX_BYTES >> 20} MiB, which is the limit")
                            await asyncio.to_thread(content.write, data)
                            piece = await anext(rest, None) if rest else None
                except TimeoutError:
                    raise DeadlineExceeded(f"an upload may take {_UPLOAD_SECONDS} s") from None
                if not (size := content.tell()):
                    raise InvalidArgument.at("content", "is required")
                content.seek(0)
                mime_type = mime_types.type_of(content.read(mime_types.HEAD_BYTES), first.mime_type)
                file = Media(new_id("media"), first.workspace, mime_type, mime_types.plain_name(first.file_name), size)
                content.seek(0)
                await media.add(self._database, file)
                await self._store.put(file, content)
        metrics.MEDIA_BYTES.inc(size)
        return file.id

    async def download(self, request: GetMediaRequest, *, whole: bool) -> AsyncGenerator[GetMediaResponse, None]:
        async with self._downloads.slot(request.workspace):
            file, content = await self._open(request.workspace, request.media_id)
            if whole and file.size > MAX_WHOLE_BYTES:
                raise _too_large(f"the file has more than {MAX_WHOLE_BYTES >> 20} MiB; call GetMediaStream")
            response = GetMediaResponse(mime_type=file.mime_type, file_name=file.file_name, size=file.size)
            step = MAX_WHOLE_BYTES if whole else PIECE_BYTES
            for start in range(0, file.size, step):
                end = min(start + step, file.size)
                response.content = content[start:end] if content else await self._store.read(file, start, end)
                yield response
                response = GetMediaResponse()

    async def attach(self, workspace: str, attachments: Sequence[Attachment]) -> None:
        """Checks each `media_id`, and gives its attachment the file's true type, and its name if it has none."""
        if not (ids := [attachment.media_id for attachment in attachments if attachment.media_id]):
            return
        held = await media.hold(self._database, workspace, [id_[: limits.NAME] for id_ in ids])
        for index, attachment in enumerate(attachments):
            check_text(f"attachments[{index}].file_name", attachment.file_name, _NAME_CHARS)
            if id_ := attachment.media_id:
                file = held.get(id_) or (await self._open(workspace, id_))[0]
                attachment.mime_type = file.mime_type
                attachment.file_name = mime_types.plain_name(attachment.file_name) or file.file_name

    async def read(self, file: Media) -> bytes:
        """All of an upload, whose size the caller has checked, or nothing if it is lost. Raises Unreadable."""
        try:
            return await while_unavailable(partial(self._store.read, file, 0, file.size), _READ_RETRY_SECONDS)
        except NotFound:
            return b""
        except Unavailable:
            raise Unreadable("it could not be fetched just now") from None

    async def sweep(self, *, only_erased: bool = False) -> None:
        """Whatever stops it, what is left comes due again."""
        while ids := await media.due(self._database, _SWEEP_BATCH, only_erased=only_erased):
            for file in await media.condemn(self._database, ids):
                await self._delete(file)

    async def delete_erased(self, workspace: str) -> None:
        """Returns only once no erased file of the workspace's is left in the store. Raises Unavailable."""
        await self.sweep(only_erased=True)
        for file in await media.condemned(self._database, workspace):
            await self._delete(file)

    async def delete_folder(self, workspace: str) -> None:
        await self._store.delete_folder(workspace)

    async def _delete(self, file: Media) -> None:
        await self._store.delete(file)
        await media.forget(self._database, file.id)

    async def _open(self, workspace: str, id_: str) -> tuple[Media, bytes]:
        """One of the workspace's `files` comes with its bytes, and an upload with none."""
        if id_.startswith(MEDIA_PREFIX):
            return await self._shared(workspace, id_)
        if id_.startswith(UPLOAD_PREFIX) and (found := await media.find(self._database, workspace, [id_])):
            return found[id_], b""
        raise not_found(id_)

    async def _shared(self, workspace: str, id_: str) -> tuple[Media, bytes]:
        """A reply may outlive the version that listed its file, which then has no name."""
        sha256 = id_.removeprefix(MEDIA_PREFIX)
        try:
            request = GetDocumentRequest(workspace=workspace, sha256=sha256)
            content = (await self._peers.config.GetDocument(request)).content
        except (NotFound, InvalidArgument):
            raise not_found(id_) from None
        listed = (await self._peers.versions.current(workspace, fresh=True)).file.files
        about = next((attachment_of(file) for file in listed if file.sha256 == sha256), ReplyAttachment())
        mime_type = about.mime_type or mime_types.type_of(content[: mime_types.HEAD_BYTES], "")
        return Media(id_, workspace, mime_type, about.file_name, len(content)), content


def _too_large(message: str) -> InvalidArgument:
    return InvalidArgument(message, reason="MEDIA_TOO_LARGE")
