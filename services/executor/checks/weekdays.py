"""Finds a weekday that does not agree with the date directly beside it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date

from repasse.v1.turn_pb2 import CAUSE_KIND_WRONG_WEEKDAY, Cause

from ...team.causes import cause
from ...team.fields import MONTH_NUMBERS
from ...team.folding import fold_text

_ENGLISH = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_PORTUGUESE = ["segunda", "terca", "quarta", "quinta", "sexta", "sabado", "domingo"]
_DAY = "|".join(_PORTUGUESE + _ENGLISH)
_MONTH = "|".join(sorted(MONTH_NUMBERS, key=len, reverse=True))
_DATE = (
    rf"(?:\d{{4}}-\d\d-\d\d|\d\d?/\d\d?(?:/\d{{4}}|/\d\d)?|\d\d?(?:o|st|nd|rd|th)? (?:de |of )?(?:{_MONTH})\b"
    rf"(?:(?: de|,)? 20\d\d)?"
    rf"|(?:{_MONTH})\.? \d\d?(?:st|nd|rd|th)?(?:,? 20\d\d)?)(?![\w/:])"
)
# Neither the end of a range, nor `a segunda`, which is the second of something.
_PAIR = re.compile(
    rf"(?<![\w/-])(?:(?<!\ba )(?<!\bto )(?<!\bate )(?P<day>{_DAY})(?:[ -]feira)?[ ,(*_-]{{1,4}}(?:dia "
    rf"|the )?\*{{0,2}}(?P<date>{_DATE})(?! a \d)"
    rf"|(?P<first>{_DATE})[ ,(*_-]{{1,4}}(?P<then>{_DAY})(?=[ -]feira|[).!?*]|$|,? (?:as|at) ))"
)
_MAY_HOLD_ONE = re.compile(r"segunda|ter[cç]a|quarta|quinta|sexta|s[aá]bado|domingo|[nsir]day")
_MAX_PAIRS = 50


def wrong_weekdays(text: str, today: date, sources: Iterable[str]) -> Iterator[Cause]:
    """A date with no year is the nearest, the next, or one that a source gives in full."""
    if not _MAY_HOLD_ONE.search(text.lower()):
        return
    pairs = [found for line in text.splitlines() for found in _PAIR.finditer(fold_text(line))]
    known = None
    for found in pairs[:_MAX_PAIRS]:
        day, written = found["day"] or found["then"], found["date"] or found["first"]
        weekday = (_PORTUGUESE + _ENGLISH).index(day) % 7
        dates = sorted(_readings(written, today, in_english=day in _ENGLISH), key=lambda one: abs(one - today))
        coming = min((one for one in dates if one >= today), default=None)
        likely = [one for one in dates if one == coming or abs(one - today).days < 183] or dates[:1]
        if written == "24/7" or not likely or any(one.weekday() == weekday for one in likely):
            continue
        known = "\n".join(sources) if known is None else known
        if not any(one.weekday() == weekday and (str(one) in known or f"{one:%d/%m/%Y}" in known) for one in dates):
            yield cause(CAUSE_KIND_WRONG_WEEKDAY, date=written, weekday=_ENGLISH[likely[0].weekday()], text=day)


def _readings(written: str, today: date, *, in_english: bool) -> Iterator[date]:
    numbers = [int(number) for number in re.findall(r"\d+", written)]
    if named := [MONTH_NUMBERS[word] for word in re.findall("[a-z]{3,}", written) if word in MONTH_NUMBERS]:
        numbers.insert(1, named[0])
    day, month, *year = numbers[::-1] if "-" in written else numbers
    years = [year[0] + 2000 * (year[0] < 100)] if year else range(today.year - 5, today.year + 2)
    for each in years:
        for order in {(month, day), (day, month)} if in_english and "/" in written else {(month, day)}:
            with suppress(ValueError):
                yield date(each, *order)
