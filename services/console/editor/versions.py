"""The published versions: what each changed, and going back to one."""

import asyncio

from starlette.responses import Response

from repasse.v1 import config_pb2 as pb
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime import errors
from ...team.rows import ids_for, ids_in, with_ids
from ...translation import _
from ..endpoints import RequestContext, get, post
from ..rendering import url
from . import deals, drafts
from .comparing import compare
from .findings import review
from .merging import MINE, merge
from .publishing import in_words
from .questions import questions
from .workers import in_a_worker


async def show(context: RequestContext) -> Response:
    request = pb.ListVersionsRequest(workspace=context.workspace, page_token=context.text("page"))
    listing, current = await asyncio.gather(context.api.config.ListVersions(request), context.version())
    version = await context.version(number) if (number := context.number("number")) else current
    base = context.number("base") or max(version.number - 1, 0)
    try:
        old = with_ids(await context.version(base)) if base else WorkspaceFile()
    except errors.NotFound:
        if context.number("base"):
            raise
        # The oldest version that is kept has none before it.
        base, old = 0, WorkspaceFile()
    file = with_ids(version)
    stranded = await deals.stranded_in(context, old, file) if version.number == current.number else []
    return context.page(
        "editor/versions.html",
        listing=listing,
        current=current,
        version=version,
        base=base,
        stranded=stranded,
        changes=await compare(context, old, file),
    )


async def move_deals(context: RequestContext) -> Response:
    told = await deals.move(context, deals.moves_in(context))
    return context.done(" ".join(told) or _("No deal was moved."), "/versions")


async def show_rollback(context: RequestContext, error: errors.RepasseError | None = None) -> Response:
    """What going back would do to the live team, to the draft and to deals."""
    version, current, draft = await asyncio.gather(
        context.version(context.number("number")), context.version(), context.draft()
    )
    live, edited = with_ids(current), with_ids(draft)
    file = await in_a_worker(context.workspace, _as_restored, version, current)
    _summary, findings = await review(context, file)
    base, restored = await _known_as_in(context, draft, live, file)
    merged = await in_a_worker(context.workspace, merge, base, restored, edited)
    return context.page(
        "editor/rollback.html",
        error,
        version=version,
        current=current,
        draft=draft,
        file=file,
        faults=[finding for finding in findings if finding.level == "fault"],
        stranded=await deals.stranded_in(context, live, file),
        changes=await compare(context, live, file),
        edits=await compare(context, live, edited),
        overruled=questions(merged.conflicts, restored, edited),
    )


async def roll_back(context: RequestContext) -> Response:
    """The draft goes back too, or the next publishing would bring back what was undone."""
    moves, (current, draft) = deals.moves_in(context), await asyncio.gather(context.version(), context.draft())
    seen = await context.version(context.number("current"))
    is_repeated = (current.number, current.source) == (seen.number + 1, pb.VERSION_SOURCE_ROLLBACK)
    if not is_repeated and (current.number != seen.number or _has_unseen_edits(context, draft, current)):
        why = _("The draft or the live version has changes that you have not seen. Read them, then confirm.")
        return await show_rollback(context, errors.Aborted(why, reason="CONFLICT"))
    try:
        request = pb.RollbackRequest(workspace=context.workspace, version=context.number("number"))
        version = (await context.api.config.Rollback(request)).version
    except errors.InvalidArgument as error:
        return await show_rollback(context, in_words(error))
    discards = context.text("edits") == "discard" and draft.etag == context.text("etag")
    base, restored = await _known_as_in(context, draft, with_ids(draft if discards else seen), with_ids(version))
    await drafts.save(context, base, restored, MINE)
    told = await deals.move(context, moves)
    return context.done(" ".join([_("The earlier version is live again."), *told]), url("versions", version.number))


async def _known_as_in(context: RequestContext, draft: pb.Draft, *files: WorkspaceFile) -> list[WorkspaceFile]:
    """A row that was removed and added again has a new id in the draft, and must not come back beside itself."""
    return [await in_a_worker(context.workspace, _following, file, draft) for file in files]


def _following(file: WorkspaceFile, earlier: pb.Draft | pb.Version) -> WorkspaceFile:
    return with_ids(pb.Version(file=file, row_ids=ids_for(file, ids_in(file), earlier)))


def _has_unseen_edits(context: RequestContext, draft: pb.Draft, current: pb.Version) -> bool:
    return draft.file != current.file and draft.etag != context.text("etag")


def _as_restored(earlier: pb.Version, current: pb.Version) -> WorkspaceFile:
    """A rollback keeps the live connections and webhooks."""
    file, live = with_ids(earlier), with_ids(current)
    for kept in ("connections", "webhooks"):
        del getattr(file, kept)[:]
        getattr(file, kept).extend(getattr(live, kept))
    for connection in file.connections:
        if not connection.agent and len(file.agents) > 1:
            connection.agent = live.agents[0].id
    return _following(file, current)


ROUTES = [
    get("/versions", show),
    get("/versions/{number}", show),
    get("/versions/{number}/rollback", show_rollback),
    post("/versions/{number}", roll_back),
    post("/stranded-deals", move_deals),
]
