"""Reads CSV, as spreadsheets save it."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterator

import charset_normalizer

from ..translation import _
from .reading import MAX_CHARS, Reading, Unreadable, check_length
from .tables import Row, markdown

# Of two that fit as well, the first wins: a comma is also the decimal mark.
_SEPARATORS = "\t;,|"
_DECLARED = re.compile(r'"?sep=(.)"?[;,\t]*\n', re.IGNORECASE)
_SAMPLE_CHARS = 100_000

csv.field_size_limit(MAX_CHARS)


def read(content: bytes) -> Reading:
    text, separators = decoded(content)
    check_length(len(text))
    return Reading([markdown(rows_of(text, max(separators, key=lambda each: _fit(text[:_SAMPLE_CHARS], each))))], [])


def decoded(content: bytes) -> tuple[str, str]:
    """The text, and the separators that it may have."""
    text = text_in(content)
    if "\0" in text:
        raise Unreadable(
            "is not text; save it as CSV UTF-8", sentence=_("It is not text in UTF-8. Save it again as UTF-8.")
        )
    text = io.StringIO(text, newline=None).read()
    declared = _DECLARED.match(text)
    return (text[declared.end() :], declared[1]) if declared else (text, _SEPARATORS)


def text_in(content: bytes) -> str:
    """Excel's plain "CSV" is Windows-1252 in Brazil."""
    found = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"], threshold=math.inf
    )
    # Its own ranking goes by how a language looks, and UTF-8 that decodes at all is UTF-8.
    best = min(found, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    return content.decode("utf-8-sig", "replace") if best is None else str(best)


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
