"""A conversation's state, and the changes that keep its invariants. `changes.py` writes it back.

Each message gets a sequence number, which is the database's time made strictly increasing. The contact's messages up
to `answered_through` have an outcome. A turn takes those from there up to `turn_through`.
"""

import time
from dataclasses import dataclass, field, fields
from operator import attrgetter

from repasse.internal.v1.router_pb2 import TurnResult
from repasse.v1.router_pb2 import PAUSE_REASON_OPERATOR, PAUSE_REASON_UNSPECIFIED, PauseReason, WaitingReason

from ...runtime.times import SECOND
from ..sandbox.clock import Clock

PREVIEW_CHARS = 200


@dataclass(slots=True)
class State:
    id: str
    workspace: str
    agent_id: str
    """This and `connection` are ids that no renaming changes: see `team/names.py`."""
    channel: str
    connection: str
    """Empty where a backend carries the conversation."""
    thread: str
    contact_id: str | None
    """None in a one-off job."""
    variables: str
    outputs: str
    summary: str | None
    """Of this conversation's messages up to the position that follows. Only `summaries/storage.py` writes them."""
    summary_place: int
    summary_sequence: int
    skips: str | None
    """Set once a sandbox has skipped time. `own_clock` decodes it."""

    queued_at: int | None
    """Since when it needs a person. `queue/rules.py` has the rules."""
    queue_reason: WaitingReason.ValueType
    unread: bool
    held_reply: bytes | None
    approvals: bytes | None
    """Calls that wait or waited for a person, which `approvals/rules.py` reads and writes."""
    approval_at: int | None
    """When the oldest that is pending was asked for."""
    stand_ins: bytes | None
    """In a scenario or a replay, what answers its calls to outside tools."""
    calls_writing_tools: bool
    """In a sandbox, whether its last message or skip asked for that. Many conversations share one twin."""
    assignee: str
    paused_by: str
    pause_key_id: str
    address: str
    continued_in: str | None
    """After a merge of contacts, the older conversation that takes this one's new messages."""
    continues_others: bool
    pause_reason: PauseReason.ValueType
    hand_over_reason: str | None
    paused_at: int
    """When the pause began, or a person on either side last wrote in it."""

    clock: int
    message_count: int
    """Only its growth matters: `turns/load_history.py` cuts the history each time it has grown by a block."""
    last_message_at: int
    contact_sent_at: int
    business_wrote: bool
    """Whether an agent or a person has, since any pause that ran out. An automatic message does not count."""
    preview: str
    cost_micros: int

    pending: int
    answered_through: int
    waiting_since: int | None
    """When the oldest message that no turn has taken came. It has nothing to do with the queue."""
    answer_at: int

    fence: int
    """Advances whenever the turn changes hands. Only the holder of its current value can commit."""
    lease_until: int
    turn_id: str | None
    turn_through: int
    turn_version: int
    turn_follows_up: bool
    turn_claims: int
    turn_result: bytes | None
    """The turn's outcome, from its commit until its CRM changes are applied."""
    awaited_model: str | None
    """The model that the turn found to be down."""
    parked_at: int | None
    """Since when no replica holds the turn, because it waits for that model."""
    checkpoint: bytes | None
    """What the turn did before it waited."""

    follow_up_at: int | None
    followed_up_move: int
    schedule: bytes | None
    """The dated follow-ups, which `follow_ups/schedule.py` reads and writes."""
    scheduled_at: int | None
    summary_asked_at: int | None
    """When a job was last asked to renew the summary, or last made progress. None once it has finished."""
    cap_since: int
    cap_turns: int

    now: int
    """The database's time when the row was read, plus any that was skipped."""
    read_at: float = field(default_factory=time.monotonic)
    """This process's clock at `now`."""

    def __copy__(self) -> "State":
        """Every step makes one, and the general way takes four times as long."""
        return State(*_ALL_FIELDS(self))

    @property
    def paused(self) -> bool:
        return self.pause_reason != PAUSE_REASON_UNSPECIFIED

    @property
    def own_clock(self) -> Clock:
        return Clock(self.skips)

    @property
    def real_now(self) -> int:
        """For a row that is compared with the database's time."""
        return self.now - self.own_clock.offset

    @property
    def is_idle(self) -> bool:
        """Whether a message that came now would have a turn to itself, at once."""
        return not (self.turn_id or self.pending or self.paused)

    @property
    def replies_are_withdrawn(self) -> bool:
        """Whether a person has taken over since the turn's commit, even if they have handed back."""
        return self.turn_result is not None and TurnResult.FromString(self.turn_result).withdrawn

    @property
    def due_at(self) -> int | None:
        """When a replica must next look at the conversation."""
        if self.turn_id:
            return self.lease_until
        if self.pending:
            return self.answer_at
        return min(filter(None, (self.follow_up_at, self.scheduled_at)), default=None)

    def catch_up(self) -> None:
        """Moves `now` on by the time since the row was read, which saves asking the database."""
        clock = time.monotonic()
        self.now, self.read_at = self.now + int((clock - self.read_at) * SECOND), clock

    def tick(self) -> int:
        self.clock = max(self.clock + 1, self.now)
        return self.clock

    def add_message(self, text: str) -> int:
        self.last_message_at, self.preview = self.tick(), text[:PREVIEW_CHARS]
        return self.clock

    def receive(self, text: str, address: str, sent_at: int | None, debounce: int, longest_wait: int) -> int:
        """Takes a message from the contact, and returns its sequence number."""
        self.address = address
        self.contact_sent_at = max(self.contact_sent_at, self.now if sent_at is None else min(sent_at, self.now))
        self.pending += 1
        self.waiting_since = self.waiting_since or self.now
        self.answer_at = min(self.now + debounce, self.waiting_since + longest_wait)
        self.followed_up_move = 0
        self.cancel_follow_up()
        return self.add_message(text)

    def record(self, text: str) -> int:
        """Takes a message from the business's side, with which a new silence starts."""
        self.cancel_follow_up()
        self.expect_follow_up(self.now)
        self.business_wrote, self.paused_at = True, self.now
        return self.add_message(text)

    def absorb(self, other: "State") -> None:
        """Continues the conversation of a contact who proved to be the same person."""
        other.continued_in, self.continues_others = self.id, True
        other.cancel_follow_up()
        self.business_wrote |= other.business_wrote
        self.contact_sent_at = max(self.contact_sent_at, other.contact_sent_at)
        if other.last_message_at > self.last_message_at:
            self.last_message_at, self.preview, self.address = other.last_message_at, other.preview, other.address

    def cancel_follow_up(self) -> None:
        self.follow_up_at = None
        if self.turn_follows_up:
            self.discard_uncommitted_turn()

    def expect_follow_up(self, at: int) -> None:
        """Has the follow-ups looked at again no later than `at`."""
        if not (self.paused or self.continued_in):
            self.follow_up_at = min(at, self.follow_up_at or at)

    def exceeds_cap(self, turns: int, span: int) -> bool:
        """Whether one more turn would exceed the bot cap. If not, it counts."""
        if self.now - self.cap_since > span:
            self.cap_since, self.cap_turns = self.now, 0
        if 0 < turns <= self.cap_turns:
            return True
        self.cap_turns += 1
        return False

    def start_turn(self, turn_id: str, version: int, sequences: list[int]) -> None:
        """Fixes a turn's id, version and messages. With no messages, it is a follow-up."""
        self.turn_id, self.turn_version, self.turn_claims = turn_id, version, 0
        self.awaited_model = self.parked_at = self.checkpoint = None
        self.turn_follows_up = not sequences
        self.turn_through = sequences[-1] if sequences else self.tick()
        self.follow_up_at = None
        if len(sequences) == self.pending:
            self.waiting_since = None

    def claim(self, lease: int) -> None:
        self.fence += 1
        self.turn_claims += 1
        self.lease_until, self.parked_at = self.now + lease, None

    def park(self, model: str, until: int, checkpoint: bytes) -> None:
        """Lets go of the turn, which waits for a model. Waiting uses up none of its leases."""
        self.fence += 1
        self.awaited_model, self.checkpoint, self.turn_claims = model, checkpoint, 0
        self.parked_at, self.lease_until = self.now, until

    def end_wait(self) -> None:
        if self.turn_id and self.parked_at:
            self.parked_at, self.lease_until = None, self.now

    def mark_answered(self, through: int, messages: int) -> None:
        self.answered_through = through
        self.pending -= messages
        if not self.pending:
            self.waiting_since = None

    def end_turn(self) -> None:
        self.fence += 1
        self.turn_id, self.turn_result, self.turn_follows_up = None, None, False
        self.awaited_model = self.parked_at = self.checkpoint = None

    def discard_uncommitted_turn(self) -> None:
        """A committed turn goes on: its CRM changes must still be applied."""
        if self.turn_id and self.turn_result is None:
            self.end_turn()

    def pause(self, reason: PauseReason.ValueType) -> None:
        self.pause_reason, self.paused_at = reason, self.now
        self.follow_up_at = None
        self.discard_uncommitted_turn()
        if reason == PAUSE_REASON_OPERATOR and self.turn_result is not None and not self.replies_are_withdrawn:
            # Serialised messages merge when they are joined.
            self.turn_result += TurnResult(withdrawn=True).SerializeToString()

    def resume(self) -> None:
        if self.paused:
            self.pause_reason, self.cap_turns = PAUSE_REASON_UNSPECIFIED, 0
            self.hand_over_reason, self.paused_by, self.pause_key_id = None, "", ""
            self.expect_follow_up(self.now)


_ALL_FIELDS = attrgetter(*(each.name for each in fields(State)))
