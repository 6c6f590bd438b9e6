"""Dates in a column, where the other rows often tell whether the day or the month comes first."""

import re
from collections.abc import Iterable
from typing import Literal

Order = Literal["day-first", "month-first"]

_TIME = re.compile(r"[ T,]+[0-9]{1,2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)? ?([AP]M)? ?(Z|[-+][0-9:]{2,5})?\Z", re.IGNORECASE)
_NUMERIC = re.compile(r"([0-9]{1,2})[-/. ]([0-9]{1,2})[-/. ]([0-9]{4}|[0-9]{2})")
_COMPACT = re.compile(r"((?:19|20)[0-9]{2})(0[1-9]|1[0-2])([0-9]{2})")
_LONGEST = 100


def orders_shown(cells: Iterable[str]) -> set[Order]:
    """Those that some date proves, with a day past 12."""
    return {order for cell in cells if (parts := _parts(cell)) and (order := _order_of(parts))}


def is_ambiguous(cell: str) -> bool:
    parts = _parts(cell)
    return parts is not None and parts[0] != parts[1] and max(parts[:2]) <= 12


def unambiguous(cell: str, order: Order | None, region: str) -> str:
    """As the CRM is sure to read it: with no time of day, and its parts in the order that it expects of the region."""
    if not (parts := _parts(cell)):
        text = _without_time(cell)
        return "-".join(found.groups()) if (found := _COMPACT.fullmatch(text)) else text
    first, second, year = parts
    swaps = ((_order_of(parts) or order) == "month-first") != (region == "US")
    return f"{second:02}/{first:02}/{year}" if swaps else f"{first:02}/{second:02}/{year}"


def _without_time(cell: str) -> str:
    return _TIME.sub("", cell.strip()[:_LONGEST])


def _parts(cell: str) -> tuple[int, int, str] | None:
    found = _NUMERIC.fullmatch(_without_time(cell))
    return (int(found[1]), int(found[2]), found[3]) if found else None


def _order_of(parts: tuple[int, int, str]) -> Order | None:
    if min(parts[:2]) <= 12 < max(parts[:2]) <= 31:
        return "day-first" if parts[0] > 12 else "month-first"
    return None
