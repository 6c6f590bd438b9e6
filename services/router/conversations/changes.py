"""One step in a conversation's life: its new state and the rows that it adds, written together or not at all."""

import copy
from collections.abc import Callable
from typing import TypeVar

from repasse.internal.v1.router_pb2 import Recording, SendConditions, TrainingExample
from repasse.v1.events_pb2 import Event
from repasse.v1.flags_pb2 import Flag
from repasse.v1.router_pb2 import (
    AUTHOR_AGENT,
    AUTHOR_CONTACT,
    AUTHOR_OPERATOR,
    DELIVERY_STATE_FAILED,
    DELIVERY_STATE_WAITING,
    NOTICE_KIND_WINDOW_CLOSED,
    WAITING_REASON_WRITTEN_WHILE_PAUSED,
    Delivery,
    Message,
    Notice,
    PauseReason,
)
from repasse.v1.turn_pb2 import TURN_STATUS_PAUSED, Turn

from ...runtime.database import Database, NewRow, Queries
from ...runtime.events.writing import new_event
from ...runtime.ids import new_id
from ...runtime.workspaces import is_sandbox
from .. import metrics
from ..agents.trail import Trail
from ..deliveries import states as delivery_states
from ..deliveries import storage as deliveries
from ..events import payloads
from ..events import storage as events
from ..flags import storage as flags
from ..learning import examples
from ..media import storage as media
from ..media import transcripts
from ..queue import rules as queue
from ..tables import JOBS
from ..turns import storage as turns
from ..turns.checkpoint import add_cost, checkpoint_of
from . import messages
from . import storage as conversations
from .state import State

Value = TypeVar("Value")


