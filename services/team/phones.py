"""Phone numbers as digits from the country code on, and the other forms under which WhatsApp knows them."""

import re
from functools import lru_cache

import phonenumbers
from phonenumbers import PhoneNumber, PhoneNumberFormat

_PUNCTUATED = re.compile(r"[0-9\s().\-\u2010-\u2015]+")
_ANY_NUMBER = re.compile(
    r"(?:tel:|whatsapp:)?[0-9\s()+.\-\u2010-\u2015]{7,40}|\+?[0-9]+(?::[0-9]+)?@(?:s\.whatsapp\.net|c\.us)",
    re.IGNORECASE,
)
_CPF = re.compile(r"[0-9]{3}\.[0-9]{3}\.[0-9]{3}-[0-9]{2}")
_RECENT = 16
"""Reading one address asks about the same few numbers again and again, and parsing is slow."""

# An account keeps the id that it had when its country renumbered. Each row has what stands before the digits that
# differ, those digits as the number is dialled today and in its other form, and what stands after them.
_FORMS = (
    # Brazil. Landlines start with 2 to 5, so eight digits that start with 6 to 9 are a mobile without its ninth.
    ("55[1-9]{2}", "9", "", "[6-9][0-9]{7}"),
    # Mexico dropped the 1 before mobiles in 2019.
    ("52", "", "1", "[2-9][0-9]{9}"),
    # Argentina. The 9 marks a mobile only in calls from abroad, so people leave it out.
    ("54", "9", "", "[1-3][0-9]{9}"),
    # Côte d'Ivoire, 2021. The second digit told the operator, which the new prefix names.
    ("225", "01", "", "[04-9][0-3][0-9]{6}"),
    ("225", "05", "", "[04-9][4-6][0-9]{6}"),
    ("225", "07", "", "[04-9][7-9][0-9]{6}"),
    # Benin, 2024.
    ("229", "01", "", "[24-69][0-9]{7}"),
    # Cameroon, 2014.
    ("237", "6", "", "[5-9][0-9]{7}"),
    # Gabon, 2019.
    ("241", "6", "0", "[256][0-9]{6}"),
    ("241", "7", "0", "[47][0-9]{6}"),
)
_PATTERNS = [
    (re.compile(f"({before})(?:{today}|{other})({after})"), today, other) for before, today, other, after in _FORMS
]


def looks_like_a_number(address: str) -> bool:
    """As opposed to an email or a hidden id. It is quick, and asks nothing of the digits."""
    return bool(_ANY_NUMBER.fullmatch(address.strip()))


def forms_of(digits: str) -> list[str]:
    """Every form of a number, with today's first."""
    for pattern, *middles in _PATTERNS:
        if found := pattern.fullmatch(digits):
            return [found[1] + middle + found[2] for middle in middles]
    return [digits]


@lru_cache(_RECENT)
def is_valid(digits: str) -> bool:
    number = _parsed(f"+{forms_of(digits)[0]}")
    return number is not None and phonenumbers.is_valid_number(number)


def is_landline(digits: str) -> bool:
    number = _parsed(f"+{digits}")
    mobile = phonenumbers.PhoneNumberType.MOBILE, phonenumbers.PhoneNumberType.FIXED_LINE_OR_MOBILE
    return number is not None and phonenumbers.number_type(number) not in mobile


def possible(digits: str) -> PhoneNumber | None:
    """The number, if as many digits follow its country code as a number there has."""
    number = _parsed(f"+{digits}")
    return number if number and phonenumbers.is_possible_number(number) else None


def is_region(code: str) -> bool:
    return code in phonenumbers.SUPPORTED_REGIONS


def is_of(digits: str, region: str) -> bool:
    return bool(region) and digits.startswith(str(phonenumbers.country_code_for_region(region)))


def international(text: str) -> str | None:
    """The digits of a text that starts with a country code, if they are as many as a number there has."""
    if len(forms := forms_of(_digits_in(text))) > 1:
        return forms[0]
    number = _parsed("+" + text.lstrip("(+"))
    return forms_of(_digits_of(number))[0] if number and phonenumbers.is_possible_number(number) else None


def national(text: str, region: str) -> str | None:
    """The digits of a text that is a valid number as it is written in the region, with no country code."""
    if not region or not _PUNCTUATED.fullmatch(text) or _CPF.fullmatch(text) or not (number := _parsed(text, region)):
        return None
    # The library also strips carriers' codes, which would make other countries' numbers pass for national ones.
    if _digits_in(text).lstrip("0") not in (_digits_in(spelt).lstrip("0") for spelt in _at_home(number)):
        return None
    # An old form is a weaker claim than a valid number of another country, as WhatsApp writes one.
    if text.isdigit() and not phonenumbers.is_valid_number(number) and is_valid(text):
        return None
    digits = _digits_of(number)
    return forms_of(digits)[0] if is_valid(digits) else None


def national_spellings(digits: str, region: str) -> list[str]:
    """The usual ways to write a number of the region without its country code."""
    spellings: list[str] = []
    if is_of(digits, region):
        for number in filter(None, (_parsed(f"+{form}") for form in forms_of(digits))):
            bare, spaced = _at_home(number)
            spellings += bare, f"0{bare}", _digits_in(spaced)
            for text in (spaced, spaced.replace("(", "").replace(")", "")):
                spellings += text, text.replace(" ", ""), text.replace("-", ""), text.replace("-", " ")
    return list(dict.fromkeys(spellings))


def _at_home(number: PhoneNumber) -> tuple[str, str]:
    spaced = phonenumbers.format_number(number, PhoneNumberFormat.NATIONAL)
    return phonenumbers.national_significant_number(number), spaced


@lru_cache(_RECENT)
def _parsed(text: str, region: str | None = None) -> PhoneNumber | None:
    try:
        return phonenumbers.parse(re.sub(r"\s", " ", text), region)
    except phonenumbers.NumberParseException:
        return None


def _digits_of(number: PhoneNumber) -> str:
    return phonenumbers.format_number(number, PhoneNumberFormat.E164).removeprefix("+")


def _digits_in(text: str) -> str:
    return re.sub("[^0-9]", "", text)
