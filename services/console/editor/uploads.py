"""Puts the files that came with a form in its knowledge base, or its shared file."""

import copy
import hashlib
import re
from collections.abc import Mapping
from pathlib import PureWindowsPath

from starlette.datastructures import UploadFile

from repasse.v1.config_pb2 import ValidateFileRequest
from repasse.v1.workspace_pb2 import Document, KnowledgeBase, SharedFile, WorkspaceFile

from ...runtime import errors
from ...team.folding import fold
from ...team.rows import id_from
from ...translation import _
from ..endpoints import RequestContext
from .parts import Part
from .questions import Question

_REPLACE, _KEEP = "replace", "keep"
_COPY = re.compile(r"( ?\([0-9]{1,3}\)|[ _-]{1,3}(copy|c[oó]pia)( [0-9]{1,3})?){1,3}$", re.IGNORECASE)
"""What browsers and file managers add to the name of a second file."""


def uploads_in(context: RequestContext) -> list[UploadFile]:
    return [each for each in context.form.getlist("upload") if isinstance(each, UploadFile) and each.filename]


async def add_uploads(
    context: RequestContext, part: Part, choices: Mapping[str, str]
) -> tuple[dict[str, bytes], list[Question]]:
    """The part gets their hashes, which is all that a merge needs. Gives their contents by hash, and what to ask."""
    documents = [
        Document(path=PureWindowsPath(upload.filename or "").name, content=await upload.read())
        for upload in (uploads_in(context) if part.kind in ("knowledge", "files") else ())
    ]
    if documents and part.kind == "knowledge" and (causes := await why_unreadable(context, documents)):
        raise errors.InvalidArgument(
            _(
                "Nothing was saved. Choose the documents again, without those that cannot be read: %(causes)s",
                causes=" · ".join(causes),
            ),
            reason="NOT_UPLOADED",
        )
    contents, questions = {}, list[Question]()
    for document in documents:
        holder = part.message
        if part.kind == "knowledge":
            holder = _holder_of(part.message, document.path, choices, questions)
        else:
            holder.path = document.path
        holder.sha256 = hashlib.sha256(document.content).hexdigest()
        contents[holder.sha256] = document.content
    return contents, questions


async def why_unreadable(context: RequestContext, documents: list[Document]) -> list[str]:
    """Asked before saving: a draft keeps only the hash of such a document, and so could not say what is wrong."""
    alone = WorkspaceFile(knowledge=[KnowledgeBase(documents=documents)])
    request = ValidateFileRequest(workspace=context.workspace, file=alone, language_code=context.language)
    faults = (await context.api.config.ValidateFile(request)).faults
    return [fault.sentence or fault.message for fault in faults if fault.field.startswith("knowledge[0].documents")]


def with_contents(file: WorkspaceFile, contents: Mapping[str, bytes]) -> WorkspaceFile:
    file = copy.deepcopy(file)
    holders: list[Document | SharedFile] = [*(each for base in file.knowledge for each in base.documents), *file.files]
    for holder in holders:
        if holder.sha256 in contents:
            # The service sets the hash, and sets none for an empty file, which it can then tell from a lost one.
            holder.content, holder.sha256 = contents[holder.sha256], ""
    return file


def _holder_of(base: KnowledgeBase, path: str, choices: Mapping[str, str], questions: list[Question]) -> Document:
    """A file replaces the document of the same name. Whether it replaces one that it seems a copy of is a question."""
    if held := next((held for held in base.documents if held.path == path), None):
        return held
    original = _original(path)
    if held := next((held for held in base.documents if _original(held.path) == original), None):
        answers = {
            _REPLACE: (_("Replace %(name)s", name=held.path), _("Agents will read only the new file.")),
            _KEEP: (_("Keep both"), _("Agents will read both, even where they disagree.")),
        }
        chosen = choices.get(key := id_from(path, held.path, held.sha256), "")
        title = _("Is %(new)s a new version of %(old)s?", new=path, old=held.path)
        questions.append(Question(key, chosen if chosen in answers else "", title, answers))
        if chosen == _REPLACE:
            # The ending says how it is read.
            if PureWindowsPath(held.path).suffix.lower() != PureWindowsPath(path).suffix.lower():
                held.path = path
            return held
    return base.documents.add(path=path)


def _original(path: str) -> str:
    return fold(_COPY.sub("", PureWindowsPath(path).stem))
