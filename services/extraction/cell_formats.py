"""A spreadsheet's numbers and dates, as their formats show them.

A file does not record the reader's regional settings, which choose the decimal mark and the default order of a date.
So a workbook is taken as Brazilian if one of its formats is, and in any other those are written so as not to mislead.
"""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

BRAZILIAN = re.compile(r'R"?\\?"?\$|\[\$[^\]]*-0*416\]|pt-BR')
_TOKEN = re.compile(r'"([^"]*)"|\\(.)|\[\$([^-\]]*)[^\]]*\]|\[[^\]]*\]|[_*].|(general|.)', re.IGNORECASE)
_SLOTS = ("0", "#", "?")
_SWAP_MARKS = str.maketrans(",.", ".,")
_WIDE = Context(prec=400, rounding=ROUND_HALF_UP)

_Token = tuple[str, bool]
"""A text, and whether it is a code rather than a literal."""


def displayed(value: object, form: str, *, brazilian: bool) -> str:
    if isinstance(value, bool):
        return ("FALSO", "VERDADEIRO")[value] if brazilian else str(value).upper()
    if isinstance(value, int | float):
        return _number(value, form, brazilian)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}" + f":{seconds:02}" * ("s" in form.lower())
    if isinstance(value, date | time):
        return _moment(value, form, brazilian)
    return "" if value is None else str(value)


@lru_cache(maxsize=1_000)
def _sections(form: str) -> list[list[_Token]]:
    """For positive numbers, negative ones and zero. Colours, conditions and padding are dropped."""
    sections: list[list[_Token]] = [[]]
    for quoted, escaped, currency, code in _TOKEN.findall(form):
        if code == ";":
            sections.append([])
        elif text := quoted or escaped or currency or code:
            sections[-1].append((text.lower(), True) if code.lower() == "general" else (text, bool(code)))
    return sections


def _moment(value: date | time, form: str, brazilian: bool) -> str:
    codes = "".join(text for text, is_code in _sections(form)[0] if is_code).lower()
    parts = []
    if isinstance(value, date) and ("d" in codes or "y" in codes or not isinstance(value, datetime)):
        day_first = brazilian or codes.startswith("d")
        whole, month = ("%d/%m/%Y", "%m/%Y") if day_first else ("%Y-%m-%d", "%Y-%m")
        parts.append(whole if "d" in codes else month)
    if "h" in codes or not parts:
        parts.append("%H:%M:%S" if "s" in codes else "%H:%M")
    return value.strftime(" ".join(parts))


def _number(value: float, form: str, brazilian: bool) -> str:
    sections, marks = _sections(form), _SWAP_MARKS if brazilian else {}
    # With conditions, as in the format of a telephone number, the sections mean something else.
    if "[<" in form or "[>" in form or "[=" in form:
        sections = [[]]
    is_signed = value < 0 and len(sections) > 1
    tokens = sections[1] if is_signed else sections[0]
    exact = Decimal(f"{abs(value):.15g}")
    sign = "-" if value < 0 and not (is_signed and any(text in ("-", "(") for text, _ in tokens)) else ""
    places = [at for at, (text, is_code) in enumerate(tokens) if is_code and text in (*_SLOTS, "general")]
    first, end = (places[0], places[-1] + 1) if places else (0, 0)
    before, after = ("".join(text for text, _ in part) for part in (tokens[:first], tokens[end:]))
    pattern = "".join(text for text, is_code in tokens[first:end] if is_code)
    if not places or "E" in pattern.upper().replace("GENERAL", "") or "?/" in pattern or after.startswith(","):
        return ("-" * (value < 0) + f"{exact:f}").translate(marks)
    exact *= 100 ** tokens.count(("%", True))
    if pattern == "general":
        digits = f"{exact:f}".translate(marks)
    elif pattern.count(".") > 1 or any(not is_code or text not in "0#?,." for text, is_code in tokens[first:end]):
        digits = _masked(f"{exact:.0f}", tokens[first:end])
    else:
        whole, _, fraction = pattern.partition(".")
        rounded = exact.quantize(Decimal(10) ** -len(fraction), context=_WIDE)
        # Alone, `1,500` could be read as one and a half.
        grouping = "," if "," in whole and (brazilian or fraction or "$" in before) else ""
        units, _, decimals = f"{rounded:{grouping}f}".partition(".")
        decimals = decimals.rstrip("0").ljust(fraction.count("0"), "0")
        digits = f"{units.zfill(whole.count('0'))}.{decimals}".rstrip(".").translate(marks)
    return f"{sign}{before}{digits}{after}".strip()


def _masked(digits: str, tokens: list[_Token]) -> str:
    """As in a CPF or a postcode: the digits fill the places from the right."""
    left, filled = list(digits), []
    for text, is_code in reversed(tokens):
        if is_code and text in _SLOTS:
            filled.append(left.pop() if left else "0" * (text == "0"))
        else:
            filled.append(text)
    return "".join(left + filled[::-1])
