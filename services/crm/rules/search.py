"""What a search looks for in names, emails and addresses, as patterns for LIKE."""

import re

from ...team import phones
from ...team.folding import fold_text

ESCAPE = "/"
_MAX_WORDS = 6
# PostgreSQL limits an index entry, and folding can make a name many times longer.
_LONGEST_FOLDED = 600
_NUMBER = re.compile(r"[0-9\s()+.\-\u2010-\u2015]+")
_FEWEST_DIGITS = 3
_BRAZILIAN_MOBILE = re.compile(r"(?:55|0)?([1-9]{2})9?([6-9][0-9]{7})")
# The start of one, in which the area code stands apart.
_MOBILE_BEGUN = re.compile(r"(?:55 ?|0)?([1-9]{2}) ([6-9][0-9 ]*)")


def folded(name: str) -> str:
    return fold_text(name)[:_LONGEST_FOLDED]


def name_patterns(query: str) -> list[str]:
    """A name must match them all."""
    words = fold_text(query).split(maxsplit=_MAX_WORDS - 1)
    return [f"%{_escaped(word)}%" for word in words]


def email_pattern(query: str) -> str:
    """A plain word must start the email, or `ma` would find everyone at Gmail. Empty for several words."""
    word, *more = query.lower().split() or [""]
    return "" if more or not word else f"{'%' if '@' in word or '.' in word else ''}{_escaped(word)}%"


def number_forms(query: str, region: str) -> list[str]:
    """A number must hold one of these runs of digits."""
    text = fold_text(query).strip("\u202a\u202c\u202d\u2066\u2069").partition("@")[0]
    groups = re.findall("[0-9]+", text)
    if not _NUMBER.fullmatch(text) or len(digits := "".join(groups)) < _FEWEST_DIGITS:
        return []
    forms = [digits]
    if whole := _BRAZILIAN_MOBILE.fullmatch(digits):
        forms += f"{whole[1]}9{whole[2]}", whole[1] + whole[2]
    elif begun := _MOBILE_BEGUN.fullmatch(" ".join(groups)):
        rest = begun[2].replace(" ", "")
        forms += f"{begun[1]}9{rest}", begun[1] + rest
    if national := phones.national(text, region):
        forms.append(national)
    forms += phones.forms_of(digits.removeprefix("00"))
    # A run that holds a shorter one adds nothing.
    distinct = list(dict.fromkeys(forms))
    return [form for form in distinct if not any(other != form and other in form for other in distinct)]


def _escaped(word: str) -> str:
    return re.sub(f"[%_{ESCAPE}]", rf"{ESCAPE}\g<0>", word)
