"""Turns a real conversation into a scenario that expects what happened. What today's team cannot name is left out."""

import re
from contextlib import suppress
from datetime import datetime

from google.protobuf.duration_pb2 import Duration

from repasse.internal.v1.scenario_pb2 import AI_SWITCH_PAUSED, AI_SWITCH_RESUMED, Expectation, Scenario, Step
from repasse.v1 import turn_pb2 as pb
from repasse.v1.crm_pb2 import ACTOR_KIND_API, DealMove
from repasse.v1.router_pb2 import AUTHOR_AGENT, AUTHOR_CONTACT, Message

from ...router.prompts.history import readable
from ...runtime.times import SECOND
from ...team import agents
from ...team.folding import canonical, fold, fold_text
from ...team.outcomes import AFTER_SILENCE, AT_A_SET_TIME, arguments_of, as_seen, why_followed_up
from ...team.tools import AWAITS_APPROVAL, NOTE_UNANSWERED
from ..failures import CommandError
from ..names import is_named
from .checks import Outcome
from .fetching import Past
from .reading import MAX_BURST
from .team_names import OWN_FIELDS

_MINUTE = 60 * SECOND
_LONGEST_WAIT = 730 * 1_440 * _MINUTE
_DECISIONS = {pb.APPROVAL_STATE_DONE: True, pb.APPROVAL_STATE_FAILED: True, pb.APPROVAL_STATE_REFUSED: False}
_FAILURE = re.compile(r"Error: (?:The server answered \d+\.|The tool failed\.|The call failed:) ?")


def scenario_of(past: Past, ends_on: str = "") -> Scenario:
    """`ends_on` is the id of the turn that must be its last step."""
    said = [(one.create_time.ToMicroseconds(), one) for one in past.messages if one.author != AUTHOR_AGENT]
    if not any(message.author == AUTHOR_CONTACT for _, message in said):
        raise CommandError("the contact has written nothing in this conversation, so there is nothing to test")
    start = said[0][0]
    moves = [(move.move_time.ToMicroseconds(), move) for move in past.moves if move.actor.kind == ACTOR_KIND_API]
    ended = [(turn.end_time.ToMicroseconds(), turn) for turn in past.unprompted]
    events: list[tuple[int, Message | DealMove | pb.Turn]] = [*said, *moves, *ended]
    recorder = _Recorder(past, start)
    for at, event in sorted((pair for pair in events if pair[0] >= start), key=lambda pair: pair[0]):
        if isinstance(event, Message):
            recorder.message(at, event)
        elif isinstance(event, DealMove):
            recorder.move(at, event)
        else:
            recorder.unprompted(at, event)
    if ends_on and recorder.last_turn != ends_on:
        raise CommandError(
            "a person or a backend asked for that turn, which a scenario cannot do; "
            f"use `repasse replay FILE --turn {ends_on}`"
        )
    return recorder.finished()


