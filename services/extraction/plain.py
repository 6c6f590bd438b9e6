"""Reads Markdown and text."""

import re

from .decoding import text_in
from .reading import WRITE_IT_OUT, Reading, listed

_IMAGE = re.compile(r"!\[[^\[\]]*\]\(")


def read(content: bytes) -> Reading:
    text = text_in(content)
    lines = [number for number, line in enumerate(text.split("\n"), 1) if _IMAGE.search(line)] if "![" in text else []
    return Reading([text], [f"the images on {listed('line', lines)}; {WRITE_IT_OUT}"] if lines else [])
