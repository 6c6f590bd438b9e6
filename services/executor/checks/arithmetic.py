"""Whether an amount is a total, a difference, a discount or an instalment.

Each operand more lets more invented amounts through. So the operands are what the conversation has just stated, and
for a single step, the few prices of the things that it speaks of.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain, combinations
from typing import TypeVar

from ...team.folding import words
from .facts import Fact, facts_in, in_digits

Value = TypeVar("Value")

_OWN, _EARLIER, _RATES, _COUNTS, _PRICES = 12, 6, 4, 6, 4
_MAX_COUNT = 120
_SOURCE_CHARS = 50_000
_FEW_NUMBERS = 8
_WHOLE = 10_000
"""100%, in hundredths."""

_LIST_NUMBER = re.compile(r"^\W{0,4}\d+[.)] ", re.MULTILINE)
_TWO = re.compile(r"\b(?:both|ambos|ambas|metade|meio|meia|cada um|half|round.trip)\b", re.IGNORECASE)
_ITEM = re.compile(r"[;\n}]| \| (?=\D)|[.!?] |(?<=\d), ")
_ADDS = re.compile(
    r"\b(?:total\w*|som\w+|junt[oa]s|tudo|d[aá]|d[aã]o|dar|mais|dois|duas|com [ao]|together|plus|both)\b", re.I
)
_APPLIES_A_RATE = re.compile(
    r"%|~|\b(?:pix|vista|cupom|desconto|cart[aã]o|plano|sinal|honor[aá]rios|parcel\w+|off|discount)\b", re.I
)
_SUBTRACTS = re.compile(
    r"\b(?:diferen[çc]a|falta\w*|rest\w+|sobra\w*|saldo|troco|econom\w+|a mais|a menos|sobe|cai|desconta\w+|tirando"
    r"|abat\w+|difference|refund\w*|save|left|remaining|more|less)\b",
    re.IGNORECASE,
)


class Arithmetic:
    def __init__(self, talk: Sequence[str], earlier: Sequence[str], sources: Sequence[str]) -> None:
        """`talk` is the reply and the messages just before it. `earlier` and `sources` may give operands."""
        self._talk, self._sources = talk, sources
        self._earlier = [fact for text in earlier for fact in facts_in(text)]
        self._counts = _first(_COUNTS, (count for text in talk for count in _counts_in(text)))

    def gives(self, fact: Fact, settled: Sequence[Fact], *, from_sources: bool) -> bool:
        """`settled` are the reply's facts that hold."""
        if not fact.values:
            return False
        nearest = sorted((one for one in settled if one.kind == "amount"), key=lambda one: abs(one.end - fact.end))
        own = [one.values[0] for one in sorted(nearest[:_OWN], key=lambda one: one.end)]
        rates = _first(_RATES, _values("percentage", (*settled, *self._earlier)))
        if fact.kind == "percentage":
            return any(abs(rate - fact.values[0]) < 50 for rate in _rates(own, rates))
        before = _first(_EARLIER, _values("amount", self._earlier))
        amounts = self._of_stated(own, before, rates)
        if from_sources:
            amounts = chain(amounts, self._of_prices([*own[:2], *before[:1]], rates))
        # An instalment or a discount is rounded either way.
        return any(abs(amount - fact.values[0]) < 1 for amount in amounts)

    def _of_stated(self, own: list[int], before: list[int], rates: list[int]) -> Iterator[float]:
        amounts = list(dict.fromkeys((*own, *before)))
        yield from (total for start in range(len(own)) for total in accumulate(own[start:]))
        yield from accumulate(before)
        for one, other in combinations(amounts, 2):
            yield from (one + other, abs(one - other))
        # Old items against new ones: the ones after the others, or in pairs.
        for end in range(3, len(own) + 1):
            yield from (abs(sum(own[:cut]) - sum(own[cut:end])) for cut in range(1, end))
            yield from (abs(sum(own[start:end:2]) - sum(own[start + 1 : end : 2])) for start in (0, 1))
        yield from self._scaled({*amounts, sum(own)}, rates)
        for one, other in combinations(dict.fromkeys(own), 2):
            for count in self._counts:
                yield from (one * count + other, other * count + one, abs(one - other) / count)

    def _of_prices(self, stated: list[int], rates: list[int]) -> Iterator[float]:
        prices = _first(_PRICES + _FEW_NUMBERS, (one.values[0] for one in self._spoken_of if one.kind != "percentage"))
        talk = "\n".join(self._talk[:2])
        if _APPLIES_A_RATE.search(talk):
            rates = _first(_RATES, (*rates, *_values("percentage", self._spoken_of)))
        yield from self._scaled({*prices, *stated}, rates)
        # Several at a discount, and a discount in instalments.
        lowered = [price * (_WHOLE - rate) / _WHOLE for price in prices[:_PRICES] for rate in rates[:1]]
        yield from self._scaled(lowered, [])
        pairs = list(combinations({*prices, *stated}, 2))
        for one, other in pairs if _ADDS.search(talk) else ():
            for count in (1, *self._counts[:1]):
                yield from (one * count + other, other * count + one)
        yield from (abs(one - other) for one, other in pairs) if _SUBTRACTS.search(talk) else ()

    def _scaled(self, amounts: Iterable[float], rates: list[int]) -> Iterator[float]:
        for amount in amounts:
            for rate in rates:
                yield from (amount * share / _WHOLE for share in (rate, _WHOLE - rate, _WHOLE + rate))
            for count in self._counts:
                yield from (amount * count, amount / count)

    @cached_property
    def _spoken_of(self) -> list[Fact]:
        """Numbers that were just typed, those of a tool's short answer, and those beside a word of the talk."""
        typed = [one for one in self._earlier[:2] if one.kind == "number" and _is_price(one)]
        answer = self._sources[0] if self._sources and self._sources[0].startswith(("{", "[")) else ""
        answered = [one for one in facts_in(answer[:_SOURCE_CHARS]) if one.kind in ("amount", "number")]
        items = [item for item in _ITEM.split("\n".join(self._sources)[:_SOURCE_CHARS]) if re.search(r"\d", item)]
        stems, talk = [_stems(item) for item in items], _stems(" ".join(self._talk[:3]))
        spread = Counter(stem for some in stems for stem in some)
        scores = [sum(1 / spread[stem] for stem in some & talk) for some in stems]
        best = sorted((pair for pair in zip(scores, items, strict=True) if pair[0] >= 0.25), key=lambda pair: -pair[0])
        named = [
            one for _, item in best[:_PRICES] for one in facts_in(item) if _is_price(one) or one.kind == "percentage"
        ]
        # A business has few rates, and they apply to anything.
        named += [one for item in items if "%" in item for one in facts_in(item) if one.kind == "percentage"]
        return [*typed, *(answered if len(answered) <= _FEW_NUMBERS else ()), *named]


