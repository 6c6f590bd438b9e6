"""The files in conversations: taking a reply's, and serving each only as something that a browser cannot run."""

import mimetypes
from pathlib import Path
from tempfile import TemporaryDirectory

from starlette.datastructures import UploadFile
from starlette.responses import FileResponse, Response

from repasse.v1.router_pb2 import Attachment

from ...runtime import errors
from ...team.files import type_of
from ...translation import _
from ..endpoints import RequestContext, get

MAX_FILES, MAX_MEGABYTES = 20, 30
"""For one reply. The console takes a request of up to 32 MiB."""
_SHOWN = "image/jpeg", "image/png", "image/webp", "image/gif", "audio/", "video/"


async def uploaded(context: RequestContext) -> list[Attachment]:
    """Stores the form's files, a piece at a time. The router tells each one's type from its bytes."""
    files = [each for each in context.form.getlist("files") if isinstance(each, UploadFile) and each.filename]
    if len(files) > MAX_FILES or sum(file.size or 0 for file in files) > MAX_MEGABYTES << 20:
        limits = {"files": MAX_FILES, "megabytes": MAX_MEGABYTES}
        problem = _("A reply takes up to %(files)s files, of %(megabytes)s MB in all.", **limits)
        raise errors.InvalidArgument(problem, reason="TOO_MANY_FILES")
    attachments = []
    for file in files:
        name = file.filename or ""
        if not file.size:
            raise errors.InvalidArgument(_("The file %(name)s is empty.", name=name), reason="FILE_EMPTY")
        id_ = await context.api.upload(context.workspace, file.file, mime_type=file.content_type or "", file_name=name)
        # What WhatsApp cannot show in the chat goes as a document.
        attachments.append(Attachment(kind=known.kind if (known := type_of(name)) else "document", media_id=id_))
    return attachments


async def show(context: RequestContext) -> Response:
    """Through a temporary file, because a browser asks for audio in ranges."""
    path = Path(context.closing.enter_context(TemporaryDirectory())) / "file"
    with path.open("wb") as content:
        about = await context.api.download(context.workspace, context.text("media"), content)
    shown = about.mime_type.startswith(_SHOWN)
    return FileResponse(
        path,
        # A file never changes, and the parts of it that a browser joins must agree on that.
        headers={"etag": f'"{context.text("media")}"'},
        media_type=about.mime_type if shown else "application/octet-stream",
        filename=about.file_name or f"file{mimetypes.guess_extension(about.mime_type) or ''}",
        content_disposition_type="inline" if shown else "attachment",
    )


ROUTES = [get("/media/{media}", show)]
