"""Which language a person reads."""

import re

from ..translation import ENGLISH, LANGUAGES, PORTUGUESE


def language_for(chosen: str, accept_language: str) -> str:
    """The person's choice, or else the first of ours that their browser lists."""
    listed = re.search(r"\b(pt|en)\b", accept_language.lower())
    return chosen if chosen in LANGUAGES else ENGLISH if listed and listed[1] == "en" else PORTUGUESE
