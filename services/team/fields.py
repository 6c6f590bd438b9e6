"""Declared fields: takes a value as people type it, and gives its one spelling.

What is refused raises a ValueError, whose words follow the field's name and say what to send instead. Numbers and
dates are read here because libraries guess where these must refuse. Each library loads when a field first needs it.
"""

import re
import unicodedata
from datetime import date

from repasse.v1 import workspace_pb2 as pb
from repasse.v1.crm_pb2 import Contact

from . import limits
from .folding import canonical, words
from .templates import FIELD_PREFIX

_MAX_TYPED_CHARS = 100
_SEPARATORS = re.compile(r"[\s./\-\u2010-\u2015]")
_AMOUNT = re.compile(r"([-+]?) ?(r\$|us\$|[$€£])? ?(-?)([0-9][0-9., ]*?) ?(reais|real|€|%)?", re.IGNORECASE)
_DECIMAL = re.compile(r"([0-9]+)(?:[.,]([0-9]+))?")
_GROUPED = re.compile(r"([1-9][0-9]{0,2}([., ])[0-9]{3}(?:\2[0-9]{3})*)(?:(?!\2)[.,]([0-9]+))?")
_SHORT_OF_A_DIGIT = re.compile(r"\b9[0-9]{4}[ .\-\u2010-\u2015][0-9]{3}$")
_MONTHS = (
    "janeiro january enero",
    "fevereiro february febrero",
    "marco march marzo",
    "abril april",
    "maio may mayo",
    "junho june junio",
    "julho july julio",
    "agosto august",
    "setembro september septiembre",
    "outubro october octubre",
    "novembro november noviembre",
    "dezembro december diciembre",
)
MONTH_NUMBERS = {
    word: number for number, names in enumerate(_MONTHS, 1) for name in names.split() for word in (name, name[:3])
}
_YEARS_AHEAD = 10


def spelling_of(field: pb.ContactField, value: str, region: str) -> str:
    value = value.strip()
    match field.type:
        case pb.FIELD_TYPE_NUMBER:
            return _number(_typed(value))
        case pb.FIELD_TYPE_DATE:
            return _date(_typed(value), region)
        case pb.FIELD_TYPE_EMAIL:
            return email_of(value)
        case pb.FIELD_TYPE_PHONE:
            return _phone(_typed(value), region)
        case pb.FIELD_TYPE_CPF | pb.FIELD_TYPE_CNPJ:
            return _document(_typed(value), of_person=field.type == pb.FIELD_TYPE_CPF)
        case pb.FIELD_TYPE_CEP:
            return _cep(_typed(value))
        case pb.FIELD_TYPE_CHOICE:
            if (choice := canonical(value, field.choices)) is None:
                raise ValueError(f"must be one of: {', '.join(field.choices)}")
            return choice
    return value


def template_values(saved: Contact) -> dict[str, str]:
    """What an update gives to the keys of a tool's templates."""
    named = {"contact.name": saved.name} if saved.name else {}
    return named | {FIELD_PREFIX + key: value for key, value in saved.fields.items()}


def filled_by(update: Contact) -> list[str]:
    """The keys that an update gives a value, as a stage's `requires` names them."""
    return [key for key, value in (("name", update.name), ("email", update.email), *update.fields.items()) if value]


def email_of(value: str) -> str:
    from email_validator import EmailNotValidError, validate_email

    try:
        found = validate_email(value[: limits.EMAIL].strip("<>").removeprefix("mailto:"), check_deliverability=False)
    except EmailNotValidError:
        raise ValueError("is not an email address, such as name@example.com") from None
    return found.normalized.lower()


def _typed(value: str) -> str:
    """Without the odd spaces, wide digits and invisible marks that come with a paste."""
    if len(value) > _MAX_TYPED_CHARS:
        raise ValueError("is too long; send the value alone")
    shown = (char for char in unicodedata.normalize("NFKC", value) if unicodedata.category(char) != "Cf")
    return " ".join("".join(shown).split())


