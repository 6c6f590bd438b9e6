"""Cuts a document into passages that are short enough to rank and to show to a model."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

PASSAGE_CHARS = 1_500
_HEADING_CHARS = 200
# A fenced block is matched too, so that a comment in it is not taken for a heading.
_HEADING_OR_FENCE = re.compile(r"^ {0,3}(?:(#{1,6})[ \t]+(\S.*)|```.*|~~~.*)$", re.MULTILINE)
_BREAKS = ("\n\n", ". ", ".\n", "\n", " ")


class Passage(NamedTuple):
    section: str
    """The heading above it, or its page."""
    headings: str
    """Every heading that it is under, which it is also found by."""
    text: str


def passages_of(path: str, pages: Sequence[str]) -> Iterator[Passage]:
    if path.lower().endswith(".pdf"):
        sections = [Passage(f"page {number}", "", page) for number, page in enumerate(pages, 1)]
    else:
        sections = [section for page in pages for section in _sections(page)]
    for section in sections:
        for piece in _pieces(section.text):
            yield section._replace(text=piece)


def _sections(text: str) -> Iterator[Passage]:
    above: dict[int, str] = {}
    start = body = 0
    fenced = False

    def section(end: int) -> Passage:
        return Passage(above[max(above)] if above else "", "\n".join(above.values()), text[start:end])

    for found in _HEADING_OR_FENCE.finditer(text):
        fenced ^= found[1] is None
        if fenced or found[1] is None:
            continue
        # A heading with nothing under it stays with the next one.
        if text[body : found.start()].strip():
            yield section(found.start())
            start = found.start()
        level, body = len(found[1]), found.end()
        above = {depth: heading for depth, heading in above.items() if depth < level}
        above[level] = found[2].rstrip("# \t")[:_HEADING_CHARS]
    yield section(len(text))


def _pieces(text: str) -> Iterator[str]:
    """Each ends at the strongest break in the second half of the room that it has."""
    start = 0
    while start < len(text):
        end = start + PASSAGE_CHARS
        if end < len(text):
            breaks = (text.rfind(mark, start + PASSAGE_CHARS // 2, end) for mark in _BREAKS)
            end = next((at + 1 for at in breaks if at >= 0), end)
        if piece := text[start:end].strip():
            yield piece
        start = end
