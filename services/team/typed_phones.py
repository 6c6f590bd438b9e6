"""The phone number in a cell of a contact list, or the reason why there is none."""

import re

from repasse.v1 import sales_pb2 as pb
from repasse.v1.workspace_pb2 import FIELD_TYPE_PHONE, ContactField

from . import limits
from .fields import spelling_of

_PHONE = ContactField(type=FIELD_TYPE_PHONE)
_WHATSAPP = re.compile(
    r"\+?([0-9]+)(?::[0-9]+)?@(?:s\.whatsapp\.net|c\.us)|(?:https?://)?wa\.me/\+?([0-9]+)", re.IGNORECASE
)
# What programs put around a number, to keep it text or because they took it for an amount.
_WRAPPED = re.compile(r"""(?:tel:|whatsapp:|p:|'|=")?(.*?)(?:"|(?<=[0-9]{8})[.,]00?)?""", re.IGNORECASE | re.DOTALL)
_SCIENTIFIC = re.compile(r"([0-9])(?:[.,]([0-9]+))?e\+?([0-9]{1,3})", re.IGNORECASE)
_BETWEEN_NUMBERS = re.compile(r"[/,;|\n]| (?:e|ou|and|or) ", re.IGNORECASE)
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
    try:
        return spelling_of(_PHONE, text, region)
    except ValueError:
        raise _why_not(text, region) from None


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
    lengths = [sum(map(str.isdecimal, part)) for part in _BETWEEN_NUMBERS.split(text)]
    if sum(length >= _FEWEST_DIGITS for length in lengths) > 1:
        return NoPhone(pb.IMPORT_REASON_SEVERAL_PHONES, "holds more than one number; keep one")
    if sum(lengths) < _FEWEST_DIGITS or any(map(str.isalpha, text)):
        return NoPhone(pb.IMPORT_REASON_NOT_A_PHONE, "is not a phone number")
    if not region and "+" not in text and sum(lengths) <= _MAX_NATIONAL_DIGITS:
        return NoPhone(
            pb.IMPORT_REASON_NEEDS_REGION,
            "has no country code; set default_region in the workspace file, or give a region, as in --region BR",
        )
    return NoPhone(pb.IMPORT_REASON_NOT_A_PHONE, "is not a valid number; check its area code and its digits")
