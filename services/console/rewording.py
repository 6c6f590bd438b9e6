"""Words in the person's language for what a service says in English, and with no code."""

import re
from collections.abc import Mapping

from ..translation import _


def reworded(english: str, texts: Mapping[str, str]) -> str:
    """The text of the first pattern that is found, filled with its named groups. Empty if none is."""
    for pattern, text in texts.items():
        if found := re.search(pattern, english):
            return _(text, **found.groupdict())
    return ""
