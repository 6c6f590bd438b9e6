"""Finds the team that a request names."""

from repasse.v1.config_pb2 import ValidateFileRequest, Version
from repasse.v1.workspace_pb2 import Agent, WorkspaceFile

from ..common.errors import InvalidArgument, NotFound
from ..common.peers import Peers
from ..common.versions import Versions


def find_root(file: WorkspaceFile, agent_id: str) -> Agent | None:
    if not agent_id and len(file.agents) == 1:
        return file.agents[0]
    return next((root for root in file.agents if root.id == agent_id), None)


def root_of(file: WorkspaceFile, agent_id: str) -> Agent:
    if (root := find_root(file, agent_id)) is not None:
        return root
    ids = ", ".join(root.id for root in file.agents)
    if not agent_id:
        raise InvalidArgument.at("agent_id", f"is required; use one of: {ids}")
    raise NotFound(f"no root agent has the id {agent_id[:100]!r}; use one of: {ids}", reason="AGENT_NOT_FOUND")


async def current_team(
    versions: Versions, workspace: str, agent_id: str, *, fresh: bool = False
) -> tuple[Version, Agent]:
    version = await versions.current(workspace, fresh=fresh)
    if find_root(version.file, agent_id) is None:
        version = await versions.current(workspace, fresh=True)
    return version, root_of(version.file, agent_id)


async def check_file(peers: Peers, workspace: str, file: WorkspaceFile) -> None:
    """The rules may assume whatever publishing checks, so an unpublished file passes the same checks first."""
    faults = (await peers.config.ValidateFile(ValidateFileRequest(workspace=workspace, file=file))).faults
    if faults:
        raise InvalidArgument(
            f"the file has {len(faults)} fault(s); the first is at {faults[0].field}: {faults[0].message}",
            reason="INVALID_FILE",
            violations=[(fault.field, fault.message) for fault in faults],
        )
