"""Which addresses are one identity. Only what is surely a phone number is read as one."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import phonenumbers

from ...runtime.errors import InvalidArgument
from ...runtime.fields import check_text
from ...team import limits, phones

# WhatsApp's ids: `USER@SERVER`, or `USER:DEVICE@SERVER` from a linked device.
_JID = re.compile(r"\+?([0-9]+)(?::[0-9]+)?@(s\.whatsapp\.net|c\.us|lid)", re.IGNORECASE)
_WITH_PLUS = re.compile(r"(?:tel:|whatsapp:)?(\(?\+[0-9\s().\-\u2010-\u2015]+)", re.IGNORECASE)
# With no plus sign, only a country code that stands apart tells a number from a date, a CPF or an order's id.
_WITH_COUNTRY = re.compile(r"([1-9][0-9]{0,2})[\s(][0-9\s()\-\u2010-\u2015]+")
_SHORT_MOBILE = re.compile(r"(55[1-9]{2})([6-9][0-9]{7})")
_LONGEST_NUMBER = 250
# A number copied from a phone's screen comes wrapped in these.
_DIRECTION_MARKS = "\u200e\u200f\u202a\u202c\u202d\u2066\u2069"


@dataclass(frozen=True)
class Identity:
    address: str
    """As it was written."""
    keys: tuple[str, ...]
    """Its contact holds them all, so that any form of the number finds it. The first names the identity."""
    spellings: tuple[str, ...] = ()
    """Further keys under which it may have been stored before the workspace had a `default_region`."""
    region: str = ""

    def owns(self, key: str, address: str) -> bool:
        """Takes a stored key with its address. `51988888888` may be of Porto Alegre, or stand for Peru's `+51 9...`."""
        return key in self.keys or (key in self.spellings and identity_of(address, self.region).keys[0] == self.keys[0])


def identity_of(address: str, region: str = "", field: str = "address") -> Identity:
    check_text(field, address, limits.ADDRESS)
    if not (text := address.strip().strip(_DIRECTION_MARKS).strip()):
        raise InvalidArgument.at(field, "is required")
    plain_key = _plain_key(text)
    national = phones.national(text, region)
    digits = national or _renumbered(text) or plain_key
    if not (digits.isascii() and digits.isdigit()):
        return Identity(address, (plain_key,))
    forms = phones.forms_of(digits)
    keys = [*map(_with_ninth_digit, forms)]
    spellings = [*map(_plain_key, phones.national_spellings(digits, region))]
    if len(keys) > 1 and keys[0] != keys[1]:
        spellings += (f"+{form}" for form in forms)
    # A national number must not take the key of a foreign one.
    (spellings if national and plain_key.isdigit() and phones.is_valid(plain_key) else keys).append(plain_key)
    return Identity(address, tuple(dict.fromkeys(keys)), tuple(dict.fromkeys(spellings)), region)


def identities_of(address: str, aliases: Sequence[str], region: str) -> list[Identity]:
    others = [identity_of(alias, region, f"aliases[{index}]") for index, alias in enumerate(aliases) if alias.strip()]
    return [identity_of(address, region), *others]


def keys_to_try(identities: Iterable[Identity]) -> list[str]:
    return list({key for identity in identities for key in (*identity.keys, *identity.spellings)})


def _renumbered(text: str) -> str | None:
    """A number in a form that the library no longer knows, such as Mexico's `+52 1`."""
    plus, country = _WITH_PLUS.fullmatch(text), _WITH_COUNTRY.fullmatch(text)
    forms = phones.forms_of(re.sub("[^0-9]", "", text)) if plus or country else []
    if len(forms) < 2 or (country and int(country[1]) != phonenumbers.parse(f"+{forms[0]}").country_code):
        return None
    return forms[0]


def _plain_key(address: str) -> str:
    """A phone number's digits, or else the address. Stored keys were made by this, so its results must never change."""
    if jid := _JID.fullmatch(address):
        if jid[2].lower() == "lid":
            return f"{jid[1]}@lid"
        address = jid[1]
    return _with_ninth_digit(_digits_of_phone(address) or address)


def _digits_of_phone(address: str) -> str | None:
    plus, country = _WITH_PLUS.fullmatch(address), _WITH_COUNTRY.fullmatch(address)
    if not (plus or country):
        return None
    text = plus[1] if plus else f"+{address}"
    number = phones.possible(re.sub("[^0-9]", "", text)) if len(text) <= _LONGEST_NUMBER else None
    if number is None or (country and int(country[1]) != number.country_code):
        return None
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164).removeprefix("+")


def _with_ninth_digit(digits: str) -> str:
    short = _SHORT_MOBILE.fullmatch(digits)
    return f"{short[1]}9{short[2]}" if short else digits
