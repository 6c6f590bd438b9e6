"""Numbers and times as people type them, in their language."""

import re
from decimal import Decimal, InvalidOperation

from babel.numbers import get_decimal_symbol, get_group_symbol
from google.protobuf.duration_pb2 import Duration

from ...client.files import parse_duration
from ...translation import locale

_UNITS = {"d": "dias?|days?", "h": "horas?|hours?", "m": "minutos?|minutes?", "s": "segundos?|seconds?"}


def written(text: str) -> str:
    """Gives a number or a time the language's decimal mark."""
    return text.replace(".", get_decimal_symbol(locale()))


def read_number(text: str) -> Decimal:
    """Either mark is a decimal one, unless it is the language's mark for thousands and stands as that would.

    So in Portuguese `1.000` is a thousand, and `0.7` is what `0,7` is. Raises ValueError.
    """
    group, point = get_group_symbol(locale()), get_decimal_symbol(locale())
    if re.fullmatch(rf"-?[1-9][0-9]{{0,2}}({re.escape(group)}[0-9]{{3}})+({re.escape(point)}[0-9]+)?", text):
        text = text.replace(group, "")
    try:
        return Decimal(text.replace(",", "."))
    except InvalidOperation:
        raise ValueError(text) from None


def read_whole_number(text: str) -> int:
    """It has no decimals, so either mark stands for thousands. Raises ValueError."""
    return int(re.sub("[.,]", "", text) if re.fullmatch(r"-?[1-9][0-9]{0,2}([.,][0-9]{3})+", text) else text)


def read_duration(text: str) -> Duration:
    """Units may be spelt out, as in `2 dias`. Raises ValueError."""
    for unit, words in _UNITS.items():
        text = re.sub(rf"({words})\b", unit, text, flags=re.IGNORECASE)
    return parse_duration(re.sub(r"[0-9][0-9.,]*", lambda number: f"{read_number(number[0]):f}", text))