def _number(text: str) -> str:
    amount = _AMOUNT.fullmatch(text.replace("\u2212", "-"))
    digits = amount[4] if amount else ""
    decimal, grouped = _DECIMAL.fullmatch(digits), _GROUPED.fullmatch(digits)
    # Money has no third decimal place, so `R$ 1.500` has one reading.
    if amount and decimal and grouped and not amount[2] and amount[5] in (None, "%"):
        raise ValueError(
            f"is ambiguous: send {decimal[1]}{decimal[2]} if it is thousands, or {decimal[1]}.{decimal[2]}0 if decimals"
        )
    if not amount or not (found := grouped or decimal):
        raise ValueError("is not a number; send digits alone, with a point before any decimals, such as 1500.5")
    whole, fraction = re.sub("[., ]", "", found[1]), found.groups()[-1] or ""
    number = f"{int(whole)}.{fraction}".rstrip("0").rstrip(".")
    return f"-{number}" if "-" in (amount[1], amount[3]) and number != "0" else number


def _date(text: str, region: str) -> str:
    parts = [re.sub("(?<=[0-9])(o|st|nd|rd|th)$", "", word) for word in words(text) if word not in ("dia", "de", "of")]
    if len(parts) == 3 and parts[0] in MONTH_NUMBERS:
        parts[:2] = parts[1], parts[0]
    if len(parts) != 3 or not re.fullmatch("[0-9]{1,4} [0-9]{1,4}", f"{parts[0]} {parts[2]}"):
        raise ValueError("is not a date with its day, month and year; send it as YYYY-MM-DD")
    day, month, year = parts[::-1] if len(parts[0]) == 4 else parts
    if region == "US" and len(parts[0]) < 4 and month.isdecimal():
        day, month = month, day
    if len(year) == 2:
        latest = date.today().year + _YEARS_AHEAD
        year = str(latest - (latest - int(year)) % 100)
    try:
        if int(year) < 1_000:
            raise ValueError(year)
        return date(int(year), MONTH_NUMBERS.get(month) or int(month), int(day)).isoformat()
    except ValueError:
        raise ValueError("is no day of the calendar; send it as YYYY-MM-DD") from None


def _phone(text: str, region: str) -> str:
    from . import phones

    if re.fullmatch(r"\(?\+?[0-9 ().\-\u2010-\u2015]+", text):
        # With no region, `(51) 98888-8888` must not pass for a number of Peru.
        may_be_international = "+" in text or re.match(r"[0-9]{11}|55[ (]", text)
        national = phones.national(text, region)
        digits = national or (phones.international(text) if may_be_international else None) or ""
        # A national number with a digit too many or too few must not pass for someone else's.
        is_sure = national or "+" in text or len(digits) > 11 or phones.is_of(digits, region)
        if is_sure and phones.is_valid(digits) and not (digits.startswith("55") and _SHORT_OF_A_DIGIT.search(text)):
            return f"+{digits}"
    needs = "its area code, and with + and the country code if it is foreign" if region else "+ and its country code"
    raise ValueError(f"is not a valid phone number; send it with {needs}")


def _document(text: str, *, of_person: bool) -> str:
    from stdnum.br import cnpj, cpf

    kind, form = (cpf, "CPF, of 11 digits") if of_person else (cnpj, "CNPJ, of 14 digits or letters")
    number = _SEPARATORS.sub("", text).upper()
    # A run of one digit has the right check digits, and is what people type to give none.
    if not number.isascii() or not kind.is_valid(number) or len(set(number)) == 1:
        raise ValueError(f"is not a valid {form}; a digit is wrong or missing")
    return str(kind.compact(number))


def _cep(text: str) -> str:
    # The lowest is 01000-000.
    if not re.fullmatch("(?!00)[0-9]{8}", number := _SEPARATORS.sub("", text)):
        raise ValueError("is not a CEP, of 8 digits")
    return number
