"""Finds the team and the connection that a request names."""

from collections.abc import Sequence
from contextlib import suppress

from repasse.internal.v1.config_pb2 import PrepareFileRequest, PrepareFileResponse
from repasse.v1.config_pb2 import GetWorkspaceRequest, ValidateFileRequest, Version
from repasse.v1.replay_pb2 import ReplayTurnRequest, SearchKnowledgeRequest
from repasse.v1.router_pb2 import Conversation, Delivery, SendMessageRequest, SkipTimeRequest
from repasse.v1.workspace_pb2 import Agent, Connection, WhatsAppTemplate, WorkspaceFile

from ..runtime.errors import FailedPrecondition, NotFound, Unavailable
from ..runtime.rpc.peers import Peers
from ..runtime.versions import Versions
from ..runtime.workspaces import is_sandbox
from ..team import names
from ..team.agents import find_root, root_of
from ..team.faults import refuse
from ..team.message_templates import connections_of, templates_for
from .conversations.state import State
from .replies.channel_formats import DEFAULT_CHANNEL, has_no_window

_PREPARING_SECONDS = 300
"""New documents are read first."""


async def current_team(
    versions: Versions, workspace: str, agent_id: str, connection: str = "", *, fresh: bool = False
) -> tuple[Version, Agent]:
    """With no `agent_id`, it is the connection's root. Both go by any name that they have had."""
    version = await versions.current(workspace, fresh=fresh)
    found = names.connection_with_id(version, names.id_of(version.names.connections, connection))
    wanted = agent_id or (found.agent if found else "")
    wanted = names.name_of(version.names.agents, names.id_of(version.names.agents, wanted))
    if not fresh and ((connection and not found) or find_root(version.file, wanted) is None):
        return await current_team(versions, workspace, agent_id, connection, fresh=True)
    if connection and (not found or is_sandbox(workspace)):
        raise no_connection(version, connection)
    return version, root_of(version.file, wanted)


async def check_workspace(peers: Peers, workspace: str) -> None:
    """The operator's key reaches any name, and a misspelt one must not pass for a workspace where nothing happens."""
    with suppress(Unavailable):
        await peers.config.GetWorkspace(GetWorkspaceRequest(workspace=workspace), timeout=2)


async def has_connection(versions: Versions, workspace: str, id_: str) -> bool:
    """A cached version is not believed when it lacks it."""
    for fresh in (False, True):
        if names.connection_with_id(await versions.current(workspace, fresh=fresh), id_):
            return True
    return False


async def connection_id(versions: Versions, workspace: str, name: str) -> str:
    version = await versions.current(workspace, fresh=True)
    if not names.connection_with_id(version, id_ := names.id_of(version.names.connections, name)):
        raise no_connection(version, name)
    return id_


def no_connection(version: Version, name: str) -> NotFound:
    known = ", ".join(each.name for each in version.file.connections) or "none"
    return NotFound(f"no connection is named {name[:100]!r}; the workspace has: {known}", reason="CONNECTION_NOT_FOUND")


def template_named(version: Version, agent_id: str, connection: str, name: str) -> WhatsAppTemplate:
    """For a conversation with the root and the connection that have these ids."""
    root = names.root_with_id(version, agent_id) or Agent()
    known = templates_for(version.file, root, names.connection_with_id(version, connection))
    if name not in known:
        why = f"no template is named {name[:100]!r}; the connection has: {', '.join(known) or 'none'}"
        raise NotFound(why, reason="TEMPLATE_NOT_FOUND")
    return known[name]


def connection_for(version: Version, root: Agent, state: State) -> Connection | None:
    """A sandbox has no connection of its own, and goes by the window and the templates of its root's first."""
    if is_sandbox(state.workspace) and state.channel == DEFAULT_CHANNEL:
        return next(iter(connections_of(version.file, root)), None)
    return names.connection_with_id(version, state.connection)


def calls_writing_tools(request: SendMessageRequest | SkipTimeRequest, version: Version) -> bool:
    return request.call_writing_tools if request.HasField("call_writing_tools") else version.call_writing_tools


async def fill_from_version(versions: Versions, workspace: str, shown: Sequence[Conversation | Delivery]) -> None:
    """Gives them today's names, and no window where their service has none. Nothing fails for want of config."""
    if not shown:
        return
    with suppress(Unavailable, FailedPrecondition):
        version = await versions.current(workspace)
        for each in shown:
            if has_no_window(names.connection_with_id(version, each.connection), each.thread):
                each.ClearField("window_end_time")
            each.agent_id = names.name_of(version.names.agents, each.agent_id) or each.agent_id
            each.connection = names.name_of(version.names.connections, each.connection) or each.connection


async def check_file(peers: Peers, workspace: str, file: WorkspaceFile) -> None:
    """The rules may assume whatever publishing checks, so an unpublished file passes the same checks first."""
    refuse((await peers.config.ValidateFile(ValidateFileRequest(workspace=workspace, file=file))).faults)


async def prepare_file(
    peers: Peers, request: ReplayTurnRequest | SearchKnowledgeRequest, *, embed: bool
) -> PrepareFileResponse:
    """The request's file, or else the draft, with its documents stored."""
    file = request.file if request.HasField("file") else None
    asked = PrepareFileRequest(workspace=request.workspace, file=file, embed=embed)
    return await peers.config_internal.PrepareFile(asked, timeout=_PREPARING_SECONDS)
