"""Which of a row's phone numbers becomes the contact's: the one that WhatsApp is likeliest to know."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from repasse.v1 import sales_pb2 as pb

from ...team.typed_phones import NoPhone, numbers_in, phone_in
from .columns import FAX, WHATSAPP, rank_of_label

_AREA_CODE = re.compile(r"\+55([0-9]{2})")
_LOCAL_DIGITS = range(7, 10)
_MAX_NUMBERS = 20
# The number may well be the contact's own, so it is to be mended and not passed over.
_MENDABLE = (pb.IMPORT_REASON_ROUNDED_NUMBER, pb.IMPORT_REASON_NEEDS_REGION)


class _Candidate(NamedTuple):
    text: str
    rank: int
    number: str
    """Empty if the text is none."""
    is_mendable: bool = False


def choose(cells: Sequence[tuple[str, int]], area_code: str, region: str) -> tuple[str, list[str]]:
    """The best number as it is written, and what is left out. Each cell comes with the rank of its column."""
    if not cells:
        return "", []
    if len(cells) == 1 and len(numbers_in(cells[0][0])) == 1:
        return _with_area_code(cells[0][0], area_code), []
    found = [each for cell, rank in cells for each in _candidates(cell, rank, area_code, region)]
    best = min(found, key=_preference)
    others = (each for each in found if each is not best and not (each.number and each.number == best.number))
    return best.text, [each.text for each in others]


def _candidates(cell: str, rank: int, area_code: str, region: str) -> Iterator[_Candidate]:
    parts = numbers_in(cell)
    for part in parts[:_MAX_NUMBERS]:
        text, own = _with_area_code(part, area_code), rank_of_label(part, rank)
        try:
            number = phone_in(text, region)
        except NoPhone as why:
            yield _Candidate(text, own, "", why.reason in _MENDABLE)
        else:
            # In `31 3333-4444 / 98888-7777`, the first number's area code serves both.
            area_code = area_code or "".join(_AREA_CODE.findall(number))
            yield _Candidate(text, own, number)
    if rest := parts[_MAX_NUMBERS:]:
        yield _Candidate(" / ".join(rest), FAX, "")


def _preference(one: _Candidate) -> tuple[object, ...]:
    from ...team.phones import is_landline

    is_second_best = one.rank != WHATSAPP and (is_landline(one.number[1:]) if one.number else False)
    has_digits = any(map(str.isdigit, one.text))
    return (
        not (one.number or one.is_mendable),
        not has_digits,
        one.rank == FAX,
        is_second_best,
        one.rank,
        not one.number,
    )


def _with_area_code(text: str, area_code: str) -> str:
    is_local = sum(map(str.isdigit, text)) in _LOCAL_DIGITS and "+" not in text
    return re.sub(r"(?=\(?[0-9])", lambda _: f"{area_code} ", text, count=1) if area_code and is_local else text
