"""`repasse keys`: the keys with which backends and people reach one workspace."""

import time
from typing import Annotated, Literal

import typer

from repasse.v1 import config_pb2 as pb
from repasse.v1.roles_pb2 import ROLE_OWNER, Role

from ...client import pages
from ...runtime.auth import role_name
from ..local import connect
from ..options import Workspace, duration_of
from ..running import on_event_loop
from ..terminal import local_time, note, say, shortened, show_table

app = typer.Typer(add_completion=False, no_args_is_help=True, help="Create, list, rotate and revoke API keys.")

KeyId = Annotated[str, typer.Argument(metavar="ID", help="The key's id, from `repasse keys list`.")]


@app.command()
@on_event_loop
async def create(
    workspace: Workspace,
    name: Annotated[
        str, typer.Option(show_default=False, help="Whose key it is, or what it is for. It signs what the key does.")
    ] = "",
    role: Annotated[
        Literal["owner", "builder", "attendant"],
        typer.Option(help="An attendant has conversations and the CRM, a builder the team too, and an owner all."),
    ] = "owner",
) -> None:
    """Print a new key. It is shown only once."""
    request = pb.CreateApiKeyRequest(workspace=workspace, name=name, role=Role.Value(f"ROLE_{role.upper()}"))
    async with connect() as client:
        created = await client.config.CreateApiKey(request)
    _show_new(created)


@app.command("list")
@on_event_loop
async def list_keys(workspace: Workspace) -> None:
    """List a workspace's keys, oldest first."""
    async with connect() as client:
        rows = [
            (
                key.id,
                shortened(key.name, 200),
                f"…{key.hint}",
                local_time(key.create_time),
                _status(key),
                role_name(key.role or ROLE_OWNER),
            )
            async for page in pages(client.config.ListApiKeys, pb.ListApiKeysRequest(workspace=workspace))
            for key in page.api_keys
        ]
    if rows:
        show_table(("Id", "Name", "Key", "Created", "Status", "Role"), rows)
    else:
        say(f"{workspace} has no keys.")


@app.command()
@on_event_loop
async def rotate(
    workspace: Workspace,
    key_id: KeyId,
    grace: Annotated[
        str, typer.Option(metavar="DURATION", help="How long the old key goes on working, such as `1h`.")
    ] = "0s",
) -> None:
    """Replace a key, and print the new one."""
    request = pb.RotateApiKeyRequest(workspace=workspace, id=key_id, grace=duration_of("--grace", grace))
    async with connect() as client:
        _show_new(await client.config.RotateApiKey(request))


@app.command()
@on_event_loop
async def revoke(workspace: Workspace, key_id: KeyId) -> None:
    """Stop a key from working, within a second.

    That holds on open streams too.
    """
    async with connect() as client:
        await client.config.RevokeApiKey(pb.RevokeApiKeyRequest(workspace=workspace, id=key_id))
    say(f"{key_id} is revoked.")


def _show_new(created: pb.CreateApiKeyResponse | pb.RotateApiKeyResponse) -> None:
    note((f"Created {created.api_key.id}. Keep the key now: it is not shown again.", "dim"))
    say(created.key)


def _status(key: pb.ApiKey) -> str:
    if not key.HasField("revoke_time"):
        return "active"
    return f"{'ends' if key.revoke_time.seconds > time.time() else 'revoked'} {local_time(key.revoke_time)}"
