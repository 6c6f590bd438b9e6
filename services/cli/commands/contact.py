"""`repasse contact`: a person's rights to see their data and to have it erased (LGPD)."""

from typing import Annotated, Any

import typer

from repasse.v1.router_pb2 import EraseContactRequest, ExportContactRequest

from ..local import connect
from ..options import Workspace, Yes, confirm
from ..running import on_event_loop
from ..terminal import print_messages, say
from . import contact_lists

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    help="Import and list contacts, or export or erase all that is held on one.",
)
app.add_typer(contact_lists.app)

Who = Annotated[str, typer.Argument(metavar="ADDRESS", help="Any of the contact's addresses, such as a phone number.")]
ById = Annotated[bool, typer.Option("--id", help="ADDRESS is the contact's id.")]


@app.command()
@on_event_loop
async def export(workspace: Workspace, who: Who, by_id: ById = False) -> None:
    """Print the contact, its notes, moves, conversations, messages and turns, as JSON."""
    async with connect() as client:
        records = client.router.ExportContact(
            ExportContactRequest(include_events=True, workspace=workspace, **_named(who, by_id))
        )
        # Nothing is printed until all has come, so that a cut export cannot pass for a whole one.
        print_messages([record async for record in records])


@app.command()
def erase(
    workspace: Workspace,
    who: Who,
    by_id: ById = False,
    yes: Yes = False,
) -> None:
    """Erase the contact and all its conversations, for good."""
    if not yes:
        confirm(
            f"Erase all that {workspace!r} holds on {who!r}? This cannot be undone",
            "erasing cannot be undone; add --yes to go ahead",
        )
    _erase(EraseContactRequest(workspace=workspace, **_named(who, by_id)))


@on_event_loop
async def _erase(request: EraseContactRequest) -> None:
    async with connect() as client:
        erased = (await client.router.EraseContact(request)).erased
    say("Erased." if erased else "There is no such contact, so nothing was erased.")


def _named(who: str, by_id: bool) -> dict[str, Any]:
    return {"contact_id" if by_id else "address": who}
