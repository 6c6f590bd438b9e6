"""What the channels service, config and scenarios ask about conversations."""

from dataclasses import dataclass

from repasse.internal.v1 import router_service_pb2 as pb

from ...runtime.database import Database
from ...runtime.versions import Versions
from ...runtime.workspaces import sandbox_of
from ..deliveries.states import part_of
from ..queue.assignment import changing
from . import edits, messages
from . import storage as conversations
from .resolver import ConversationResolver, Envelope


@dataclass(frozen=True)
class ConversationInternalRpcs:
    database: Database
    versions: Versions
    resolver: ConversationResolver

    async def EditMessage(self, request: pb.EditMessageRequest) -> pb.EditMessageResponse:
        return await edits.apply(self.database, request)

    async def FindAgentsInUse(self, request: pb.FindAgentsInUseRequest) -> pb.FindAgentsInUseResponse:
        ids = [id_ for id_ in request.ids if await conversations.has_any(self.database, request.workspace, id_)]
        return pb.FindAgentsInUseResponse(ids=ids)

    async def AddAlias(self, request: pb.AddAliasRequest) -> pb.AddAliasResponse:
        for id_ in (await messages.conversations_of(self.database, [part_of(request.delivery_id)[0]])).values():
            for state in (await conversations.family(self.database, request.workspace, id_))[:1]:
                version = await self.versions.current(state.workspace)
                await self.resolver.find(Envelope.with_alias(state, version, request.alias))
        return pb.AddAliasResponse()

    async def SetStandIns(self, request: pb.SetStandInsRequest) -> pb.SetStandInsResponse:
        async with changing(self.database, sandbox_of(request.workspace), request.conversation_id) as (_, family):
            family[0].state.stand_ins = request.stand_ins.SerializeToString()
        return pb.SetStandInsResponse()
