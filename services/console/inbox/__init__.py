"""The inbox: conversations, and the people who take them over."""

from ...translation import N_
from ..areas import Area, Entry
from . import media, pages

AREA = Area("inbox", [*media.ROUTES, *pages.ROUTES], Entry(N_("Inbox"), "/inbox", "inbox", "ListConversations"))
