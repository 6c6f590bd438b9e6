"""Published versions and limits, as the services that only read them see them."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from repasse.v1.config_pb2 import GetVersionRequest, GetWorkspaceRequest, Version, Workspace
from repasse.v1.usage_pb2 import WorkspaceLimits

from .cache import Cache
from .errors import FailedPrecondition, NotFound
from .workspaces import is_sandbox, owning_workspace

if TYPE_CHECKING:
    from repasse.v1.config_pb2_grpc import ConfigServiceAsyncStub

KEPT_SECONDS = 12 * 3_600
"""For whatever is cached by a version's number. A deleted workspace's numbers are not used again for longer."""
_FRESH_SECONDS = 0.75
_MAX_BYTES = 64_000_000


class Versions:
    def __init__(self, config: "ConfigServiceAsyncStub") -> None:
        self._config = config
        self._current = Cache(self._load_workspace, size=10_000, seconds=_FRESH_SECONDS)
        self._versions = Cache(self._load_version, size=_MAX_BYTES, seconds=KEPT_SECONDS, weigh=Version.ByteSize)
        self.listeners: list[Callable[[Version], None]] = []
        """Each is told of a version when this process first reads it."""

    async def current(self, workspace: str, *, fresh: bool = False) -> Version:
        """The version that new turns use. `fresh` skips the cache, as is worth doing before refusing a request."""
        # In a sandbox, someone is waiting to try what they published an instant ago.
        if fresh or is_sandbox(workspace):
            self._current.forget(workspace)
        number = (await self._current.get(workspace)).current_version
        if not (number := number or (await self.workspace(workspace, fresh=True)).current_version):
            raise FailedPrecondition(
                f"workspace {workspace!r} has no published version; run `repasse apply FILE`", reason="NOT_PUBLISHED"
            )
        return await self.numbered(workspace, number)

    async def workspace(self, name: str, *, fresh: bool = False) -> Workspace:
        """Its current version's number, which may be 0, and its limits."""
        if fresh:
            self._current.forget(name)
        return await self._current.get(name)

    async def is_gone(self, name: str) -> bool:
        """Asked before anything of a deleted workspace is purged, since its name may have been taken again."""
        try:
            await self._load_workspace(name)
        except NotFound as error:
            return error.reason == "WORKSPACE_NOT_FOUND"
        return False

    def knows(self, workspace: str) -> bool:
        return workspace in self._current

    async def time_zone(self, workspace: str) -> str:
        """That of the workspace itself, even for its sandbox twin. Empty if it has set none."""
        number = (await self._current.get(home := owning_workspace(workspace))).current_version
        return (await self.numbered(home, number)).file.time_zone if number else ""

    async def numbered(self, workspace: str, number: int) -> Version:
        return await self._versions.get((workspace, number))

    def in_use(self) -> list[str]:
        return [workspace for workspace in self._current.in_use() if not is_sandbox(workspace)]

    def note_current(self, workspace: str, number: int, limits: WorkspaceLimits | None, asked_at: float) -> None:
        self._current.put(workspace, Workspace(current_version=number, limits=limits), asked_at)

    async def _load_workspace(self, name: str) -> Workspace:
        return (await self._config.GetWorkspace(GetWorkspaceRequest(workspace=name))).workspace

    async def _load_version(self, key: tuple[str, int]) -> Version:
        workspace, number = key
        try:
            found = await self._config.GetVersion(GetVersionRequest(workspace=workspace, version=number))
        except NotFound as error:
            if not is_sandbox(workspace) and error.reason != "VERSION_DELETED":
                raise
            # Old versions are deleted, and a turn that has outlived its version must still end.
            found = await self._config.GetVersion(GetVersionRequest(workspace=workspace))
        for listener in self.listeners:
            listener(found.version)
        return found.version
