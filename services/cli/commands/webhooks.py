"""`repasse webhooks`: how posting events goes, and switching a webhook on again."""

from typing import Annotated

import typer

from repasse.v1 import events_pb2 as pb

from ..local import connect
from ..options import Workspace
from ..running import on_event_loop
from ..terminal import Part, local_time, say, show_table

app = typer.Typer(add_completion=False, no_args_is_help=True, help="List and resume the webhooks that get events.")


@app.command("list")
@on_event_loop
async def list_webhooks(workspace: Workspace) -> None:
    """Show whether each webhook takes its events, and if not, why."""
    async with connect() as client:
        found = (await client.router.ListWebhooks(pb.ListWebhooksRequest(workspace=workspace))).webhooks
    if not found:
        say(f"{workspace} has no webhooks; add `webhooks:` to its file, and run `repasse apply FILE`.")
        return
    rows = [
        (
            each.name,
            _state(each),
            local_time(each.last_success_time) if each.HasField("last_success_time") else "never",
            each.failure,
        )
        for each in found
    ]
    show_table(("Name", "State", "Last accepted", "Why"), rows)
    if any(each.disabled for each in found):
        say(f"Once it is mended, run `repasse webhooks resume {workspace} NAME`.")


@app.command()
@on_event_loop
async def resume(
    workspace: Workspace,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The webhook's name.")],
    skip_missed: Annotated[bool, typer.Option("--skip-missed", help="Leave out the events that it missed.")] = False,
) -> None:
    """Try a failing or switched-off webhook again at once, from where it stopped."""
    async with connect() as client:
        await client.router.ResumeWebhook(
            pb.ResumeWebhookRequest(workspace=workspace, name=name, skip_missed=skip_missed)
        )
    say(f"{name} is on.")


def _state(status: pb.WebhookStatus) -> Part:
    if status.disabled:
        return f"off; failing since {local_time(status.failing_since)}", "red"
    return (f"failing since {local_time(status.failing_since)}", "yellow") if status.failure else ("on", "green")
