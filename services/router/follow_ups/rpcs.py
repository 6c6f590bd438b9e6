"""The follow-ups that people and backends ask for."""

import hashlib
import time
from dataclasses import dataclass

from repasse.v1 import router_pb2 as pb

from ...runtime.database import Database
from ...runtime.errors import InvalidArgument
from ...runtime.ids import new_id
from ...runtime.rpc.peers import Peers
from ...runtime.times import SECOND, seconds_in
from ...runtime.versions import Versions
from ...runtime.workspaces import owning_workspace
from ...team.names import id_of
from .. import validation
from ..conversations import storage as conversations
from ..conversations.changes import Change
from ..conversations.resolver import ConversationResolver, Envelope
from ..teams import current_team
from . import schedule
from . import storage as follow_ups

_LONGEST_SILENCE_DAYS = 90


async def conversation_of(
    versions: Versions, resolver: ConversationResolver, request: pb.ScheduleFollowUpRequest
) -> str:
    """The id of the conversation that a request names, which is started if need be."""
    if not request.HasField("contact"):
        return request.conversation_id
    version, root = await current_team(versions, request.workspace, request.agent_id, request.connection)
    return await resolver.conversation_id(Envelope.of(request.workspace, version, root, request))


@dataclass(frozen=True)
class FollowUpRpcs:
    database: Database
    peers: Peers
    resolver: ConversationResolver

    async def ScheduleFollowUp(self, request: pb.ScheduleFollowUpRequest) -> pb.ScheduleFollowUpResponse:
        validation.check_follow_up(request)
        workspace = request.workspace
        # A sandbox's conversation may have a clock of its own.
        if not (in_sandbox := workspace != owning_workspace(workspace)):
            validation.check_due_time(request, time.time())
        conversation_id = await conversation_of(self.peers.versions, self.resolver, request)
        digest = hashlib.sha256(request.request_id.encode()).hexdigest()[:30]
        id_ = f"followup_{digest}" if request.request_id else new_id("followup")
        follow_up = pb.ScheduledFollowUp(id=id_, due_time=request.due_time, instruction=request.instruction)
        async with self.database.transaction() as transaction:
            change = Change((await conversations.named(transaction, workspace, conversation_id, lock=True))[0])
            if in_sandbox:
                validation.check_due_time(request, change.state.now / SECOND)
            change.state.address = change.state.address or request.contact.address
            schedule.add_once(change.state, follow_up)
            await change.write(transaction)
        return pb.ScheduleFollowUpResponse(follow_up=follow_up, conversation_id=change.state.id)

    async def CancelFollowUp(self, request: pb.CancelFollowUpRequest) -> pb.CancelFollowUpResponse:
        async with self.database.transaction() as transaction:
            for read in await conversations.named(transaction, request.workspace, request.conversation_id, lock=True):
                state = (change := Change(read)).state
                if (due := schedule.due(state, state.now)) and due.id == request.id:
                    # Its turn may be under way.
                    state.cancel_follow_up()
                    state.expect_follow_up(state.now)
                schedule.remove(state, request.id)
                await change.write(transaction)
        return pb.CancelFollowUpResponse()

    async def WakeConversations(self, request: pb.WakeConversationsRequest) -> pb.WakeConversationsResponse:
        if not 0 < (seconds := seconds_in(request.silent_for_at_most)) <= _LONGEST_SILENCE_DAYS * 86_400:
            raise InvalidArgument.at("silent_for_at_most", f"is required, and at most {_LONGEST_SILENCE_DAYS} days")
        version = await self.peers.versions.current(request.workspace, fresh=True)
        agent_ids = [id_of(version.names.agents, root.id) for root in version.file.agents if root.follow_ups]
        woken = await follow_ups.wake_silent(self.database, request.workspace, agent_ids, int(seconds * SECOND))
        return pb.WakeConversationsResponse(conversations=woken)
