"""Turns a file's bytes into text, and refuses text that came out garbled."""

import io
import math
import re

import charset_normalizer

from ..translation import _
from .reading import Unreadable

# Mac Roman and CP850 are left out: in a list of names the library mistakes them and Windows-1252 for one another.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# What nobody writes, and what accents become when Windows-1252 is not a file's encoding.
_GARBLED = re.compile(
    r"[ÃÂ][¡-¿ƒ‡‰Š•š]|â€|ðŸ|ï»¿|\bÃ\xa0"  # UTF-8 with a stray byte.
    r"|[A-Za-z][‚ƒ†‡ˆ‰‹ŽÆ¢£¡¶µ]|[‚ƒ‡ˆ‰Žœ›¶µ][a-z]|(?<!\S)[ˆŽ‚](?!\S)|[a-z][—“™ä][a-z](?<!ä[^e])"  # Mac Roman, CP850.
    r"|(?<![dDlL])(?<=[A-Za-z])’(?!(?:s|t|d|m|ll|re|ve|clock)\b)[a-z]|\b(?:Lu|Ta|Tha|La|[Pp]a)’s\b|\bL’v"
    r"|\b[B-DF-HJ-NP-TV-Zb-df-hj-np-tv-z][lr]?\xa0[a-z]{2}|\bç[a-z]{2}"
)


def text_in(content: bytes) -> str:
    """With `\\n` at each line's end. Raises Unreadable."""
    # With a sample too short to judge, the encodings rank in their order, so that UTF-8 which decodes is UTF-8.
    found = charset_normalizer.from_bytes(
        content, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if found is None:
        raise Unreadable(
            'is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8, or as "CSV UTF-8" in a spreadsheet',
            sentence=_("It is not text in UTF-8. Save it again as UTF-8."),
        )
    text = io.StringIO(str(found), newline=None).read()
    if "\0" in text:
        raise Unreadable(
            'holds the character U+0000 (NUL), so it is not text; save it as UTF-8, or as "CSV UTF-8" in a spreadsheet',
            sentence=_("It is not text in UTF-8. Save it again as UTF-8."),
        )
    if found.encoding == "cp1252" and (odd := _GARBLED.search(text)):
        line = text.count("\n", 0, odd.start()) + 1
        near = text[max(odd.start() - 15, text.rfind("\n", 0, odd.start()) + 1) : odd.end() + 15].partition("\n")[0]
        raise Unreadable(
            f"has garbled accents, as in {near!r} on line {line:,}: its encoding is an old Mac's or MS-DOS's, "
            'or is mixed; save it as UTF-8, or as "CSV UTF-8" in a spreadsheet',
            sentence=_(
                "Its accents come out garbled, as in “%(text)s” on line %(line)s. Save it again as UTF-8.",
                text=near,
                line=line,
            ),
        )
    return text
