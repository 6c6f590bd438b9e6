"""`repasse versions`: what has been published."""

from typing import Annotated

import typer

from repasse.v1 import config_pb2 as pb

from ...client import pages
from ..local import connect
from ..options import Workspace
from ..running import on_event_loop
from ..terminal import local_time, print_data, say, shortened, show_table

app = typer.Typer(add_completion=False)

_SOURCES = {pb.VERSION_SOURCE_FILE: "file", pb.VERSION_SOURCE_DRAFT: "console", pb.VERSION_SOURCE_ROLLBACK: "rollback"}


@app.command()
@on_event_loop
async def versions(
    workspace: Workspace,
    number: Annotated[
        int | None, typer.Argument(metavar="[VERSION]", min=1, max=2**31 - 1, help="Print this version's file.")
    ] = None,
) -> None:
    """List a workspace's versions, newest first, or print one as YAML."""
    async with connect() as client:
        if number:
            from ...client.files import dump_file

            found = await client.config.GetVersion(pb.GetVersionRequest(workspace=workspace, version=number))
            print_data(dump_file(found.version.file))
            return
        listing = pages(client.config.ListVersions, pb.ListVersionsRequest(workspace=workspace))
        rows = [
            (
                str(v.number),
                local_time(v.create_time),
                _SOURCES.get(v.source, ""),
                shortened(v.comment, 200),
                shortened(v.author, 200),
            )
            async for page in listing
            for v in page.versions
        ]
    if rows:
        show_table(("Version", "Published", "From", "Comment", "By"), rows)
    else:
        say(f"{workspace} has no versions; publish one with `repasse apply FILE`.")
