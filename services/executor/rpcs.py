"""The executor's gRPC layer."""

from collections.abc import AsyncIterator

from repasse.internal.v1.executor_pb2 import (
    ReadMeterRequest,
    ReadMeterResponse,
    RunRequest,
    RunResponse,
    TranscribeRequest,
    TranscribeResponse,
)

from ..runtime.telemetry import logs
from ..runtime.workspaces import home_of
from ..team.spending import to_wire
from .agent.run import Run
from .knowledge.library import Library
from .models.meter import Meter, Tab
from .models.providers import Providers
from .steps import StepRecorder
from .tools.integrations.access import Integrations
from .tools.toolbox import Toolbox
from .transcription import transcribe


class ExecutorRpcs:
    def __init__(self, providers: Providers, meter: Meter, integrations: Integrations, library: Library) -> None:
        self._providers, self._integrations, self._library = providers, integrations, library
        self._meter = meter

    def Run(self, request: RunRequest) -> AsyncIterator[RunResponse]:
        logs.turn_id.set(request.turn_id)
        steps, tab = StepRecorder(request), Tab(self._meter, request.workspace, request.agent_path, request.terms)
        toolbox = Toolbox(request, steps, self._integrations, self._library, tab)
        return Run(request, self._providers, tab, toolbox, steps).events()

    async def Transcribe(self, request: TranscribeRequest) -> TranscribeResponse:
        return await transcribe(request, self._providers, Tab(self._meter, request.workspace, "", request.terms))

    async def ReadMeter(self, request: ReadMeterRequest) -> ReadMeterResponse:
        home, lines = home_of(request.workspace), self._meter.tally.unwritten()
        return ReadMeterResponse(lines=[to_wire(line) for line in lines if home_of(str(line.key[0])) == home])