class Change:
    """Built in memory, on a copy of the state. Nothing is stored before `write`."""

    def __init__(self, read: State) -> None:
        self._read, self.state = read, copy.copy(read)
        self.state.catch_up()
        self._rows: list[NewRow] = []
        self._turns: list[Turn] = []
        self._events: list[Event] = []

    def emit(self, type_: str, **data: str) -> None:
        """An event of this conversation. `write` adds `conversation.updated` by itself: see `events/payloads.py`."""
        self._events.append(new_event(type_, self.state.id if self.state.contact_id else "", **data))

    def add_message(
        self,
        message: Message,
        *,
        place: int | None = None,
        to_outbox: bool = False,
        fingerprint: bytes | None = None,
        withdrawn: bool = False,
        parts: str = "",
    ) -> None:
        """At the conversation's clock. If its request id is taken, `write` raises Duplicate."""
        self._rows.append(messages.new_row(self.state, message, place, to_outbox, fingerprint, withdrawn, parts))
        self.state.message_count += not withdrawn
        # An agent's replies come with their turn's event, and a one-off job has only that one.
        if message.author != AUTHOR_AGENT and self.state.contact_id:
            self.emit(
                "message.received" if message.author == AUTHOR_CONTACT else "message.recorded", message_id=message.id
            )
        if message.attachments:
            self._rows += [*media.new_uses(self.state.id, message), *transcripts.new_jobs(self.state, message)]

    def send(
        self,
        message: Message,
        parts: list[Delivery],
        *,
        place: int | None = None,
        fingerprint: bytes | None = None,
        conditions: SendConditions | None = None,
    ) -> None:
        """Adds a message of the business's, and the deliveries that carry it."""
        states = delivery_states.all_in(DELIVERY_STATE_WAITING, len(parts) if self._has_outbox else 0)
        self.add_message(message, place=place, fingerprint=fingerprint, parts=states)
        for delivery in parts:
            self._deliver(delivery, conditions, from_agent=message.author == AUTHOR_AGENT)
        if states:
            message.delivery_state = DELIVERY_STATE_WAITING

    def add_turn(self, turn: Turn, after: int, through: int, recording: Recording | None = None) -> None:
        self._rows.append(turns.new_row(self.state, turn, after, through, recording))
        self._turns.append(turn)
        self.state.cost_micros += turn.usage.cost_micros
        self.emit("turn.ended", **payloads.of_turn(turn))
        if turn.HasField("held_reply"):
            self.emit("reply.held", turn_id=turn.id, agent=turn.held_reply.draft.agent)
        for detail in payloads.outages_in(turn):
            self.emit("tool.unavailable", turn_id=turn.id, detail=detail)
        self.report_refusals(turn.id, payloads.refusals_in(turn.trail))

    def report_refusals(self, turn_id: str, refusals: dict[str, str]) -> None:
        for model, reason in refusals.items():
            self.emit("model.refused", turn_id=turn_id, model=model, reason=reason)

    def add_example(self, root_id: str, labelled: TrainingExample) -> None:
        self._rows.append(examples.new_row(self.state, root_id, labelled))

    def add_flag(self, flag: Flag, place: int) -> None:
        self._rows.append(flags.new_row(self.state, flag, place))

    def add_job(self, kind: str, subject: str = "", *, wait: int = 0) -> None:
        """By default it is about this conversation, and due at once."""
        state = self.state
        self._rows.append(
            JOBS.new_row(new_id("job"), state.workspace, kind, subject or state.id, state.real_now + wait)
        )

    @property
    def _has_outbox(self) -> bool:
        """A sandbox has no backend to read one."""
        return not is_sandbox(self.state.workspace)

    def _deliver(self, delivery: Delivery, conditions: SendConditions | None, *, from_agent: bool = False) -> None:
        if self._has_outbox:
            self._rows.append(deliveries.new_row(self.state, delivery, conditions, from_agent=from_agent))

    def notify(self, notice: Notice, turn_id: str = "", conditions: SendConditions | None = None) -> None:
        id_ = new_id("notice")
        if notice.kind == NOTICE_KIND_WINDOW_CLOSED:
            # The template that is sent for it can fail long after it has left the outbox.
            id_ += f"@{self.state.id}"
        self._deliver(Delivery(id=id_, notice=notice, turn_id=turn_id), conditions)
        if need := queue.NOTICES_FOR_STAFF.get(notice.kind):
            reason, why = need, notice.cause or "a person must make these changes"
            line = Message(id=new_id("note"), author=AUTHOR_OPERATOR, text=notice.detail, delivery_detail=why)
            self.state.tick()
            self._rows.append(messages.new_row(self.state, line, None, False, None, True, str(DELIVERY_STATE_FAILED)))
            queue.join(self.state, reason)

    def pause(self, reason: PauseReason.ValueType) -> None:
        """Stops the AI, and gives every waiting message the outcome `PAUSED`."""
        state, turn = self.state, Turn(id=new_id("turn"), status=TURN_STATUS_PAUSED)
        if state.turn_id and state.turn_result is None:
            # The turn under way ends as this one. Whichever replica is running it adds what it has cost.
            add_cost(checkpoint_of(state.checkpoint), trail := Trail(), with_runs=True)
            turn.MergeFrom(Turn(id=state.turn_id, trail=trail.steps, usage=trail.usage() if state.checkpoint else None))
        state.pause(reason)
        if state.pending:
            self.add_turn(turn, state.answered_through, state.clock)
            state.mark_answered(state.clock, state.pending)
            queue.join(state, WAITING_REASON_WRITTEN_WHILE_PAUSED)

    async def write(self, queries: Queries) -> bool:
        """False, with nothing stored, if the conversation has changed since it was read, as a locked one cannot."""
        state, rows = self.state, self._rows
        if need := payloads.of_need(self._read, state):
            self.emit("conversation.needs_person", **need)
        if update := payloads.of_update(self._read, state):
            self.emit("conversation.updated", **update)
        if self._events:
            rows = [*rows, events.WRITER.new_row(state.workspace, state.contact_id or "", self._events)]
        written = await conversations.save(queries, self._read, state, rows)
        if written and self._events:
            queries.announce(state.workspace)
        for turn in self._turns if written else ():
            metrics.count(turn)
        for event in self._events if written else ():
            if event.type == "approval.updated":
                metrics.APPROVALS.labels(event.data["state"]).inc()
        return written


async def make(database: Database, read: State, edit: Callable[[Change], Value | None]) -> Value | None:
    """Edits a conversation in one round trip. If it has changed since it was read, edits it again under its lock.

    None, with nothing stored, if the conversation is gone or `edit` gives None.
    """
    if (result := edit(change := Change(read))) is None or await change.write(database):
        return result
    async with database.transaction() as transaction:
        locked = await conversations.get(transaction, read.id, lock=True)
        if locked is None or (result := edit(change := Change(locked))) is None:
            return None
        await change.write(transaction)
        return result
