"""Cuts a long reply into parts that a channel accepts, at the most natural places."""

import re
import unicodedata

# From best to worst: between paragraphs, lines, sentences and words. A URL has no space, so none falls inside one.
_BREAKS = [re.compile(pattern) for pattern in (r"\n\s*\n", r"\n", r"(?<=[.!?…])\s|(?<=[。！？])", r"\s")]
_PAYMENT_CODE = re.compile(
    # A Pix code holds the merchant's name and city, spaces included, and ends with a checksum.
    r"000201[^\n]{20,512}?6304[0-9A-Fa-f]{4}"
    # A boleto's line, or any other long number written in groups.
    r"|\d(?:[ .-]?\d){15,47}"
)
_LONGEST_CODE = 530


def split(text: str, most: int) -> list[str]:
    """`most` counts UTF-16 units, the strictest of the ways in which channels count characters."""
    parts, start, text = [], 0, text.strip()
    while start < len(text):
        ahead = text[start : start + most + _LONGEST_CODE]
        fits = len(ahead.encode("utf-16-le")[: 2 * most].decode("utf-16-le", errors="ignore"))
        cut = len(ahead) if fits == len(ahead) else _best_cut(ahead, fits)
        if part := ahead[:cut].strip():
            parts.append(part)
        start += cut
    return parts


def _best_cut(text: str, fits: int) -> int:
    codes = [code.span() for code in _PAYMENT_CODE.finditer(text)]
    # A better kind of break is worth a shorter part, but not a sliver of one.
    for least in (fits // 4, 1):
        for pattern in _BREAKS:
            for cut in reversed([found.start() for found in pattern.finditer(text, least, fits + 1)]):
                if cut <= fits and not any(start < cut < end for start, end in codes):
                    return cut
    if before_code := next((start for start, end in codes if 0 < start < fits < end), None):
        return before_code
    return next((cut for cut in range(fits, fits // 2, -1) if not unicodedata.combining(text[cut])), fits)
