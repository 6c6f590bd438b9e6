"""Published versions, as the services that only read them see them."""

from typing import TYPE_CHECKING

from repasse.v1.config_pb2 import GetVersionRequest, GetWorkspaceRequest, Version

from .cache import Cache
from .errors import FailedPrecondition, NotFound
from .workspaces import home_of

if TYPE_CHECKING:
    from repasse.v1.config_pb2_grpc import ConfigServiceAsyncStub

_FRESH_SECONDS = 0.75
_MOST_BYTES = 64_000_000


class Versions:
    def __init__(self, config: "ConfigServiceAsyncStub") -> None:
        self._config = config
        self._current = Cache(self._load_number, size=10_000, seconds=_FRESH_SECONDS)
        self._versions = Cache(self._load_version, size=_MOST_BYTES, weigh=Version.ByteSize)

    async def current(self, workspace: str, *, fresh: bool = False) -> Version:
        """The version that new turns use. `fresh` skips the cache, as is worth doing before refusing a request."""
        # In a sandbox, someone is waiting to try what they published an instant ago.
        if fresh or workspace != home_of(workspace):
            self._current.forget(workspace)
        return await self.numbered(workspace, await self._current.get(workspace))

    async def numbered(self, workspace: str, number: int) -> Version:
        return await self._versions.get((workspace, number))

    def in_use(self) -> list[str]:
        return [workspace for workspace in self._current.in_use() if workspace == home_of(workspace)]

    def note_current(self, workspace: str, number: int, asked_at: float) -> None:
        self._current.put(workspace, number, asked_at)

    async def _load_number(self, workspace: str) -> int:
        found = await self._config.GetWorkspace(GetWorkspaceRequest(workspace=workspace))
        if not found.workspace.current_version:
            raise FailedPrecondition(
                f"workspace {workspace!r} has no published version; run `repasse apply FILE`", reason="NOT_PUBLISHED"
            )
        return found.workspace.current_version

    async def _load_version(self, key: tuple[str, int]) -> Version:
        workspace, number = key
        try:
            return (await self._config.GetVersion(GetVersionRequest(workspace=workspace, version=number))).version
        except NotFound:
            if workspace == home_of(workspace):
                raise
            # A sandbox keeps only its latest versions, and a turn that has outlived its own must still end.
            return (await self._config.GetVersion(GetVersionRequest(workspace=workspace))).version
