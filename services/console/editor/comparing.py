"""Compares two files for a page, with as many of their text documents as is cheap to fetch."""

from contextlib import suppress

from repasse.v1.config_pb2 import GetDocumentRequest
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime import errors
from ..endpoints import RequestContext
from .changes import Difference, changes, texts_to_compare
from .workers import in_a_worker

_MAX_DOCUMENTS = 20
MAX_BYTES = 2_000_000


async def compare(context: RequestContext, old: WorkspaceFile, new: WorkspaceFile) -> list[Difference]:
    hashes = await in_a_worker(context.workspace, texts_to_compare, old, new) if old.knowledge != new.knowledge else []
    contents, room = {}, MAX_BYTES
    for sha256 in hashes[:_MAX_DOCUMENTS]:
        with suppress(errors.NotFound):
            request = GetDocumentRequest(workspace=context.workspace, sha256=sha256)
            content = (await context.api.config.GetDocument(request)).content
            if (room := room - len(content)) < 0:
                break
            contents[sha256] = content
    return await in_a_worker(context.workspace, changes, old, new, contents)
