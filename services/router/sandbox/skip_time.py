"""`SkipTime`: takes a sandbox conversation's clock from one due time to the next, and lets the router do the rest."""

import asyncio

from repasse.v1 import router_pb2 as pb

from ...runtime.database import Database, Queries
from ...runtime.errors import FailedPrecondition, InvalidArgument
from ...runtime.rpc.peers import Peers
from ...runtime.times import SECOND, seconds_in, timestamp
from ...runtime.workspaces import is_sandbox, sandbox_of
from .. import validation
from ..conversations import storage as conversations
from ..conversations import views
from ..conversations.changes import Change
from ..conversations.resolver import ConversationResolver
from ..conversations.state import State
from ..queue import rules as queue
from ..queue.assignment import changing
from ..teams import calls_writing_tools
from ..turns import storage as turns
from ..turns.scheduler import Scheduler
from .clock import Clock

_LONGEST_DAYS = 730
_EARLIEST, _LATEST = 946_684_800, 7_258_118_400
"""The starts of the years 2000 and 2200."""
_MAX_TURNS = 20
# With the last turn, this keeps a response under the 4 MB that a gRPC client accepts by default.
_MAX_BYTES = 1_000_000
_POLL_SECONDS = 0.03


async def skip_time(
    database: Database, peers: Peers, resolver: ConversationResolver, scheduler: Scheduler, request: pb.SkipTimeRequest
) -> pb.SkipTimeResponse:
    workspace, response = request.workspace, pb.SkipTimeResponse()
    conversation_id = await resolver.named_by(_checked(request))
    writes = calls_writing_tools(request, await peers.versions.current(workspace))
    async with database.transaction() as transaction:
        state = (await conversations.named(transaction, workspace, conversation_id, lock=True))[0]
        seen, first_offset = state.answered_through, state.own_clock.offset
        if writes != state.calls_writing_tools:
            (change := Change(state)).state.calls_writing_tools = writes
            await change.write(transaction)
            state = change.state
        state = await _begin(transaction, state, request)

    def left() -> int:
        """The real time that the turns take is no part of a duration, so a slow model changes nothing."""
        if request.HasField("duration"):
            return request.duration.ToMicroseconds() - (state.own_clock.offset - first_offset)
        return request.end_time.ToMicroseconds() - state.now

    while True:
        async with database.transaction() as transaction:
            state = (await conversations.named(transaction, workspace, conversation_id, lock=True))[0]
            if not _is_running(state):
                for through, turn in await turns.page(transaction, state.id, seen, _MAX_TURNS):
                    seen = through
                    response.turns.append(turn)
                ahead = None if state.due_at is None else state.due_at - state.now
                if left() <= 0 and (ahead is None or ahead > 0):
                    break
                if len(response.turns) >= _MAX_TURNS or response.ByteSize() > _MAX_BYTES:
                    response.cut_short = True
                    break
                if (span := left() if ahead is None else min(left(), ahead)) > 0:
                    skipped = state.own_clock.skipping(state.real_now, span)
                    state = await conversations.set_clock(transaction, state, skipped)
                    continue
                scheduler.wake(workspace, state.id)
        await asyncio.sleep(_POLL_SECONDS)
    version = await peers.versions.current(workspace)
    async with changing(database, workspace, state.id) as (_, family):
        queue.end_old_pause(state := family[0].state, version)
    response.time.CopyFrom(timestamp(state.now))
    response.conversation.CopyFrom(await views.one_conversation(peers, [state]))
    return response


def _checked(request: pb.SkipTimeRequest) -> pb.ScheduleFollowUpRequest:
    """The part that names the conversation, as it is named for a dated follow-up."""
    workspace = request.workspace
    if not is_sandbox(workspace):
        why = f"time is skipped only in a sandbox; use the workspace {sandbox_of(workspace)!r}"
        raise FailedPrecondition(why, reason="NOT_A_SANDBOX")
    if not request.HasField("end_time"):
        if not 0 < seconds_in(request.duration) <= _LONGEST_DAYS * 86_400 or not _is_valid(request.duration.nanos):
            raise InvalidArgument.at(
                "duration", f"is required, unless `end_time` is set, and at most {_LONGEST_DAYS} days"
            )
    elif not (_EARLIEST <= request.end_time.seconds < _LATEST and _is_valid(request.end_time.nanos)):
        raise InvalidArgument.at("end_time", "must be in the years 2000 to 2199")
    named = {name: getattr(request, name)} if (name := request.WhichOneof("conversation")) else {}
    target = pb.ScheduleFollowUpRequest(
        workspace=workspace, agent_id=request.agent_id, channel=request.channel, **named
    )
    validation.check_target(target)
    return target


async def _begin(transaction: Queries, state: State, request: pb.SkipTimeRequest) -> State:
    end = request.end_time.ToMicroseconds()
    if end and not (state.last_message_at or state.answered_through or state.due_at):
        return await conversations.set_clock(transaction, state, Clock.ahead_by(end - state.real_now))
    if 0 < end < state.now:
        raise FailedPrecondition("end_time: the conversation's clock is already past it", reason="TIME_HAS_PASSED")
    if (end or state.now + request.duration.ToMicroseconds()) > _LATEST * SECOND:
        raise InvalidArgument.at("duration", "would take the clock past the year 2199")
    # Nothing reads a sandbox's moves in the background, so a deal that a person has moved is noticed here.
    change = Change(state)
    if state.last_message_at and not state.turn_id:
        change.state.expect_follow_up(state.now)
        await change.write(transaction)
    return change.state


def _is_running(state: State) -> bool:
    """A turn that waits for a provider is not: its wait passes with the rest of the time."""
    return state.turn_id is not None and state.parked_at is None


def _is_valid(nanos: int) -> bool:
    return 0 <= nanos < 1_000_000_000
