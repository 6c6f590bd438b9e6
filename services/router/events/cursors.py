"""One cursor over the router's events and the CRM's."""

import heapq
from collections.abc import Sequence
from itertools import islice, repeat
from typing import NamedTuple

from repasse.internal.v1.events_pb2 import EventPage
from repasse.v1.events_pb2 import Event

from ...runtime.errors import InvalidArgument
from ...runtime.paging import read_token, write_token


class Cursor(NamedTuple):
    """A position in each service's events."""

    router: int
    crm: int

    def is_behind(self, heads: "Cursor") -> bool:
        return self.router < heads.router or self.crm < heads.crm


def read_cursor(text: str, workspace: str, oldest: int) -> Cursor:
    origin, *positions = read_token(text, (workspace, oldest, oldest), "cursor")
    if origin != workspace:
        raise InvalidArgument.at("cursor", "came from another workspace; leave it empty to start again")
    if min(positions) < oldest:
        raise InvalidArgument.at("cursor", "did not come from this list; leave it empty to start again")
    return Cursor(*positions)


def write_cursor(workspace: str, cursor: Cursor) -> str:
    return write_token((workspace, *cursor))


def interleave(pages: Sequence[EventPage], limit: int) -> tuple[list[Event], Cursor]:
    """The pages' first events by time, each service's in its own order, and the cursor after them."""
    tagged = [zip(repeat(service), page.events) for service, page in enumerate(pages)]
    events, taken = [], [0] * len(pages)
    for service, event in islice(heapq.merge(*tagged, key=lambda pair: pair[1].create_time.ToMicroseconds()), limit):
        events.append(event)
        taken[service] += 1
    return events, Cursor(*map(_after, pages, taken))


def _after(page: EventPage, taken: int) -> int:
    if taken == len(page.events):
        return page.end
    return page.positions[taken - 1] if taken else page.start