class _Recorder:
    def __init__(self, past: Past, start: int) -> None:
        self._past, self._team_names, conversation = past, past.team_names, past.conversation
        self._clock, self._last = start - start % _MINUTE, start
        """What the scenario's clock shows, and when the last thing really ended."""
        zone = agents.zone_of(self._team_names.file)
        self._scenario = Scenario(
            name=f"Conversation {conversation.id}",
            root=conversation.agent_id,
            start=f"{datetime.fromtimestamp(self._clock // SECOND, zone):%Y-%m-%d %H:%M}",
            channel=conversation.channel,
            variables={
                key: one for key, one in conversation.variables.items() if key in self._team_names.root.variables
            },
        )
        turn_ids = {
            turn.id for turn in (*past.outcomes.values(), *past.unprompted) if turn.end_time.ToMicroseconds() >= start
        }
        before = [
            move
            for move in past.moves
            if move.move_time.ToMicroseconds() < start and move.actor.turn_id not in turn_ids - {""}
        ]
        self._stage = before[-1].stage if before else next(iter(self._team_names.stages), "")
        self._first_stage, self._paused, self._scheduled = self._stage, False, False
        self.last_turn = ""
        self._awaited: list[str] = []
        """The ids of the approvals that have been asked for, and not told of."""
        self._burst: list[Message] = []
        self._written: set[str] = set()
        """The fields that agents filled, folded. They were not known at the start."""
        self._tagged: set[str] = set()

    def message(self, at: int, message: Message) -> None:
        if message.author != AUTHOR_CONTACT:
            if not message.withdrawn and fold_text(text := readable(message)):
                self._add(at, Step(staff=text))
            return
        self._burst.append(message)
        if (turn := self._past.outcomes[message.request_id]).status == pb.TURN_STATUS_MERGED:
            return
        burst, self._burst = self._burst, []
        if self._paused != (paused := turn.status == pb.TURN_STATUS_PAUSED):
            self._paused = paused
            # A pause stops follow-ups, so it comes before the gap, and a hand-back after it.
            self._add(self._clock if paused else at, Step(ai=AI_SWITCH_PAUSED if paused else AI_SWITCH_RESUMED))
        quoted = next((one.quoted_text for one in burst if fold_text(one.quoted_text)), "")
        texts = [text if fold_text(text) else "…" for text in map(readable, burst)]
        # In a pause, any number of messages can share an outcome.
        is_a_burst = 1 < len(texts) <= MAX_BURST
        step = Step(burst=texts, quoting=quoted) if is_a_burst else Step(say="\n".join(texts), quoting=quoted)
        self._expect(self._add(at, step), turn)

    def move(self, at: int, move: DealMove) -> None:
        if stage := canonical(move.stage, self._team_names.stages):
            self._add(at, Step(move=stage))
            self._stage = stage

    def unprompted(self, at: int, turn: pb.Turn) -> None:
        why = why_followed_up(turn)
        known = {one.id: one for one in self._past.conversation.approvals}
        decided = [known[id_] for id_ in self._awaited if id_ in known and known[id_].state in _DECISIONS]
        if decided and why == AT_A_SET_TIME:
            self._awaited.clear()
            step = self._add(at, Step(approve=_DECISIONS[decided[0].state]))
            for one in decided if step.approve else ():
                step.tools.add(tool=one.tool, returns="Done.")
            self._expect(step, turn)
        elif why.startswith(AFTER_SILENCE) or (self._scheduled and why == AT_A_SET_TIME):
            if self._paused:
                self._paused = False
                self._scenario.steps.add(ai=AI_SWITCH_RESUMED)
            # Rounded up, or the wait could end just before the follow-up is due.
            span = max(-(-(at - min(self._clock, self._last)) // _MINUTE), 1) * _MINUTE
            self._expect(self._wait(span), turn)
        elif turn.replies:
            text = "\n".join(reply.text for reply in turn.replies)
            self._add(at, Step(staff=text, note="An agent wrote this, when a person or a backend asked for it."))

    def finished(self) -> Scenario:
        scenario, first = self._scenario, self._past.first_read
        contact = first or self._past.contact
        if first:
            self._written, self._tagged = set(), set()
        while scenario.steps and not scenario.steps[-1].HasField("expect"):
            del scenario.steps[-1]
        if (stage := canonical(self._first_stage, self._team_names.stages)) is not None:
            scenario.contact.stage = stage
        if tags := [tag for tag in contact.tags if fold(tag) not in self._tagged]:
            scenario.contact.tags.extend(tags)
        for key, value in self._fields({**contact.fields, "name": contact.name, "email": contact.email}).items():
            if fold(key) in self._written:
                continue
            if key in OWN_FIELDS:
                setattr(scenario.contact, key, value)
            else:
                scenario.contact.fields[key] = value
        return scenario

    def _add(self, at: int, step: Step) -> Step:
        if span := max(at - self._clock, 0) // _MINUTE * _MINUTE:
            self._wait(span)
        self._last = max(self._last, at)
        self._scenario.steps.append(step)
        return self._scenario.steps[-1]

    def _wait(self, span: int) -> Step:
        self._clock += span
        return self._scenario.steps.add(wait=Duration(seconds=min(span, _LONGEST_WAIT) // SECOND))

    def _expect(self, step: Step, turn: pb.Turn) -> None:
        expect, outcome, team_names = step.expect, Outcome([turn], self._past.contact), self._team_names
        self._last = max(self._last, turn.end_time.ToMicroseconds())
        self.last_turn = turn.id
        self._awaited += (approval.id for approval in turn.approvals)
        for call in outcome.calls:
            if team_names.is_outside(call.tool) and not call.failed and call.result != AWAITS_APPROVAL:
                step.tools.add(tool=call.tool, returns=call.result)
            elif team_names.is_outside(call.tool) and (failure := _FAILURE.match(call.result)):
                step.tools.add(tool=call.tool, fails=call.result[failure.end() :])
        if turn.HasField("held_reply"):
            step.note, expect.held = f"This was held: {turn.held_reply.draft.text}", True
            return
        if turn.status not in (pb.TURN_STATUS_COMPLETED, pb.TURN_STATUS_PAUSED):
            step.note, expect.silent = f"It was not answered. {turn.error.message}".strip(), False
            return
        if turn.replies:
            step.note = "\n".join(f"{reply.agent} answered: {as_seen(reply)}" for reply in turn.replies)
        if speaker := next((path for path in team_names.speakers if "/".join(path) == outcome.speaker), None):
            shared = sum(is_named(path, speaker[-1]) for path in team_names.speakers) > 1
            expect.agent = outcome.speaker if shared else speaker[-1]
        self._stage = next(
            (move.stage for move in reversed(self._past.moves) if move.actor.turn_id == turn.id), self._stage
        )
        expect.stage = canonical(self._stage, team_names.stages) or ""
        if not turn.replies or not expect.agent:
            expect.silent = not turn.replies
        if turn.handed_to_human:
            expect.handed_over = self._paused = True
        if outcome.window_closed:
            expect.window_closed = True
        if turn.status == pb.TURN_STATUS_COMPLETED:
            self._expect_calls(expect, outcome)

    def _expect_calls(self, expect: Expectation, outcome: Outcome) -> None:
        """What the CRM's tools did is expected of the contact, however it comes about."""
        tags: dict[str, str] = {}
        for call in (call for call in outcome.calls if not call.failed):
            arguments = arguments_of(call)
            is_known = self._team_names.is_outside(call.tool) or call.tool in self._team_names.built_in_tools
            self._scheduled |= call.tool == "schedule_follow_up"
            if call.tool == "add_tag" and isinstance(tag := arguments.get("tag"), str):
                tags[fold(tag)] = tag
            elif call.tool == "remove_tag":
                tags.pop(fold(str(arguments.get("tag"))), None)
            elif call.tool == "update_contact":
                nested = arguments.get("fields")
                values = {key: arguments.get(key) for key in OWN_FIELDS} | (nested if isinstance(nested, dict) else {})
                expect.fields.update(fields := self._fields(values))
                self._written.update(map(fold, fields))
            elif is_known and call.tool not in (
                "move_deal",
                NOTE_UNANSWERED.name,
                *(other.tool for other in expect.calls),
            ):
                expect.calls.add(tool=call.tool)
        expect.tags.extend(tags.values())
        self._tagged.update(tags)

    def _fields(self, values: dict[str, object]) -> dict[str, str]:
        fields = {}
        for name, value in values.items():
            if value not in (None, "") and (key := self._team_names.field_key(name)):
                with suppress(ValueError):
                    fields[key] = self._team_names.spelling(key, str(value))
        return fields
