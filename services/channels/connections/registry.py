"""Every workspace's connections, kept current. While config is away, the last that was known of them stands."""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import dataclass

from repasse.internal.v1.config_pb2 import ListConnectionsRequest, ReadSecretsRequest, WorkspaceConnections
from repasse.v1.workspace_pb2 import Connection

from ...runtime.cache import Cache
from ...runtime.errors import FailedPrecondition, Unavailable
from ...runtime.rpc.peers import Peers
from ...team.templates import keys_in, render
from ..adapters.adapter import Adapter
from ..adapters.chatwoot import Chatwoot
from ..adapters.errors import Retryable
from ..adapters.evolution import Evolution
from ..adapters.http_client import HttpClient
from ..adapters.whatsapp import WhatsApp
from ..inbound.arrivals import key_of

_ADAPTERS: dict[str, type[Adapter]] = {"whatsapp": WhatsApp, "evolution": Evolution, "chatwoot": Chatwoot}
_CREDENTIALS = ("access_token", "api_key", "app_secret", "verify_token", "webhook_secret", "webhook_token")
_SECRET = "secret."
_URL = re.compile(r"https?://\S+")
# Chatwoot waits five seconds for a webhook's answer.
_ASKING_SECONDS = 2
_DETAIL_CHARS = 1_000
_LISTING_SECONDS = 0.05


@dataclass(frozen=True)
class LiveConnection:
    """A connection that is ready for use."""

    workspace: str
    name: str
    service: str
    adapter: Adapter
    trouble: str
    """Why its secrets cannot be read, if they cannot. They are then empty, which no webhook matches."""

    def key(self, text: str) -> str:
        return key_of(self.workspace, self.name, text)

    def check(self) -> None:
        if self.trouble:
            raise Retryable(self.trouble)

    def redacted(self, words: object) -> str:
        """Services echo what they were sent, above all in their errors."""
        text = str(words)
        for field, value in _fields(self.adapter.connection):
            if field in _CREDENTIALS and value:
                text = text.replace(value, "[secret]")
        return _URL.sub("[address]", text)[:_DETAIL_CHARS]


class ConnectionRegistry:
    def __init__(self, peers: Peers, http: HttpClient) -> None:
        self._config, self._http = peers.config_internal, http
        self._workspaces: dict[str, WorkspaceConnections] = {}
        self._listing = Cache(self._list, size=1, seconds=_LISTING_SECONDS)
        self._live = Cache(self._open, size=10_000, seconds=1)
        self._secrets: dict[tuple[str, str], dict[str, str]] = {}

    async def refresh(self) -> None:
        await self._listing.get(None)

    def names(self) -> set[tuple[str, str]]:
        """Each workspace and connection."""
        return {(name, connection.name) for name, known in self._workspaces.items() for connection in known.connections}

    async def names_in(self, workspace: str) -> list[str]:
        """As of this call, since any listing that is cached after the wait began after it. A flood shares one."""
        await asyncio.sleep(_LISTING_SECONDS)
        await self.refresh()
        return [connection.name for connection in self._workspaces.get(workspace, WorkspaceConnections()).connections]

    async def find(self, workspace: str, name: str) -> LiveConnection | None:
        """Asks config before it says that there is none, since a service does not repeat a webhook that got a 404."""
        if self._connection(workspace, name) is None and name not in await self.names_in(workspace):
            return None
        return await self._live.get((workspace, name, self._workspaces[workspace].version))

    def _connection(self, workspace: str, name: str) -> Connection | None:
        known = self._workspaces.get(workspace, WorkspaceConnections())
        return next((connection for connection in known.connections if connection.name == name), None)

    async def _list(self, _: None) -> None:
        more = True
        while more:
            versions = {name: known.version for name, known in self._workspaces.items()}
            listed = await self._config.ListConnections(ListConnectionsRequest(known_versions=versions))
            self._workspaces |= {changed.workspace: changed for changed in listed.workspaces}
            more = listed.more

    async def _open(self, which: tuple[str, str, int]) -> LiveConnection | None:
        workspace, name, _ = which
        written = self._connection(workspace, name)
        if written is None or not (service := written.WhichOneof("service")):
            return None
        keys = {key for _, value in _fields(written) for key in keys_in(value)}
        try:
            values = await self._read_secrets(workspace, name, keys)
            trouble = "; ".join(
                f"the secret {key.removeprefix(_SECRET)} is not set" for key in sorted(keys - {*values})
            )
        except FailedPrecondition as error:
            values, trouble = {}, error.message
        filled = Connection.FromString(written.SerializeToString())
        for field, value in _fields(written):
            is_whole = all(key in values for key in keys_in(value))
            setattr(getattr(filled, service), field, render(value, values.__getitem__).strip() if is_whole else "")
        adapter = _ADAPTERS[service](filled, self._workspaces[workspace].default_region, self._http)
        return LiveConnection(workspace, name, service, adapter, trouble)

    async def _read_secrets(self, workspace: str, name: str, keys: set[str]) -> dict[str, str]:
        request = ReadSecretsRequest(workspace=workspace, names=[key.removeprefix(_SECRET) for key in keys])
        try:
            found = await self._config.ReadSecrets(request, timeout=_ASKING_SECONDS)
            self._secrets[workspace, name] = {_SECRET + secret: value for secret, value in found.secrets.items()}
        except Unavailable:
            if not keys <= self._secrets.get((workspace, name), {}).keys():
                raise
        return self._secrets.get((workspace, name), {})


def _fields(connection: Connection) -> Iterator[tuple[str, str]]:
    for field, value in getattr(connection, connection.WhichOneof("service") or "whatsapp").ListFields():
        if isinstance(value, str):
            yield field.name, value
