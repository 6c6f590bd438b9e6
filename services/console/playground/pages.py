"""The playground's page: a chat with the draft or a version, beside its contact, its clock and its trails."""

import asyncio
import time

from starlette.responses import Response

from repasse.v1.config_pb2 import ListVersionsRequest
from repasse.v1.router_pb2 import SkipTimeRequest
from repasse.v1.workspace_pb2 import FIELD_TYPE_FILE

from ...runtime.ids import new_id
from ...runtime.times import SECOND, timestamp
from ..badges import Badges
from ..contacts.details import details_of
from ..editor.findings import review
from ..endpoints import RequestContext, get, go, post
from ..inbox import media
from ..rendering import url
from ..scripted import where_scripted
from .chats import Chat, history_of, in_twin, messages_of, remember, remembered
from .contact import funnel_of, stage_of


async def show(context: RequestContext) -> Response:
    chat, last = Chat.of(context), remembered(context)
    if not chat.address:
        return _go_on(context, chat, last)
    file = (await context.version(chat.version)).file if chat.version else (await context.draft()).file
    root = min(file.agents, key=lambda root: root.id != chat.agent, default=None)
    chat = chat._replace(agent=root.id if root else "")
    (_, findings), current, versions, history = await asyncio.gather(
        review(context, file),
        context.version(),
        context.api.config.ListVersions(ListVersionsRequest(workspace=context.workspace)),
        history_of(context, chat),
    )
    funnel = funnel_of(file, chat)
    response = context.page(
        "playground/playground.html",
        here=chat,
        history=history,
        current=current,
        numbers=sorted({version.number for version in versions.versions} | {chat.version} - {0}, reverse=True),
        file=file,
        root=root,
        scripted=where_scripted(file, root),
        funnel=funnel,
        stage=stage_of(history.contact, funnel),
        details=[each for each in details_of(history.contact, file) if each.declared.type != FIELD_TYPE_FILE],
        clock=timestamp(int(time.time() * SECOND) + history.conversation.skipped.ToMicroseconds()),
        faults=[finding for finding in findings if finding.level == "fault"],
        badges=Badges(file, chat.agent),
        max_files=media.MAX_FILES,
        max_megabytes=media.MAX_MEGABYTES,
        url=_url,
    )
    # A colleague's chat, opened by its address, does not take the place of one's own.
    if last and last.address == chat.address:
        remember(context, chat, response)
    return response


def _go_on(context: RequestContext, asked: Chat, last: Chat | None) -> Response:
    """With the last chat, unless a new one or another team is asked for."""
    if last and not context.text("new") and asked.agent in ("", last.agent):
        return go((last._replace(version=asked.version) if context.request.query_params else last).url())
    chat = asked._replace(address=new_id("chat"), writes=False)
    remember(context, chat, response := go(chat.url()))
    return response


async def set_writing(context: RequestContext) -> Response:
    """A skip too short to move its clock tells the conversation at once: a follow-up may come before a message."""
    chat, twin = Chat.of(context), in_twin(context)
    if id_ := (await messages_of(twin, chat)).conversation.id:
        request = SkipTimeRequest(workspace=twin.workspace, conversation_id=id_, call_writing_tools=chat.writes)
        request.duration.nanos = 1
        await twin.api.router.SkipTime(request)
    return go(chat.url())


async def show_file(context: RequestContext) -> Response:
    return await media.show(in_twin(context))


def _url(*segments: object, **query: object) -> str:
    """For the messages' macros. The twin has files of its own."""
    return url("playground", *segments, **query) if segments[0] == "media" else url(*segments, **query)


ROUTES = [
    get("/playground", show),
    get("/playground/media/{media}", show_file),
    post("/playground/writing", set_writing),
]
