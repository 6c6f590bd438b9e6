"""What a person does with a conversation. Each action states its result, so that repeating it is harmless."""

from contextlib import suppress
from datetime import datetime, timedelta
from http import HTTPStatus

from starlette.responses import Response

from repasse.v1 import router_pb2 as pb
from repasse.v1.config_pb2 import ListPeopleRequest
from repasse.v1.flags_pb2 import FlagMessageRequest

from ...runtime import errors
from ...translation import _, pgettext
from ..endpoints import RequestContext, post
from ..enums import enum_label
from ..formats import now_in
from ..people import contacts_by_id
from . import seen, window
from .history import conversation_in
from .media import uploaded
from .pages import show

_FURTHEST = timedelta(days=730)


async def act(context: RequestContext) -> Response:
    try:
        return await _ACTIONS.get(context.text("action"), _reply)(context)
    except errors.Aborted as error:
        raise await seen.with_the_name(context, error) from None


async def _reply(context: RequestContext) -> Response:
    """Replying takes over too, or the person and the AI would both answer."""
    request = pb.RecordMessageRequest(text=context.text("text"), pause=True, precondition=seen.colleagues(context))
    request.attachments.extend(await uploaded(context))
    return await _send(context, request)


async def _send_template(context: RequestContext) -> Response:
    """Its words change with a new version, and with the contact's details."""
    name, conversation = context.text("template"), await conversation_in(context)
    contact = (await contacts_by_id(context, [conversation.contact_id]))[conversation.contact_id]
    if (name, context.text(f"words.{name}")) not in window.offers(context.outline, conversation, contact):
        why = _("This template has changed, so nothing was sent. Read it again.")
        raise errors.Aborted(why, reason="TEMPLATE_CHANGED")
    request = pb.RecordMessageRequest(template=name, pause=True, precondition=seen.colleagues(context))
    return await _send(context, request)


async def _send_held(context: RequestContext) -> Response:
    """The AI goes on, if it was answering."""
    request = pb.RecordMessageRequest(pause=bool(context.text("paused")), precondition=seen.everything(context))
    request.text = context.text("draft")
    for kind, _space, id_ in (str(each).partition(" ") for each in context.form.getlist("file")):
        request.attachments.add(kind=kind, media_id=id_)
    return await _send(context, request)


async def _send(context: RequestContext, request: pb.RecordMessageRequest) -> Response:
    request.workspace, request.conversation_id = context.workspace, context.text("conversation")
    request.request_id, request.author, request.deliver = context.text("request_id"), context.person, True
    await context.api.router.RecordMessage(request)
    if request.pause and context.person:
        # The reply has gone, whoever has the conversation.
        with suppress(errors.RepasseError):
            await _give(context, context.person, pb.ConversationPrecondition(assignee=""))
    return context.go_back("/inbox")


async def _take_over(context: RequestContext) -> Response:
    """Of several who do so at once, only the winner pauses the AI."""
    await _give(context, context.person, seen.colleagues(context))
    return await _pause(context)


async def _pause(context: RequestContext) -> Response:
    request = pb.PauseConversationRequest(
        workspace=context.workspace, conversation_id=context.text("conversation"), precondition=seen.colleagues(context)
    )
    await context.api.router.PauseConversation(request)
    return context.go_back("/inbox")


async def _hand_back(context: RequestContext) -> Response:
    request = pb.ResumeConversationRequest(
        workspace=context.workspace,
        conversation_id=context.text("conversation"),
        answer_waiting=True,
        precondition=seen.everything(context),
    )
    await _release(context, (await context.api.router.ResumeConversation(request)).conversation)
    answers, waits = _("The AI is answering"), _("The AI will answer the contact's next message")
    return context.done(answers if context.text("answers") else waits, "/inbox")


