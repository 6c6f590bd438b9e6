"""Which earlier messages a prompt holds.

A provider's cache serves a prompt only up to its first change, so a history that slid with every turn would never be
read from it. While a contact writes quickly, the history grows past `history_messages` and is cut back in blocks.
After a gap that outlasts the cache nothing can be read from it, and a longer history would only cost more.
"""

from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from repasse.internal.v1.executor_pb2 import PromptMessage
from repasse.v1.router_pb2 import AUTHOR_CONTACT, Message
from repasse.v1.workspace_pb2 import Agent

from ...team import agents
from .history import HISTORY_CHARS, QUOTE_CHARS, readable, transcript, written_at

FILES_BACK = 10
"""So many of the latest messages keep their images and PDFs."""
_LEAST_BLOCK = 4
"""A write to the cache pays only if a later turn reads it."""


class Shown(NamedTuple):
    messages: Sequence[PromptMessage] = ()
    whole: bool = True
    """Whether none was left out."""
    first_written_at: int = 0
    overflows: bool = False
    """Its characters bound it, so that its start moves with every message."""


def block_of(root: Agent) -> int:
    """By how many messages the history is cut back, or 0 if it never grows. A summary advances by as many."""
    block = (agents.history_messages(root) + 1) // 2
    return block if block >= _LEAST_BLOCK else 0


def since_last_gap(history: Sequence[Message], seconds: int) -> int:
    """How many messages have come since a silence of so long; all of them if there was none."""
    times = pairwise(message.create_time.seconds for message in reversed(history))
    return next((count for count, (later, earlier) in enumerate(times, 1) if later - earlier >= seconds), len(history))


def shown(history: Sequence[Message], limit: int, now: datetime, *, whole: bool, drop_leading: bool) -> Shown:
    """The latest messages, bounded, and with every agent's reply as the model's own."""
    kept: list[tuple[Message, str]] = []
    room = HISTORY_CHARS
    for message in reversed(history):
        if len(kept) == limit or room <= 0:
            whole = False
            break
        kept.append((message, text := readable(message).strip()[:room]))
        room -= len(text) + len(message.quoted_text[:QUOTE_CHARS])
    while drop_leading and not whole and kept and kept[-1][0].author != AUTHOR_CONTACT:
        kept.pop()
    return Shown(transcript(kept[::-1], now), whole, written_at(kept[-1][0]) if kept else 0, room <= 0)
