"""Reads and writes the draft's documents."""

import hashlib
import itertools
from collections.abc import Awaitable, Callable

from repasse.v1 import config_pb2 as pb
from repasse.v1.workspace_pb2 import Document, KnowledgeBase, WorkspaceFile

from ...extraction import Unreadable, extract
from ...extraction.decoding import text_in
from ...runtime import errors
from ...runtime.workers.pool import OverLimit, Workers
from ...team.rows import ids_in, with_ids, without_ids
from ...translation import _, language, spoken
from ..editor.changes import TEXT_ENDINGS
from ..endpoints import RequestContext

_MAX_ATTEMPTS = 5
_MAX_SECONDS = 20.0
_WORKERS = Workers("documents to read", slots=2, megabytes=512, max_waiting=16)


def base_named(file: WorkspaceFile, name: str) -> KnowledgeBase:
    if (base := next((base for base in file.knowledge if base.name == name), None)) is None:
        raise errors.NotFound("", reason="KNOWLEDGE_NOT_FOUND")
    return base


def document_in(base: KnowledgeBase, *paths: str) -> Document | None:
    return next((document for document in base.documents if document.path in paths), None)


def is_text(path: str) -> bool:
    return path.lower().endswith(TEXT_ENDINGS)


def hash_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


async def content_of(context: RequestContext, document: Document) -> bytes:
    request = pb.GetDocumentRequest(workspace=context.workspace, sha256=document.sha256)
    return (await context.api.config.GetDocument(request)).content


async def read(context: RequestContext, document: Document) -> str:
    """A text document as it was written, and any other as agents get it."""
    content = await content_of(context, document)
    try:
        return await _WORKERS.run(context.workspace, _MAX_SECONDS, spoken, language(), _text, document.path, content)
    except Unreadable as why:
        raise errors.FailedPrecondition(why.sentence, reason="UNREADABLE") from None
    except OverLimit:
        raise errors.FailedPrecondition(_("It is too long to read. Split it."), reason="UNREADABLE") from None


def _text(path: str, content: bytes) -> str:
    return text_in(content) if is_text(path) else "\n\n".join(extract(path, content).pages)


async def write(context: RequestContext, base: KnowledgeBase, path: str, text: str) -> None:
    """Into the base, for `change_draft` to store. One that cannot be read is refused: a draft would not keep it."""
    alone = WorkspaceFile(knowledge=[KnowledgeBase(documents=[Document(path=path, content=text.encode())])])
    request = pb.ValidateFileRequest(workspace=context.workspace, file=alone, language_code=context.language)
    for fault in (await context.api.config.ValidateFile(request)).faults:
        if fault.field.startswith("knowledge[0].documents"):
            raise errors.InvalidArgument(fault.sentence or fault.message, reason="UNREADABLE")
    document = document_in(base, path) or base.documents.add(path=path)
    document.content, document.sha256 = text.encode(), ""


async def change_draft(context: RequestContext, change: Callable[[WorkspaceFile], Awaitable[str]]) -> str:
    """Makes the change again if someone else saves meanwhile. Gives the name of the base that it changed."""
    for attempt in itertools.count(1):
        draft = await context.draft()
        result = await change(file := with_ids(draft))
        try:
            await context.api.config.UpdateDraft(
                pb.UpdateDraftRequest(
                    workspace=context.workspace, file=without_ids(file), row_ids=ids_in(file), etag=draft.etag
                )
            )
        except errors.Aborted:
            if attempt == _MAX_ATTEMPTS:
                raise
        else:
            break
    return result


class Conflict(Exception):
    """Nothing was saved, because it would replace a text that its writer has not seen."""

    def __init__(self, theirs: str, sha256: str) -> None:
        self.theirs, self.sha256 = theirs, sha256
