"""The list of what went wrong, and a flag's page: what led to it, adding the answer, and resolving it."""

import asyncio
from http import HTTPStatus

from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, Response

from repasse.v1 import flags_pb2 as pb
from repasse.v1.config_pb2 import Draft, Version
from repasse.v1.replay_pb2 import ExplainTurnRequest
from repasse.v1.turn_pb2 import Turn
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime import errors
from ...team import limits
from ...team.agents import is_llm
from ...team.rows import with_ids
from ...translation import _, number
from ..editor.drafts import change_draft
from ..editor.parts import Part, paired_parts, parts_of
from ..endpoints import RequestContext, get, post
from ..rendering import url
from . import answers, documents

_KINDS = {"unanswered": pb.FLAG_KIND_UNANSWERED, "reply": pb.FLAG_KIND_REPLY, "held": pb.FLAG_KIND_HELD}
_PAGE_SIZE = 25


async def show_list(context: RequestContext) -> Response:
    request = pb.ListFlagsRequest(
        workspace=context.workspace,
        kind=_KINDS.get(context.text("view"), pb.FLAG_KIND_UNSPECIFIED),
        resolved=context.text("view") == "resolved",
        page_size=_PAGE_SIZE,
        page_token=context.text("page"),
    )
    draft, live = await asyncio.gather(context.draft(), context.version()) if context.wants() else (Draft(), Version())
    found = await context.api.router.ListFlags(request)
    return context.page("improve/flags.html", file=draft.file, is_edited=draft.file != live.file, found=found)


async def show(context: RequestContext, conflict: documents.Conflict | None = None) -> Response:
    file = with_ids(await context.draft())
    flag, turn = await _flag_and_turn(context)
    found = dict.fromkeys((one.knowledge, one.document) for step in turn.trail for one in step.knowledge_search.sources)
    held = {(base.name, document.path) for base in file.knowledge for document in base.documents}
    wordings = [flag.question, *flag.like_questions]
    page = context.render(
        "improve/flag.html",
        flag=flag,
        turn=turn,
        file=file,
        agent=_successor(await _agent_that_spoke(context, flag, turn), file) or _agent_of(file, flag, turn),
        answered=await answers.find(context, file.knowledge, wordings) if context.wants() and not conflict else None,
        sources=[source for source in found if source in held],
        conflict=conflict,
        new_base=answers.default_name(),
        max_question=answers.MAX_QUESTION,
    )
    return HTMLResponse(page, HTTPStatus.CONFLICT if conflict else HTTPStatus.OK)


async def add_answer(context: RequestContext) -> Response:
    question, answer = " ".join(context.text("question").split()), context.text("answer").strip()
    if not (0 < len(question) <= answers.MAX_QUESTION and 0 < len(answer) <= limits.NOTE):
        why = _(
            "Write a question of up to %(question)s characters, and an answer of up to %(answer)s.",
            question=answers.MAX_QUESTION,
            answer=number(limits.NOTE),
        )
        raise errors.InvalidArgument(why, reason="NOT_AN_ANSWER")
    flag, turn = await _flag_and_turn(context)
    spoke = await _agent_that_spoke(context, flag, turn)

    async def add(file: WorkspaceFile) -> str:
        name = context.text("base") or answers.default_name()
        if not context.text("base") and all(base.name != name for base in file.knowledge):
            file.knowledge.add(name=name)
        await answers.add(context, documents.base_named(file, name), question, answer, context.text("replaces"))
        if (agent := _successor(spoke, file) or _agent_of(file, flag, turn)) and name not in agent.message.knowledge:
            agent.message.knowledge.append(name)
        return name

    try:
        _draft, name = await change_draft(context, add)
    except documents.Conflict as conflict:
        return await show(context, conflict)
    return context.done(_("The answer is in the draft"), url("improve", "knowledge", name, q=question, flag=flag.id))


async def resolve(context: RequestContext) -> Response:
    request = pb.ResolveFlagRequest(workspace=context.workspace, id=context.text("flag"))
    try:
        request.seen_create_time.FromJsonString(context.text("seen"))
    except ValueError:
        raise HTTPException(HTTPStatus.BAD_REQUEST) from None
    await context.api.router.ResolveFlag(request)
    return context.done(_("Resolved"), "/improve")


async def _flag_and_turn(context: RequestContext) -> tuple[pb.Flag, Turn]:
    router, workspace = context.api.router, context.workspace
    flag = (await router.GetFlag(pb.GetFlagRequest(workspace=workspace, id=context.text("flag")))).flag
    return flag, (await router.ExplainTurn(ExplainTurnRequest(workspace=workspace, turn_id=flag.turn_id))).turn


async def _agent_that_spoke(context: RequestContext, flag: pb.Flag, turn: Turn) -> Part | None:
    """As it was in the turn's version, while that is kept."""
    try:
        return _agent_of(with_ids(await context.version(turn.version)), flag, turn)
    except errors.NotFound:
        return None


def _successor(agent: Part | None, file: WorkspaceFile) -> Part | None:
    """What it has become in the file, under whatever name."""
    pairs = paired_parts(agent.file, file) if agent else ()
    return next(
        (now for was, now in pairs if agent and was and now and was.path == agent.path and is_llm(now.message)), None
    )


def _agent_of(file: WorkspaceFile, flag: pb.Flag, turn: Turn) -> Part | None:
    """Two teams may each have one of that name, so it goes by its path while the trail is kept."""
    paths = {step.agent_path for step in turn.trail}
    agents = (part for part in parts_of(file) if part.kind == "agents" and is_llm(part.message))
    named = [part for part in agents if part.message.name == flag.agent]
    if len(named) > 1:
        named = [part for part in named if "/".join(part.names) in paths]
    return named[0] if len(named) == 1 else None


ROUTES = [
    get("/improve", show_list),
    get("/improve/flags/{flag}", show),
    post("/improve/flags/{flag}/answer", add_answer),
    post("/improve/flags/{flag}/resolve", resolve),
]
