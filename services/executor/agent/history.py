"""All that a run has said to its models, kept so that it can be told to another model, or told more briefly."""

import re
from collections.abc import Sequence
from dataclasses import replace

from repasse.internal.v1.executor_pb2 import PromptMessage

from ...team.prompt_tags import FIRST_WRITTEN, LEFT_OUT, marked
from ...team.tools import NAME_CHARS, NOT_IN_A_NAME
from ..models.dialogue import Call, Dialogue, Exchange, Prompt, paragraphs
from ..models.providers import Model
from ..text import parseable

_HISTORY_MESSAGE_CHARS = 4_000
_MIN_CHARS = 500
_MIN_ENGINE_CHARS = 2_000
"""Of the summary, and of the situation: enough for the record at its start and the clock at its end."""
_GAP = "\n[Part of this text was left out, because it was too long.]\n"
_FIRST_DATE = re.compile(rf"{FIRST_WRITTEN} [\w :-]+\. ")
_COUNT = re.compile(r"(?<![\w-])\d{3,9}(?![\w-])")


class RunHistory:
    def __init__(self, prompt: Prompt) -> None:
        self.prompt = prompt
        self.times_shortened = 0
        self.exchanges: list[Exchange] = []

    def told_to(self, model: Model) -> Dialogue:
        """A new dialogue, with no opaque block: a provider takes those only after exactly what they followed."""
        dialogue, count = model(self.prompt), 0
        for text, results, told in self.exchanges:
            if text or results:
                portable = [done._replace(call=_portable(done.call, n)) for n, done in enumerate(results, count)]
                dialogue.recall(text, portable)
                count += len(results)
            if told:
                dialogue.tell(told)
        return dialogue

    def without_tools(self, why: str) -> None:
        """What they answered becomes text, since a provider may refuse calls to tools that a request lacks."""
        answered = dict.fromkeys(
            f"{done.call.name}({done.call.arguments}) answered: {done.text}"
            for exchange in self.exchanges
            for done in exchange.results
        )
        told = (marked("result", "\n".join(answered)), *(exchange.told for exchange in self.exchanges), why)
        self.prompt = replace(self.prompt, tools=(), handed=paragraphs(self.prompt.handed, *told), cached_messages=0)
        self.exchanges = []

    def shorten(self, refusal: str) -> str | None:
        """Drops the oldest history, then cuts the longest texts. Says what it did; None if nothing more can go."""
        prompt, before = self.prompt, self._chars()
        target = int(before * min(_share_that_fits(refusal), 0.25 if self.times_shortened else 0.5))
        self.times_shortened += 1
        lengths = self._lengths()
        # The latest messages stay even beside a huge text, which dropping them would not make fit.
        history = _latest(prompt.history, max(target - sum(lengths), target // 8))
        most = _longest_allowed(lengths, target - sum(len(message.text) for message in history))
        dropped, most_of_engine = len(prompt.history) - len(history), max(most, _MIN_ENGINE_CHARS)
        summary, situation = prompt.summary, prompt.situation
        if dropped:
            summary = summary if LEFT_OUT in summary else marked("earlier_summary", LEFT_OUT)
            situation = _FIRST_DATE.sub("", situation)
        self.prompt = replace(
            prompt,
            summary=_cut(summary, most_of_engine),
            history=history,
            input=_cut(prompt.input, most),
            handed=_cut(prompt.handed, most),
            situation=_cut(situation, most_of_engine),
            cached_messages=0,
        )
        self.exchanges = [
            Exchange(_cut(text, most), [done._replace(text=_cut(done.text, most)) for done in results], told)
            for text, results, told in self.exchanges
        ]
        if (after := self._chars()) >= before:
            return None
        return f"from {before} to {after} characters, leaving out {dropped} earlier messages"

    def _lengths(self) -> list[int]:
        """Of the texts that can be cut but not dropped."""
        results = [len(done.text) for exchange in self.exchanges for done in exchange.results]
        texts = self.prompt.input, self.prompt.handed, *(exchange.text for exchange in self.exchanges)
        engines = (max(len(text) - _MIN_ENGINE_CHARS, 0) for text in (self.prompt.summary, self.prompt.situation))
        return [*engines, *map(len, texts), *results]

    def _chars(self) -> int:
        return sum(self._lengths()) + sum(len(message.text) for message in self.prompt.history)


def _portable(call: Call, number: int) -> Call:
    # Nine letters and digits make the one kind of id that every provider takes.
    return Call(f"call{number:05}", NOT_IN_A_NAME.sub("_", call.name[:NAME_CHARS]) or "_", parseable(call.arguments))


def _share_that_fits(refusal: str) -> float:
    """Most refusals give the limit and the prompt's size, in either order. No limit is under a thousand tokens."""
    counts = [count for found in _COUNT.findall(refusal) if (count := int(found)) >= 1_000][:2]
    return max(0.8 * min(counts) / max(counts), 0.01) if len(counts) == 2 else 1


def _latest(history: Sequence[PromptMessage], room: int) -> list[PromptMessage]:
    """Each is cut first, so that one huge message does not push out all that came before it."""
    kept = []
    for message in reversed(history):
        text = _cut(message.text, _HISTORY_MESSAGE_CHARS)
        if (room := room - len(text)) < 0:
            break
        kept.append(PromptMessage(assistant=message.assistant, text=text, files=message.files))
    return kept[::-1]


def _longest_allowed(lengths: list[int], room: int) -> int:
    """The length to cut the longest texts to, for all to fit."""
    for index, length in enumerate(sorted(lengths)):
        if length > (share := room // (len(lengths) - index)):
            return max(share, _MIN_CHARS)
        room -= length
    return max(lengths)


def _cut(text: str, most: int) -> str:
    """Keeps both ends, since a question often follows what was pasted."""
    if len(text) <= most:
        return text
    half = (most - len(_GAP)) // 2
    return f"{text[:half]}{_GAP}{text[-half:]}"
