"""The RPCs that bring a message in, and give its outcome."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass

from repasse.v1 import router_pb2 as pb
from repasse.v1.turn_pb2 import TURN_STATUS_ERASED, TrailStep, Turn

from ...runtime.admission import stop_counting
from ...runtime.auth import CALLER
from ...runtime.database import Database
from ...runtime.errors import InvalidArgument, NotFound
from .. import roles
from ..conversations import messages
from ..deliveries.outbox import Outbox
from . import storage as turns
from .intake import Intake
from .scheduler import Scheduler
from .waiters import Waiters, outcome_of


@dataclass(frozen=True)
class TurnRpcs:
    database: Database
    intake: Intake
    scheduler: Scheduler
    waiters: Waiters
    outbox: Outbox

    async def SendMessage(self, request: pb.SendMessageRequest) -> pb.SendMessageResponse:
        (turn,) = [event async for event in await self._send(request, steps=False)]
        assert isinstance(turn, Turn)
        return pb.SendMessageResponse(turn=roles.shown_turn(turn))

    async def StreamMessage(self, request: pb.SendMessageRequest) -> AsyncIterator[pb.StreamMessageResponse]:
        async with aclosing(await self._send(request, steps=True)) as events:
            async for event in events:
                if isinstance(event, Turn):
                    yield pb.StreamMessageResponse(turn=roles.shown_turn(event))
                else:
                    yield pb.StreamMessageResponse(step=roles.shown_step(event))

    async def EnqueueMessage(self, request: pb.EnqueueMessageRequest) -> pb.EnqueueMessageResponse:
        # The two requests have the same fields under the same numbers.
        message = pb.SendMessageRequest.FromString(request.SerializeToString())
        roles.check_message(message)
        stored = await self.intake.accept(message, to_outbox=True)
        self.scheduler.act_on(stored.changed)
        return pb.EnqueueMessageResponse(
            request_id=message.request_id, conversation_id=stored.conversation_id, duplicate=not stored.changed
        )

    async def RecordMessage(self, request: pb.RecordMessageRequest) -> pb.RecordMessageResponse:
        stored = await self.intake.record(request, CALLER.get())
        self.scheduler.act_on(stored.changed)
        self.outbox.wake(request.workspace, [state.connection for state in stored.changed])
        return pb.RecordMessageResponse(message=stored.message, conversation_id=stored.conversation_id)

    async def GetTurn(self, request: pb.GetTurnRequest) -> pb.GetTurnResponse:
        return pb.GetTurnResponse(turn=roles.shown_turn(await _find_turn(self.database, request)))

    async def _send(self, request: pb.SendMessageRequest, *, steps: bool) -> AsyncGenerator[TrailStep | Turn, None]:
        roles.check_message(request)
        stored = await self.intake.accept(request, to_outbox=False)
        stop_counting()
        self.scheduler.act_on(stored.changed)
        answered = not any(state.pending for state in stored.changed)
        return self.waiters.follow(stored.conversation_id, stored.sequence, steps=steps, may_be_answered=answered)


async def _find_turn(database: Database, request: pb.GetTurnRequest) -> Turn:
    if not (request.id or request.request_id):
        raise InvalidArgument.at("id", "is required, unless `request_id` is set")
    if request.id:
        if turn := await turns.get(database, request.workspace, request.id):
            return turn
        raise turns.not_found(request.id)
    stored = await messages.request(database, request.workspace, request.request_id)
    if stored is not None and stored.message is None:
        return Turn(status=TURN_STATUS_ERASED)
    if stored is None or stored.message is None or stored.message.author != pb.AUTHOR_CONTACT:
        raise NotFound(f"no contact's message has the request_id {request.request_id[:100]!r}", reason="TURN_NOT_FOUND")
    return await outcome_of(database, stored.conversation_id, stored.sequence)
