"""Reads the facts in a text: amounts, percentages, links, email addresses, phone numbers and payment codes.

Libraries that read prices take the first number of a text that is known to hold one, and `phonenumbers` passes over a
number with a digit missing, which is the very thing to catch. Every repeat in these patterns is bounded, or ends where
the next match could start, so a search is linear.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from text_to_num import alpha2digit

Kind = Literal["amount", "percentage", "number", "count", "link", "email address", "phone number", "code", "tax number"]
"""A `number` may be an amount or a percentage, as in a table or in JSON. A `count` is neither."""


class Fact(NamedTuple):
    kind: Kind
    written: str
    end: int
    key: str = ""
    """What all spellings of a link, an address, a phone number or a code share."""
    values: tuple[int, ...] = ()
    """A number's readings, in hundredths, the likeliest first."""


_TLD = "com|net|org|br|pt|io|app|dev|xyz|info|biz|gov|edu|link|site|online|store|shop|example|test"
# Without the flag, the Kelvin sign in this range would stand for `k` too.
_IN_URL = r"(?-i:[^\s<>\"'`|\\*\[\]{}\u2013-\U0010ffff])"
_EXACT = re.compile(
    r"(?:(?<![\w@.+/-])|(?=https?://|www\.))(?:"
    r"(?P<pix>000201[^\n\"]{20,512}?6304[0-9A-F]{4}(?![0-9A-Z])|\d{4,40}+br\.gov\.bcb\.pix[^\s\"`]*+"
    r"|000201[^\s\"`]{20,}+)"
    r"|(?P<key>[0-9a-f]{6,9}(?:-[0-9a-f]{3,5}){3}-[0-9a-f]{10,13})"
    r"|(?P<email>[\w.+-]{1,64}+@[\w-]{1,63}+(?:\.[\w-]{1,63}+){1,8}+)"
    rf"|(?P<link>(?:https?://|www\.){_IN_URL}++"
    r"|(?:[a-z0-9-]{1,63}+\.){1,6}"
    rf"(?:(?-i:{_TLD})(?![\w@-])|[a-z]{{2,10}}+(?=/\w))(?:[/?]{_IN_URL}*+)?)"
    r"|(?P<boleto>(?:\d{4,48}+(?:[. -]\d{1,14}+){0,12}+))(?<=[\d. -]{40})"
    r"|(?P<tax>\d{3}\.\d{3}\.\d{3}-\d\d|\d\d\.\d{3}\.\d{3}/\d{4}-\d\d)(?!\d)"
    r"|(?P<phone>(?:\+?\d{1,3}[ .-]?)?(?:\(0?\d{2,3}\) ?|\d{2,3}[ -])(?:9[ .])?\d{3,5}(?:-\d{3,5}| \d{4})"
    r"|\(0?\d\d\) ?\d{7,10}"
    r"|\+\d{1,3}[ \d]{8,13}\d|0[38]00[ -]?\d{3}[ -]?\d{3,4}|(?:9\d{4}|[2-5]\d{3})-(?!20[1-4]\d)\d{4})(?![\w/]|[.,-]\d)"
    r")",
    re.IGNORECASE,
)
_MAY_BE_EXACT = re.compile(r"[@/]|\.[a-z]{2}|\d{3}[ .-]?\d{3}|\w-\w{4}-")
_CURRENCY = r"(?:r\$|us\$|u\$|[$€£]|\b(?:brl|usd|eur))"
_MONEY_WORD = r"(?:reais|real(?! [^\W\d]{4})|d[oó]lar(?:es)?|dollars?|bucks|euros?|conto|pila|brl|usd|eur)\b"
_PER_CENT = r"(?:%|por ?cento\b|per ?cent\b)"
_POWERS = {3: "mil k thousand", 6: "mi milh mill", 9: "bi bilh bill"}
_SCALES = {word: 10**power for power, words in _POWERS.items() for word in words.split()}
_NUMBER = re.compile(
    r"(?=[\dr$u€£be])(?:(?<![\w.,])(?:\d{4}-\d\d-\d\d(?:T[\d:.]{5,15}+)?|\d\d?/\d\d?(?:/\d{2,4})?(?![\d,])"
    r"|\d\d?:\d\d(?::\d\d)?)"
    rf"|(?:(?P<currency>{_CURRENCY})[ *_~`:]{{0,3}}+-?|(?<![\w$])(?<!\d[.,]))"
    r"(?P<digits>\d{1,3}(?: \d{3}){1,3}(?=,\d\d|\sreais)(?:,\d\d)?|\d{1,15}+(?:[.,]\d{1,17}+){0,4}+)(?!\d)"
    r"(?: ?(?P<scale>(?:mil|k|thousand|mi|bi)\b|[mb]il[hl](?=[aãoõi]))[^\W\d]{0,4}+"
    r"(?: e (?P<rest>\d{3})\b)?)?"
    rf"(?:[ *_]{{0,2}}(?:(?P<percent>{_PER_CENT})|(?P<money>(?:de )?{_MONEY_WORD}(?: e (?P<cents>\d\d?) centavos)?"
    r"|(?:€|r?\$)(?! ?\d))"
    r"|(?P<change>centavos|cents)\b))?)",
    re.IGNORECASE,
)
_IN_WORDS = re.compile(rf"(?<!\w)(?:[^\W\d]{{1,12}}+[ -]){{1,10}}(?={_MONEY_WORD}|por cento|percent)", re.IGNORECASE)
_MAY_BE_IN_WORDS = re.compile(r"[a-zê] (?:reais|d[oó]l|euros|por cento|percent)", re.IGNORECASE)
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\(.)")
_UNIT = re.compile(
    r"[ºª°]|[a-z]| ?(?:x|vezes|parcelas?|dias?|horas?|h|min|minutos|semanas?|m[eê]s|meses|anos?|days?|hours?|minutes"
    r"|weeks?|months?|years?|[ckm]?m|[km]?g|m?l|metros?|litros?|quilos?|kilos?|gb|inch(?:es)?|lbs?|stars|estrelas)\b",
    re.IGNORECASE,
)
_LABEL = re.compile(r"\b(?:art|artigo|lei|sala|n[º°o]|cep|vers[aã]o|version|nota|s[uú]mula)\.? $|§ ?$", re.IGNORECASE)
_PRICE = re.compile(
    r"(?:\d ?x|vezes|parcelas|mensalidades|entrada|sinal|taxa) de \**$|\$ ?[\d.,]{1,12} (?:a|até|to) $"
    r"|\b(?:custam?|custo|costs?|(?:sai|saem|fica|ficam|faço|fazer) por|valor|pre[çc]o|price)(?: é| is)?"
    r"(?: de)?:? \**$",
    re.IGNORECASE,
)
_NO_NOUN = re.compile(
    r"(?! [^\W\d])| (?:n[oa]|[aàe]|em|por|cada|com|sem|ou|mais|para|pra|per|each|and|or|for)\b", re.IGNORECASE
)
_IN_CENTS = re.compile(r"(?:cents|centavos|unit_amount)\W{1,4}$", re.IGNORECASE)
_CALL = re.compile(r"\b(?:whats\w*|zap|tel|\w*fone|phone|celular|lig\w+|call|pix)\b[^\d\n]{0,35}$", re.IGNORECASE)
_MOBILE = re.compile(r"(?:55)?[1-9]{2}9\d{8}")
_ARRAY = re.compile(r"\[[\d.,]++\]")
_RANGE_START = re.compile(r" (?:a|até|to) [\d.,]{1,12} reais| e [\d.,]{1,12} reais(?! e)", re.IGNORECASE)
_STREET = re.compile(
    r"\b(?:(?:[Rr]ua|[Aa]venida|Av\.|Alameda|Travessa|Praça) (?:[\w.]{1,20} ){0,4}"
    r"(?P<name>[A-ZÀ-Ú]\w{2,20}), (?:n[º°] ?)?\d{1,5}"
    r"|\d{1,5} (?:[A-Z]\w{0,20} ){0,2}(?P<english>[A-Z]\w{2,20}) (?:Street|St|Avenue|Ave|Road|Boulevard|Blvd|Lane))\b"
)
_OFFER = re.compile(r" (?:de |of )?(?:desconto|off|discount|cashback|chance)|.*(?:desconto de|discount of) 100$", re.I)


