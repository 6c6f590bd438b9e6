"""`repasse search`: finds words in messages, or shows what a question finds in the documents."""

from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Annotated

import typer

from repasse.v1 import router_pb2 as pb
from repasse.v1.replay_pb2 import SearchKnowledgeRequest

from ...client import Client, pages
from ...router.search.rules import text_of
from ...team.agents import zone_of
from ..local import connect, outline_of
from ..options import AsJson, FirstDay, LastDay, Workspace, days_of
from ..overrides import checked_for
from ..running import on_event_loop
from ..terminal import indented, local_time, note, print_messages, say, shortened

app = typer.Typer(add_completion=False)

_SHOWN_CHARS = 400


@app.command()
@on_event_loop
async def search(
    workspace: Workspace,
    words: Annotated[
        list[str], typer.Argument(metavar="WORDS...", help="The words to find. A message must have them all.")
    ],
    first: FirstDay = None,
    last: LastDay = None,
    limit: Annotated[int, typer.Option(min=1, max=10_000, help="The most messages to show.")] = 20,
    knowledge: Annotated[
        bool, typer.Option("--knowledge", help="Search the draft's documents instead, as an agent would.")
    ] = False,
    version: Annotated[
        int | None, typer.Option(min=1, max=2**31 - 1, help="With `--knowledge`: this version's documents.")
    ] = None,
    file: Annotated[Path | None, typer.Option(help="With `--knowledge`: this workspace file's documents.")] = None,
    as_json: AsJson = False,
) -> None:
    """Find messages by their words, newest first, or see what a question finds in the documents."""
    if (first or last) if knowledge else (version or file):
        raise typer.BadParameter("--from and --to are for messages, and --version and --file go with --knowledge")
    query, days = " ".join(words), days_of(None, first, last)
    async with connect() as client:
        if knowledge:
            request = SearchKnowledgeRequest(workspace=workspace, query=query, version=version or 0)
            await _show_passages(client, request, file, as_json=as_json)
        else:
            await _show_messages(client, await _request(client, workspace, query, *days), limit, as_json=as_json)


async def _request(
    client: Client, workspace: str, query: str, first: date | None, last: date | None
) -> pb.SearchMessagesRequest:
    """Days are the workspace's own."""
    request = pb.SearchMessagesRequest(workspace=workspace, query=query)
    outline = await outline_of(client, workspace)
    for field, day in ((request.start_time, first), (request.end_time, last and last + timedelta(days=1))):
        if day:
            field.FromDatetime(datetime.combine(day, time(), zone_of(outline)))
    return request


async def _show_messages(client: Client, request: pb.SearchMessagesRequest, limit: int, *, as_json: bool) -> None:
    found: list[pb.FoundMessage] = []
    request.page_size = limit + 1
    async for page in pages(client.router.SearchMessages, request):
        found += page.results
        if len(found) > limit:
            note(("There are more. Raise --limit, or add words or days.", "dim"))
            break
    if page.incomplete:
        note(("Older messages are still being indexed, so some may be missing.", "yellow"))
    if as_json:
        print_messages(found[:limit])
        return
    for one in found[:limit]:
        message = one.message
        writer = one.address if message.author == pb.AUTHOR_CONTACT else f"{message.agent or 'staff'} to {one.address}"
        say((f"{local_time(message.create_time)}  {writer}", "bold"), (f"  {message.id}  {one.conversation_id}", "dim"))
        say(indented(shortened(text_of(message), _SHOWN_CHARS)))
    if not found:
        say("No message has those words.")


async def _show_passages(client: Client, request: SearchKnowledgeRequest, file: Path | None, *, as_json: bool) -> None:
    if file:
        request.file.CopyFrom(checked_for(request.workspace, file, None, {}).file)
    found = await client.router.SearchKnowledge(request)
    if found.words_alone:
        note((f"Searched by words alone: {found.words_alone}", "yellow"))
    if as_json:
        print_messages(found.passages)
        return
    for passage in found.passages:
        say((", ".join(filter(None, (passage.source.document, passage.source.section))), "bold"))
        say(indented(passage.text))
    if not found.passages:
        say("No passage matches.")
