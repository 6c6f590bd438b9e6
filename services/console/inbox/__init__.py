"""The inbox: conversations, and the people who take them over."""

from ...translation import N_
from ..areas import Area, Entry
from . import actions, media, pages

_ROUTES = [*pages.ROUTES, *actions.ROUTES, *media.ROUTES]
AREA = Area("inbox", _ROUTES, Entry(N_("Inbox"), "/inbox", "inbox", "ListConversations"))
