"""The RPCs with which builders try a team out. They call models with no turn's slot, so they share a limit."""

from dataclasses import dataclass, field

from repasse.v1 import router_pb2 as pb
from repasse.v1.replay_pb2 import SearchKnowledgeRequest, SearchKnowledgeResponse

from ...runtime.database import Database
from ...runtime.fair_limiter import FairLimiter
from ...runtime.rpc.peers import Peers
from ..agents.context import Executor
from ..conversations.resolver import ConversationResolver
from ..learning.rules import RoutePredictor
from ..sandbox.skip_time import skip_time
from ..turns.scheduler import Scheduler
from ..usage.ledger import Ledger
from .draft_instruction import draft_instruction
from .route import route
from .search_knowledge import search_knowledge


@dataclass(frozen=True)
class PreviewRpcs:
    database: Database
    peers: Peers
    executor: Executor
    ledger: Ledger
    predictor: RoutePredictor
    resolver: ConversationResolver
    scheduler: Scheduler
    trials: FairLimiter = field(
        default_factory=lambda: FairLimiter(
            "calls of Route, DraftInstruction, SearchKnowledge and SkipTime", slots=128, each=32, max_waiting=1_000
        )
    )

    async def Route(self, request: pb.RouteRequest) -> pb.RouteResponse:
        async with self.trials.slot(request.workspace):
            return await route(self.peers, self.executor, self.ledger, self.predictor, request)

    async def DraftInstruction(self, request: pb.DraftInstructionRequest) -> pb.DraftInstructionResponse:
        async with self.trials.slot(request.workspace):
            return await draft_instruction(self.peers, self.executor, request)

    async def SearchKnowledge(self, request: SearchKnowledgeRequest) -> SearchKnowledgeResponse:
        async with self.trials.slot(request.workspace):
            return await search_knowledge(self.peers, self.ledger, request)

    async def SkipTime(self, request: pb.SkipTimeRequest) -> pb.SkipTimeResponse:
        async with self.trials.slot(request.workspace):
            return await skip_time(self.database, self.peers, self.resolver, self.scheduler, request)
