"""Which addresses are one identity. Only what is surely a phone number is read as one."""

import re
from collections.abc import Sequence

import phonenumbers

from ...runtime.errors import InvalidArgument
from ...runtime.fields import check_text
from ...team import limits

# WhatsApp's ids: `USER@SERVER`, or `USER:DEVICE@SERVER` from a linked device.
_JID = re.compile(r"\+?([0-9]+)(?::[0-9]+)?@(s\.whatsapp\.net|c\.us|lid)", re.IGNORECASE)
_WITH_PLUS = re.compile(r"(?:tel:|whatsapp:)?(\(?\+[0-9\s().\-\u2010-\u2015]+)", re.IGNORECASE)
# With no plus sign, only a country code that stands apart tells a number from a date, a CPF or an order's id.
_WITH_COUNTRY = re.compile(r"([1-9][0-9]{0,2})[\s(][0-9\s()\-\u2010-\u2015]+")
# Brazil's landlines start with 2 to 5, so eight digits that start with 6 to 9 are a mobile without its ninth.
_SHORT_MOBILE = re.compile(r"(55[1-9]{2})([6-9][0-9]{7})")
# A number copied from a phone's screen comes wrapped in these.
_DIRECTION_MARKS = "\u200e\u200f\u202a\u202c\u202d\u2066\u2069"


def identity_of(address: str, field: str = "address") -> str:
    """A phone number's digits, from the country code on. Any other address is its own identity."""
    check_text(field, address, limits.ADDRESS)
    address = address.strip().strip(_DIRECTION_MARKS).strip()
    if not address:
        raise InvalidArgument.at(field, "is required")
    if jid := _JID.fullmatch(address):
        if jid[2].lower() == "lid":
            return f"{jid[1]}@lid"
        address = jid[1]
    return _with_ninth_digit(_digits_of_phone(address) or address)


def by_identity(address: str, aliases: Sequence[str] = ()) -> dict[str, str]:
    """Each distinct identity, with the first of the addresses that has it."""
    found = {identity_of(address): address}
    for index, alias in enumerate(aliases):
        if alias.strip():
            found.setdefault(identity_of(alias, f"aliases[{index}]"), alias)
    return found


def _digits_of_phone(address: str) -> str | None:
    plus, country = _WITH_PLUS.fullmatch(address), _WITH_COUNTRY.fullmatch(address)
    if not (plus or country):
        return None
    try:
        number = phonenumbers.parse(re.sub(r"\s", " ", plus[1] if plus else f"+{address}"))
    except phonenumbers.NumberParseException:
        return None
    if not phonenumbers.is_possible_number(number) or (country and int(country[1]) != number.country_code):
        return None
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164).removeprefix("+")


def _with_ninth_digit(digits: str) -> str:
    short = _SHORT_MOBILE.fullmatch(digits)
    return f"{short[1]}9{short[2]}" if short else digits
