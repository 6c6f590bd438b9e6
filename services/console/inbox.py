"""The inbox: conversations, who wrote each reply and why, and a person taking over and handing back."""

import asyncio

from starlette.responses import Response

from repasse.v1 import router_pb2 as pb

from ..runtime import errors
from . import contacts
from .badges import Badges
from .visits import Visit, get, post


async def show(visit: Visit, error: errors.RepasseError | None = None) -> Response:
    current, listing, opened = await asyncio.gather(visit.version(), _listing(visit), _opened(visit))
    conversation, history = opened or (None, None)
    turn = None
    if visit.text("turn"):
        turn = (
            await visit.api.router.GetTurn(pb.GetTurnRequest(workspace=visit.workspace, id=visit.text("turn")))
        ).turn
    shown = [*listing.conversations, *([conversation] if conversation else [])]
    return visit.page(
        "inbox.html",
        error,
        current=current,
        listing=listing,
        conversation=conversation,
        history=history,
        turn=turn,
        people=await contacts.by_id(visit, (each.contact_id for each in shown)),
        badges=Badges(current.file, conversation.agent_id if conversation else ""),
    )


async def act(visit: Visit) -> Response:
    router, workspace, conversation = visit.api.router, visit.workspace, visit.text("conversation")
    try:
        match visit.text("action"):
            case "take_over":
                await router.PauseConversation(
                    pb.PauseConversationRequest(workspace=workspace, conversation_id=conversation)
                )
            case "hand_back":
                await router.ResumeConversation(
                    pb.ResumeConversationRequest(workspace=workspace, conversation_id=conversation)
                )
            case _:
                # Replying takes over too, or the person and the AI would both answer.
                request = pb.RecordMessageRequest(
                    workspace=workspace,
                    conversation_id=conversation,
                    text=visit.text("text"),
                    request_id=visit.text("request_id"),
                    author=visit.session.person,
                    pause=True,
                    deliver=True,
                )
                await router.RecordMessage(request)
    except errors.RepasseError as error:
        return await show(visit, error)
    return visit.go_back("/inbox")


async def _listing(visit: Visit) -> pb.ListConversationsResponse:
    request = pb.ListConversationsRequest(
        workspace=visit.workspace,
        page_token=visit.text("page"),
        address=visit.text("address").strip(),
        paused_only=bool(visit.text("paused")),
    )
    try:
        return await visit.api.router.ListConversations(request)
    except errors.NotFound:
        return pb.ListConversationsResponse()


async def _opened(visit: Visit) -> tuple[pb.Conversation, pb.ListMessagesResponse] | None:
    if not (conversation := visit.text("conversation")):
        return None
    request = pb.ListMessagesRequest(
        workspace=visit.workspace, conversation_id=conversation, newest_first=True, page_token=visit.text("before")
    )
    found, history = await asyncio.gather(
        visit.api.router.GetConversation(
            pb.GetConversationRequest(workspace=visit.workspace, conversation_id=conversation)
        ),
        visit.api.router.ListMessages(request),
    )
    return found.conversation, history


ROUTES = [get("/inbox", show), get("/inbox/{conversation}", show), post("/inbox/{conversation}", act)]
