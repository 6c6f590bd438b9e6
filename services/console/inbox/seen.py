"""What a person saw of a conversation: each form carries it, and the router refuses the action if it has changed."""

from http import HTTPStatus

from google.protobuf import json_format
from starlette.exceptions import HTTPException

from repasse.v1 import router_pb2 as pb

from ...runtime import errors
from ...translation import _
from ..endpoints import RequestContext
from .history import conversation_in, last_reply, latest_messages


def packed(conversation: pb.Conversation) -> str:
    shown = pb.ConversationPrecondition(
        assignee=conversation.assignee,
        last_message_time=conversation.last_message_time,
        queue_etag=conversation.queue_etag,
    )
    return json_format.MessageToJson(shown, indent=None)


def everything(context: RequestContext) -> pb.ConversationPrecondition:
    """For an action that ends a wait without answering what may have come."""
    try:
        return json_format.Parse(context.text("seen"), pb.ConversationPrecondition(person=context.person))
    except json_format.ParseError:
        raise HTTPException(HTTPStatus.BAD_REQUEST) from None


def colleagues(context: RequestContext) -> pb.ConversationPrecondition:
    """For an action that only a colleague can get in the way of."""
    seen = everything(context)
    seen.queue_etag, seen.replies_only = "", True
    return seen


async def with_the_name(context: RequestContext, error: errors.Aborted) -> errors.Aborted:
    """Says which colleague was first."""
    if error.reason == "ALREADY_ANSWERED" and (name := last_reply(await latest_messages(context)).agent):
        why = _("%(name)s has just replied, so nothing was done. Read it first.", name=name)
        return errors.Aborted(why, reason="COLLEAGUE_REPLIED")
    if error.reason == "ASSIGNEE_CHANGED" and (name := (await conversation_in(context)).assignee):
        why = _("%(name)s has just got this conversation, so nothing was done.", name=name)
        return errors.Aborted(why, reason="COLLEAGUE_HAS_IT")
    return error
