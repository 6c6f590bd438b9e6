"""What starts a turn in a chat, a message, a skip in time or a decision, and the turn's steps as they happen."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from starlette.responses import Response, StreamingResponse

from repasse.v1 import router_pb2 as pb
from repasse.v1.turn_pb2 import TrailStep
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime import errors
from ...runtime.ids import new_id
from ...runtime.times import SECOND, timestamp
from ...translation import _, ngettext
from ..badges import Badges
from ..endpoints import RequestContext, get, go, post
from ..inbox.media import uploaded
from ..problems import explain
from .chats import Chat, in_twin, messages_of
from .contact import prepare

_STORED_POLL_SECONDS = 0.05


async def send(context: RequestContext) -> Response:
    """An open page is answered once the message is stored, so the next can go at once, as a contact's would."""
    chat = Chat.of(context)
    if not context.in_place:
        return StreamingResponse(_whole_turn(context, chat), media_type="application/x-ndjson")
    await prepare(context, chat)
    await _store(context, await _request_of(context, chat))
    return go(chat.url() + "#text")


async def _request_of(context: RequestContext, chat: Chat) -> pb.SendMessageRequest:
    twin = in_twin(context)
    return pb.SendMessageRequest(
        workspace=twin.workspace,
        agent_id=chat.agent,
        contact=pb.Sender(address=chat.address, name=context.person),
        text=context.text("text"),
        attachments=await uploaded(twin),
        request_id=(context.in_place and context.text("request_id")) or new_id("req"),
        show_prompts=True,
        call_writing_tools=chat.writes,
    )


async def _store(context: RequestContext, request: pb.SendMessageRequest) -> None:
    """The turn goes on without the call. `EnqueueMessage` would have it wait out an outage in silence."""
    call = asyncio.ensure_future(context.api.router.SendMessage(request))
    try:
        while not (await asyncio.wait([call], timeout=_STORED_POLL_SECONDS))[0]:
            with suppress(errors.NotFound):
                await context.api.router.GetTurn(
                    pb.GetTurnRequest(workspace=request.workspace, request_id=request.request_id)
                )
                return
        call.result()
    finally:
        call.cancel()


async def _whole_turn(context: RequestContext, chat: Chat) -> AsyncGenerator[str, None]:
    """A line of JSON for each step, with its HTML, and then one that says `done` or has the `problem`."""
    try:
        file = await prepare(context, chat)
        async with aclosing(_steps(context, await _request_of(context, chat), file)) as steps:
            async for step in steps:
                yield json.dumps({"step": step}) + "\n"
        yield json.dumps({"done": True}) + "\n"
    except errors.RepasseError as error:
        yield json.dumps({"problem": explain(error)}) + "\n"


async def follow(context: RequestContext) -> Response:
    """A stored message's steps, as server-sent events. Repeating its request runs nothing, and gives them all."""
    chat, twin = Chat.of(context), in_twin(context)
    history, version = await asyncio.gather(messages_of(twin, chat), twin.version())

    async def events() -> AsyncGenerator[str, None]:
        for message in history.messages:
            if message.id == context.text("message") and message.author == pb.AUTHOR_CONTACT:
                repeat = pb.SendMessageRequest(
                    workspace=twin.workspace,
                    agent_id=chat.agent,
                    contact=pb.Sender(address=chat.address),
                    text=message.text,
                    attachments=message.attachments,
                    request_id=message.request_id,
                )
                # The browser comes back to a stream that ends early.
                with suppress(errors.RepasseError):
                    async with aclosing(_steps(context, repeat, version.file)) as steps:
                        async for step in steps:
                            yield f"data: {json.dumps(step)}\n\n"
                    yield "event: done\ndata:\n\n"

    stream = await context.closing.enter_async_context(aclosing(events()))
    return StreamingResponse(stream, media_type="text/event-stream", headers={"x-accel-buffering": "no"})


async def _steps(
    context: RequestContext, request: pb.SendMessageRequest, file: WorkspaceFile
) -> AsyncGenerator[str, None]:
    badges = Badges(file, request.agent_id)
    stream = context.api.stream(
        request.workspace,
        request.text,
        contact=request.contact,
        agent_id=request.agent_id,
        attachments=request.attachments,
        request_id=request.request_id,
        show_prompts=True,
        call_writing_tools=request.call_writing_tools,
    )
    async with aclosing(stream) as events:
        async for event in events:
            if isinstance(event, TrailStep):
                yield context.render("step.html", step=event, badges=badges)


async def skip(context: RequestContext) -> Response:
    """The form names the time to stop at, so that sending it twice skips once."""
    chat, until = Chat.of(context), context.text("until")
    if not (until.isascii() and until.isdigit() and len(until) <= 10):
        raise errors.InvalidArgument("until: must be a time in seconds")
    await prepare(context, chat)
    request = pb.SkipTimeRequest(
        workspace=in_twin(context).workspace,
        conversation_id=context.text("conversation"),
        end_time=timestamp(int(until) * SECOND),
        call_writing_tools=chat.writes,
    )
    try:
        skipped = await context.api.router.SkipTime(request)
    except errors.FailedPrecondition as error:
        if error.reason != "TIME_HAS_PASSED":
            raise
        return go(chat.url())
    if count := len(skipped.turns):
        return context.done(ngettext("%(num)s follow-up fell due", "%(num)s follow-ups fell due", count), chat.url())
    return context.done(_("No follow-up fell due"), chat.url())


async def decide(context: RequestContext) -> Response:
    await prepare(context, chat := Chat.of(context))
    await context.api.decide(
        in_twin(context).workspace, context.text("approval"), approve=context.text("approve") == "true"
    )
    return go(chat.url() + "#text")


ROUTES = [
    post("/playground", send),
    get("/playground/steps", follow),
    post("/playground/skip", skip),
    post("/playground/approval", decide),
]
