"""The terms by which a passage is found, and questions are compared: words, blind to case, accents and inflection."""

import re
from functools import lru_cache

import snowballstemmer

from .folding import fold_text, words

_WORD_CHARS = 64
# Snowball gives many plurals another stem than their singular, and knows some suffixes only with their accents.
# Each row applies in turn to a folded word.
_SUFFIXES = [
    (re.compile(f"{suffix}$"), replacement)
    for suffix, replacement in (
        ("(?<=^mae)s", ""),
        ("(?<=.)[oa]es", "ao"),
        ("(?<=..)ns", "m"),
        ("(?<=..[^aeious])s", ""),
        ("(?<=..[aou])is", "l"),
        ("(?<=..)(eis|el|(?<![aou])i[ls])", "i"),
        ("(?<=..[au])cao", "ção"),
        ("(?<=...)amentos?", "ar"),
    )
]
# `remarquei` and `paguei` are spelled so only to keep the sound of `remarcar` and `pagar`.
_SPELLINGS = {"qu": "c", "gu": "g"}
_COMMON_WORDS = frozenset(
    words(
        "a à ao aos as com como da das de do dos e é ela ele em essa esse esta está este eu foi há isso já me meu "
        "minha na nas no nos o os ou para pela pelo por pra qual quais que são se ser seu sua tem um uma você vocês "
        "an and are for how in is of on or the to what"
    )
)


def terms(text: str) -> list[str]:
    return [_stem(word[:_WORD_CHARS]) for word in words(text) if word not in _COMMON_WORDS]


# Words are cut short, which bounds the cache's size.
@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    if not word.isalpha():
        return word
    for suffix, replacement in _SUFFIXES:
        word = suffix.sub(replacement, word)
    # A stemmer holds the word that it works on, so threads cannot share one.
    stem = fold_text(snowballstemmer.stemmer("portuguese").stemWord(word))
    return stem[:-2] + _SPELLINGS.get(stem[-2:], stem[-2:])
