"""From the draft to a version and back: review, publish, compare, roll back and export."""

import asyncio

from starlette.responses import Response

from repasse.v1 import config_pb2 as pb
from repasse.v1.workspace_pb2 import WorkspaceFile

from ..client.files import dump_file
from ..runtime import errors
from .editor.changes import changes
from .editor.findings import review
from .editor.parts import parts_of
from .rendering import url
from .visits import Visit, download, get, go, post


async def show_review(visit: Visit, error: errors.RepasseError | None = None) -> Response:
    draft, current = await asyncio.gather(visit.draft(), visit.version())
    summary, findings = await review(visit, draft.file)
    return visit.page(
        "review.html",
        error,
        draft=draft,
        current=current,
        summary=summary,
        findings=findings,
        parts={part.path: part for part in parts_of(draft.file)},
        changes=await asyncio.to_thread(changes, current.file, draft.file, visit.t),
    )


async def publish(visit: Visit) -> Response:
    """The etag makes sure that what goes live is what the person reviewed."""
    request = pb.PublishRequest(workspace=visit.workspace, draft_etag=visit.text("etag"), comment=visit.text("comment"))
    try:
        version = (await visit.api.config.Publish(request)).version
    except (errors.Aborted, errors.InvalidArgument) as error:
        return await show_review(visit, error)
    return go(url("versions", version.number, done="published"))


async def discard(visit: Visit) -> Response:
    current = await visit.version()
    file = current.file if current.number else WorkspaceFile(workspace=visit.workspace)
    try:
        await visit.api.config.UpdateDraft(
            pb.UpdateDraftRequest(workspace=visit.workspace, file=file, etag=visit.text("etag"))
        )
    except errors.Aborted as error:
        return await show_review(visit, error)
    return go(url("team", done="discarded"))


async def show_version(visit: Visit) -> Response:
    request = pb.ListVersionsRequest(workspace=visit.workspace, page_token=visit.text("page"))
    listing, current = await asyncio.gather(visit.api.config.ListVersions(request), visit.version())
    version = await visit.version(number) if (number := visit.number("number")) else current
    base = visit.number("base") or max(version.number - 1, 0)
    old = (await visit.version(base)).file if base else WorkspaceFile()
    return visit.page(
        "versions.html",
        listing=listing,
        current=current,
        version=version,
        base=base,
        changes=await asyncio.to_thread(changes, old, version.file, visit.t),
    )


async def roll_back(visit: Visit) -> Response:
    request = pb.RollbackRequest(workspace=visit.workspace, version=visit.number("number"))
    version = (await visit.api.config.Rollback(request)).version
    return go(url("versions", version.number, done="rolled_back"))


async def export(visit: Visit) -> Response:
    number = visit.number("version")
    file = (await visit.version(number)).file if number else (await visit.draft()).file
    text = await asyncio.to_thread(dump_file, file)
    return download(text.encode(), f"{visit.workspace}-v{number}.yaml" if number else f"{visit.workspace}.yaml")


async def document(visit: Visit) -> Response:
    request = pb.GetDocumentRequest(workspace=visit.workspace, sha256=visit.text("sha256"))
    return download((await visit.api.config.GetDocument(request)).content, visit.text("name"))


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
