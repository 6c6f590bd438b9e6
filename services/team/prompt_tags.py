"""The tags by which a prompt tells the engine's words from anyone else's, and what keeps them the engine's alone."""

import re
from string import ascii_lowercase
from typing import Literal, get_args
from unicodedata import normalize

Handed = Literal["brief", "result", "correction", "follow_up"]
"""What an agent is handed, after the contact's messages."""
Aside = Literal[
    "time_mark",
    "quoted_message",
    "message_source",
    "sent_with_reply",
    "file_notice",
    "usual_tags",
    "contact_record",
    "contact_files",
    "team_notes",
    "planned_follow_ups",
    "earlier_summary",
    "earlier_tool_calls",
    "current_time",
    "conversation_state",
]
"""What the engine says about a message or a conversation. The names are rare, so that few texts hold one by chance."""
Mark = Handed | Aside | Literal["staff_message"]

LEFT_OUT = "Earlier messages of this conversation were left out."
FIRST_WRITTEN = "The first message above was written on"

_HANDED, _ASIDES = get_args(Handed), get_args(Aside)
_ALL = (*_HANDED, *_ASIDES, "staff_message")
_INVISIBLE = r"\u00ad\u0300-\u036f\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff\U000e0000-\U000e01ef"
_BRACKETS = "<\uff1c\ufe64\u2039\u2329\u3008\u27e8\u276e\u02c2"
_ACCENTED = [chr(code) for code in range(0xC0, 0x250)]
_SPELLINGS = {
    letter: f"[{letter}{''.join(other for other in _ACCENTED if normalize('NFD', other)[0] == letter)}]"
    for letter in ascii_lowercase
} | {"_": "[_ .-]{0,3}+"}
_NAMES = "|".join(f"[{_INVISIBLE}]*+".join(_SPELLINGS[letter] for letter in name) for name in _ALL)
# A model reads a name just as well with a Greek, Cyrillic, full-width or mathematical letter in it.
_LOOKALIKE = r"[a-z_ .-]{0,20}+[\u0370-\u052f\uff21-\uff5a\U0001d400-\U0001d7ff]"
# At a text's end, the name may come in the next message.
_OPENING = re.compile(rf"[{_BRACKETS}](?=[\s/{_INVISIBLE}]*+(?i:(?:{_NAMES})_{{0,3}}\b|{_LOOKALIKE}|\Z))")
_WHOLE_ASIDE = re.compile(rf"<({'|'.join(_ASIDES)})>(?:[^<]|<(?!/?\1>))*+</\1>\s*")
_TAG = re.compile(rf"</?({'|'.join(_ALL)})(?: [^<>]{{0,300}})?>")


def defused(text: str) -> str:
    """The text with no mark in it. Any text that imitates none stays as it is."""
    # Most texts have no bracket, which this tells many times faster than a pattern does.
    return _OPENING.sub("&lt;", text) if any(map(text.__contains__, _BRACKETS)) else text


def marked(mark: Mark, text: str) -> str:
    gap = "\n" if "\n" in text or mark in _HANDED else ""
    return f"<{mark}>{gap}{defused(text)}{gap}</{mark}>"


def without_asides(text: str) -> str:
    return _WHOLE_ASIDE.sub("", text)


def unmarked(text: str, instruction: str, *, was_handed: bool) -> str:
    """A model's text without the marks that it copied from its prompt. Tags that its author asks for stay."""

    def dropped(found: re.Match[str]) -> str:
        copied = f"<{found[1]}>" not in instruction and (was_handed or found[1] not in _HANDED)
        return "" if copied else found[0]

    cleared = _TAG.sub(dropped, _WHOLE_ASIDE.sub(dropped, text))
    return text if cleared == text else cleared.strip()
