"""`repasse secrets`: the values behind `{{secret.NAME}}` in tools."""

import sys
from typing import Annotated

import typer

from repasse.v1 import config_pb2 as pb

from ...client import pages
from ..local import connect
from ..options import Workspace
from ..running import on_event_loop
from ..terminal import local_time, say, show_table

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    help="Set, list and delete the secrets of tools, connections and webhooks.",
)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The secret's name.")]


@app.command("set")
def set_secret(workspace: Workspace, name: Name) -> None:
    """Create or replace a secret. Its value comes from standard input, or is asked for."""
    if sys.stdin.isatty():
        value = typer.prompt("Value", hide_input=True, err=True)
    else:
        value = sys.stdin.buffer.read().decode("utf-8-sig").rstrip("\r\n")
    _store(pb.SetSecretRequest(workspace=workspace, name=name, value=value))


@on_event_loop
async def _store(request: pb.SetSecretRequest) -> None:
    async with connect() as client:
        await client.config.SetSecret(request)
    say(f"{request.name} is set.")


@app.command("list")
@on_event_loop
async def list_secrets(workspace: Workspace) -> None:
    """List the names of a workspace's secrets. No command reads a value."""
    async with connect() as client:
        listing = pages(client.config.ListSecrets, pb.ListSecretsRequest(workspace=workspace))
        rows = [(secret.name, local_time(secret.update_time)) async for page in listing for secret in page.secrets]
    if rows:
        show_table(("Name", "Last set"), rows)
    else:
        say(f"{workspace} has no secrets.")


@app.command()
@on_event_loop
async def delete(workspace: Workspace, name: Name) -> None:
    """Delete a secret."""
    async with connect() as client:
        await client.config.DeleteSecret(pb.DeleteSecretRequest(workspace=workspace, name=name))
    say(f"{workspace} has no secret {name} now.")
