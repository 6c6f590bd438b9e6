"""What a turn keeps of what it read, and how that becomes a conversation's state again."""

import copy
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from repasse.internal.v1.crm_pb2 import CrmChange
from repasse.internal.v1.executor_pb2 import ToolAnswer
from repasse.internal.v1.router_pb2 import Approvals, RecordedState, Recording, Schedule, TurnResult
from repasse.v1.crm_pb2 import Deal
from repasse.v1.router_pb2 import Message

from ...team import limits, stand_ins
from ..agents.context import Context
from ..approvals import rules as approvals
from ..conversations.state import State
from ..prompts.history import readable
from ..turns.load_history import History

_MAX_BYTES = 500_000
_FIELDS = tuple(RecordedState.DESCRIPTOR.fields_by_name)
_OF_THE_SUMMARY = "summary", "summary_place", "summary_sequence"


def add_recording(
    turn_result: TurnResult, state: State, history: History, context: Context, earlier_deals: Sequence[Deal]
) -> None:
    """`state` is the claim's, and the history has the summaries as they were read a moment later."""
    inputs, recording = context.inputs, turn_result.recording
    for member in history.family:
        source = state if member.id == state.id else member
        recording.states.add(**{name: getattr(member if name in _OF_THE_SUMMARY else source, name) for name in _FIELDS})
    recording.scheduled.extend(inputs.scheduled)
    for call in approvals.calls_in(state):
        call.ClearField("run")
        recording.approvals.append(call)
    if inputs.record is not None:
        recording.record.CopyFrom(inputs.record)
    recording.earlier_deals.extend(earlier_deals)
    recording.history_messages, recording.checksum = len(inputs.history), checksum([*inputs.history, *inputs.messages])
    recording.moved_to, recording.trails = moved_to(turn_result.changes.changes), history.trails
    recording.unread_files.update({id_: file.unread for id_, file in inputs.files.items() if file.unread})
    if (room := _MAX_BYTES - recording.ByteSize()) < 0:
        turn_result.ClearField("recording")
    else:
        recording.answers.extend(_worth_keeping(context.evidence.answers, room))


def _worth_keeping(answers: Iterable[ToolAnswer], room: int) -> Iterator[ToolAnswer]:
    for answer in answers:
        if (answer.arguments or len(answer.text) > limits.TRAIL_TEXT) and (room := room - answer.ByteSize()) >= 0:
            yield answer


def checksum(messages: Iterable[Message]) -> int:
    return zlib.crc32("\0".join(map(readable, messages)).encode())


def moved_to(changes: Iterable[CrmChange]) -> str:
    return next((change.move_deal for change in reversed(list(changes)) if change.move_deal), "")


def family_in(recording: Recording, today: State, through: int) -> list[State]:
    """The conversations as the turn read them. What it did not record, it had no use for."""
    base = copy.copy(today)
    base.schedule = Schedule(waiting=recording.scheduled).SerializeToString()
    base.scheduled_at = recording.scheduled[0].due_time.ToMicroseconds() if recording.scheduled else None
    base.approvals = Approvals(calls=recording.approvals).SerializeToString()
    base.stand_ins, base.turn_through = stand_ins.recorded(recording.answers).SerializeToString(), through
    return [replace(base, **{name: getattr(kept, name) for name in _FIELDS}) for kept in recording.states]
