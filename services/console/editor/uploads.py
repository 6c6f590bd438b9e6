"""Puts the files that came with a form in its knowledge base, or its shared file."""

import copy
import hashlib
from collections.abc import Mapping
from pathlib import PureWindowsPath

from starlette.datastructures import UploadFile

from repasse.v1.workspace_pb2 import Document, KnowledgeBase, SharedFile, WorkspaceFile

from ...runtime import errors
from ...translation import _
from ..endpoints import RequestContext
from .findings import review
from .parts import Part


def uploads_in(context: RequestContext) -> list[UploadFile]:
    return [each for each in context.form.getlist("upload") if isinstance(each, UploadFile) and each.filename]


async def add_uploads(context: RequestContext, part: Part) -> dict[str, bytes]:
    """The part gets their hashes, which is all that a merge needs. Gives their contents, by hash."""
    documents = [
        Document(path=PureWindowsPath(upload.filename or "").name, content=await upload.read())
        for upload in (uploads_in(context) if part.kind in ("knowledge", "files") else ())
    ]
    if documents and part.kind == "knowledge":
        await _refuse_unreadable(context, documents)
    contents = {}
    for document in documents:
        holder = part.message if part.kind == "files" else _document_named(part.message, document.path)
        holder.path, holder.sha256 = document.path, hashlib.sha256(document.content).hexdigest()
        contents[holder.sha256] = document.content
    return contents


def with_contents(file: WorkspaceFile, contents: Mapping[str, bytes]) -> WorkspaceFile:
    file = copy.deepcopy(file)
    holders: list[Document | SharedFile] = [*(each for base in file.knowledge for each in base.documents), *file.files]
    for holder in holders:
        if holder.sha256 in contents:
            # The service sets the hash, and sets none for an empty file, which it can then tell from a lost one.
            holder.content, holder.sha256 = contents[holder.sha256], ""
    return file


def _document_named(base: KnowledgeBase, path: str) -> Document:
    """A file replaces the document of the same name."""
    return next((held for held in base.documents if held.path == path), None) or base.documents.add()


async def _refuse_unreadable(context: RequestContext, documents: list[Document]) -> None:
    """A draft keeps only the hash of such a document, and so could not say what is wrong with it."""
    _summary, findings = await review(context, WorkspaceFile(knowledge=[KnowledgeBase(documents=documents)]))
    faults = (finding for finding in findings if finding.level == "fault")
    if causes := [fault.message for fault in faults if fault.slot and fault.slot.name == "documents"]:
        raise errors.InvalidArgument(
            _(
                "Nothing was saved. Choose the documents again, without those that cannot be read: %(causes)s",
                causes=" · ".join(causes),
            ),
            reason="NOT_UPLOADED",
        )
