"""Refuses a person's action on a conversation that is no longer as they saw it."""

from repasse.v1.router_pb2 import AUTHOR_OPERATOR, ConversationPrecondition, Message

from ...runtime.auth import Caller
from ...runtime.database import Queries
from ...runtime.errors import Aborted
from ...runtime.paging import LARGEST_NUMBER
from ..conversations import messages
from ..conversations.changes import Change
from .rules import etag_of

_LATEST = 100
"""How many messages are looked at. Someone who has missed more than that is refused too."""


async def check(locked: Queries, family: list[Change], seen: ConversationPrecondition, caller: Caller) -> None:
    state, person = family[0].state, caller.signature(seen.person)
    missed = await _messages_since(locked, family, seen)
    others = [one for one in missed if not (_is_a_reply(one) and (one.agent, one.key_id) == (person, caller.key_id))]
    if replies := [one for one in others if _is_a_reply(one)]:
        raise Aborted(f"{replies[0].agent or 'someone'} has replied meanwhile", reason="ALREADY_ANSWERED")
    if seen.HasField("assignee") and state.assignee not in (seen.assignee, person or seen.assignee):
        raise Aborted(f"{state.assignee or 'nobody'} has this conversation now", reason="ASSIGNEE_CHANGED")
    if (others and not seen.replies_only) or len(missed) == _LATEST:
        raise Aborted("a message has come meanwhile", reason="NEW_MESSAGE")
    if seen.queue_etag and seen.queue_etag != etag_of(*(change.state for change in family)):
        raise Aborted("what it waits for has changed meanwhile", reason="WAIT_CHANGED")


async def _messages_since(locked: Queries, family: list[Change], seen: ConversationPrecondition) -> list[Message]:
    states, since = [change.state for change in family], seen.last_message_time.ToMicroseconds()
    if not seen.HasField("last_message_time") or states[0].last_message_at <= since:
        return []
    latest = await messages.page(locked, states, (LARGEST_NUMBER, 0), _LATEST, newest_first=True)
    return [message for (_, sequence), message in latest if sequence > since]


def _is_a_reply(message: Message) -> bool:
    """The engine's own lines on the staff's side come from no request."""
    return message.author == AUTHOR_OPERATOR and bool(message.request_id) and not message.automatic
