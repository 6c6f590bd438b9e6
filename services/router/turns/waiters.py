"""The calls that wait for a message's outcome. This replica's turns tell them; for the others', they are polled."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from repasse.v1 import turn_pb2 as pb

from ...runtime.database import Database
from ...runtime.errors import Unavailable
from ...runtime.tasks import Tasks
from ..conversations import storage as conversations
from . import storage as turns

_POLL_SECONDS = 0.2


@dataclass(eq=False)
class _Waiter:
    sequence: int
    wants_steps: bool
    updates: asyncio.Queue[pb.TrailStep | pb.Turn | None] = field(default_factory=asyncio.Queue)
    """None means that the outcome may be in the database."""

    def show(self, through: int, steps: list[pb.TrailStep]) -> None:
        for step in steps if self.wants_steps and self.sequence <= through else ():
            self.updates.put_nowait(step)


class Waiters:
    def __init__(self, database: Database, tasks: Tasks) -> None:
        self._database = database
        self._waiting: dict[str, set[_Waiter]] = {}
        self._shown: dict[str, tuple[int, list[pb.TrailStep]]] = {}
        self._closed = False
        tasks.every(_POLL_SECONDS, self.poll)

    async def follow(
        self, conversation_id: str, sequence: int, *, steps: bool, may_be_answered: bool
    ) -> AsyncGenerator[pb.TrailStep | pb.Turn, None]:
        """The steps of a message's turn, if asked for, and then its outcome."""
        waiter, shown = _Waiter(sequence, steps), 0
        self._waiting.setdefault(conversation_id, set()).add(waiter)
        if conversation_id in self._shown:
            waiter.show(*self._shown[conversation_id])
        if may_be_answered or self._closed:
            waiter.updates.put_nowait(None)
        try:
            while not isinstance(updates := await self._next(conversation_id, waiter), pb.Turn):
                if updates is not None:
                    shown += 1
                    yield updates
        finally:
            self._waiting[conversation_id].remove(waiter)
            if not self._waiting[conversation_id]:
                del self._waiting[conversation_id]
        for step in updates.trail[shown:] if steps else ():
            yield step
        yield updates

    @contextmanager
    def showing(self, conversation_id: str, through: int) -> Iterator[Callable[[pb.TrailStep], None]]:
        """Gives what shows a turn's steps to its messages' calls, also to those that start to follow it late."""
        steps: list[pb.TrailStep] = []

        def show(step: pb.TrailStep) -> None:
            steps.append(step)
            for waiter in self._waiting.get(conversation_id, ()):
                waiter.show(through, [step])

        self._shown[conversation_id] = through, steps
        try:
            yield show
        finally:
            del self._shown[conversation_id]

    def answer(self, conversation_id: str, after: int, through: int, turn: pb.Turn) -> None:
        for waiter in self._waiting.get(conversation_id, ()):
            if after < waiter.sequence <= through:
                waiter.updates.put_nowait(_seen_from(waiter.sequence, through, turn))

    async def poll(self) -> None:
        if not (ids := list(self._waiting)):
            return
        answered = await conversations.answered_through(self._database, ids)
        for conversation_id in ids:
            for waiter in self._waiting.get(conversation_id, ()):
                if waiter.sequence <= answered.get(conversation_id, waiter.sequence) and waiter.updates.empty():
                    waiter.updates.put_nowait(None)

    def close(self) -> None:
        """Ends the calls that no other replica can answer."""
        self._closed = True
        for waiters in self._waiting.values():
            for waiter in waiters:
                waiter.updates.put_nowait(None)

    async def _next(self, conversation_id: str, waiter: _Waiter) -> pb.TrailStep | pb.Turn | None:
        if (updates := await waiter.updates.get()) is not None:
            return updates
        with suppress(Unavailable):
            outcome = await outcome_of(self._database, conversation_id, waiter.sequence)
            if outcome.status != pb.TURN_STATUS_PENDING:
                return outcome
        if self._closed:
            raise Unavailable("the router is stopping; the message is stored, so send it again with its request_id")
        return None


async def outcome_of(database: Database, conversation_id: str, sequence: int) -> pb.Turn:
    """What has come of a stored message so far."""
    if found := await turns.answering(database, conversation_id, sequence):
        return _seen_from(sequence, *found)
    state = await conversations.get(database, conversation_id)
    # From a turn's commit until its release, its messages count as answered, and it is not stored yet.
    # A restore may have taken the message away, and then nothing is pending.
    if state and ((state.pending and sequence > state.answered_through) or state.turn_result is not None):
        return pb.Turn(status=pb.TURN_STATUS_PENDING, conversation_id=conversation_id)
    # Its turn has either ended since the first look, or been deleted.
    if found := await turns.answering(database, conversation_id, sequence):
        return _seen_from(sequence, *found)
    return pb.Turn(status=pb.TURN_STATUS_ERASED)


def _seen_from(sequence: int, through: int, turn: pb.Turn) -> pb.Turn:
    """Only a turn's last message gets its replies."""
    if sequence == through or turn.status == pb.TURN_STATUS_PAUSED:
        return turn
    return pb.Turn(
        id=turn.id,
        status=pb.TURN_STATUS_MERGED,
        conversation_id=turn.conversation_id,
        version=turn.version,
        end_time=turn.end_time,
    )
