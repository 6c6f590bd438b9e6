"""The messages that a delivery becomes at a service, and a contact's answer to numbered choices."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from repasse.v1.turn_pb2 import ReplyAttachment
from repasse.v1.workspace_pb2 import WhatsAppTemplate

_CAPTION_CHARS = 1_024
_A_NUMBER = re.compile(r"\s*([0-9]{1,2})(?:[.)]|\ufe0f?\u20e3)?\s*")


@dataclass(frozen=True)
class Part:
    """One call to a service, which is recorded by itself and so never repeated for another's sake."""

    text: str = ""
    file: ReplyAttachment | None = None
    choices: Sequence[str] = ()
    template: WhatsAppTemplate | None = None
    """With its parameters filled in."""
    is_note: bool = False
    """For the staff's eyes."""
    calls_a_person: bool = False


def parts_of(text: str, files: Sequence[ReplyAttachment], choices: Sequence[str], max_chars: int) -> list[Part]:
    """For a service that can show these choices. They come last, so that they are what the contact answers."""
    if len(files) == 1 and not choices and len(text) <= _CAPTION_CHARS and files[0].kind != "audio":
        return [Part(text, files[0])]
    words = [Part(text, choices=choices)] if choices else [Part(piece) for piece in _pieces(text, max_chars)]
    return [*(Part(file=file) for file in files), *words]


def numbered(text: str, choices: Sequence[str]) -> str:
    lines = "\n".join(f"{number}. {choice}" for number, choice in enumerate(choices, 1))
    return "\n\n".join(filter(None, (text, lines)))


def number_in(text: str) -> int:
    """The number that is the whole of a message, or 0."""
    found = _A_NUMBER.fullmatch(text) if len(text) < 20 else None
    return int(found[1]) if found else 0


def _pieces(text: str, max_chars: int) -> Iterator[str]:
    """The router has split the reply already. Only numbered choices can take it past the limit again."""
    while len(text) > max_chars:
        cut = next((at for gap in ("\n\n", "\n", " ") if (at := text.rfind(gap, 0, max_chars)) > 0), max_chars)
        yield text[:cut]
        text = text[cut:].lstrip()
    if text.strip():
        yield text
