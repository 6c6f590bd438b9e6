"""From the draft to a version and back: review, publish, compare, roll back and export."""

import asyncio
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from starlette.responses import Response

from repasse.v1 import config_pb2 as pb
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...client.files import dump_file
from ...runtime import errors
from ...runtime.workers.pool import OverLimit, Workers
from ..endpoints import RequestContext, download, get, go, post
from ..rendering import url
from .changes import changes
from .findings import review
from .parts import parts_of

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

MOST_SECONDS = 20.0
_WORKERS = Workers("files to compare or export", places=2, megabytes=512, most_waiting=16)


async def show_review(context: RequestContext, error: errors.RepasseError | None = None) -> Response:
    draft, current = await asyncio.gather(context.draft(), context.version())
    summary, findings = await review(context, draft.file)
    return context.page(
        "editor/review.html",
        error,
        draft=draft,
        current=current,
        summary=summary,
        findings=findings,
        parts={part.path: part for part in parts_of(draft.file)},
        changes=await _in_a_worker(context, changes, current.file, draft.file, context.language),
    )


async def publish(context: RequestContext) -> Response:
    """The etag makes sure that what goes live is what the person reviewed."""
    request = pb.PublishRequest(
        workspace=context.workspace, draft_etag=context.text("etag"), comment=context.text("comment")
    )
    try:
        version = (await context.api.config.Publish(request)).version
    except (errors.Aborted, errors.InvalidArgument) as error:
        return await show_review(context, error)
    return go(url("versions", version.number, done="published"))


async def discard(context: RequestContext) -> Response:
    current = await context.version()
    file = current.file if current.number else WorkspaceFile(workspace=context.workspace)
    try:
        await context.api.config.UpdateDraft(
            pb.UpdateDraftRequest(workspace=context.workspace, file=file, etag=context.text("etag"))
        )
    except errors.Aborted as error:
        return await show_review(context, error)
    return go(url("team", done="discarded"))


async def show_version(context: RequestContext) -> Response:
    request = pb.ListVersionsRequest(workspace=context.workspace, page_token=context.text("page"))
    listing, current = await asyncio.gather(context.api.config.ListVersions(request), context.version())
    version = await context.version(number) if (number := context.number("number")) else current
    base = context.number("base") or max(version.number - 1, 0)
    old = (await context.version(base)).file if base else WorkspaceFile()
    return context.page(
        "editor/versions.html",
        listing=listing,
        current=current,
        version=version,
        base=base,
        changes=await _in_a_worker(context, changes, old, version.file, context.language),
    )


async def roll_back(context: RequestContext) -> Response:
    request = pb.RollbackRequest(workspace=context.workspace, version=context.number("number"))
    version = (await context.api.config.Rollback(request)).version
    return go(url("versions", version.number, done="rolled_back"))


async def export(context: RequestContext) -> Response:
    number = context.number("version")
    file = (await context.version(number)).file if number else (await context.draft()).file
    text = await _in_a_worker(context, dump_file, file)
    return download(text.encode(), f"{context.workspace}-v{number}.yaml" if number else f"{context.workspace}.yaml")


async def document(context: RequestContext) -> Response:
    request = pb.GetDocumentRequest(workspace=context.workspace, sha256=context.text("sha256"))
    return download((await context.api.config.GetDocument(request)).content, context.text("name"))


async def _in_a_worker(
    context: RequestContext, function: Callable[[*Arguments], Result], *arguments: *Arguments
) -> Result:
    """A file's author chooses what it costs to compare and to write."""
    try:
        return await _WORKERS.run(context.workspace, MOST_SECONDS, function, *arguments)
    except OverLimit as why:
        raise errors.FailedPrecondition(f"comparing or exporting the file {why}; make it smaller") from None


ROUTES = [
    get("/review", show_review),
    post("/review", publish),
    post("/discard", discard),
    get("/versions", show_version),
    get("/versions/{number}", show_version),
    post("/versions/{number}", roll_back),
    get("/export", export),
    get("/documents/{sha256}", document),
]
