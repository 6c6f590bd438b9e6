"""What a person does with a conversation. Each action states its result, so that repeating it is harmless."""

from contextlib import suppress
from datetime import datetime, timedelta
from http import HTTPStatus

from starlette.responses import Response

from repasse.v1 import router_pb2 as pb

from ...runtime import errors
from ...translation import _
from ..endpoints import RequestContext, post
from ..formats import now_in
from .media import uploaded
from .pages import show

_FURTHEST = timedelta(days=730)


async def act(context: RequestContext) -> Response:
    return await _ACTIONS.get(context.text("action"), _reply)(context)


async def _reply(context: RequestContext) -> Response:
    """Replying takes over too, or the person and the AI would both answer."""
    request = pb.RecordMessageRequest(
        workspace=context.workspace,
        conversation_id=context.text("conversation"),
        text=context.text("text"),
        attachments=await uploaded(context),
        request_id=context.text("request_id"),
        author=context.person,
        pause=True,
        deliver=True,
    )
    await context.api.router.RecordMessage(request)
    if context.person:
        # The reply has gone, whoever has the conversation.
        with suppress(errors.RepasseError):
            await _give(context, context.person, only_if_unassigned=True)
    return context.go_back("/inbox")


async def _claim(context: RequestContext) -> Response:
    """Of several who claim at once, only the winner pauses the AI."""
    try:
        await _give(context, context.person, only_if_unassigned=True)
    except errors.FailedPrecondition:
        request = pb.GetConversationRequest(workspace=context.workspace, conversation_id=context.text("conversation"))
        if winner := (await context.api.router.GetConversation(request)).conversation.assignee:
            lost = _("%(name)s took this conversation first.", name=winner)
            raise errors.FailedPrecondition(lost, reason="CLAIM_LOST") from None
        raise
    return await _take_over(context)


async def _take_over(context: RequestContext) -> Response:
    request = pb.PauseConversationRequest(workspace=context.workspace, conversation_id=context.text("conversation"))
    await context.api.router.PauseConversation(request)
    return context.go_back("/inbox")


async def _hand_back(context: RequestContext) -> Response:
    request = pb.ResumeConversationRequest(
        workspace=context.workspace, conversation_id=context.text("conversation"), answer_waiting=True
    )
    await _let_go(context, (await context.api.router.ResumeConversation(request)).conversation)
    return context.go_back("/inbox")


async def _assign(context: RequestContext) -> Response:
    await _give(context, name := context.text("assignee"))
    return context.done(_("%(name)s has it now", name=name) if name else _("Nobody has it now"), "/inbox")


async def _finish(context: RequestContext) -> Response:
    conversation = await _mark(context, done=True)
    await _let_go(context, conversation)
    paused = _("Marked as done. The AI stays paused in this conversation")
    return context.done(paused if conversation.paused else _("Marked as done"), "/inbox")


async def _mark_read(context: RequestContext) -> Response:
    """A script asks for it when the conversation is in sight, and the event that follows draws it."""
    await _mark(context, unread=False)
    return Response(status_code=HTTPStatus.NO_CONTENT)


async def _mark_unread(context: RequestContext) -> Response:
    await _mark(context, unread=True)
    return context.go_back("/inbox")


async def _schedule(context: RequestContext) -> Response:
    request = pb.ScheduleFollowUpRequest(
        workspace=context.workspace,
        conversation_id=context.text("conversation"),
        instruction=context.text("instruction"),
        request_id=context.text("request_id"),
    )
    request.due_time.FromDatetime(_due(context))
    await context.api.router.ScheduleFollowUp(request)
    return context.done(_("Follow-up scheduled"), "/inbox")


def _due(context: RequestContext) -> datetime:
    """As typed, in the workspace's time zone."""
    now = now_in(context.outline)
    with suppress(ValueError):
        due = datetime.fromisoformat(context.text("due")).replace(tzinfo=now.tzinfo)
        if now < due < now + _FURTHEST:
            return due
    raise errors.InvalidArgument(_("Choose a day and an hour in the next two years."), reason="DUE_TIME_REFUSED")


async def _cancel(context: RequestContext) -> Response:
    request = pb.CancelFollowUpRequest(
        workspace=context.workspace, conversation_id=context.text("conversation"), id=context.text("follow_up")
    )
    await context.api.router.CancelFollowUp(request)
    return context.done(_("Follow-up cancelled"), "/inbox")


async def _give(context: RequestContext, name: str, *, only_if_unassigned: bool = False) -> None:
    request = pb.AssignConversationRequest(
        workspace=context.workspace,
        conversation_id=context.text("conversation"),
        assignee=name,
        only_if_unassigned=only_if_unassigned,
    )
    await context.api.router.AssignConversation(request)


async def _let_go(context: RequestContext, conversation: pb.Conversation) -> None:
    """It leaves the person's own list. A colleague's stays theirs."""
    if conversation.assignee and conversation.assignee == context.person:
        await _give(context, "")


async def _mark(context: RequestContext, *, done: bool = False, unread: bool | None = None) -> pb.Conversation:
    request = pb.MarkConversationRequest(
        workspace=context.workspace, conversation_id=context.text("conversation"), done=done, unread=unread
    )
    return (await context.api.router.MarkConversation(request)).conversation


_ACTIONS = {
    "claim": _claim,
    "take_over": _take_over,
    "hand_back": _hand_back,
    "assign": _assign,
    "done": _finish,
    "read": _mark_read,
    "unread": _mark_unread,
    "schedule": _schedule,
    "cancel": _cancel,
}
ROUTES = [post("/inbox/{conversation}", act, redraw=show)]
