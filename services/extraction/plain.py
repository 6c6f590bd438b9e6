"""Reads Markdown and text."""

import io
import re

from ..translation import _
from .reading import WRITE_IT_OUT, Reading, Unreadable, listed

_IMAGE = re.compile(r"!\[[^\[\]]*\]\(")


def read(content: bytes) -> Reading:
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise Unreadable(
            "is not UTF-8 text; save it as UTF-8", sentence=_("It is not text in UTF-8. Save it again as UTF-8.")
        ) from None
    if "\0" in text:
        raise Unreadable(
            "holds the character U+0000 (NUL); save it as UTF-8 text",
            sentence=_("It is not text in UTF-8. Save it again as UTF-8."),
        )
    lines = [number for number, line in enumerate(text.split("\n"), 1) if _IMAGE.search(line)] if "![" in text else []
    return Reading([text], [f"the images on {listed('line', lines)}; {WRITE_IT_OUT}"] if lines else [])
