"""A message that its writer edited or deleted on the channel."""

from difflib import SequenceMatcher

from repasse.internal.v1.router_service_pb2 import EditMessageRequest, EditMessageResponse
from repasse.v1.router_pb2 import AUTHOR_CONTACT

from ...runtime.database import Database
from ...team.folding import fold_text
from ..prompts.history import readable
from . import messages
from . import storage as conversations
from .changes import Change
from .state import PREVIEW_CHARS

_ALIKE = 0.8
_LONGEST_WORD = 40


async def apply(database: Database, request: EditMessageRequest) -> EditMessageResponse:
    async with database.transaction() as transaction:
        found = await messages.request(transaction, request.workspace, request.request_id)
        state = found and await conversations.get(transaction, found.conversation_id, lock=True)
        if not (state and found and found.message and (message := await messages.lock(transaction, found.message.id))):
            return EditMessageResponse()
        words = message.attachments[0] if message.attachments and not message.text else message
        # An edit that is tried again finds its own words, and may not have been passed on yet.
        only_spelling = words.text != request.text and _differ_in_spelling(words.text, request.text)
        if request.deleted:
            message.deleted = True
        else:
            words.text, message.edited = request.text, True
        await messages.rewrite(transaction, message)
        (change := Change(state)).emit("message.updated", message_id=message.id)
        if state.last_message_at == found.sequence:
            change.state.preview = readable(message)[:PREVIEW_CHARS]
        await change.write(transaction)
    is_a_correction = message.author == AUTHOR_CONTACT and not (request.deleted or only_spelling)
    return EditMessageResponse(found=True, corrected_by=state.address if is_a_correction else "")


def _differ_in_spelling(old: str, new: str) -> bool:
    before, after = fold_text(old).split(), fold_text(new).split()
    return len(before) == len(after) and all(map(_same_word, before, after))


def _same_word(old: str, new: str) -> bool:
    is_word = (old + new).isalpha() and len(old + new) <= 2 * _LONGEST_WORD
    return old == new or (is_word and SequenceMatcher(None, old, new).ratio() >= _ALIKE)
