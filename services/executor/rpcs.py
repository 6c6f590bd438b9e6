"""The executor's gRPC layer."""

from collections.abc import AsyncIterator

from repasse.internal.v1.executor_pb2 import (
    CallToolRequest,
    CallToolResponse,
    FindPassagesRequest,
    FindPassagesResponse,
    ReadMeterRequest,
    ReadMeterResponse,
    RunRequest,
    RunResponse,
    ShowPromptResponse,
    TranscribeRequest,
    TranscribeResponse,
)
from repasse.v1.replay_pb2 import Passage, SearchKnowledgeResponse

from ..runtime.errors import FailedPrecondition
from ..runtime.telemetry import logs
from ..runtime.workspaces import owning_workspace
from ..team.spending import to_wire
from .agent.run import Run
from .knowledge.search import KnowledgeSearcher, Unsearchable
from .models.meter import Meter, RunUsage
from .models.prompt_text import shown
from .models.providers import Providers
from .steps import StepRecorder
from .text import clean
from .tools.integrations.access import Integrations
from .tools.knowledge import find_passages
from .tools.toolbox import Toolbox
from .transcription import transcribe


class ExecutorRpcs:
    def __init__(
        self, providers: Providers, meter: Meter, integrations: Integrations, searcher: KnowledgeSearcher
    ) -> None:
        self._providers, self._integrations, self._searcher = providers, integrations, searcher
        self._meter = meter

    def Run(self, request: RunRequest) -> AsyncIterator[RunResponse]:
        logs.turn_id.set(request.turn_id)
        run_usage, steps, toolbox = self._parts_of(request)
        return Run(request, self._providers, run_usage, toolbox, steps).events()

    async def ShowPrompt(self, request: RunRequest) -> ShowPromptResponse:
        *_, toolbox = self._parts_of(request)
        return ShowPromptResponse(prompt=clean(shown(await toolbox.open(), ())))

    async def FindPassages(self, request: FindPassagesRequest) -> FindPassagesResponse:
        run_usage, *_ = self._parts_of(request.run)
        try:
            hits, words_alone = await find_passages(request.run, self._searcher, run_usage, request.query)
        except Unsearchable as why:
            raise FailedPrecondition(str(why), reason="UNSEARCHABLE") from None
        passages = [Passage(source=hit.source, text=hit.text) for hit in hits]
        return FindPassagesResponse(found=SearchKnowledgeResponse(passages=passages, words_alone=words_alone))

    async def CallTool(self, request: CallToolRequest) -> CallToolResponse:
        *_, toolbox = self._parts_of(request.call.run)
        return CallToolResponse(answer=await toolbox.call_approved(request.call.approval.arguments))

    async def Transcribe(self, request: TranscribeRequest) -> TranscribeResponse:
        return await transcribe(
            request, self._providers, RunUsage(self._meter, request.workspace, "", request.spend_limits)
        )

    async def ReadMeter(self, request: ReadMeterRequest) -> ReadMeterResponse:
        home, lines = owning_workspace(request.workspace), self._meter.tally.unwritten()
        return ReadMeterResponse(lines=[to_wire(line) for line in lines if owning_workspace(str(line.key[0])) == home])

    def _parts_of(self, request: RunRequest) -> tuple[RunUsage, StepRecorder, Toolbox]:
        run_usage = RunUsage(self._meter, request.workspace, request.agent_path, request.spend_limits)
        steps = StepRecorder(request, run_usage)
        return run_usage, steps, Toolbox(request, steps, self._integrations, self._searcher, run_usage)
