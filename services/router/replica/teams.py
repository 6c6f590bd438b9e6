"""Finds the team that a request names."""

from repasse.v1.config_pb2 import ValidateFileRequest, Version
from repasse.v1.workspace_pb2 import Agent, WorkspaceFile

from ...runtime.errors import InvalidArgument
from ...runtime.rpc.peers import Peers
from ...runtime.versions import Versions
from ...team.agents import find_root, root_of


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
