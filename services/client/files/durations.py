"""Spans of time as people write them: `500ms`, `2h`, `1h30m`, `3d`."""

import re
from fractions import Fraction

from google.protobuf.duration_pb2 import Duration

_SECOND = 10**9
_NANOS = {"d": 86_400 * _SECOND, "h": 3_600 * _SECOND, "m": 60 * _SECOND, "s": _SECOND, "ms": 10**6}
_PART = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,9})?) *(ms|min|[dhms]) *")
_WHOLE = re.compile(f"(?:{_PART.pattern}){{1,5}}|0")
_MAX_YEARS = 1_000


def parse_duration(text: str) -> Duration:
    """Raises ValueError with the mend."""
    written = text.strip().lower()
    if not _WHOLE.fullmatch(written):
        raise ValueError(
            f"{text[:40]!r} is not a duration; write a number and a unit, such as 500ms, 30s, 5m, 2h or 3d"
        )
    nanos = sum(Fraction(number) * _NANOS[unit.removesuffix("in")] for number, unit in _PART.findall(written))
    if nanos > _MAX_YEARS * 365 * _NANOS["d"]:
        raise ValueError(f"{text[:40]!r} is too long; the limit is {_MAX_YEARS:,} years")
    seconds, rest = divmod(round(nanos), _SECOND)
    return Duration(seconds=seconds, nanos=rest)


def format_duration(span: Duration) -> str:
    nanos = span.ToNanoseconds()
    text, rest = "-" if nanos < 0 else "", abs(nanos)
    for unit in "dhms":
        count, rest = divmod(rest, _NANOS[unit])
        text += f"{count}{unit}" if count else ""
    if rest:
        text += f"{rest / _NANOS['ms']:.6f}".rstrip("0").removesuffix(".") + "ms"
    return text or "0s"
