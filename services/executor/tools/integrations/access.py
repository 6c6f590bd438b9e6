"""What the runs of one process share to reach HTTP APIs and MCP servers."""

import hashlib
import json

from google.protobuf.duration_pb2 import Duration

from repasse.internal.v1.executor_pb2 import RunRequest

from ....runtime.rpc.peers import Peers
from ....runtime.settings import Settings
from ....runtime.times import seconds_in
from ...models.dialogue import Json
from .http_client import HttpClient
from .mcp_servers import McpServers
from .secrets import SecretReader

_DEFAULT_SECONDS = 10


class Integrations:
    def __init__(self, settings: Settings, peers: Peers) -> None:
        self.settings = settings
        self.secrets = SecretReader(peers)
        self.http = HttpClient(settings.allowed_tool_hosts)
        self.mcp = McpServers(settings.allowed_tool_hosts)

    async def close(self) -> None:
        await self.http.close()
        await self.mcp.close()


def seconds_for(timeout: Duration) -> float:
    return seconds_in(timeout) or _DEFAULT_SECONDS


def idempotency_key(request: RunRequest, tool: str, arguments: Json) -> str:
    """The same when a turn, or an attempt at an agent, is run again and the model repeats the call."""
    parts = [request.workspace, request.turn_id, request.agent_path, list(request.rounds), tool, arguments]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
