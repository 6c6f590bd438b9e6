"""Transcripts, which are kept on their messages. A message that lacks one has a job, in case no turn transcribes it."""

from collections.abc import Mapping

from sqlalchemy import bindparam, select, update

from repasse.v1.router_pb2 import AUTHOR_CONTACT, Attachment, Message

from ...runtime.database import Database, NewRow, Queries
from ...runtime.times import SECOND
from ..conversations.state import State
from ..conversations.tables import conversations, messages
from ..events.storage import Owner
from ..search import index as search_index
from ..tables import JOBS
from .storage import UPLOAD_PREFIX

JOB = "transcription"
TURN_GOES_FIRST = 5 * SECOND

c = messages.c
_ONE = c.id == bindparam("id"), c.body.is_not(None)
_GET = select(c.body, c.conversation_id, c.sequence).where(*_ONE)
_LOCK = (
    _GET.add_columns(conversations.c.workspace, conversations.c.contact_id)
    .join(conversations, conversations.c.id == c.conversation_id)
    .with_for_update(of=messages)
)
_SAVE = update(messages).where(*_ONE)


def lacking(message: Message) -> list[Attachment]:
    return [
        attachment
        for attachment in message.attachments
        if attachment.media_id.startswith(UPLOAD_PREFIX)
        and attachment.mime_type.startswith("audio/")
        and not attachment.text
    ]


def fill(message: Message, transcribed: Mapping[str, str]) -> None:
    for attachment in lacking(message):
        attachment.text = transcribed.get(attachment.media_id, "")


def new_jobs(state: State, message: Message) -> list[NewRow]:
    wait = TURN_GOES_FIRST if message.author == AUTHOR_CONTACT and not state.paused else 0
    return (
        [JOBS.new_row(_job_id(message.id), state.workspace, JOB, message.id, state.real_now + wait)]
        if lacking(message)
        else []
    )


async def message_of(queries: Queries, message_id: str) -> tuple[Message, str, int] | None:
    """With its conversation's id and its sequence number. None once it is erased."""
    row = await queries.row(_GET, id=message_id)
    return None if row is None else (Message.FromString(row["body"]), row["conversation_id"], row["sequence"])


async def save(database: Database, message_id: str, transcribed: Mapping[str, str], done: bool) -> None:
    async with database.transaction() as transaction:
        # A conversation is always locked before its messages.
        if transcribed and (row := await transaction.row(_GET, id=message_id)):
            await search_index.renew(transaction, row["conversation_id"], message_id)
        if transcribed and (row := await transaction.row(_LOCK, id=message_id)):
            untranscribed = len(lacking(message := Message.FromString(row["body"])))
            fill(message, transcribed)
            if row["contact_id"] and len(lacking(message)) < untranscribed:
                owner = Owner(row["workspace"], row["contact_id"], row["conversation_id"])
                owner.emit(transaction, "message.updated", message_id=message_id)
            await transaction.run(_SAVE, id=message_id, body=message.SerializeToString())
        if done:
            await JOBS.cancel(transaction, _job_id(message_id))


def _job_id(message_id: str) -> str:
    return f"job_{message_id}"
