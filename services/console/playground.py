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

from ..runtime import errors
from ..runtime.ids import new_id
from ..runtime.workspaces import sandbox_of
from .badges import Badges
from .editor.findings import review
from .rendering import url
from .visits import Visit, get, go, post

_MESSAGES = 200
_TRAILS = 10


async def show(visit: Visit) -> Response:
    number = visit.number("version")
    if not visit.text("chat"):
        return go(url("playground", version=number, agent=visit.text("agent"), chat=new_id("chat")))
    file = (await visit.version(number)).file if number else (await visit.draft()).file
    root = min(file.agents, key=lambda root: root.id != visit.text("agent"), default=None)
    (_, findings), current, versions, chat = await asyncio.gather(
        review(visit, file),
        visit.version(),
        visit.api.config.ListVersions(ListVersionsRequest(workspace=visit.workspace)),
        _chat(visit),
    )
    return visit.page(
        "playground.html",
        current=current,
        number=number,
        numbers=sorted({version.number for version in versions.versions} | {number} - {0}, reverse=True),
        file=file,
        root=root,
        faults=[finding for finding in findings if finding.level == "fault"],
        badges=Badges(file, root.id if root else ""),
        **chat,
    )


async def send(visit: Visit) -> Response:
    return StreamingResponse(_events(visit, visit.number("version")), media_type="application/x-ndjson")


async def _events(visit: Visit, number: int) -> AsyncIterator[str]:
    """A line of JSON for each step, with its HTML, and then one that says `done` or has the `problem`."""
    try:
        # Before every message, as the twin is shared: someone else may have tried another version in it.
        twin = await visit.api.config.PublishSandbox(PublishSandboxRequest(workspace=visit.workspace, version=number))
        badges = Badges(twin.version.file, visit.text("agent"))
        sender = pb.Sender(address=visit.text("chat"), name=visit.session.person)
        stream = visit.api.stream(twin.sandbox, visit.text("text"), contact=sender, agent_id=visit.text("agent"))
        async with aclosing(stream) as events:
            async for event in events:
                if isinstance(event, TrailStep):
                    yield json.dumps({"step": visit.render("step.html", step=event, badges=badges)}) + "\n"
        yield json.dumps({"done": True}) + "\n"
    except errors.RepasseError as error:
        yield json.dumps({"problem": visit.explain(error)}) + "\n"


async def _chat(visit: Visit) -> dict[str, Any]:
    router, sandbox, address = visit.api.router, sandbox_of(visit.workspace), visit.text("chat")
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
        "contact": (await visit.api.crm.GetContact(GetContactRequest(workspace=sandbox, address=address))).contact,
        "paused": conversation.paused,
        "messages": messages,
        "turns": [(message, answer.turn) for message, answer in zip(asked, answers, strict=True)],
    }


ROUTES = [get("/playground", show), post("/playground", send)]
