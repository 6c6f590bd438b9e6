"""Holds what a step came to against what was expected of it. No model is asked here."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from repasse.internal.v1.scenario_pb2 import Expectation, ExpectedCall
from repasse.v1.crm_pb2 import Contact
from repasse.v1.turn_pb2 import REMARK_KIND_WINDOW_CLOSED, Reply, ToolCall, TrailStep, Turn

from ...team.folding import fold, fold_text
from ...team.money import amount_of, cents_in
from ...team.outcomes import arguments_of, as_seen, calls_in, speaker_of
from ...team.stages import matches
from ...team.stand_ins import holds
from ..names import is_named


@dataclass(frozen=True)
class Outcome:
    turns: Sequence[Turn]
    contact: Contact

    @property
    def replies(self) -> list[Reply]:
        return [reply for turn in self.turns for reply in turn.replies]

    @property
    def trail(self) -> list[TrailStep]:
        return [step for turn in self.turns for step in turn.trail]

    @property
    def calls(self) -> list[ToolCall]:
        return calls_in(self.turns)

    @property
    def speaker(self) -> str:
        return speaker_of(self.turns)

    @property
    def window_closed(self) -> bool:
        return any(step.remark.kind == REMARK_KIND_WINDOW_CLOSED for step in self.trail)


def misses(expect: Expectation, outcome: Outcome) -> Iterator[tuple[str, str]]:
    """The key of each expectation that does not hold, and why."""
    if expect.agent and not (outcome.speaker and is_named(outcome.speaker.split("/"), expect.agent)):
        yield "agent", f"expected {expect.agent} to answer, but {outcome.speaker or 'nobody'} did"
    for held in (turn.held_reply for turn in outcome.turns if turn.HasField("held_reply") and not expect.held):
        yield "held", f"the reply “{held.draft.text}” was held. {' '.join(held.faults)}"
    if expect.held and not any(turn.HasField("held_reply") for turn in outcome.turns):
        yield "held", "expected a reply to be held"
    sent = [reply.template.name for reply in outcome.replies if reply.HasField("template")]
    if expect.template and sent != [expect.template]:
        yield "template", f"expected the template {expect.template} once, but got {', '.join(sent) or 'none'}"
    yield from _of_the_replies(expect, outcome)
    yield from _of_the_contact(expect, outcome.contact)
    for wanted in expect.calls:
        if not any(_is(call, wanted) for call in outcome.calls):
            yield "calls", f"expected a call to {wanted.tool}({wanted.arguments})"
    for wanted in expect.no_calls:
        if any(_is(call, wanted) for call in outcome.calls):
            yield "no_calls", f"expected no call to {wanted.tool}({wanted.arguments})"
    for key, is_so, if_so, if_not in (
        ("silent", not outcome.replies, "silence", "a reply"),
        ("handed_over", any(turn.handed_to_human for turn in outcome.turns), "a hand-over", "no hand-over"),
        (
            "awaits_approval",
            any(turn.approvals for turn in outcome.turns),
            "a call to wait for approval",
            "no call to wait",
        ),
        ("window_closed", outcome.window_closed, "the window to stop a follow-up", "the window to stop nothing"),
        ("opted_out", outcome.contact.opted_out, "an opt-out", "no opt-out"),
    ):
        if expect.HasField(key) and getattr(expect, key) != is_so:  # type: ignore[arg-type]
            yield key, f"expected {if_not if is_so else if_so}"


def _of_the_replies(expect: Expectation, outcome: Outcome) -> Iterator[tuple[str, str]]:
    if not outcome.replies:
        # Silence lacks every text and offends no judge.
        yield from (
            (key, "expected a reply, and none came") for key in ("has", "lacks", "judge") if getattr(expect, key)
        )
        return
    said = fold_text("\n".join(map(as_seen, outcome.replies)))
    yield from (("has", f"expected the reply to have “{text}”") for text in expect.has if fold_text(text) not in said)
    yield from (("lacks", f"expected the reply to lack “{text}”") for text in expect.lacks if fold_text(text) in said)


def _of_the_contact(expect: Expectation, contact: Contact) -> Iterator[tuple[str, str]]:
    stage = contact.deals[0].stage if contact.deals else ""
    if expect.stage and not matches(expect.stage, stage):
        yield "stage", f"expected the stage {expect.stage}, not {stage}"
    cents = contact.deals[0].value_cents if contact.deals else 0
    if expect.value and cents_in(expect.value) != cents:
        yield "value", f"expected the deal's value to be {expect.value}, not {amount_of(cents)}"
    if expect.HasField("deals") and expect.deals != len(contact.deals):
        yield "deals", f"expected the number of deals to be {expect.deals}, not {len(contact.deals)}"
    tags, listed = set(map(fold, contact.tags)), ", ".join(contact.tags) or "none"
    yield from (
        ("tags", f"expected the tag {tag}; the tags are: {listed}") for tag in expect.tags if fold(tag) not in tags
    )
    yield from (("no_tags", f"expected no tag {tag}") for tag in expect.no_tags if fold(tag) in tags)
    values = {"name": contact.name, "email": contact.email} | {fold(key): one for key, one in contact.fields.items()}
    for key, wanted in sorted(expect.fields.items()):
        if fold_text(value := values.get(fold(key), "")) != fold_text(wanted):
            yield f"fields.{key}", f"expected {key} to be {_quoted(wanted)}, not {_quoted(value)}"


def _quoted(value: str) -> str:
    return f"“{value}”" if value else "empty"


def _is(call: ToolCall, wanted: ExpectedCall) -> bool:
    return call.tool == wanted.tool and holds(arguments_of(call), json.loads(wanted.arguments or "{}"))
