"""`repasse workspaces`: the operator's clients, and what each may spend."""

from typing import Annotated

import typer

from repasse.v1 import config_pb2 as pb
from repasse.v1.usage_pb2 import WorkspaceLimits

from ...client import Client, pages
from ..failures import CommandError
from ..local import connect
from ..money import micros_of, written
from ..options import Workspace
from ..running import on_event_loop
from ..terminal import local_time, note, say, show_table

app = typer.Typer(add_completion=False, no_args_is_help=True, help="Create, list, limit and delete workspaces.")

MonthlyCost = Annotated[
    str | None,
    typer.Option(
        metavar="DOLLARS",
        help="The cap for a calendar month in US dollars, the sandbox included. What the month has already "
        "cost counts. 0 is no cap.",
    ),
]
MaxCalls = Annotated[
    int | None,
    typer.Option(
        min=0,
        max=1_000,
        help="The most model calls in a turn or a `Route`, whatever `max_model_calls` says. 0 is no limit.",
    ),
]
MaxTokens = Annotated[
    int | None,
    typer.Option(
        min=0,
        max=2_000_000,
        help="The most tokens in a response, whatever `max_tokens` says. It is sent for an agent that sets "
        "none, so keep it within what the models take. 0 is no limit.",
    ),
]


@app.command()
@on_event_loop
async def create(
    workspace: Workspace,
    monthly_cost: MonthlyCost = None,
    max_model_calls: MaxCalls = None,
    max_tokens: MaxTokens = None,
) -> None:
    """Create an empty workspace."""
    changes = _changes(monthly_cost, max_model_calls, max_tokens)
    async with connect() as client:
        created = (await client.config.CreateWorkspace(pb.CreateWorkspaceRequest(workspace=workspace))).workspace
        say(f"Created {workspace}.")
        if changes:
            await _change(client, created, changes)
    note((f"Give it a team with `repasse apply FILE`, and a key with `repasse keys create {workspace}`.", "dim"))


@app.command("list")
@on_event_loop
async def list_workspaces() -> None:
    """List the workspaces, with their limits."""
    async with connect() as client:
        rows = [
            (one.name, str(one.current_version or "-"), local_time(one.create_time), *_described(one.limits))
            async for page in pages(client.config.ListWorkspaces, pb.ListWorkspacesRequest())
            for one in page.workspaces
        ]
    if rows:
        show_table(("Workspace", "Version", "Created", "Monthly cap", "Calls a turn", "Tokens a response"), rows)
    else:
        say("There are no workspaces; create one with `repasse workspaces create NAME`.")


@app.command()
@on_event_loop
async def limit(
    workspace: Workspace,
    monthly_cost: MonthlyCost = None,
    max_model_calls: MaxCalls = None,
    max_tokens: MaxTokens = None,
) -> None:
    """Change a workspace's limits. Those that are not named stay as they are."""
    if not (changes := _changes(monthly_cost, max_model_calls, max_tokens)):
        raise CommandError("name a limit: --monthly-cost, --max-model-calls or --max-tokens; 0 removes it")
    async with connect() as client:
        found = await client.config.GetWorkspace(pb.GetWorkspaceRequest(workspace=workspace))
        await _change(client, found.workspace, changes)


@app.command()
def delete(
    workspace: Workspace,
    confirm: Annotated[str, typer.Option(metavar="WORKSPACE", help="Its name again, in place of being asked.")] = "",
) -> None:
    """Delete a workspace for good.

    Its team, keys, contacts, conversations and files go. Its costs stay in the ledger.
    """
    if not confirm:
        note(f"This deletes all of {workspace} for good. To keep a copy: repasse backup FILE --workspace {workspace}")
        confirm = typer.prompt("Type its name to go on", err=True)
    if confirm.strip() != workspace:
        raise CommandError(f"that is not {workspace!r}, so nothing was deleted")
    _delete(workspace)


@on_event_loop
async def _delete(workspace: str) -> None:
    async with connect() as client:
        await client.config.DeleteWorkspace(pb.DeleteWorkspaceRequest(workspace=workspace))
    say(f"Deleted {workspace}. `repasse usage {workspace}` still shows what it spent.")


def _changes(monthly_cost: str | None, max_model_calls: int | None, max_tokens: int | None) -> dict[str, int]:
    cap = None if monthly_cost is None else micros_of("--monthly-cost", monthly_cost)
    given = {"monthly_cost_micros": cap, "max_model_calls": max_model_calls, "max_tokens": max_tokens}
    return {name: value for name, value in given.items() if value is not None}


async def _change(client: Client, workspace: pb.Workspace, changes: dict[str, int]) -> None:
    name, limits = workspace.name, workspace.limits
    for field, value in changes.items():
        setattr(limits, field, value)
    await client.config.SetWorkspaceLimits(pb.SetWorkspaceLimitsRequest(workspace=name, limits=limits))
    say("{}: monthly cap {}; model calls a turn {}; tokens a response {}.".format(name, *_described(limits)))
    if limits.monthly_cost_micros and workspace.current_version:
        # The cap has just taken these models from a team that is live.
        file = (await client.config.GetVersion(pb.GetVersionRequest(workspace=name))).version.file
        for warning in (await client.config.ValidateFile(pb.ValidateFileRequest(workspace=name, file=file))).warnings:
            if warning.reason == pb.FINDING_REASON_UNPRICED_MODEL:
                note((f"warning: {warning.field}: {warning.message}", "yellow"))


def _described(limits: WorkspaceLimits) -> tuple[str, ...]:
    cap = written(limits.monthly_cost_micros) if limits.monthly_cost_micros else "none"
    return cap, *(f"{most:,}" if most else "any" for most in (limits.max_model_calls, limits.max_tokens))
