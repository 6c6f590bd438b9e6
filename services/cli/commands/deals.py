"""`repasse deals`: work on many deals at once."""

from typing import Annotated

import typer

from repasse.v1.sales_pb2 import MoveStageDealsRequest

from ..local import connect
from ..options import Workspace
from ..running import on_event_loop
from ..terminal import count, note, say

app = typer.Typer(add_completion=False, no_args_is_help=True)


@app.callback()
def _deals() -> None:
    """Move all of a stage's deals."""


@app.command()
@on_event_loop
async def move(
    workspace: Workspace,
    funnel: Annotated[str, typer.Argument(metavar="FUNNEL", help="The funnel that the deals are in.")],
    from_stage: Annotated[str, typer.Argument(metavar="FROM", help="The stage to empty, published or not.")],
    stage: Annotated[str, typer.Argument(metavar="TO", help="The stage to move its deals to.")],
    to_funnel: Annotated[
        str, typer.Option(metavar="NAME", show_default=False, help="The funnel that TO is in, if it is another.")
    ] = "",
) -> None:
    """Move all of one stage's deals to another, as after a rename. It starts no follow-up."""
    request = MoveStageDealsRequest(
        workspace=workspace, funnel=funnel, from_stage=from_stage, stage=stage, to_funnel=to_funnel
    )
    async with connect() as client:
        done = await client.crm.MoveStageDeals(request)
    say(f"Moved {count(done.moved, 'deal')} to {stage!r}.")
    if done.left:
        note((f"Left {count(done.left, 'deal')} whose contact already has an open one in that funnel.", "yellow"))
