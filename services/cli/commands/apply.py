"""`repasse apply`: makes a file its workspace's current version."""

from contextlib import suppress
from datetime import timedelta
from typing import Annotated

import typer

from repasse.v1.config_pb2 import GetVersionRequest
from repasse.v1.router_pb2 import WakeConversationsRequest

from ...client import FailedPrecondition, NotFound
from ..failures import CommandError
from ..local import connect
from ..options import File, Model, Overrides, assignments_in, duration_of, workspace_option
from ..overrides import checked_for, unasked_changes
from ..running import on_event_loop
from ..terminal import note, say

app = typer.Typer(add_completion=False)

_LONGEST_SILENCE = timedelta(days=90)


@app.command()
@on_event_loop
async def apply(
    file: File,
    workspace: Annotated[
        str | None,
        workspace_option("Publish it under this name, in place of the file's. Secrets are each workspace's own."),
    ] = None,
    set_: Overrides = None,
    force: Annotated[
        bool,
        typer.Option(
            "--force",
            help="Replace a version from the console or a rollback, the console's unpublished edits, and values "
            "that an earlier `--set` gave.",
        ),
    ] = False,
    abandon: Annotated[
        bool, typer.Option("--abandon-conversations", help="Drop a root agent though it has conversations.")
    ] = False,
    model: Model = None,
    wake: Annotated[
        str,
        typer.Option(
            metavar="DURATION",
            help="Also apply the follow-ups to conversations that have been silent for up to this long, such as "
            "`24h`. At most `90d`.",
        ),
    ] = "",
) -> None:
    """Publish a workspace file.

    It publishes the whole file or nothing, and adds no version if nothing changed. With the operator's key it creates
    the workspace if need be. It stops in these cases:

    - The current version came from the console or a rollback. Bring its changes into the file with `repasse versions`,
      or pass `--force`.
    - The file drops a root agent that has conversations. Give the new root `renamed_from`, or pass
      `--abandon-conversations`.
    - With `--workspace`, a variable or a connection's field would change that no `--set` names. So give every `--set`
      each time.

    One file can serve many clients:

        repasse apply clinica.yaml --workspace sorriso --set cidade=Natal
    """
    silence = duration_of("--wake", wake) if wake else None
    if silence is not None and not timedelta() < silence.ToTimedelta() <= _LONGEST_SILENCE:
        raise typer.BadParameter("use a duration of up to 90d, such as 24h", param_hint="--wake")
    source = checked_for(workspace, file, model, given := assignments_in("--set", set_))
    async with connect() as client:
        if workspace:
            with suppress(NotFound, FailedPrecondition):
                live = await client.config.GetVersion(GetVersionRequest(workspace=workspace))
                if changes := "; ".join(unasked_changes(live.version.file, source.file, given)):
                    if not force:
                        mend = "Give each its value with --set, or take the file's with --force"
                        raise CommandError(f"this would change {changes}. {mend}")
                    note((f"warning: this changes {changes}", "yellow"))
        published = await source.publish(client, force=force, abandon=abandon)
        source.warn(published.warnings)
        name, number = source.file.workspace, published.version.number
        if published.created:
            say((f"{name}: published version {number}.", "green"), (f" Try it: repasse chat {name}", "dim"))
        else:
            say(f"{name}: unchanged, at version {number}.")
        if silence is not None:
            request = WakeConversationsRequest(workspace=name, silent_for_at_most=silence)
            woken = await client.router.WakeConversations(request)
            say(f"Silent conversations that will be checked for a follow-up: {woken.conversations:,}.")
