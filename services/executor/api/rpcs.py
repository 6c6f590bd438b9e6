"""The executor's gRPC layer."""

from collections.abc import AsyncIterator

from repasse.internal.v1.executor_pb2 import RunRequest, RunResponse, TranscribeRequest, TranscribeResponse

from ...runtime.telemetry import logs
from ..integrations.access import Integrations
from ..knowledge.library import Library
from ..models.providers import Providers
from ..rules.run import Run
from ..rules.transcription import transcribe
from ..steps import StepRecorder
from ..tools.toolbox import Toolbox


class ExecutorRpcs:
    def __init__(self, providers: Providers, integrations: Integrations, library: Library) -> None:
        self._providers, self._integrations, self._library = providers, integrations, library

    def Run(self, request: RunRequest) -> AsyncIterator[RunResponse]:
        logs.turn_id.set(request.turn_id)
        steps = StepRecorder(request)
        toolbox = Toolbox(request, steps, self._integrations, self._library)
        return Run(request, self._providers, toolbox, steps).events()

    async def Transcribe(self, request: TranscribeRequest) -> TranscribeResponse:
        return await transcribe(request, self._providers)