async def _assign(context: RequestContext) -> Response:
    name, shown = context.text("assignee"), seen.colleagues(context)
    people = await context.api.config.ListPeople(ListPeopleRequest(workspace=context.workspace))
    if name not in ("", context.person, shown.assignee, *people.names):
        raise errors.Aborted(_("%(name)s no longer has access.", name=name), reason="PERSON_GONE")
    await _give(context, name, shown)
    return context.done(_("%(name)s has it now", name=name) if name else _("Nobody has it now"), "/inbox")


async def _finish(context: RequestContext) -> Response:
    conversation = await _mark(context, seen.everything(context), done=True)
    await _release(context, conversation)
    paused = _("Marked as done. The AI stays paused in this conversation")
    return context.done(paused if conversation.paused else _("Marked as done"), "/inbox")


async def _discard(context: RequestContext) -> Response:
    await _mark(context, seen.everything(context), done=True)
    return context.done(_("The held reply was discarded"), "/inbox")


async def _mark_read(context: RequestContext) -> Response:
    """A script asks for it when the conversation is in sight, and the event that follows draws it."""
    with suppress(errors.Aborted):
        await _mark(context, seen.everything(context), unread=False)
    return Response(status_code=HTTPStatus.NO_CONTENT)


async def _mark_unread(context: RequestContext) -> Response:
    await _mark(context, None, unread=True)
    return context.go_back("/inbox")


async def _decide(context: RequestContext) -> Response:
    id_, approve = context.text("approval"), context.text("decision") == "approve"
    try:
        await context.api.decide(context.workspace, id_, approve=approve, note=context.text("note").strip())
    except errors.FailedPrecondition:
        for approval in (await conversation_in(context)).approvals:
            if approval.id == id_ and (name := approval.decided_by):
                why = _(
                    "%(name)s decided first: %(outcome)s.", name=name, outcome=enum_label(approval, "state").lower()
                )
                raise errors.Aborted(why, reason="COLLEAGUE_DECIDED") from None
        raise
    return context.done(pgettext("request", "Approved") if approve else pgettext("request", "Refused"), "/inbox")


async def _flag(context: RequestContext) -> Response:
    request = FlagMessageRequest(workspace=context.workspace, message_id=context.text("flag"), author=context.person)
    request.note, request.better_reply = context.text("note").strip(), context.text("better_reply").strip()
    await context.api.router.FlagMessage(request)
    return context.done(_("Flagged for whoever edits the team"), "/inbox")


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


async def _give(context: RequestContext, name: str, precondition: pb.ConversationPrecondition) -> None:
    request = pb.AssignConversationRequest(
        workspace=context.workspace,
        conversation_id=context.text("conversation"),
        assignee=name,
        precondition=precondition,
    )
    await context.api.router.AssignConversation(request)


async def _release(context: RequestContext, conversation: pb.Conversation) -> None:
    """Or its next wait would be missing from Unassigned. Whoever has taken it since keeps it."""
    if conversation.assignee:
        with suppress(errors.Aborted):
            await _give(context, "", pb.ConversationPrecondition(assignee=conversation.assignee))


async def _mark(
    context: RequestContext,
    precondition: pb.ConversationPrecondition | None,
    *,
    done: bool = False,
    unread: bool | None = None,
) -> pb.Conversation:
    request = pb.MarkConversationRequest(done=done, unread=unread, precondition=precondition)
    request.workspace, request.conversation_id = context.workspace, context.text("conversation")
    return (await context.api.router.MarkConversation(request)).conversation


_ACTIONS = {
    "take_over": _take_over,
    "pause": _pause,
    "template": _send_template,
    "send_held": _send_held,
    "discard": _discard,
    "decide": _decide,
    "flag": _flag,
    "hand_back": _hand_back,
    "assign": _assign,
    "done": _finish,
    "read": _mark_read,
    "unread": _mark_unread,
    "schedule": _schedule,
    "cancel": _cancel,
}
ROUTES = [post("/inbox/{conversation}", act, redraw=show)]
