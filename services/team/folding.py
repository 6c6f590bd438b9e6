"""How names are compared: without regard to case, accents, Unicode form, spacing, or `º` against `°` and `o`."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from . import limits

_WORD = re.compile(r"[^\W_]+")
# Accents, and characters that do not show. Other scripts' combining marks tell words apart, so they stay.
_IGNORED = re.compile("[\u0300-\u036f\u00ad\u200b-\u200f\u2060\ufe0e\ufe0f\ufeff]")
_PIECE_CHARS = 64
_RUN_OF_MARKS = re.compile(rb"[^\0]{2,}")


def fold_text(text: str) -> str:
    """Its cost is linear, but a text can grow 18 times, so one of a message's length belongs in a worker."""
    decomposed = _decomposed(_decomposed(text.replace("°", "o")).casefold())
    return " ".join(_IGNORED.sub("", decomposed).split())


def fold(name: str) -> str:
    """A name's key. Spaces do not count, so `SDR-1º` is `SDR - 1º`."""
    return _known_key(name) if len(name) <= limits.NAME else _key(name[: limits.DRAFT_NAME])


def _key(name: str) -> str:
    return fold_text(name).replace(" ", "")


_known_key = lru_cache(maxsize=8192)(_key)


def words(text: str) -> list[str]:
    """The folded words of a text, in which punctuation counts as a space."""
    return _WORD.findall(fold_text(text))


def phrases_in(text: str, phrases: Iterable[str]) -> set[str]:
    """Those of the phrases whose words stand together in the text."""
    said = f" {' '.join(words(text))} "
    return {phrase for phrase in phrases if (wanted := words(phrase)) and f" {' '.join(wanted)} " in said}


def canonical(name: str, names: Iterable[str]) -> str | None:
    """The one of `names` that folds like `name`, as it is written there."""
    key = fold(name)
    return next((candidate for candidate in names if fold(candidate) == key), None)


def _decomposed(text: str) -> str:
    """NFKD. `unicodedata` sorts a run of combining marks by insertion, in quadratic time, so it gets short pieces."""
    if unicodedata.is_normalized("NFKD", text):
        return text
    starts = range(0, len(text), _PIECE_CHARS)
    text = "".join(unicodedata.normalize("NFKD", text[start : start + _PIECE_CHARS]) for start in starts)
    if unicodedata.is_normalized("NFKD", text):
        return text
    parts: list[str] = []
    end = 0
    for run in _RUN_OF_MARKS.finditer(bytes(map(unicodedata.combining, text))):
        parts += text[end : run.start()], "".join(sorted(text[run.start() : run.end()], key=unicodedata.combining))
        end = run.end()
    return "".join(parts) + text[end:]
