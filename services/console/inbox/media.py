"""Serves the files in a workspace's conversations, each only as something that a browser cannot run."""

import mimetypes
from pathlib import Path
from tempfile import TemporaryDirectory

from starlette.responses import FileResponse, Response

from ..endpoints import RequestContext, get

_SHOWN = "image/jpeg", "image/png", "image/webp", "image/gif", "audio/", "video/"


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
