"""The RPCs of `RouterService`."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import aclosing
from dataclasses import dataclass, field

from repasse.v1 import events_pb2
from repasse.v1 import router_pb2 as pb
from repasse.v1.crm_pb2 import Contact, GetContactRequest
from repasse.v1.routing_pb2 import GetRoutingReportRequest, GetRoutingReportResponse
from repasse.v1.turn_pb2 import TrailStep, Turn
from repasse.v1.usage_pb2 import GetUsageRequest, GetUsageResponse

from ..runtime.auth import CALLER
from ..runtime.database import Database
from ..runtime.errors import NotFound
from ..runtime.fair_limiter import FairLimiter
from ..runtime.fields import check_text
from ..runtime.rpc.peers import Peers
from ..runtime.times import SECOND
from ..runtime.workspaces import sandbox_of
from ..team import limits
from . import roles
from .agents.context import Executor
from .conversations import rpcs as reading
from .conversations import storage as conversations
from .conversations.resolver import ConversationResolver
from .conversations.state import State
from .deliveries.outbox import Outbox
from .events.feed import Feed
from .follow_ups import rpcs as follow_ups
from .learning import rpcs as routing_report
from .learning.decisions import Decisions
from .learning.rules import RoutePredictor
from .media.files import Files
from .previews import draft_instruction as drafting
from .previews import route as previews
from .privacy import export as personal_data
from .privacy import rpcs as privacy
from .queue import assignment, pausing
from .queue import storage as queue_storage
from .sandbox import skip_time as skipping
from .turns.intake import Intake
from .turns.leases import Leases
from .turns.scheduler import Scheduler
from .turns.waiters import Waiters
from .usage.ledger import Ledger
from .usage.rpcs import get_usage
from .webhooks.dispatcher import Webhooks


@dataclass(frozen=True)
class Rpcs:
    database: Database
    peers: Peers
    executor: Executor
    resolver: ConversationResolver
    intake: Intake
    scheduler: Scheduler
    leases: Leases
    waiters: Waiters
    outbox: Outbox
    files: Files
    feed: Feed
    webhooks: Webhooks
    ledger: Ledger
    predictor: RoutePredictor
    decisions: Decisions
    trials: FairLimiter = field(
        default_factory=lambda: FairLimiter(
            "calls of Route, DraftInstruction and SkipTime", slots=128, each=32, max_waiting=1_000
        )
    )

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
        self._act_on(stored.changed)
        return pb.EnqueueMessageResponse(
            request_id=message.request_id, conversation_id=stored.conversation_id, duplicate=not stored.changed
        )

    async def StreamDeliveries(self, request: pb.StreamDeliveriesRequest) -> AsyncIterator[pb.StreamDeliveriesResponse]:
        async with aclosing(self.outbox.stream(request)) as offered:
            async for delivery in offered:
                yield pb.StreamDeliveriesResponse(delivery=delivery)

    async def AckDeliveries(self, request: pb.AckDeliveriesRequest) -> pb.AckDeliveriesResponse:
        await self.outbox.acknowledge(request)
        return pb.AckDeliveriesResponse()

    async def ReportDeliveries(self, request: pb.ReportDeliveriesRequest) -> pb.ReportDeliveriesResponse:
        await self.outbox.report(request)
        return pb.ReportDeliveriesResponse()

    async def RecordMessage(self, request: pb.RecordMessageRequest) -> pb.RecordMessageResponse:
        stored = await self.intake.record(request, CALLER.get())
        self._act_on(stored.changed)
        self.outbox.wake(request.workspace)
        return pb.RecordMessageResponse(message=stored.message, conversation_id=stored.conversation_id)

    async def PauseConversation(self, request: pb.PauseConversationRequest) -> pb.PauseConversationResponse:
        async with assignment.changing(self.database, request.workspace, request.conversation_id) as (locked, family):
            await pausing.take_over(locked, family, CALLER.get())
        self._act_on(states := [change.state for change in family])
        return pb.PauseConversationResponse(conversation=await reading.one_conversation(self.peers, states))

    async def ResumeConversation(self, request: pb.ResumeConversationRequest) -> pb.ResumeConversationResponse:
        async with assignment.changing(self.database, request.workspace, request.conversation_id) as (_, family):
            pausing.hand_back(family, answer=request.answer_waiting)
        self._act_on(states := [change.state for change in family])
        return pb.ResumeConversationResponse(conversation=await reading.one_conversation(self.peers, states))

    async def CountQueue(self, request: pb.CountQueueRequest) -> pb.CountQueueResponse:
        return await queue_storage.count(self.database, request.workspace)

    async def AssignConversation(self, request: pb.AssignConversationRequest) -> pb.AssignConversationResponse:
        check_text("assignee", request.assignee, limits.NAME)
        family = await assignment.assign(self.database, request)
        return pb.AssignConversationResponse(conversation=await reading.one_conversation(self.peers, family))

    async def MarkConversation(self, request: pb.MarkConversationRequest) -> pb.MarkConversationResponse:
        family = await assignment.mark(self.database, request)
        return pb.MarkConversationResponse(conversation=await reading.one_conversation(self.peers, family))

    async def ScheduleFollowUp(self, request: pb.ScheduleFollowUpRequest) -> pb.ScheduleFollowUpResponse:
        return await follow_ups.set_one(self.database, self.peers.versions, self.resolver, request)

    async def CancelFollowUp(self, request: pb.CancelFollowUpRequest) -> pb.CancelFollowUpResponse:
        await follow_ups.cancel(self.database, request)
        return pb.CancelFollowUpResponse()

    async def WakeConversations(self, request: pb.WakeConversationsRequest) -> pb.WakeConversationsResponse:
        woken = await follow_ups.wake(self.database, self.peers.versions, request)
        return pb.WakeConversationsResponse(conversations=woken)

    async def SkipTime(self, request: pb.SkipTimeRequest) -> pb.SkipTimeResponse:
        async with self.trials.slot(request.workspace):
            return await skipping.skip_time(self.database, self.peers, self.resolver, self.scheduler, request)

    async def GetTurn(self, request: pb.GetTurnRequest) -> pb.GetTurnResponse:
        return pb.GetTurnResponse(turn=roles.shown_turn(await reading.get_turn(self.database, request)))

    async def GetConversation(self, request: pb.GetConversationRequest) -> pb.GetConversationResponse:
        family = await conversations.named(self.database, request.workspace, request.conversation_id)
        return pb.GetConversationResponse(conversation=await reading.one_conversation(self.peers, family))

    async def ListConversations(self, request: pb.ListConversationsRequest) -> pb.ListConversationsResponse:
        return await reading.list_conversations(self.database, self.peers, request)

    async def ListMessages(self, request: pb.ListMessagesRequest) -> pb.ListMessagesResponse:
        return await reading.list_messages(self.database, request)

    async def ListEvents(self, request: events_pb2.ListEventsRequest) -> events_pb2.ListEventsResponse:
        return await self.feed.list(request)

    def StreamEvents(self, request: events_pb2.StreamEventsRequest) -> AsyncIterator[events_pb2.StreamEventsResponse]:
        return self.feed.stream(request)

    async def ListWebhooks(self, request: events_pb2.ListWebhooksRequest) -> events_pb2.ListWebhooksResponse:
        return await self.webhooks.statuses(request)

    async def ResumeWebhook(self, request: events_pb2.ResumeWebhookRequest) -> events_pb2.ResumeWebhookResponse:
        return await self.webhooks.resume(request)

    async def Route(self, request: pb.RouteRequest) -> pb.RouteResponse:
        async with self.trials.slot(request.workspace):
            return await previews.route(self.peers, self.executor, self.ledger, self.predictor, request)

    async def GetRoutingReport(self, request: GetRoutingReportRequest) -> GetRoutingReportResponse:
        return await routing_report.report(self.database, self.peers.versions, self.decisions, request)

    async def GetUsage(self, request: GetUsageRequest) -> GetUsageResponse:
        return await get_usage(self.database, self.peers, self.ledger, request)

    async def DraftInstruction(self, request: pb.DraftInstructionRequest) -> pb.DraftInstructionResponse:
        async with self.trials.slot(request.workspace):
            return await drafting.draft_instruction(self.peers, self.executor, request)

    async def UploadMedia(self, request: pb.UploadMediaRequest) -> pb.UploadMediaResponse:
        return pb.UploadMediaResponse(media_id=await self.files.upload(request))

    async def UploadMediaStream(
        self, first: pb.UploadMediaRequest, rest: AsyncIterator[pb.UploadMediaRequest]
    ) -> pb.UploadMediaResponse:
        return pb.UploadMediaResponse(media_id=await self.files.upload(first, rest))

    async def GetMedia(self, request: pb.GetMediaRequest) -> pb.GetMediaResponse:
        (whole,) = [piece async for piece in self.files.download(request, whole=True)]
        return whole

    def GetMediaStream(self, request: pb.GetMediaRequest) -> AsyncIterator[pb.GetMediaResponse]:
        return self.files.download(request, whole=False)

    async def ExportContact(self, request: pb.ExportContactRequest) -> AsyncIterator[pb.ExportContactResponse]:
        contact = await self._contact(request)
        async for record in personal_data.export(self.database, self.peers, self.files, request.workspace, contact):
            yield record
        if request.include_events:
            async for record in personal_data.export_events(self.feed, request.workspace, contact):
                yield record

    async def EraseContact(self, request: pb.EraseContactRequest) -> pb.EraseContactResponse:
        contact = await self._contact_if_any(request)
        # The twin goes first, because only the real contact has all the addresses.
        twin = sandbox_of(request.workspace)
        addresses = [*(contact.addresses if contact else ()), request.address] if twin != request.workspace else []
        erased = [await self._erase(pb.EraseContactRequest(workspace=twin, address=each)) for each in addresses if each]
        return pb.EraseContactResponse(erased=await self._erase(request) or any(erased))

    async def _erase(self, request: pb.EraseContactRequest) -> bool:
        if contact := await self._contact_if_any(request):
            for id_ in await privacy.erase(self.database, self.peers, self.files, request.workspace, contact):
                self.leases.fence_moved(id_)
        return contact is not None

    async def _contact_if_any(self, request: pb.EraseContactRequest) -> Contact | None:
        try:
            return await self._contact(request)
        except NotFound as error:
            if error.reason != "CONTACT_NOT_FOUND":
                raise
            return None

    async def _send(self, request: pb.SendMessageRequest, *, steps: bool) -> AsyncGenerator[TrailStep | Turn, None]:
        roles.check_message(request)
        stored = await self.intake.accept(request, to_outbox=False)
        self._act_on(stored.changed)
        answered = not any(state.pending for state in stored.changed)
        return self.waiters.follow(stored.conversation_id, stored.sequence, steps=steps, may_be_answered=answered)

    def _act_on(self, changed: Iterable[State]) -> None:
        """Does at once what polling would do a moment later."""
        for state in changed:
            self.leases.fence_moved(state.id, state.fence)
            if state.due_at is not None and (state.due_at <= state.now or (state.pending and not state.turn_id)):
                self.scheduler.wake(state.workspace, state.id, (state.due_at - state.now) / SECOND)

    async def _contact(self, request: pb.ExportContactRequest | pb.EraseContactRequest) -> Contact:
        who = {name: getattr(request, name)} if (name := request.WhichOneof("who")) else {}
        return (await self.peers.crm.GetContact(GetContactRequest(workspace=request.workspace, **who))).contact
