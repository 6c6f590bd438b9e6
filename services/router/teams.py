"""Finds the team and the connection that a request names."""

from collections.abc import Iterable
from contextlib import suppress

from repasse.v1.config_pb2 import GetWorkspaceRequest, ValidateFileRequest, Version
from repasse.v1.router_pb2 import Conversation, Delivery
from repasse.v1.workspace_pb2 import Agent, Connection, WorkspaceFile

from ..runtime.errors import InvalidArgument, NotFound, Unavailable
from ..runtime.rpc.peers import Peers
from ..runtime.versions import Versions
from ..team.agents import find_root, root_of
from .replies.channel_formats import has_no_window


async def current_team(
    versions: Versions, workspace: str, agent_id: str, connection: str = "", *, fresh: bool = False
) -> tuple[Version, Agent]:
    """With no `agent_id`, it is the connection's root."""
    if connection:
        default = (await connection_named(versions, workspace, connection)).agent
        agent_id = agent_id or default
    version = await versions.current(workspace, fresh=fresh)
    if find_root(version.file, agent_id) is None:
        version = await versions.current(workspace, fresh=True)
    return version, root_of(version.file, agent_id)


async def check_workspace(peers: Peers, workspace: str) -> None:
    """The operator's key reaches any name, and a misspelt one must not pass for a workspace where nothing happens."""
    with suppress(Unavailable):
        await peers.config.GetWorkspace(GetWorkspaceRequest(workspace=workspace), timeout=2)


async def find_connection(versions: Versions, workspace: str, name: str) -> Connection | None:
    """A cached version is not believed when it lacks the name."""
    for fresh in (False, True):
        for connection in (await versions.current(workspace, fresh=fresh)).file.connections:
            if connection.name == name:
                return connection
    return None


async def connection_named(versions: Versions, workspace: str, name: str) -> Connection:
    if found := await find_connection(versions, workspace, name):
        return found
    known = ", ".join(each.name for each in (await versions.current(workspace)).file.connections) or "none"
    raise NotFound(f"no connection is named {name[:100]!r}; the workspace has: {known}", reason="CONNECTION_NOT_FOUND")


async def clear_false_windows(versions: Versions, workspace: str, shown: Iterable[Conversation | Delivery]) -> None:
    """The channel alone does not say whether there is a window. Nothing fails for want of config's answer."""
    if connected := [each for each in shown if each.connection and each.HasField("window_end_time")]:
        with suppress(Unavailable):
            file = (await versions.current(workspace)).file
            for each in connected:
                if has_no_window(file, each.connection):
                    each.ClearField("window_end_time")


async def check_file(peers: Peers, workspace: str, file: WorkspaceFile) -> None:
    """The rules may assume whatever publishing checks, so an unpublished file passes the same checks first."""
    faults = (await peers.config.ValidateFile(ValidateFileRequest(workspace=workspace, file=file))).faults
    if faults:
        raise InvalidArgument(
            f"the file has {len(faults)} fault(s); the first is at {faults[0].field}: {faults[0].message}",
            reason="INVALID_FILE",
            violations=[(fault.field, fault.message) for fault in faults],
        )
