"""WhatsApp's 24-hour window: when it closes, and the templates that may go once it has."""

from typing import NamedTuple

from google.protobuf.timestamp_pb2 import Timestamp

from repasse.v1.crm_pb2 import Contact
from repasse.v1.router_pb2 import Conversation
from repasse.v1.workspace_pb2 import Agent, Connection, WorkspaceFile

from ...team.message_templates import TemplateUnusable, filled_in, in_words, templates_for


class Offer(NamedTuple):
    name: str
    words: str
    """Empty if the contact lacks one of its values."""


def end_of(outline: WorkspaceFile, conversation: Conversation) -> Timestamp | None:
    """None if there is no window. Until a contact has written it is closed, as if it had ended long ago."""
    has_one = conversation.HasField("window_end_time") or _connection_of(outline, conversation).HasField("whatsapp")
    return conversation.window_end_time if has_one else None


def offers(outline: WorkspaceFile, conversation: Conversation, contact: Contact) -> list[Offer]:
    found = []
    for name, template in templates_for(outline, Agent(), _connection_of(outline, conversation)).items():
        try:
            words = in_words(filled_in(template, contact.name, contact.fields))
        except TemplateUnusable:
            words = ""
        found.append(Offer(name, words.replace("\r\n", "\n")))
    return found


def _connection_of(outline: WorkspaceFile, conversation: Conversation) -> Connection:
    """Blank if a backend carries the conversation."""
    return next((each for each in outline.connections if each.name == conversation.connection), Connection())
