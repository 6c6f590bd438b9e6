"""A knowledge base's pages: trying a question, and reading and writing its documents."""

import asyncio
import re
from http import HTTPStatus
from pathlib import PureWindowsPath
from typing import NamedTuple

from starlette.responses import HTMLResponse, Response

from repasse.v1.replay_pb2 import SearchKnowledgeRequest, SearchKnowledgeResponse
from repasse.v1.workspace_pb2 import Document, KnowledgeBase, WorkspaceFile

from ...extraction import SUFFIXES
from ...runtime import errors
from ...team import limits
from ...translation import _, number
from ..editor.changes import TEXT_ENDINGS
from ..editor.complaint import complaint_in
from ..editor.drafts import change_draft
from ..endpoints import RequestContext, download, get, post
from ..problems import explain
from ..rendering import url
from . import documents

_REMOVED = "removed"
"""Stands for the hash of a document that is not there."""


class Search(NamedTuple):
    found: SearchKnowledgeResponse = SearchKnowledgeResponse()
    problem: str = ""


async def show_base(context: RequestContext) -> Response:
    draft, live = await asyncio.gather(context.draft(), context.version())
    base = documents.base_named(draft.file, context.text("base"))
    # A search by meaning is paid for, so no link and no reload may start one.
    is_paid = bool(draft.file.embedding_model or live.file.embedding_model)
    searches: list[Search] = []
    if context.text("q").strip() and (context.request.method == "POST" or not is_paid):
        versions = [0, live.number] if live.number else [0]
        searches = await asyncio.gather(*(_search(context, version) for version in versions))
    published = {(one.path, one.sha256) for each in live.file.knowledge for one in each.documents}
    return context.page(
        "improve/knowledge.html",
        base=base,
        live=live,
        is_paid=is_paid,
        searches=searches,
        published=published,
        complaint=await complaint_in(context),
    )


async def _search(context: RequestContext, version: int) -> Search:
    request = SearchKnowledgeRequest(workspace=context.workspace, query=context.text("q"), version=version)
    request.knowledge.append(context.text("base"))
    try:
        return Search(await context.api.router.SearchKnowledge(request))
    except errors.NotFound:
        return Search(problem=_("It does not have this knowledge base."))
    except errors.InvalidArgument as error:
        return Search(problem=explain(error))
    except errors.FailedPrecondition:
        return Search(problem=_("Its documents cannot be searched. They may be too large."))


async def show_document(context: RequestContext) -> Response:
    """With no `path`, a new one. One that was removed opens empty, so that unsent text can still be saved."""
    base, path = documents.base_named((await context.draft()).file, context.text("base")), context.text("path")
    if (document := documents.document_in(base, path)) is None:
        if path and not documents.is_text(path):
            raise errors.NotFound("", reason="DOCUMENT_NOT_FOUND")
        return HTMLResponse(await _document_page(context, base.name, Document(path=path), ""))
    if context.text("download"):
        return download(await documents.content_of(context, document), PureWindowsPath(document.path).name)
    return HTMLResponse(await _document_page(context, base.name, document, await documents.read(context, document)))


async def save(context: RequestContext) -> Response:
    """`seen` is the hash of the text that its writer started from, and `replaces` that of one they agreed to lose."""
    path, text, seen = context.text("path"), context.text("text"), context.text("seen")
    if context.text("discard"):
        return context.done(_("Your changes were discarded"), url("improve", "knowledge", context.text("base")))
    name = path or _path_for(context.text("name"))
    _check(name, text)

    async def write(file: WorkspaceFile) -> str:
        base = _base_holding(file, context.text("base"), name, seen)
        current = documents.document_in(base, name)
        now = current.sha256 if current else _REMOVED
        if now not in (seen or _REMOVED, context.text("replaces"), documents.hash_of(text)):
            raise documents.Conflict(await documents.read(context, current) if current else "", now)
        await documents.write(context, base, name, text)
        return base.name

    try:
        _draft, base = await change_draft(context, write)
    except documents.Conflict as conflict:
        page = await _document_page(context, context.text("base"), Document(path=path, sha256=seen), text, conflict)
        return HTMLResponse(page, HTTPStatus.CONFLICT)
    where = url("improve", "knowledge", base, "document", path=name, flag=context.text("flag"))
    return context.done(_("Saved in the draft"), where)


def _path_for(name: str) -> str:
    name = " ".join(re.sub(r"[/\\]", " ", name).split()).lstrip(". ")
    return name if not name or name.lower().endswith(SUFFIXES) else f"{name}.md"


def _check(path: str, text: str) -> None:
    if not documents.is_text(path) or len(path) > limits.NAME:
        why = _("Give it a short name. It may end in %(endings)s.", endings=", ".join(TEXT_ENDINGS))
    elif not text.strip():
        why = _("Write some text. To remove a document, use the editor.")
    elif len(text) > limits.TEXT:
        why = _("It has more than %(most)s characters. Split it.", most=number(limits.TEXT))
    else:
        return
    raise errors.InvalidArgument(why, reason="NOT_A_DOCUMENT")


def _base_holding(file: WorkspaceFile, name: str, path: str, sha256: str) -> KnowledgeBase:
    """The base of that name or, if someone has renamed it, the only one with that very document."""
    holders = [base for base in file.knowledge if (one := documents.document_in(base, path)) and one.sha256 == sha256]
    if len(holders) == 1 and all(base.name != name for base in file.knowledge):
        return holders[0]
    return documents.base_named(file, name)


async def _document_page(
    context: RequestContext, base: str, document: Document, text: str, conflict: documents.Conflict | None = None
) -> str:
    theirs = conflict.theirs if conflict else text
    return context.render(
        "improve/document.html",
        base=base,
        document=document,
        text=text[: limits.TEXT],
        is_cut=len(text) > limits.TEXT,
        is_text=not document.path or documents.is_text(document.path),
        conflict=conflict,
        complaint=await complaint_in(context),
        only_theirs=_lines_only_in(theirs, text),
        only_mine=_lines_only_in(text, theirs),
    )


def _lines_only_in(text: str, other: str) -> str:
    shared = {"", *other.splitlines()}
    return "\n".join(line for line in text.splitlines() if line not in shared)[: limits.TEXT]


ROUTES = [
    get("/improve/knowledge/{base}", show_base),
    post("/improve/knowledge/{base}", show_base),
    get("/improve/knowledge/{base}/document", show_document),
    post("/improve/knowledge/{base}/document", save),
]
