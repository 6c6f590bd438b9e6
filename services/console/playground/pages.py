"""The playground: a chat with the draft or a version, in the sandbox twin, beside the live trail.

A chat is a contact in the sandbox, whose address stands in the page's URL. The console keeps nothing of it.
"""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any

from starlette.responses import Response, StreamingResponse

from repasse.v1 import router_pb2 as pb
from repasse.v1.config_pb2 import ListVersionsRequest, PublishSandboxRequest
from repasse.v1.crm_pb2 import GetContactRequest
from repasse.v1.turn_pb2 import TrailStep

from ...runtime import errors
from ...runtime.ids import new_id
from ...runtime.workspaces import sandbox_of
from ..badges import Badges
from ..editor.findings import review
from ..endpoints import RequestContext, get, go, post
from ..problems import explain
from ..rendering import url

_MESSAGES = 200
_TRAILS = 10


async def show(context: RequestContext) -> Response:
    number = context.number("version")
    if not context.text("chat"):
        return go(url("playground", version=number, agent=context.text("agent"), chat=new_id("chat")))
    file = (await context.version(number)).file if number else (await context.draft()).file
    root = min(file.agents, key=lambda root: root.id != context.text("agent"), default=None)
    (_, findings), current, versions, chat = await asyncio.gather(
        review(context, file),
        context.version(),
        context.api.config.ListVersions(ListVersionsRequest(workspace=context.workspace)),
        _chat(context),
    )
    return context.page(
        "playground/playground.html",
        current=current,
        number=number,
        numbers=sorted({version.number for version in versions.versions} | {number} - {0}, reverse=True),
        file=file,
        root=root,
        faults=[finding for finding in findings if finding.level == "fault"],
        badges=Badges(file, root.id if root else ""),
        **chat,
    )


async def send(context: RequestContext) -> Response:
    return StreamingResponse(_events(context, context.number("version")), media_type="application/x-ndjson")


async def _events(context: RequestContext, number: int) -> AsyncIterator[str]:
    """A line of JSON for each step, with its HTML, and then one that says `done` or has the `problem`."""
    try:
        # Before every message, as the twin is shared: someone else may have tried another version in it.
        twin = await context.api.config.PublishSandbox(
            PublishSandboxRequest(workspace=context.workspace, version=number)
        )
        badges = Badges(twin.version.file, context.text("agent"))
        sender = pb.Sender(address=context.text("chat"), name=context.person)
        stream = context.api.stream(
            twin.sandbox, context.text("text"), contact=sender, agent_id=context.text("agent"), show_prompts=True
        )
        async with aclosing(stream) as events:
            async for event in events:
                if isinstance(event, TrailStep):
                    yield json.dumps({"step": context.render("step.html", step=event, badges=badges)}) + "\n"
        yield json.dumps({"done": True}) + "\n"
    except errors.RepasseError as error:
        yield json.dumps({"problem": explain(error)}) + "\n"


async def _chat(context: RequestContext) -> dict[str, Any]:
    router, sandbox, address = context.api.router, sandbox_of(context.workspace), context.text("chat")
    chat: dict[str, Any] = {"contact": None, "paused": False, "messages": [], "turns": []}
    try:
        listing = await router.ListConversations(pb.ListConversationsRequest(workspace=sandbox, address=address))
    except errors.NotFound:
        return chat
    if not listing.conversations:
        return chat
    conversation = listing.conversations[0]
    request = pb.ListMessagesRequest(
        workspace=sandbox, conversation_id=conversation.id, newest_first=True, page_size=_MESSAGES
    )
    messages = (await router.ListMessages(request)).messages[::-1]
    asked = [message for message in messages if message.author == pb.AUTHOR_CONTACT][-_TRAILS:]
    answers = await asyncio.gather(
        *(router.GetTurn(pb.GetTurnRequest(workspace=sandbox, request_id=message.request_id)) for message in asked)
    )
    return {
        "contact": (await context.api.crm.GetContact(GetContactRequest(workspace=sandbox, address=address))).contact,
        "paused": conversation.paused,
        "messages": messages,
        "turns": [(message, answer.turn) for message, answer in zip(asked, answers, strict=True)],
    }


ROUTES = [get("/playground", show), post("/playground", send)]
