"""The RPCs by which people take conversations over, share them out and hand them back."""

from dataclasses import dataclass

from repasse.v1 import router_pb2 as pb

from ...runtime.auth import CALLER
from ...runtime.database import Database
from ...runtime.fields import check_text
from ...runtime.rpc.peers import Peers
from ...team import limits
from ..conversations.views import one_conversation
from ..turns.scheduler import Scheduler
from . import assignment, pausing
from . import storage as queue_storage


@dataclass(frozen=True)
class QueueRpcs:
    database: Database
    peers: Peers
    scheduler: Scheduler

    async def PauseConversation(self, request: pb.PauseConversationRequest) -> pb.PauseConversationResponse:
        async with assignment.acting(self.database, request, CALLER.get()) as (locked, family):
            await pausing.take_over(locked, family, CALLER.get())
        self.scheduler.act_on(states := [change.state for change in family])
        return pb.PauseConversationResponse(conversation=await one_conversation(self.peers, states))

    async def ResumeConversation(self, request: pb.ResumeConversationRequest) -> pb.ResumeConversationResponse:
        async with assignment.acting(self.database, request, CALLER.get()) as (_, family):
            pausing.hand_back(family, answer=request.answer_waiting)
        self.scheduler.act_on(states := [change.state for change in family])
        return pb.ResumeConversationResponse(conversation=await one_conversation(self.peers, states))

    async def CountQueue(self, request: pb.CountQueueRequest) -> pb.CountQueueResponse:
        return await queue_storage.count(self.database, request.workspace)

    async def AssignConversation(self, request: pb.AssignConversationRequest) -> pb.AssignConversationResponse:
        check_text("assignee", request.assignee, limits.NAME)
        family = await assignment.assign(self.database, request, CALLER.get())
        return pb.AssignConversationResponse(conversation=await one_conversation(self.peers, family))

    async def MarkConversation(self, request: pb.MarkConversationRequest) -> pb.MarkConversationResponse:
        family = await assignment.mark(self.database, request, CALLER.get())
        return pb.MarkConversationResponse(conversation=await one_conversation(self.peers, family))
