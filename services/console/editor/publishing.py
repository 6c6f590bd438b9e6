"""From the draft to a version: review, publish, discard and export."""

import asyncio

from starlette.responses import Response

from repasse.v1 import config_pb2 as pb
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...client.files import dump_file
from ...runtime import errors
from ...team.rows import with_ids
from ...translation import _
from ..endpoints import RequestContext, download, get, post
from ..rendering import url
from . import deals
from .comparing import compare
from .findings import review
from .mentions import old_names_in
from .parts import parts_of
from .workers import in_a_worker


async def show_review(context: RequestContext, error: errors.RepasseError | None = None) -> Response:
    draft, current = await asyncio.gather(context.draft(), context.version())
    live, file = with_ids(current), with_ids(draft)
    summary, findings = await review(context, file)
    return context.page(
        "editor/review.html",
        error,
        draft=draft,
        current=current,
        may_abandon=error is not None and error.reason == "AGENT_IN_USE",
        summary=summary,
        findings=findings + await old_names_in(context, live, file),
        parts={bare.path: part for bare, part in zip(parts_of(draft.file), parts_of(file), strict=True)},
        stranded=await deals.stranded_in(context, live, file),
        changes=await compare(context, live, file),
    )


async def publish(context: RequestContext) -> Response:
    """The etag makes sure that what goes live is what the person reviewed."""
    moves = deals.moves_in(context)
    request = pb.PublishRequest(
        workspace=context.workspace, draft_etag=context.text("etag"), comment=context.text("comment")
    )
    request.abandon_conversations = bool(context.text("abandon"))
    try:
        version = (await context.api.config.Publish(request)).version
    except errors.InvalidArgument as error:
        return await show_review(context, in_words(error))
    except (errors.Aborted, errors.FailedPrecondition) as error:
        return await show_review(context, error)
    told = await deals.move(context, moves)
    return context.done(" ".join([_("The version is published."), *told]), url("versions", version.number))


def in_words(error: errors.InvalidArgument) -> errors.InvalidArgument:
    """A file's faults are told in English, by their paths. The page lists them in the person's words."""
    if error.reason != "INVALID_FILE":
        return error
    return errors.InvalidArgument(_("Nothing was published, because of the faults below."), reason="NOT_PUBLISHABLE")


async def discard(context: RequestContext) -> Response:
    current, draft = await asyncio.gather(context.version(), context.draft())
    file = current.file if current.number else WorkspaceFile(workspace=context.workspace)
    try:
        if draft.file != file:
            request = pb.UpdateDraftRequest(workspace=context.workspace, file=file, etag=context.text("etag"))
            request.row_ids.update(current.row_ids)
            await context.api.config.UpdateDraft(request)
    except errors.Aborted as error:
        return await show_review(context, error)
    return context.done(_("The draft's changes were discarded"), "/team")


async def export(context: RequestContext) -> Response:
    number = context.number("version")
    file = (await context.version(number)).file if number else (await context.draft()).file
    text = await in_a_worker(context.workspace, dump_file, file)
    return download(text.encode(), f"{context.workspace}-v{number}.yaml" if number else f"{context.workspace}.yaml")


async def document(context: RequestContext) -> Response:
    request = pb.GetDocumentRequest(workspace=context.workspace, sha256=context.text("sha256"))
    return download((await context.api.config.GetDocument(request)).content, context.text("name"))


ROUTES = [
    get("/review", show_review),
    post("/review", publish),
    post("/discard", discard),
    get("/export", export),
    get("/documents/{sha256}", document),
]