def _is_price(fact: Fact) -> bool:
    """A small, bare number is more likely a count."""
    return fact.kind == "amount" or (fact.kind == "number" and fact.values[0] > 50 * 100)


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:5] for word in words(text) if word.isalpha() and (len(word) > 3 or word == "pix")}


def _values(kind: str, facts: Iterable[Fact]) -> Iterator[int]:
    return (fact.values[0] for fact in facts if fact.kind == kind)


def _first(limit: int, values: Iterable[Value]) -> list[Value]:
    return list(dict.fromkeys(values))[:limit]


def _counts_in(text: str) -> Iterator[float]:
    for fact in facts_in(in_digits(_TWO.sub("2", _LIST_NUMBER.sub("", text)))):
        if fact.kind in ("number", "count") and fact.values and (count := fact.values[0] / 100) not in (0, 1):
            # Things are sold by the hundred too.
            yield from [count] if count <= _MAX_COUNT else [count / 100] if count % 50 == 0 and count <= 1_000 else []


def _rates(own: list[int], rates: list[int]) -> Iterator[float]:
    """A discount between two prices, and the rest of a share."""
    yield from (_WHOLE - rate for rate in rates)
    for small, large in combinations(sorted(set(own) - {0}), 2):
        yield from (_WHOLE * small / large, _WHOLE * (large - small) / large)
