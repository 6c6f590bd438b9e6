"""The executor's gRPC layer."""

from collections.abc import AsyncIterator

from repasse.internal.v1.executor_pb2 import (
    CallToolRequest,
    CallToolResponse,
    ReadMeterRequest,
    ReadMeterResponse,
    RunRequest,
    RunResponse,
    TranscribeRequest,
    TranscribeResponse,
)

from ..runtime.telemetry import logs
from ..runtime.workspaces import owning_workspace
from ..team.spending import to_wire
from .agent.run import Run
from .knowledge.search import KnowledgeSearcher
from .models.meter import Meter, RunUsage
from .models.providers import Providers
from .steps import StepRecorder
from .tools.integrations.access import Integrations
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
        run_usage = RunUsage(self._meter, request.workspace, request.agent_path, request.spend_limits)
        steps = StepRecorder(request, run_usage)
        toolbox = Toolbox(request, steps, self._integrations, self._searcher, run_usage)
        return Run(request, self._providers, run_usage, toolbox, steps).events()

    async def CallTool(self, request: CallToolRequest) -> CallToolResponse:
        run = request.call.run
        run_usage = RunUsage(self._meter, run.workspace, run.agent_path, run.spend_limits)
        toolbox = Toolbox(run, StepRecorder(run, run_usage), self._integrations, self._searcher, run_usage)
        return CallToolResponse(answer=await toolbox.call_approved(request.call.approval.arguments))

    async def Transcribe(self, request: TranscribeRequest) -> TranscribeResponse:
        return await transcribe(
            request, self._providers, RunUsage(self._meter, request.workspace, "", request.spend_limits)
        )

    async def ReadMeter(self, request: ReadMeterRequest) -> ReadMeterResponse:
        home, lines = owning_workspace(request.workspace), self._meter.tally.unwritten()
        return ReadMeterResponse(lines=[to_wire(line) for line in lines if owning_workspace(str(line.key[0])) == home])
