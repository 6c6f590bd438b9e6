"""What people read, in their language. English stands in the source, and `pt_BR/` has a catalogue for each area of it.

A text names its blanks, as in `_("Hello, %(name)s", name=name)`, so a per cent sign is written `%%`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import TypeVar, TypeVarTuple

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

ENGLISH, PORTUGUESE = "en", "pt-BR"
LANGUAGES = {PORTUGUESE: "Português", ENGLISH: "English"}
CATALOGUES = Path(__file__).with_name("pt_BR")

_language = ContextVar("language", default=ENGLISH)


def language() -> str:
    return _language.get()


def locale() -> str:
    """The language, as Babel spells it."""
    return language().replace("-", "_")


@contextmanager
def speaking(code: str) -> Iterator[None]:
    """Sets the language for this task and those that it starts. A worker process sets its own."""
    token = _language.set(code)
    try:
        yield
    finally:
        _language.reset(token)


def spoken(code: str, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    """Takes a language along to a worker process."""
    with speaking(code):
        return function(*arguments)


def N_(text: str) -> str:
    """Marks a text in a constant, for `_` to translate once the language is known."""
    return text


def _(text: str, /, **values: object) -> str:
    return translated(text) % values


def pgettext(context: str, text: str, /, **values: object) -> str:
    """For English words that have another translation elsewhere."""
    return translated(text, context) % values


def ngettext(singular: str, plural: str, count: int, /, **values: object) -> str:
    """`%(num)s` is the count."""
    return translated_plural(singular, plural, count) % {"num": number(count), **values}


def translated(text: str, context: str | None = None) -> str:
    """With its blanks still to fill."""
    return text if language() == ENGLISH else _portuguese().get((context, text), (text,))[0]


def translated_plural(singular: str, plural: str, count: int) -> str:
    forms = (singular, plural)
    return (forms if language() == ENGLISH else _portuguese().get((None, singular), forms))[0 if count == 1 else -1]


def number(value: float) -> str:
    # Imported here, as most services never write for a person.
    from babel.numbers import format_decimal

    return format_decimal(value, locale=locale(), decimal_quantization=False)


@cache
def _portuguese() -> dict[tuple[str | None, str], tuple[str, ...]]:
    from babel.messages.pofile import read_po

    found = {}
    for path in CATALOGUES.glob("*.po"):
        with path.open("rb") as file:
            for message in read_po(file):
                source, forms = _forms(message.id), _forms(message.string or "")
                if message.id and all(forms):
                    found[message.context, source[0]] = forms
    return found


def _forms(text: str | tuple[str, ...] | list[str]) -> tuple[str, ...]:
    return (text,) if isinstance(text, str) else tuple(text)
