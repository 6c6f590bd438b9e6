"""The phone number in a cell of a contact list, or the reason why there is none."""

import re
import unicodedata
from contextlib import suppress

from repasse.v1 import sales_pb2 as pb
from repasse.v1.workspace_pb2 import FIELD_TYPE_PHONE, ContactField

from . import limits
from .fields import spelling_of

_PHONE = ContactField(type=FIELD_TYPE_PHONE)
_WHATSAPP = re.compile(
    r"\+?([0-9]+)(?::[0-9]+)?@(?:s\.whatsapp\.net|c\.us)"
    r"|(?:https?://)?(?:wa\.me/|(?:api|web)\.whatsapp\.com/send/?\?phone=)(?:\+|%2B)?([0-9]+)(?:[/?&]\S*)?",
    re.IGNORECASE,
)
# What programs put around a number, to keep it text or because they took it for an amount.
_WRAPPED = re.compile(r"""(?:tel:|whatsapp:|p:|'|=")?(.*?)(?:"|(?<=[0-9]{8})[.,]00?)?""", re.IGNORECASE | re.DOTALL)
_SCIENTIFIC = re.compile(r"([0-9])(?:[.,]([0-9]+))?e\+?([0-9]{1,3})", re.IGNORECASE)
_BETWEEN_NUMBERS = re.compile(
    r"(:::|[/,;|\n]| (?:e|ou|and|or) |(?<=[0-9]{4}) +(?:- +)?(?=[(+]|[0-9]{2} |9?[0-9]{4}-[0-9]{4}|[0-9]{10}))",
    re.IGNORECASE,
)
_EXTENSION = re.compile(r"[ ,;(]+(?:ramal|ram|r|ext|x)[ .:=]*[0-9]{1,5}\)?\Z", re.IGNORECASE)
# A letter that touches the digits may be a mistyped one, so a remark stands apart.
_REMARKED = re.compile(r"(?:[^0-9+@]*[\s:.])?([+(]*[0-9](?:.*[0-9])?)(?:[\s(*.,;/-][^0-9@]*)?", re.DOTALL)
_OTHER_NUMBER = re.compile(r"\b(?:cpf|cnpj|rg|cep)\b", re.IGNORECASE)
# Each is tried in turn: `00` for abroad, then in Brazil a carrier's code, or `xx` for it, and a zero after `55`.
_DIALLED = [
    (re.compile(r"\A\(?00[ ()-]*(?=[1-9])"), "+", ""),
    (re.compile(r"\A\(?(?:0 ?)?\(?xx\)?", re.IGNORECASE), "0", ""),
    (re.compile(r"\A\(?0[ (-]*[1-9][0-9](?=(?:[^0-9]*[0-9]){10,11}\Z)"), "+55", "BR"),
    (re.compile(r"\A\(?\+?55[ ()-]*0 ?(?:xx|[1-9][0-9](?=(?:[^0-9]*[0-9]){10,11}\Z))?", re.IGNORECASE), "+55", ""),
]
_FEWEST_DIGITS, _MAX_NATIONAL_DIGITS = 8, 12


class NoPhone(ValueError):
    """Its words follow the value."""

    def __init__(self, reason: pb.ImportReason.ValueType, words: str) -> None:
        super().__init__(words)
        self.reason = reason


def phone_in(cell: str, region: str) -> str:
    """As `+` and its digits."""
    if not (text := cell.strip()[: limits.ADDRESS]):
        raise NoPhone(pb.IMPORT_REASON_NO_PHONE, "is empty")
    if found := _WHATSAPP.fullmatch(text):
        text = f"+{found[1] or found[2]}"
    text = _unwrapped(text)
    with suppress(ValueError):
        return spelling_of(_PHONE, text, region)
    if len(numbers_in(text)) > 1:
        raise NoPhone(pb.IMPORT_REASON_SEVERAL_PHONES, "holds more than one number; keep one")
    text = _without_remarks(text)
    for form in (text, *(start.sub(to, text) for start, to, only_in in _DIALLED if only_in in ("", region))):
        with suppress(ValueError):
            return spelling_of(_PHONE, form, region)
    raise _why_not(text, region)


def numbers_in(cell: str) -> list[str]:
    """The cell, cut between its numbers. `31/97777-0010` is one."""
    pieces = _BETWEEN_NUMBERS.split(cell)
    parts: list[str] = []
    start, digits = 0, 0
    for at in range(0, len(pieces), 2):
        own = sum(map(str.isdecimal, pieces[at]))
        # `3333-4444/4445` abbreviates a second line, and in `3333-4444 / 31/98888-7777` the area code is the next's.
        if (
            own
            and digits >= _FEWEST_DIGITS
            and (own >= _FEWEST_DIGITS or pieces[at - 1] == "/" or at + 1 < len(pieces))
        ):
            parts.append("".join(pieces[start : at - 1]).strip())
            start, digits = at, 0
        digits += own
    return [*parts, "".join(pieces[start:]).strip()]


def _without_remarks(text: str) -> str:
    shown = "".join(char for char in unicodedata.normalize("NFKC", text) if unicodedata.category(char) != "Cf")
    found = _REMARKED.fullmatch(_EXTENSION.sub("", shown))
    return re.sub("[/_]", " ", found[1]) if found and not _OTHER_NUMBER.search(text) else text


def _unwrapped(text: str) -> str:
    text = found[1] if (found := _WRAPPED.fullmatch(text)) else text
    if found := _SCIENTIFIC.fullmatch(text):
        if len(found[2] or "") != int(found[3]):
            raise NoPhone(
                pb.IMPORT_REASON_ROUNDED_NUMBER,
                "was rounded by a spreadsheet, which lost its last digits; "
                "import the .xlsx itself, or format the column as text and type it again",
            )
        return found[1] + (found[2] or "")
    return text


def _why_not(text: str, region: str) -> NoPhone:
    digits = sum(map(str.isdecimal, text))
    if digits < _FEWEST_DIGITS or any(map(str.isalpha, text.lower().replace("xx", ""))):
        return NoPhone(pb.IMPORT_REASON_NOT_A_PHONE, "is not a phone number")
    if not region and "+" not in text and digits <= _MAX_NATIONAL_DIGITS:
        return NoPhone(
            pb.IMPORT_REASON_NEEDS_REGION,
            "has no country code; set default_region in the workspace file, or give a region, as in --region BR",
        )
    return NoPhone(pb.IMPORT_REASON_NOT_A_PHONE, "is not a valid number; check its area code and its digits")
