"""Whether a reply's facts have a source, or follow from one by arithmetic."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

from repasse.internal.v1.executor_pb2 import ReplyCheck, ToolAnswer
from repasse.v1.workspace_pb2 import FACT_CHECK_OURS

from ...team.folding import words
from ..memo import memo
from .arithmetic import Arithmetic
from .facts import Fact, facts_in, in_digits, streets_in, unescaped

MAX_UNSOURCED = 10
_MAX_DERIVED, _MAX_STATED = 12, 300
"""A reply with more gets no arithmetic, which bounds its cost."""
_RECENT_MESSAGES, _RECENT_CHARS = 10, 2_000


class Known:
    """The facts of some texts, as sets."""

    def __init__(self, facts: Iterable[Fact]) -> None:
        self.amounts: set[int] = set()
        self.percentages: set[int] = set()
        self.keys: set[str] = set()
        self.phones: dict[str, set[str]] = {}
        for fact in facts:
            if fact.kind in ("amount", "number"):
                self.amounts.update(fact.values)
            if fact.kind in ("percentage", "number"):
                self.percentages.update(fact.values)
            if fact.kind == "number":
                self.percentages.update(value * 100 for value in fact.values if value < 100)
            if fact.key:
                self.keys.add(fact.key)
                if (digits := _phone_in(fact)).isdigit():
                    self.phones.setdefault(digits[-8:], set()).add(digits)

    def has(self, fact: Fact) -> bool:
        if fact.values:
            return not (self.amounts if fact.kind == "amount" else self.percentages).isdisjoint(fact.values)
        if fact.key in self.keys or (fact.kind == "tax number" and fact.key.lstrip("0") in self.keys):
            return True
        digits = _phone_in(fact) if fact.kind in ("phone number", "link") else ""
        return any(_same_phone(digits, other) for other in self.phones.get(digits[-8:], ()))


def _phone_in(fact: Fact) -> str:
    return fact.key.removeprefix("wa.me/").removesuffix("@s.whatsapp.net")


def _same_phone(one: str, other: str) -> bool:
    """Either may lack its country or its area, and WhatsApp's own addresses lack Brazil's ninth digit."""
    spellings = {other, f"{other[:4]}9{other[4:]}"} if len(other) == 12 and other.startswith("55") else {other}
    return any(one.endswith(each) or each.endswith(one) for each in spellings)


@memo
def _known_in_settings(text: str) -> Known:
    return Known(facts_in(text))


def _known_in_answer(answer: ToolAnswer) -> Known:
    """A refusal that repeats the model's own arguments is no source for them."""
    own = list(facts_in(answer.arguments)) if answer.failed else []
    echoed = {*(fact.key for fact in own if fact.key), *(value for fact in own for value in fact.values)}
    return Known(fact for fact in facts_in(answer.text) if echoed.isdisjoint((fact.key, *fact.values)))


class Sources:
    """Reads no more of them than it takes to find a fact, the likeliest first."""

    def __init__(self, check: ReplyCheck, settings: Callable[[], Sequence[str]], answers: Sequence[ToolAnswer]) -> None:
        self._check, self._trusts_contact = check, check.checks.facts != FACT_CHECK_OURS
        self._settings, self._answers = settings, answers
        self._read: list[tuple[Known, bool]] = []
        self._unread = self._each()

    def unsourced(self, reply: str) -> list[Fact]:
        speaks_of_pix = "pix" in reply.lower()
        stated = [fact for fact in facts_in(reply) if self._is_checked(fact, speaks_of_pix)]
        lacking = [fact for fact in stated if not self._has(fact)]
        if any(fact.values for fact in lacking):
            lacking = self._underived(reply, stated, lacking)
        return lacking[:MAX_UNSOURCED]

    def said(self) -> Iterator[str]:
        """By tools, and in the conversation."""
        return (one.text for some in (self._answers, self._check.earlier_answers, self._check.messages) for one in some)

    def unknown_streets(self, reply: str) -> list[str]:
        check = self._check
        if not (streets := streets_in(reply)) or check.has_picture:
            return []
        texts = *self.said(), *check.instructions, *check.given, *check.hearsay, *self._settings()
        known = set(words(unescaped("\n".join(texts))))
        return [written for name, written in streets.items() if not known.issuperset(words(name))]

    def _is_checked(self, fact: Fact, speaks_of_pix: bool) -> bool:
        if fact.kind in ("amount", "percentage", "phone number", "email address"):
            is_blank = set(fact.values) == {0} or (fact.kind == "phone number" and len(set(fact.key[-8:])) == 1)
            return not is_blank and not (self._check.has_picture and self._trusts_contact)
        # Elsewhere, a tax number is as likely to be an example of the form.
        return fact.kind in ("link", "code") or (fact.kind == "tax number" and speaks_of_pix)

    def _each(self) -> Iterator[tuple[Known, bool]]:
        """Each source, and whether it is the business's."""
        check = self._check
        yield from ((_known_in_answer(answer), True) for answer in reversed(self._answers))
        yield from ((_known_in_settings(text), True) for text in check.instructions)
        yield from ((Known(facts_in(text)), True) for text in check.given)
        yield from ((Known(facts_in(one.text)), one.assistant) for one in reversed(check.messages))
        yield from ((_known_in_answer(answer), True) for answer in check.earlier_answers)
        yield from ((_known_in_settings(text), True) for text in self._settings())
        yield from ((Known(facts_in(text)), False) for text in check.hearsay)
        yield from ((Known(facts_in(in_digits(text))), ours) for text, ours in self._recent)

    def _has(self, fact: Fact) -> bool:
        def has(known: Known, ours: bool) -> bool:
            return (ours or self._trusts_contact or not fact.values) and known.has(fact)

        if any(has(*source) for source in self._read):
            return True
        for source in self._unread:
            self._read.append(source)
            if has(*source):
                return True
        if len(self._read) > 2:
            # So that each further fact costs two look-ups, however many sources there are.
            self._read = [(_joined(one for one, ours in self._read if ours is side), side) for side in (True, False)]
        return False

    @cached_property
    def _recent(self) -> list[tuple[str, bool]]:
        return [(one.text[:_RECENT_CHARS], one.assistant) for one in reversed(self._check.messages[-_RECENT_MESSAGES:])]

    def _underived(self, reply: str, stated: list[Fact], lacking: list[Fact]) -> list[Fact]:
        if len(lacking) > _MAX_DERIVED or len(stated) > _MAX_STATED:
            return lacking
        check, earlier = self._check, [text for text, ours in self._recent if ours or self._trusts_contact]
        answers = (answer.text for answer in (*reversed(self._answers), *check.earlier_answers) if not answer.failed)
        talk = [reply[:_RECENT_CHARS], *(text for text, _ in self._recent[:3])]
        arithmetic = Arithmetic(talk, earlier, [*answers, *check.instructions, *check.given])
        for from_sources in (False, True):
            while True:
                settled = [fact for fact in stated if fact not in lacking]
                left = [one for one in lacking if not arithmetic.gives(one, settled, from_sources=from_sources)]
                if len(left) == len(lacking):
                    break
                lacking = left
        return lacking


def _joined(several: Iterable[Known]) -> Known:
    whole = Known(())
    for known in several:
        whole.amounts |= known.amounts
        whole.percentages |= known.percentages
        whole.keys |= known.keys
        for ending, phones in known.phones.items():
            whole.phones.setdefault(ending, set()).update(phones)
    return whole
