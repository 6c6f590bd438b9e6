"""Puts the files that came with a form in its knowledge base, or its shared file."""

from pathlib import PureWindowsPath

from starlette.datastructures import UploadFile

from repasse.v1.workspace_pb2 import Document, KnowledgeBase, SharedFile, WorkspaceFile

from ...runtime import errors
from ...translation import _
from ..endpoints import RequestContext
from .findings import review


async def add_documents(context: RequestContext, base: KnowledgeBase) -> None:
    """A file replaces the document of the same name."""
    if uploaded := await _uploaded(context):
        await _refuse_unreadable(context, uploaded)
    for document in uploaded:
        same = next((held for held in base.documents if held.path == document.path), None)
        (same or base.documents.add()).CopyFrom(document)


async def set_content(context: RequestContext, shared: SharedFile) -> None:
    for document in await _uploaded(context):
        shared.path, shared.content, shared.sha256 = document.path, document.content, ""


async def _uploaded(context: RequestContext) -> list[Document]:
    return [
        Document(path=PureWindowsPath(upload.filename).name, content=await upload.read())
        for upload in context.form.getlist("upload")
        if isinstance(upload, UploadFile) and upload.filename
    ]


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
