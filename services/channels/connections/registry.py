"""Every workspace's connections, kept current. While config is away, the last that was known of them stands."""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from repasse.internal.v1.config_pb2 import ListConnectionsRequest, ReadSecretsRequest, WorkspaceConnections
from repasse.v1.config_pb2 import NameHistories
from repasse.v1.workspace_pb2 import Connection

from ...runtime.cache import Cache
from ...runtime.errors import FailedPrecondition, Unavailable
from ...runtime.rpc.peers import Peers
from ...team.names import id_of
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
    id: str
    """No renaming changes it, so it is what this service stores."""
    name: str = field(compare=False)
    service: str = field(compare=False)
    adapter: Adapter = field(compare=False)
    names: NameHistories = field(compare=False)
    trouble: str = field(compare=False)
    """Why its secrets cannot be read, if they cannot. They are then empty, which no webhook matches."""

    def key(self, text: str) -> str:
        return key_of(self.workspace, self.id, text)

    def check(self) -> None:
        if self.trouble:
            raise Retryable(self.trouble)

    def redacted(self, words: object) -> str:
        """Services echo what they were sent, above all in their errors."""
        text = str(words)
        for name, value in _fields(self.adapter.connection):
            if name in _CREDENTIALS and value:
                text = text.replace(value, "[secret]")
        return _URL.sub("[address]", text)[:_DETAIL_CHARS]


class ConnectionRegistry:
    def __init__(self, peers: Peers, http: HttpClient) -> None:
        self._config, self._http = peers.config_internal, http
        self._workspaces: dict[str, WorkspaceConnections] = {}
        self._by_id: dict[str, dict[str, Connection]] = {}
        self._by_number: dict[str, list[tuple[str, str]]] = {}
        self._listing = Cache(self._list, size=1, seconds=_LISTING_SECONDS)
        self._live = Cache(self._open, size=10_000, seconds=1)
        self._secrets: dict[tuple[str, str], dict[str, str]] = {}
        self.gone: set[str] = set()
        """Workspaces that it knew, and that may have been deleted. `Purger` empties it."""

    async def refresh(self) -> None:
        await self._listing.get(None)

    def knows(self, workspace: str) -> bool:
        return workspace in self._workspaces

    def ids(self) -> set[tuple[str, str]]:
        """Each workspace and connection."""
        return {(workspace, id_) for workspace in self._workspaces for id_ in self._written(workspace)}

    async def ids_in(self, workspace: str) -> list[str]:
        """As of this call, since any listing that is cached after the wait began after it. A flood shares one."""
        await asyncio.sleep(_LISTING_SECONDS)
        await self.refresh()
        return list(self._written(workspace))

    async def find(self, workspace: str, id_: str) -> LiveConnection | None:
        """Asks config before it says that there is none, since a service does not repeat a webhook that got a 404."""
        if id_ not in self._written(workspace) and id_ not in await self.ids_in(workspace):
            return None
        return await self._live.get((workspace, id_, self._workspaces[workspace].version))

    async def named(self, workspace: str, name: str) -> LiveConnection | None:
        """By any name that it has had, so that its webhook's address goes on working."""
        if self._id_of(workspace, name) not in self._written(workspace):
            await self.ids_in(workspace)
        id_ = self._id_of(workspace, name)
        return await self.find(workspace, id_) if id_ in self._written(workspace) else None

    async def sharing_an_app(self, connection: LiveConnection, number: str) -> LiveConnection | None:
        """A Meta app has one webhook for all its numbers. Its signature speaks for those that have its secret."""
        secret = connection.adapter.connection.whatsapp.app_secret
        if number not in self._by_number:
            await self.ids_in(connection.workspace)
        for place in sorted(self._by_number.get(number, ()), key=lambda place: place[0] != connection.workspace):
            if (other := await self.find(*place)) and other.adapter.connection.whatsapp.app_secret == secret:
                return other
        return None

    def _id_of(self, workspace: str, name: str) -> str:
        return id_of(self._workspaces.get(workspace, WorkspaceConnections()).names.connections, name)

    def _written(self, workspace: str) -> dict[str, Connection]:
        return self._by_id.get(workspace, {})

    async def _list(self, _: None) -> None:
        more = True
        while more:
            versions = {name: known.version for name, known in self._workspaces.items()}
            listed = await self._config.ListConnections(ListConnectionsRequest(known_versions=versions))
            for changed in listed.workspaces:
                self._workspaces[workspace := changed.workspace] = changed
                self._by_id[workspace] = {self._id_of(workspace, one.name): one for one in changed.connections}
            for workspace in listed.gone:
                del self._workspaces[workspace], self._by_id[workspace]
                self._secrets = {key: values for key, values in self._secrets.items() if key[0] != workspace}
                self.gone.add(workspace)
            if listed.workspaces or listed.gone:
                self._index_numbers()
            more = listed.more

    def _index_numbers(self) -> None:
        self._by_number = {}
        for workspace, id_ in sorted(self.ids()):
            if number := self._by_id[workspace][id_].whatsapp.phone_number_id:
                self._by_number.setdefault(number, []).append((workspace, id_))

    async def _open(self, which: tuple[str, str, int]) -> LiveConnection | None:
        workspace, id_, _ = which
        known, written = self._workspaces.get(workspace), self._written(workspace).get(id_)
        if known is None or written is None or not (service := written.WhichOneof("service")):
            return None
        keys = {key for _, value in _fields(written) for key in keys_in(value)}
        try:
            values = await self._read_secrets(workspace, id_, keys)
            trouble = "; ".join(
                f"the secret {key.removeprefix(_SECRET)} is not set" for key in sorted(keys - {*values})
            )
        except FailedPrecondition as error:
            values, trouble = {}, error.message
        filled = Connection.FromString(written.SerializeToString())
        for name, value in _fields(written):
            is_whole = all(key in values for key in keys_in(value))
            setattr(getattr(filled, service), name, render(value, values.__getitem__).strip() if is_whole else "")
        adapter = _ADAPTERS[service](filled, known.default_region, self._http)
        return LiveConnection(workspace, id_, written.name, service, adapter, known.names, trouble)

    async def _read_secrets(self, workspace: str, id_: str, keys: set[str]) -> dict[str, str]:
        request = ReadSecretsRequest(workspace=workspace, names=[key.removeprefix(_SECRET) for key in keys])
        try:
            found = await self._config.ReadSecrets(request, timeout=_ASKING_SECONDS)
            self._secrets[workspace, id_] = {_SECRET + secret: value for secret, value in found.secrets.items()}
        except Unavailable:
            if not keys <= self._secrets.get((workspace, id_), {}).keys():
                raise
        return self._secrets.get((workspace, id_), {})


def _fields(connection: Connection) -> Iterator[tuple[str, str]]:
    for about, value in getattr(connection, connection.WhichOneof("service") or "whatsapp").ListFields():
        if isinstance(value, str):
            yield about.name, value
