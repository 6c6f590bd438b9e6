"""The executor's gRPC layer."""

from collections.abc import AsyncIterator

from repasse.internal.v1.executor_pb2 import RunRequest, RunResponse

from .models.providers import Providers
from .run import Run
from .tools.toolbox import Toolbox
from .trail import Trail


class ExecutorRpcs:
    def __init__(self, providers: Providers) -> None:
        self._providers = providers

    def Run(self, request: RunRequest) -> AsyncIterator[RunResponse]:
        trail = Trail(request)
        return Run(request, self._providers, Toolbox(request, trail), trail).events()
