"""`repasse apply`: makes a file its workspace's current version."""

from typing import Annotated

import typer

from ..local import connect
from ..options import File, Model
from ..running import on_event_loop
from ..source import Source
from ..terminal import say

app = typer.Typer(add_completion=False)


@app.command()
@on_event_loop
async def apply(
    file: File,
    force: Annotated[bool, typer.Option("--force", help="Replace a console's version, a rollback or a draft.")] = False,
    model: Model = None,
) -> None:
    """Publish a workspace file, creating its workspace if need be."""
    source = Source(file, model)
    source.check()
    async with connect() as client:
        published = await source.publish(client, force=force)
    source.warn(published.warnings)
    name, number = source.file.workspace, published.version.number
    if published.created:
        say((f"{name}: published version {number}.", "green"), (f" Try it: repasse chat {name}", "dim"))
    else:
        say(f"{name}: unchanged, at version {number}.")
