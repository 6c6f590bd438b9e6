"""The follow-ups that people and backends ask for."""

import hashlib
import time
from dataclasses import dataclass

from repasse.v1 import router_pb2 as pb

from ...runtime.database import Database
from ...runtime.errors import FailedPrecondition, InvalidArgument
from ...runtime.fields import check_text
from ...runtime.ids import new_id
from ...runtime.rpc.peers import Peers
from ...runtime.times import SECOND, seconds_in
from ...runtime.workspaces import is_sandbox
from ...team import reminders
from ...team.names import id_of
from .. import validation
from ..conversations import storage as conversations
from ..conversations.resolver import ConversationResolver
from ..conversations.state import State
from ..queue.assignment import changing
from ..teams import template_named
from . import schedule
from . import storage as follow_ups

_LONGEST_SILENCE_DAYS = 90


@dataclass(frozen=True)
class FollowUpRpcs:
    database: Database
    peers: Peers
    resolver: ConversationResolver

    async def ScheduleFollowUp(self, request: pb.ScheduleFollowUpRequest) -> pb.ScheduleFollowUpResponse:
        validation.check_follow_up(request)
        workspace = request.workspace
        # A sandbox's conversation may have a clock of its own.
        if not (in_sandbox := is_sandbox(workspace)):
            validation.check_due_time(request, time.time())
        conversation_id = await self.resolver.named_by(request, delivers=True)
        digest = hashlib.sha256(request.request_id.encode()).hexdigest()[:30]
        follow_up = pb.ScheduledFollowUp(
            id=f"followup_{digest}" if request.request_id else new_id("followup"),
            due_time=request.due_time,
            instruction=request.instruction.strip() and request.instruction,
            key=request.key.strip(),
            template=request.template,
        )
        version = await self.peers.versions.current(workspace, fresh=True) if request.template else None
        async with changing(self.database, workspace, conversation_id) as (_, family):
            state = family[0].state
            if earlier := schedule.earlier_as(state, follow_up):
                return pb.ScheduleFollowUpResponse(follow_up=earlier, conversation_id=state.id)
            if in_sandbox:
                validation.check_due_time(request, state.now / SECOND)
            if version:
                template_named(version, state.agent_id, state.connection, request.template)
            state.address = state.address or request.contact.address
            replaced = reminders.with_key(follow_up.key, schedule.waiting(state))
            if len(schedule.waiting(state)) - len(replaced) >= schedule.MAX_WAITING:
                why = f"a conversation has at most {schedule.MAX_WAITING} dated follow-ups; cancel one first"
                raise FailedPrecondition(why, reason="TOO_MANY_FOLLOW_UPS")
            for old in replaced:
                _cancel(state, old.id)
            schedule.change(state, follow_up)
            if state.follow_up_at:
                state.expect_follow_up(state.now)
        follow_up.create_time.FromMicroseconds(state.now)
        replaced += await self._cancel_elsewhere([change.state for change in family], follow_up.key)
        return pb.ScheduleFollowUpResponse(follow_up=follow_up, conversation_id=state.id, replaced=replaced)

    async def CancelFollowUp(self, request: pb.CancelFollowUpRequest) -> pb.CancelFollowUpResponse:
        check_text("key", request.key, reminders.KEY_CHARS)
        if request.id and request.key:
            raise InvalidArgument.at("key", "cannot go with `id`")
        async with changing(self.database, request.workspace, request.conversation_id) as (_, family):
            for state in (change.state for change in family):
                waiting = schedule.waiting(state)
                for one in [
                    *reminders.with_key(request.key, waiting),
                    *(one for one in waiting if one.id == request.id),
                ]:
                    _cancel(state, one.id)
        await self._cancel_elsewhere([change.state for change in family], request.key)
        return pb.CancelFollowUpResponse()

    async def _cancel_elsewhere(self, family: list[State], key: str) -> list[pb.ScheduledFollowUp]:
        """A contact who books on one number may move the booking on another."""
        own, cancelled = family[0], []
        ids = [state.contact_id for state in family if state.contact_id and key]
        for other in await conversations.of_contacts(self.database, own.workspace, ids) if ids else ():
            if other.id != own.id and other.agent_id == own.agent_id:
                for reminder in reminders.with_key(key, schedule.waiting(other)):
                    async with changing(self.database, own.workspace, other.id) as (_, locked):
                        _cancel(locked[0].state, reminder.id)
                    cancelled.append(reminder)
        return cancelled

    async def WakeConversations(self, request: pb.WakeConversationsRequest) -> pb.WakeConversationsResponse:
        if not 0 < (seconds := seconds_in(request.silent_for_at_most)) <= _LONGEST_SILENCE_DAYS * 86_400:
            raise InvalidArgument.at("silent_for_at_most", f"is required, and at most {_LONGEST_SILENCE_DAYS} days")
        version = await self.peers.versions.current(request.workspace, fresh=True)
        agent_ids = [id_of(version.names.agents, root.id) for root in version.file.agents if root.follow_ups]
        woken = await follow_ups.wake_silent(self.database, request.workspace, agent_ids, int(seconds * SECOND))
        return pb.WakeConversationsResponse(conversations=woken)


def _cancel(state: State, id_: str) -> None:
    if (due := schedule.due(state, state.now)) and due.id == id_:
        # Its turn may be under way.
        state.cancel_follow_up()
    schedule.remove(state, id_)
    # It may have been holding a follow-up after a silence back.
    state.expect_follow_up(state.now)
