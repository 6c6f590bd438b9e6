"""The messages that a search finds, each as the few words around its match."""

import re
from typing import NamedTuple

from repasse.v1.router_pb2 import Message, SearchMessagesRequest, SearchMessagesResponse

from ...team.folding import fold_text, words
from ..endpoints import RequestContext

_PAGE_SIZE = 20
_READ_CHARS, _LEADING_CHARS, _SHOWN_CHARS = 10_000, 30, 140


class Piece(NamedTuple):
    text: str
    matches: bool


async def found_messages(context: RequestContext) -> SearchMessagesResponse:
    if not words(query := context.text("q")):
        return SearchMessagesResponse()
    request = SearchMessagesRequest(
        workspace=context.workspace, query=query, page_size=_PAGE_SIZE, page_token=context.text("found")
    )
    found: SearchMessagesResponse = await context.api.router.SearchMessages(request)
    return found


def excerpt(message: Message, query: str) -> list[Piece]:
    text = " ".join([message.text, *(file.text for file in message.attachments)])[:_READ_CHARS].strip()
    wanted = set(words(query))
    first = next((word.start() for word in re.finditer(r"[^\W_]+", text) if fold_text(word[0]) in wanted), 0)
    start = (text.find(" ", first - _LEADING_CHARS, first) + 1 or first) if first > _LEADING_CHARS else 0
    shown = ("… " if start else "") + text[start : start + _SHOWN_CHARS]
    return [Piece(part, fold_text(part) in wanted) for part in re.split(r"([^\W_]+)", shown) if part]
