"""A message that its writer edited or deleted on the channel."""

from repasse.internal.v1.router_service_pb2 import EditMessageRequest, EditMessageResponse
from repasse.v1.router_pb2 import AUTHOR_CONTACT, Message

from ...runtime.database import Database, Queries
from ...team.folding import fold_text
from ..prompts.history import readable
from ..search import index as search_index
from . import messages
from . import storage as conversations
from .changes import Change
from .state import PREVIEW_CHARS, State

_MAX_CORRECTIONS = 50


async def apply(database: Database, request: EditMessageRequest) -> EditMessageResponse:
    async with database.transaction() as transaction:
        found = await messages.request(transaction, request.workspace, request.request_id)
        state = found and await conversations.get(transaction, found.conversation_id, lock=True)
        if not (state and found and found.message and (message := await messages.lock(transaction, found.message.id))):
            return EditMessageResponse()
        if message.deleted:
            return EditMessageResponse(found=True)
        corrections, is_news = await _corrections(transaction, request), False
        words = message.attachments[0] if message.attachments and not message.text else message
        if request.deleted:
            changed = [(found.sequence, message), *corrections]
            for _, each in changed:
                each.deleted = True
            await _save(transaction, state, changed)
        elif words.text != request.text:
            is_news = not _differ_in_spelling(words.text, request.text)
            words.text, message.edited = request.text, True
            await _save(transaction, state, [(found.sequence, message)])
        elif request.again:
            passed_on = readable(corrections[-1][1]).partition("] ")[2] if corrections else None
            is_news = passed_on != request.text.strip()
    if not is_news or message.author != AUTHOR_CONTACT:
        return EditMessageResponse(found=True)
    return EditMessageResponse(
        found=True, corrected_by=state.address, correction_id=_correction_id(request, len(corrections))
    )


async def _save(transaction: Queries, state: State, changed: list[tuple[int, Message]]) -> None:
    change = Change(state)
    for sequence, message in changed:
        await messages.rewrite(transaction, message)
        await search_index.renew(transaction, state.id, message.id)
        change.emit("message.updated", message_id=message.id)
        if state.last_message_at == sequence:
            change.state.preview = readable(message)[:PREVIEW_CHARS]
    await change.write(transaction)


async def _corrections(transaction: Queries, request: EditMessageRequest) -> list[tuple[int, Message]]:
    """The messages by which its earlier edits were passed on, each with its sequence number."""
    corrections: list[tuple[int, Message]] = []
    while len(corrections) < _MAX_CORRECTIONS:
        found = await messages.request(transaction, request.workspace, _correction_id(request, len(corrections)))
        if not (found and found.message and (message := await messages.lock(transaction, found.message.id))):
            break
        corrections.append((found.sequence, message))
    return corrections


def _correction_id(request: EditMessageRequest, number: int) -> str:
    return f"{request.request_id}/edit/{number}"


def _differ_in_spelling(old: str, new: str) -> bool:
    """Case, accents and swapped letters. One letter more or less may be another word: `sessenta`, `setenta`."""
    before, after = ([sorted(word) if word.isalpha() else word for word in fold_text(t).split()] for t in (old, new))
    return before == after
