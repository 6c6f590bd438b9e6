"""Reads CSV, as spreadsheets save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator

from ..translation import _
from .decoding import text_in
from .reading import MAX_CHARS, Reading, Unreadable, check_length
from .tables import Row, markdown

# Of two that fit as well, the first wins: a comma is also the decimal mark.
_SEPARATORS = "\t;,|"
_DECLARED = re.compile(r'"?sep=(.)"?[;,\t]*\n', re.IGNORECASE)
_SAMPLE_CHARS = 100_000

csv.field_size_limit(MAX_CHARS)


def read(content: bytes) -> Reading:
    text, separators = undeclared(text_in(content))
    check_length(len(text))
    return Reading([markdown(rows_of(text, likeliest(text, separators)))], [])


def undeclared(text: str) -> tuple[str, str]:
    """The text without its `sep=` line, and the separators that it may have."""
    declared = _DECLARED.match(text)
    return (text[declared.end() :], declared[1]) if declared else (text, _SEPARATORS)


def likeliest(text: str, separators: str) -> str:
    return max(separators, key=lambda each: _fit(text[:_SAMPLE_CHARS], each))


def _fit(sample: str, separator: str) -> int:
    """How many rows it splits alike. `csv.Sniffer` is misled by titles and by decimal commas."""
    rows = csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True)
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def rows_of(text: str, separator: str) -> Iterator[Row]:
    line = 0
    try:
        rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
        for row in rows:
            yield row
            line = rows.line_num
    except (csv.Error, ValueError) as error:
        raise Unreadable(
            f"has a misplaced quote in the row on line {line + 1:,} ({error}); mend it",
            sentence=_("It has a misplaced quote on line %(line)s.", line=line + 1),
        ) from None
