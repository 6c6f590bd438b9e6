"""`repasse events`: what has happened in a workspace, and what happens next."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import UTC
from typing import Annotated

import typer
from google.protobuf.json_format import MessageToDict

from repasse.v1 import events_pb2 as pb

from ...client import Client
from ...runtime.paging import MAX_SIZE
from ...team.events import TYPES
from ..failures import CommandError
from ..local import connect
from ..options import Workspace
from ..running import on_event_loop
from ..terminal import note, print_data, say

app = typer.Typer(add_completion=False)


@app.command()
@on_event_loop
async def events(
    workspace: Workspace,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on printing events as they happen.")] = False,
    cursor: Annotated[str, typer.Option(show_default=False, help="Start after this cursor, or from `now`.")] = "",
    types: Annotated[
        list[str] | None, typer.Option("--type", metavar="TYPE", help="Only events of this type. May be repeated.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print each event as a line of JSON.")] = False,
) -> None:
    """Print a workspace's events, oldest first, and then the cursor to go on from."""
    if unknown := [type_ for type_ in types or () if type_ not in TYPES]:
        raise typer.BadParameter(f"{unknown[0]!r} is not one of: {', '.join(TYPES)}", param_hint="--type")
    reached = ""
    try:
        async with connect() as client:
            batches = client.events(workspace, cursor) if follow else _pages(client, workspace, cursor)
            async with aclosing(batches):
                async for batch in batches:
                    for event in batch.events:
                        if not types or event.type in types:
                            _show(event, as_json)
                    reached = batch.cursor
    finally:
        if reached:
            note((f"Go on with --cursor {reached}", "dim"))


async def _pages(client: Client, workspace: str, cursor: str) -> AsyncGenerator[pb.StreamEventsResponse, None]:
    while True:
        page = await client.router.ListEvents(
            pb.ListEventsRequest(workspace=workspace, cursor=cursor, page_size=MAX_SIZE)
        )
        yield pb.StreamEventsResponse(events=page.events, cursor=(cursor := page.cursor))
        if len(page.events) < MAX_SIZE:
            break
    if page.incomplete:
        raise CommandError("the CRM did not answer, so its events are still to come; go on from the cursor")


def _show(event: pb.Event, as_json: bool) -> None:
    if as_json:
        print_data(json.dumps(MessageToDict(event, preserving_proto_field_name=True), ensure_ascii=False))
        return
    time = f"{event.create_time.ToDatetime(UTC).astimezone():%Y-%m-%d %H:%M:%S}"
    particulars = [f"{key}={value}" for key, value in sorted(event.data.items())]
    say((time, "dim"), " ", (event.type, "bold"), " ", " ".join(filter(None, (event.contact_id, *particulars))))
