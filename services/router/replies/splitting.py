"""Cuts a long reply into parts that a channel accepts, at the most natural places."""

import re
from collections.abc import Iterable, Iterator

import regex

from ...team.pix import PIX
from .markup import spans_in

_SENTENCE = re.compile(r"(?:(?<=[.!?…])|(?<=[.!?…][*_~)\"”]))\s|(?<=[。！？])")
_WORD = re.compile(r"\s")
# From best to worst: between paragraphs, lines, sentences and words. A URL has no space, so none falls inside one.
_BREAKS = (re.compile(r"\n\s*\n"), re.compile(r"\n"), _SENTENCE, _WORD)
# A boleto's line is a long number written in groups.
_PAYMENT_CODE = re.compile(rf"{PIX}|\d(?:[ .-]?\d){{15,47}}")
_LONGEST_CODE = 530
_ABBREVIATIONS = (
    "dr|dra|drs|dras|sr|sra|srs|sras|srta|prof|profa|eng|adv|des|min|exmo|exma|ilmo|ilma|sto|sta|pe|mr|mrs|ms|st|"
    "av|al|rod|trav|pç|jd|ed|ap|apto|bl|cj|conj|nº|núm|tel|cel|ag|art|arts|inc|par|cap|fl|fls|pág|págs|proc|dec|"
    "ref|obs|ex|cf|vs|aprox|máx|mín"
)
# An abbreviation, an initial or a list's number, which belongs with the word after it.
_LEADS_ON = re.compile(rf"(?:(?<![\w$])(?:{_ABBREVIATIONS}|[^\W\d_])|(?:\n|: )[ *_]*\d{{1,3}})\.[*_]?\Z", re.IGNORECASE)
_LONGEST_LEAD = 12
_MAX_TRIED = 50


def split(text: str, limit: int) -> Iterator[str]:
    """`limit` counts UTF-16 units, the strictest of the ways in which channels count characters."""
    start, text = 0, text.strip()
    while start < len(text):
        ahead = text[start : start + limit + _LONGEST_CODE]
        fits = len(ahead.encode("utf-16-le")[: 2 * limit].decode("utf-16-le", errors="ignore"))
        cut = len(ahead) if fits == len(ahead) else _best_cut(ahead, fits)
        if part := ahead[:cut].strip():
            yield part
        start += cut


def _best_cut(text: str, fits: int) -> int:
    codes = [code.span() for code in _PAYMENT_CODE.finditer(text)]
    in_code = _inside(codes)
    # A better kind of break is worth a shorter part, but not a sliver of one. Markup gives way before a code does.
    for barred, is_choosy in ((in_code | _inside(spans_in(text)), True), (in_code, True), (in_code, False)):
        for least in (fits // 4, 1):
            for pattern in _BREAKS:
                cuts = (found.start() for found in pattern.finditer(text, least, fits + 1))
                for cut in [cut for cut in cuts if cut <= fits and cut not in barred][::-1][:_MAX_TRIED]:
                    if not is_choosy or _reads_well(text, cut, pattern):
                        return cut
    if before_code := next((start for start, end in codes if 0 < start < fits < end), None):
        return before_code
    # Between two characters as a reader sees them, such as a joined emoji or a flag.
    return max((found.end() for found in regex.finditer(r"\X", text) if found.end() <= fits), default=fits)


def _inside(spans: Iterable[tuple[int, int]]) -> set[int]:
    return {place for start, end in spans for place in range(start + 1, end)}


def _reads_well(text: str, cut: int, kind: re.Pattern[str]) -> bool:
    if kind not in (_SENTENCE, _WORD):
        return True
    before = text[cut - _LONGEST_LEAD : cut] if cut > _LONGEST_LEAD else "\n" + text[:cut].lstrip()
    return not (_LEADS_ON.search(before) or (kind is _SENTENCE and text[cut + 1 : cut + 2].islower()))
