"""The executor's gRPC layer."""

from collections.abc import AsyncIterator

from repasse.internal.v1.executor_pb2 import RunRequest, RunResponse

from ..common import logs
from .knowledge.library import Library
from .models.providers import Providers
from .outside.access import Outside
from .run import Run
from .tools.toolbox import Toolbox
from .trail import Trail


class ExecutorRpcs:
    def __init__(self, providers: Providers, outside: Outside, library: Library) -> None:
        self._providers, self._outside, self._library = providers, outside, library

    def Run(self, request: RunRequest) -> AsyncIterator[RunResponse]:
        logs.turn_id.set(request.turn_id)
        trail = Trail(request)
        toolbox = Toolbox(request, trail, self._outside, self._library)
        return Run(request, self._providers, toolbox, trail).events()
