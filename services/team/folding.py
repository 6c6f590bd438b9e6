"""How names are compared: without regard to case, accents, Unicode form, spacing, or `º` against `°` and `o`."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

_WORD = re.compile(r"[^\W_]+")
# Accents, and characters that do not show. Other scripts' combining marks tell words apart, so they stay.
_IGNORED = re.compile("[\u0300-\u036f\u00ad\u200b-\u200f\u2060\ufe0e\ufe0f\ufeff]")


def fold_text(text: str) -> str:
    decomposed = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text.replace("°", "o")).casefold())
    return " ".join(_IGNORED.sub("", decomposed).split())


@lru_cache(maxsize=8192)
def fold(name: str) -> str:
    """A name's key. Spaces do not count, so `SDR-1º` is `SDR - 1º`."""
    return fold_text(name).replace(" ", "")


def words(text: str) -> list[str]:
    """The folded words of a text, in which punctuation counts as a space."""
    return _WORD.findall(fold_text(text))


def canonical(name: str, names: Iterable[str]) -> str | None:
    """The one of `names` that folds like `name`, as it is written there."""
    key = fold_text(name).replace(" ", "")
    return next((candidate for candidate in names if fold(candidate) == key), None)