def facts_in(text: str) -> Iterator[Fact]:
    """Links, addresses and codes first, and then numbers, each in the order of the text."""
    text = unescaped(text).replace("\u00a0", " ").replace("\u202f", " ").replace("\u2011", "-")
    if _MAY_BE_EXACT.search(text):
        # WhatsApp's italics would pass for part of an address.
        text, start = re.sub(r"(?<!\S)_", " ", text), 0
        rest: list[str] = []
        for found in _EXACT.finditer(text):
            if fact := _exact(found):
                yield fact
                rest += text[start : found.start()], " " * len(found[0])
                start = found.end()
        text = "".join(rest) + text[start:]
    text = _ARRAY.sub(lambda array: array[0].replace(",", " ;"), text) if "[" in text else text
    if _MAY_BE_IN_WORDS.search(text):
        text = _IN_WORDS.sub(_in_digits, text)
    yield from (_number(found) for found in _NUMBER.finditer(text) if found["digits"])


def unescaped(text: str) -> str:
    """A tool's answer is mostly JSON, but may be cut short."""
    return _ESCAPE.sub(_unescaped, text) if "\\" in text else text


def in_digits(words: str) -> str:
    """For a short text: the library takes quadratic time over a run of number words."""
    return str(alpha2digit(alpha2digit(words, "pt", 0), "en", 0))


