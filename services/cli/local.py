"""The one-process server on this machine: the keys that it makes, and how the other commands find it."""

import json
import logging
import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import typer
from pydantic import SecretStr

from repasse.v1.config_pb2 import GetVersionRequest, GetWorkspaceRequest
from repasse.v1.router_pb2 import ListConversationsRequest
from repasse.v1.workspace_pb2 import WorkspaceFile

from ..client import Client
from ..runtime.errors import StartupError
from ..runtime.settings import Settings

log = logging.getLogger(__name__)

KEY_NAMES = ("admin_key", "service_token", "secret_key")
_STARTING_SECONDS = 60
_THIS_MACHINE = ("127.0.0.1", "localhost", "[::1]")


def settings_in(data_dir: Path | None) -> Settings:
    """For the commands that open the data themselves. `--data-dir` goes before the environment."""
    return Settings(data_dir=data_dir) if data_dir else Settings()


def with_generated_keys(settings: Settings) -> Settings:
    """Each key that is not set comes from the data folder, where it is made on the first start."""
    missing = [name for name in KEY_NAMES if getattr(settings, name) is None]
    return settings.model_copy(update={name: keep_key(settings.data_dir / name, random_key()) for name in missing})


@contextmanager
def announced(address: str, key_file: Path, channels_port: int | None = None) -> Iterator[None]:
    """Tells this user's other commands, in any folder, where the server and its key are."""
    path, record = _record_path(), {"address": address, "key_file": str(key_file.resolve())}
    if channels_port:
        record["channels_url"] = f"http://{address.rpartition(':')[0]}:{channels_port}"
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_text(json.dumps(record))
    except OSError as error:
        log.warning("other commands will need REPASSE_ADDRESS and REPASSE_ADMIN_KEY: %s", error)
    try:
        yield
    finally:
        if _read_record() == record:
            path.unlink(missing_ok=True)


def client_settings() -> Settings:
    """The environment's settings, completed with the local server's address and key."""
    settings = Settings()
    key = settings.api_key or settings.admin_key
    if record := _read_record():
        named = {address.replace("localhost:", "127.0.0.1:") for address in named_addresses(settings)}
        # The local key goes to the local server and nowhere else.
        if named <= {record["address"]}:
            settings = settings.model_copy(update={"address": record["address"]})
            with suppress(FileNotFoundError):
                key = key or _read_key(Path(record["key_file"]))
    return settings.model_copy(update={"api_key": key})


def local_channels_url() -> str | None:
    """Where this machine reaches the channels service of the server that the commands call, if it runs here."""
    settings, record = client_settings(), _read_record()
    if record and record["address"] == settings.address:
        return record.get("channels_url")
    host = settings.address_of("config").rpartition(":")[0]
    return f"http://{host}:{settings.channels_port}" if settings.channels_port and host in _THIS_MACHINE else None


def named_addresses(settings: Settings) -> list[str]:
    every = (settings.address, settings.config_address, settings.router_address, settings.crm_address)
    return [address for address in every if address]


def connect() -> Client:
    """Gives up soon where nothing listens. A server opens its port while it is still starting, so it gets longer."""
    settings = client_settings()
    if any(_listens(address) for address in {settings.address_of(name) for name in ("config", "router")}):
        return Client(settings=settings, connect_timeout=_STARTING_SECONDS)
    return Client(settings=settings)


async def check_ready(client: Client, workspace: str) -> None:
    """Shows a wrong address, key or workspace now, before anything is typed or timed."""
    await client.config.GetVersion(GetVersionRequest(workspace=workspace))
    await client.router.ListConversations(ListConversationsRequest(workspace=workspace, page_size=1))


async def outline_of(client: Client, workspace: str) -> WorkspaceFile:
    return (await client.config.GetWorkspace(GetWorkspaceRequest(workspace=workspace))).outline


def _listens(address: str) -> bool:
    host, _, port = address.removeprefix("dns:///").rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=1).close()
    except (OSError, ValueError, OverflowError):
        return False
    return True


def random_key() -> str:
    return secrets.token_urlsafe(32)


def kept_key(path: Path) -> str | None:
    return _read_key(path).get_secret_value() if path.exists() else None


def keep_key(path: Path, key: str) -> SecretStr:
    """Unless the file has one already. Gives the one that it has."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError), open(path, "x", opener=partial(os.open, mode=0o600)) as file:
        file.write(f"{key}\n")
        file.flush()
        # Secrets encrypted with a key that a crash then lost could never be read.
        os.fsync(file.fileno())
    return _read_key(path)


def _read_key(path: Path) -> SecretStr:
    if key := path.read_text().strip():
        return SecretStr(key)
    raise StartupError(f"{path} is empty; restore it, or delete it to have a new key made")


def _record_path() -> Path:
    return Path(typer.get_app_dir("repasse")) / "server.json"


def _read_record() -> dict[str, str] | None:
    try:
        record: dict[str, str] = json.loads(_record_path().read_text())
    except (OSError, ValueError):
        return None
    return record
