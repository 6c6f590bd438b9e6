"""The open conversation, and its messages on show, which grow upwards so that the reader keeps their place."""

from dataclasses import dataclass, field

from repasse.v1.router_pb2 import (
    AUTHOR_CONTACT,
    AUTHOR_OPERATOR,
    DELIVERY_STATE_FAILED,
    Conversation,
    GetConversationRequest,
    ListMessagesRequest,
    ListMessagesResponse,
    Message,
)

from ..endpoints import RequestContext

_STEP, _MAX_SHOWN = 50, 500
_LATEST = 20
_AROUND = 10
_MAX_PAGES = 100


@dataclass
class History:
    messages: list[Message] = field(default_factory=list)
    """Oldest first."""
    same: dict[str, object] = field(default_factory=dict)
    """The parameters that give these messages again, with any that have come since."""
    older: dict[str, object] = field(default_factory=dict)
    """Those that give earlier ones, if there are any."""
    latest: list[Message] | None = None
    """What `latest_messages` gives, if these were read from the end."""


async def conversation_in(context: RequestContext) -> Conversation:
    request = GetConversationRequest(workspace=context.workspace, conversation_id=context.text("conversation"))
    return (await context.api.router.GetConversation(request)).conversation


async def history_for(context: RequestContext) -> History:
    before, oldest = context.text("before"), context.text("oldest")
    size = min(max(context.number("shown"), _STEP) + (_STEP if oldest else 0), _MAX_SHOWN)
    page = await _page(context, size, before)
    ids = [message.id for message in page.messages]
    count = ids.index(oldest) + 1 if oldest in ids else len(ids)
    history = History(page.messages[:count][::-1], {"before": before}, latest=None if before else _said(page))
    if count:
        history.same |= {"shown": count, "oldest": ids[count - 1]}
    if page.next_page_token or count < len(ids):
        # A page of long messages holds fewer than were asked for.
        is_full = count == len(ids) and (count == _MAX_SHOWN or count < size)
        history.older = {"before": page.next_page_token} if is_full else {"before": before, "shown": count + _STEP}
    return history


async def showing(context: RequestContext, message_id: str) -> dict[str, object]:
    """The parameters that give a message, with a few before it. Empty if it is gone, or too far back."""
    before = ""
    for _ in range(_MAX_PAGES):
        page = await _page(context, _MAX_SHOWN, before)
        if message_id in (ids := [message.id for message in page.messages]):
            return {"before": before, "shown": ids.index(message_id) + _AROUND}
        if not (before := page.next_page_token):
            break
    return {}


async def latest_messages(context: RequestContext) -> list[Message]:
    """The last few that either side really said, newest first."""
    return _said(await _page(context, _LATEST))


def _said(page: ListMessagesResponse) -> list[Message]:
    found = page.messages[:_LATEST]
    return [one for one in found if not (one.automatic or one.withdrawn or one.delivery_state == DELIVERY_STATE_FAILED)]


def last_reply(latest: list[Message]) -> Message:
    """By a person. Blank if there is none."""
    return next((one for one in latest if one.author == AUTHOR_OPERATOR), Message())


def is_unanswered(latest: list[Message]) -> bool:
    """Only then does the AI speak when it gets a conversation back."""
    return bool(latest) and latest[0].author == AUTHOR_CONTACT


async def _page(context: RequestContext, size: int, before: str = "") -> ListMessagesResponse:
    request = ListMessagesRequest(
        workspace=context.workspace,
        conversation_id=context.text("conversation"),
        newest_first=True,
        page_token=before,
        page_size=size,
    )
    page: ListMessagesResponse = await context.api.router.ListMessages(request)
    return page