def _in_digits(found: re.Match[str]) -> str:
    # The `mil` of `2 mil reais` belongs to the digits before it.
    return (
        found[0] if found.string[max(found.start() - 2, 0) : found.start()].strip().isdigit() else in_digits(found[0])
    )


def _unescaped(found: re.Match[str]) -> str:
    if found[1]:
        return " " if found[1][0] in "dD" else chr(int(found[1], 16))
    return "\n" if found[2] in "nrt" else found[2]


def _exact(found: re.Match[str]) -> Fact | None:
    written, end = found[0], found.end()
    digits = re.sub(r"\D", "", written)
    match found.lastgroup:
        case "link":
            written = written.rstrip(".,;:!?_~")
            written = written.rstrip(").,;:!?_~") if written.count(")") > written.count("(") else written
            host, slash, path = re.sub(r"(?i)^(?:https?://)?(?:www\.)?", "", written).partition("/")
            key = f"{host.lower()}{slash}{path.replace('&amp;', '&')}".rstrip("/")
            return Fact("link", written, end, key) if key and written != "gov.br" else None
        case "email":
            return Fact("email address", written, end, written.lower().rstrip("_"))
        case "boleto":
            return Fact("code", written, end, digits) if len(digits) >= 40 else None
        case "tax":
            return Fact("tax number", written, end, digits)
        case "phone":
            return Fact("phone number", written, end, digits.lstrip("0")) if len(digits) >= 8 else None
    return Fact("code", written, end, written.lower() if found["key"] else written.rstrip(".,*"))


def _number(found: re.Match[str]) -> Fact:
    text, start, end, digits = found.string, found.start(), found.end(), found["digits"]
    before, scale = text[max(start - 40, 0) : start], _SCALES.get((found["scale"] or "").lower(), 1)
    extra = 100 * int(found["rest"] or 0) + int(found["cents"] or 0)
    values = tuple(round(value * scale * 100) + extra for value in _readings(digits))
    kind: Kind = "number"
    if found["change"] or (digits.isdigit() and _IN_CENTS.search(before)):
        return Fact("amount", f"{digits} cents", end, values=(values[0] // 100,))
    if found["percent"]:
        # `100% online` is a manner of speaking.
        is_idiom = values[0] == 10_000 and not (_OFFER.match(text, end, end + 20) or _OFFER.match(before + digits))
        kind = "count" if is_idiom else "percentage"
    elif found["currency"] or found["money"]:
        kind = "amount"
        if re.match(r" (?:a|e|até|to) [\d,.]{1,5} mil\b", text[end : end + 16]):
            values += (values[0] * 1_000,)
    elif len(digits) >= 8 and digits.isdigit():
        return Fact(
            "phone number" if _CALL.search(before) or _MOBILE.fullmatch(digits) else "count",
            digits,
            end,
            digits.lstrip("0"),
        )
    elif "," in digits and (before.endswith(",") or digits.count(",") > 1):
        # In a row of CSV, commas part the columns.
        values += tuple(round(_readings(column)[0] * 100) for column in digits.split(","))
    elif (scale == 1 and _UNIT.match(text, end)) or _LABEL.search(before):
        kind = "count"
    elif (
        (before.lower().endswith(("entre ", "de ")) and _RANGE_START.match(text, end))
        or digits[-3:-2] == ","
        or ((scale > 1 or _PRICE.search(before)) and _NO_NOUN.match(text, end))
    ):
        kind = "amount"
    return Fact(kind, found[0], end, values=values)


def _readings(digits: str) -> list[float]:
    """`1.500` and `1,500` are thousands, or less likely a unit price with three decimals."""
    *groups, last = re.split("[., ]", digits)
    if not groups:
        return [float(last)]
    decimal = float(f"{''.join(groups)}.{last}")
    if len(last) == 3 and groups != ["0"]:
        return [float("".join(groups) + last), decimal]
    return [decimal]


def streets_in(text: str) -> dict[str, str]:
    """Addresses with a house number, by the last word of the street's name, which is all that their spellings share."""
    return {found["name"] or found["english"]: found[0] for found in _STREET.finditer(text)}
