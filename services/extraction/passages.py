"""Cuts a document into passages that are short enough to rank and to show to a model."""

import hashlib
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

PASSAGE_CHARS = 1_500
_HEADING_CHARS = 200
# A fenced block is matched too, so that a comment in it is not taken for a heading.
_HEADING_OR_FENCE = re.compile(r"^ {0,3}(?:(#{1,6})[ \t]+(\S.*)|```.*|~~~.*)$", re.MULTILINE)
_BREAKS = ("\n\n", ". ", ".\n", "\n", " ")
_TABLE = re.compile(
    r"^([^|\n]*+\|.*+\n(?=[^|\n]*+\|)[ \t|:]*+-[ \t|:-]*+\n)(?:[^|\n]*+\|.*+\n?)++",  # Header and rule, then rows.
    re.MULTILINE,
)


class Passage(NamedTuple):
    section: str
    """The heading above it, or its page."""
    headings: str
    """Every heading that it is under, which it is also found by."""
    text: str

    @property
    def key(self) -> str:
        """Names its vector, in whichever document it is."""
        return hashlib.sha256(f"{self.headings}\0{self.text}".encode()).hexdigest()[:32]

    @property
    def to_embed(self) -> list[str]:
        """Its text in context, and its heading apart: that says what it is about, and would be lost in a long text."""
        headings = self.headings.split("\n")
        whole = "\n".join([*(heading for heading in headings if heading not in self.text), self.text])
        return [whole, headings[-1]] if headings[-1].strip() else [whole]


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
    """A piece that starts among a table's rows gets the table's header too."""
    tables = list(_TABLE.finditer(text)) if "|" in text else []

    def table_at(position: int) -> re.Match[str] | None:
        before = bisect_right(tables, position, key=re.Match.start)
        return tables[before - 1] if before and position < tables[before - 1].end() else None

    start = 0
    while start < len(text):
        end = start + PASSAGE_CHARS
        if end < len(text):
            end = _cut(text, start, end, table_at(end))
        if piece := text[start:end].strip():
            table = table_at(start)
            yield f"{_header(table)}\n{piece}" if table and start >= table.end(1) else piece
        start = end


def _cut(text: str, start: int, end: int, table: re.Match[str] | None) -> int:
    """Between a table's rows, or else at the strongest break in the second half of the room."""
    if table and (line := text.rfind("\n", max(start, table.end(1)), end)) >= 0:
        return line + 1
    if table and table.start() > start:
        return table.start()
    breaks = (text.rfind(mark, start + PASSAGE_CHARS // 2, end) for mark in _BREAKS)
    return next((at + 1 for at in breaks if at >= 0), end)


def _header(table: re.Match[str]) -> str:
    return table.string[table.start() : min(table.end(1), table.start() + PASSAGE_CHARS)].strip()
