"""Finds keywords in what a contact said, at a bounded cost to the event loop."""

from collections.abc import Sequence

from ..runtime.workers.pool import OverLimit, Workers
from .folding import phrases_in

MAX_SECONDS = 2.0
_QUICK_CHARS = 5_000
_QUICK_PRODUCT = 500_000

_WORKERS = Workers("keyword searches", slots=4, megabytes=256)


async def keywords_in(workspace: str, text: str, keywords: Sequence[str]) -> set[str]:
    """Those whose words stand together in the text. A search that passes a limit finds none, so the model decides."""
    if len(text) + sum(map(len, keywords)) <= _QUICK_CHARS and len(text) * len(keywords) <= _QUICK_PRODUCT:
        return phrases_in(text, keywords)
    try:
        return await _WORKERS.run(workspace, MAX_SECONDS, phrases_in, text, list(keywords))
    except OverLimit:
        return set()
