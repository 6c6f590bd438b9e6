"""The stretch of a conversation's messages that is on show. It grows upwards, so that the reader keeps their place."""

from dataclasses import dataclass, field

from repasse.v1.router_pb2 import ListMessagesRequest, Message

from ..endpoints import RequestContext

_STEP, _MAX_TAGS = 50, 500


@dataclass
class History:
    messages: list[Message] = field(default_factory=list)
    """Oldest first."""
    same: dict[str, object] = field(default_factory=dict)
    """The parameters that give these messages again, with any that have come since."""
    older: dict[str, object] = field(default_factory=dict)
    """Those that give earlier ones, if there are any."""


async def history_for(context: RequestContext) -> History:
    before, oldest = context.text("before"), context.text("oldest")
    size = min(max(context.number("shown"), _STEP) + (_STEP if oldest else 0), _MAX_TAGS)
    request = ListMessagesRequest(
        workspace=context.workspace,
        conversation_id=context.text("conversation"),
        newest_first=True,
        page_token=before,
        page_size=size,
    )
    page = await context.api.router.ListMessages(request)
    ids = [message.id for message in page.messages]
    count = ids.index(oldest) + 1 if oldest in ids else len(ids)
    history = History(page.messages[:count][::-1], {"before": before})
    if count:
        history.same |= {"shown": count, "oldest": ids[count - 1]}
    if page.next_page_token or count < len(ids):
        # A page of long messages holds fewer than were asked for.
        is_full = count == len(ids) and (count == _MAX_TAGS or count < size)
        history.older = {"before": page.next_page_token} if is_full else {"before": before, "shown": count + _STEP}
    return history
