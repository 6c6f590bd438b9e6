"""The inbox: conversations, who wrote each reply and why, and a person taking over and handing back."""

import asyncio

from starlette.responses import Response

from repasse.v1 import router_pb2 as pb

from ...runtime import errors
from ..badges import Badges
from ..endpoints import RequestContext, get, post
from ..people import contacts_by_id


async def show(context: RequestContext, error: errors.RepasseError | None = None) -> Response:
    team, listing, opened = await asyncio.gather(context.team(), _listing(context), _opened(context))
    conversation, history = opened or (None, None)
    turn = None
    if context.text("turn"):
        turn = (
            await context.api.router.GetTurn(pb.GetTurnRequest(workspace=context.workspace, id=context.text("turn")))
        ).turn
    shown = [*listing.conversations, *([conversation] if conversation else [])]
    return context.page(
        "inbox/inbox.html",
        error,
        listing=listing,
        conversation=conversation,
        history=history,
        turn=turn,
        people=await contacts_by_id(context, (each.contact_id for each in shown)),
        badges=Badges(team, conversation.agent_id if conversation else ""),
    )


async def act(context: RequestContext) -> Response:
    router, workspace, conversation = context.api.router, context.workspace, context.text("conversation")
    match context.text("action"):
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
                text=context.text("text"),
                request_id=context.text("request_id"),
                author=context.person,
                pause=True,
                deliver=True,
            )
            await router.RecordMessage(request)
    return context.go_back("/inbox")


async def _listing(context: RequestContext) -> pb.ListConversationsResponse:
    if not context.wants("conversations"):
        return pb.ListConversationsResponse()
    request = pb.ListConversationsRequest(
        workspace=context.workspace,
        page_token=context.text("page"),
        address=context.text("address").strip(),
        paused_only=bool(context.text("paused")),
    )
    try:
        return await context.api.router.ListConversations(request)
    except errors.NotFound:
        return pb.ListConversationsResponse()


async def _opened(context: RequestContext) -> tuple[pb.Conversation, pb.ListMessagesResponse] | None:
    if not (conversation := context.text("conversation")):
        return None
    request = pb.ListMessagesRequest(
        workspace=context.workspace, conversation_id=conversation, newest_first=True, page_token=context.text("before")
    )
    found, history = await asyncio.gather(
        context.api.router.GetConversation(
            pb.GetConversationRequest(workspace=context.workspace, conversation_id=conversation)
        ),
        context.api.router.ListMessages(request),
    )
    return found.conversation, history


ROUTES = [get("/inbox", show), get("/inbox/{conversation}", show), post("/inbox/{conversation}", act, redraw=show)]
