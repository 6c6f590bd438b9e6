"""Reads and writes the draft's documents."""

import hashlib

from repasse.v1 import config_pb2 as pb
from repasse.v1.workspace_pb2 import Document, KnowledgeBase, WorkspaceFile

from ...extraction import Unreadable, extract
from ...extraction.decoding import text_in
from ...runtime import errors
from ...runtime.workers.pool import OverLimit, Workers
from ...translation import _, language, spoken
from ..editor.changes import TEXT_ENDINGS
from ..editor.uploads import why_unreadable
from ..endpoints import RequestContext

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
    """Into the base, for `change_draft` to store. One that cannot be read is refused."""
    if causes := await why_unreadable(context, [Document(path=path, content=text.encode())]):
        raise errors.InvalidArgument(causes[0], reason="UNREADABLE")
    document = document_in(base, path) or base.documents.add(path=path)
    document.content, document.sha256 = text.encode(), ""


class Conflict(Exception):
    """Nothing was saved, because it would replace a text that its writer has not seen."""

    def __init__(self, theirs: str, sha256: str) -> None:
        self.theirs, self.sha256 = theirs, sha256
