"""`repasse rollback`: publishes an earlier version's file again."""

from typing import Annotated

import typer

from repasse.v1.config_pb2 import RollbackRequest

from ..local import connect
from ..options import Workspace
from ..running import on_event_loop
from ..terminal import note, say

app = typer.Typer(add_completion=False)


@app.command()
@on_event_loop
async def rollback(
    workspace: Workspace,
    version: Annotated[int, typer.Argument(metavar="VERSION", min=1, max=2**31 - 1, help="The version to go back to.")],
) -> None:
    """Publish an earlier version again, as a new one.

    The earlier file is checked again. The current connections, webhooks and `retention` stay.
    """
    async with connect() as client:
        done = await client.config.Rollback(RollbackRequest(workspace=workspace, version=version))
    for warning in done.warnings:
        note(("warning: ", "yellow"), warning.message)
    say(f"{workspace}: the current version is {done.version.number}, with the file of version {version}.")
