"""Finds words that must not reach a contact: claims with nothing behind them, placeholders, and marks of silence."""

import re
from collections.abc import Iterator, Sequence

from ...team.folding import words

_SENTENCE = re.compile(r"[^.!?\n\u2600-\u27bf\U0001f300-\U0001faff]++[.!?]*+")
_CLAUSE = re.compile(r"[,;:\u2013\u2014]| - | (?:mas|porém|but) ")
_ASKING = {
    "quer",
    "queres",
    "posso",
    "podemos",
    "devo",
    "voce",
    "gostaria",
    "prefere",
    "do",
    "would",
    "shall",
    "should",
}
_DENYING = {"nao", "nem", "nunca", "nada", "not", "never", "t", "cannot", "nothing"}
_HEDGING = {"nenhum", "nenhuma", "se", "quando", "caso", "estiver", "for", "ser", "sera", "if", "once", "when", "be"}
_REACH = 4
"""How many words before a phrase a denial may stand."""

_SLOT = (
    r"(?:(?:seu|sua|your|inserir|insira|insert)[ _]\w{1,20}"
    r"|nome|name|link|url|valor|amount|pre[çc]o|price|data|date|dia|hor[aá]rio|hora|time|endere[çc]o|address"
    r"|telefone|phone"
    r"|e-?mail|empresa|company|cliente|customer|client|produto|product|c[oó]digo|code|chave|n[uú]mero|cidade)"
    r"(?:[ _]\w{1,20}){0,4}"
)
_PLACEHOLDER = re.compile(
    rf"\{{\{{ ?[\w. ]{{1,60}}\}}\}}|(?<![\w\]])\[{_SLOT}\](?!\()|(?<!\$)\{{{_SLOT}\}}|\$ ?X[X.,]*\b", re.I
)
_CODE = re.compile(r"```(?:[^`]|`(?!``))*+```|`[^`\n]++`")
_SILENCE = re.compile(
    r"\W{0,4}NO_(?:REPLY|RESPONSE)\W{0,4}|[\[<(]{1,2}(?i:skip|silent|silence|no[ _](?:reply|response))/?[\]>)]{1,2}"
)


def is_mark_of_silence(text: str) -> bool:
    """What other engines' prompts teach a model to write in place of a reply."""
    return bool(_SILENCE.fullmatch(text))


def placeholders_in(text: str) -> list[str]:
    return _PLACEHOLDER.findall(_CODE.sub("", text)) if "[" in text or "{" in text or "X" in text else []


def claimed(text: str, phrases: Sequence[str]) -> Iterator[str]:
    """Those of the phrases that the text states as so."""
    clauses = [f" {' '.join(words(clause))} " for clause in _stated_clauses(text)]
    for phrase in phrases:
        wanted = f" {' '.join(words(phrase))} "
        leads = (clause.partition(wanted)[0].split() for clause in clauses if wanted in clause)
        if any(_DENYING.isdisjoint(lead[-_REACH:]) and _HEDGING.isdisjoint(lead[:1] + lead[-1:]) for lead in leads):
            yield phrase


def _stated_clauses(text: str) -> Iterator[str]:
    """In `Agendei para as 15h, pode ser?` only the last clause asks."""
    for sentence in _SENTENCE.findall(text):
        clauses = _CLAUSE.split(sentence)
        if "?" not in sentence:
            yield from clauses
        elif words(clauses[-1])[:1] not in (["ou"], ["or"]):
            yield from (clause for clause in clauses[:-1] if _ASKING.isdisjoint(words(clause)[:2]))
