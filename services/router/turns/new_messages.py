"""Part of step 1. What a contact's message, or one from the business's side, adds to its conversation."""

import hashlib
import json
from dataclasses import dataclass

from repasse.v1.config_pb2 import Version
from repasse.v1.router_pb2 import (
    AUTHOR_CONTACT,
    AUTHOR_OPERATOR,
    Delivery,
    Message,
    RecordMessageRequest,
    SendMessageRequest,
)
from repasse.v1.turn_pb2 import Reply, ReplyAttachment
from repasse.v1.workspace_pb2 import Agent, WhatsAppTemplate

from ...runtime.auth import Caller
from ...runtime.ids import new_id
from ...runtime.times import SECOND
from ...team import agents
from ...team.message_templates import in_words
from ..conversations.changes import Change
from ..conversations.state import State
from ..deliveries.rules import conditions_of_recorded
from ..deliveries.states import part_id
from ..prompts.history import readable
from ..queue import rules as queue
from ..replies.parts import replies_of, template_reply
from ..teams import calls_writing_tools
from .claim import Claim

Request = SendMessageRequest | RecordMessageRequest


@dataclass(frozen=True)
class StoredMessage:
    conversation_id: str
    sequence: int
    message: Message | None
    """None if the request is a repeat whose contact was erased."""
    changed: tuple[State, ...] = ()
    """The conversations as this request left them. Empty if it is a repeat."""
    claim: Claim | None = None
    """The message's turn, if the same write claimed it."""


def received(
    request: SendMessageRequest, version: Version, root: Agent, to_outbox: bool, change: Change
) -> StoredMessage:
    state = change.state
    state.calls_writing_tools = calls_writing_tools(request, version)
    message = Message(
        id=new_id("msg"),
        author=AUTHOR_CONTACT,
        text=request.text,
        attachments=request.attachments,
        request_id=request.request_id,
        sent_at=request.sent_at if request.HasField("sent_at") else None,
        quoted_text=request.quoted_text,
        source=request.source if request.source.ByteSize() else None,
        show_prompts=request.show_prompts,
    )
    sequence = state.receive(
        readable(message),
        request.contact.address,
        request.sent_at.ToMicroseconds() or None,
        debounce=int(agents.debounce(root, from_connection=bool(request.connection)) * SECOND)
        if state.contact_id
        else 0,
        longest_wait=int(agents.max_debounce(root) * SECOND),
    )
    change.add_message(message, to_outbox=to_outbox, fingerprint=fingerprint_of(request))
    if request.variables:
        state.variables = json.dumps({**json.loads(state.variables or "{}"), **request.variables})
    if not to_outbox:
        state.end_wait()
    queue.after_message(state)
    if state.paused:
        change.pause(state.pause_reason)
    return StoredMessage(state.id, sequence, message, (state,))


async def recorded(
    request: RecordMessageRequest, caller: Caller, change: Change, template: WhatsAppTemplate | None
) -> StoredMessage:
    state = change.state
    state.address = request.contact.address or state.address
    message = Message(
        id=new_id("msg"),
        author=AUTHOR_OPERATOR,
        text=in_words(template) if template else request.text,
        template=request.template,
        attachments=request.attachments,
        agent=caller.signature(request.author),
        key_id=caller.key_id,
        request_id=request.request_id,
        automatic=request.automatic,
    )
    conditions = conditions_of_recorded(state)
    if request.automatic:
        sequence = state.add_message(readable(message))
    else:
        sequence = state.record(readable(message))
        queue.leave(state)
    if template:
        replies = [template_reply(template, message.id, message.agent)]
    else:
        replies = await _replies_of(message, state.channel) if request.deliver else []
    parts = [Delivery(id=reply.id, reply=reply) for reply in replies]
    change.send(message, parts, fingerprint=fingerprint_of(request), conditions=conditions)
    return StoredMessage(state.id, sequence, message)


async def _replies_of(message: Message, channel: str) -> list[Reply]:
    """Its words, and then each file by itself, so that a send that is tried again repeats nothing else."""
    files = [
        ReplyAttachment(kind=each.kind, mime_type=each.mime_type, file_name=each.file_name, media_id=each.media_id)
        for each in message.attachments
    ]
    replies = await replies_of(message.text, channel, by_person=True) + await replies_of("", channel, files=files)
    for number, reply in enumerate(replies):
        reply.id, reply.agent = part_id(message.id, number), message.agent
    return replies


def fingerprint_of(request: Request) -> bytes:
    """Stored, so it must never change for a request."""
    side = request.conversation_id or "operator" if isinstance(request, RecordMessageRequest) else "contact"
    template = [request.template] if isinstance(request, RecordMessageRequest) and request.template else []
    return hashlib.sha256("\0".join((side, request.contact.address, request.text, *template)).encode()).digest()
