"""`repasse replay`: runs past turns on a file's team, and shows what would change."""

import asyncio
import hashlib
from collections import deque
from collections.abc import Sequence
from functools import partial
from typing import Annotated

import typer
from google.protobuf.json_format import MessageToDict

from repasse.v1 import replay_pb2 as pb
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...client import Client, RepasseError, Unavailable
from ...client.replays import AT_ONCE, MAX_FAILURES, Estimate, flagged_turns, latest_turns, replay_turn
from ...config.rules.validation import contents_of
from ...runtime.workspaces import owning_workspace
from ..failures import CommandError
from ..local import connect
from ..money import written
from ..options import AsJson, File, Model, Overrides, assignments_in, confirm
from ..overrides import checked_for
from ..replay_report import show
from ..running import for_each, on_event_loop
from ..terminal import count, note, print_json

app = typer.Typer(add_completion=False)

_DEFAULT_TURNS = 50


@app.command()
def replay(
    file: File,
    flagged: Annotated[
        bool, typer.Option("--flagged", help="The turns of the open flags. Of like questions, the latest.")
    ] = False,
    last: Annotated[
        int | None,
        typer.Option(min=1, max=10_000, metavar="N", help="The latest N turns. Default: 50, or all that are flagged."),
    ] = None,
    turn_ids: Annotated[
        list[str] | None, typer.Option("--turn", metavar="ID", help="The turn with this id. May be repeated.")
    ] = None,
    workspace: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Take the turns from this workspace. `NAME~sandbox` has the playground's. Default: the file's.",
        ),
    ] = None,
    set_: Overrides = None,
    model: Model = None,
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run",
            help="Say what it would cost, and stop: the turns' own tokens at the prices of the file's models, with "
            "no cache.",
        ),
    ] = False,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Do not ask first. A replay that costs nothing never asks.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run past turns on a file's team, and show what would change. Nothing is published or sent."""
    if turn_ids and (flagged or last):
        raise typer.BadParameter("cannot go with --flagged or --last", param_hint="--turn")
    if workspace == "":
        raise typer.BadParameter("is empty", param_hint="--workspace")
    source = checked_for(workspace and owning_workspace(workspace), file, model, assignments_in("--set", set_))
    request = pb.ReplayTurnRequest(workspace=workspace or source.file.workspace, file=source.file, dry_run=True)
    with source.locating_faults():
        plan = _plan(request, turn_ids or [], last, flagged=flagged)
    is_priced = not any(one.unpriced_models for one in plan.values())
    is_free = is_priced and not any(one.usage.cost_micros for one in plan.values())
    if dry_run:
        return
    if not (yes or is_free):
        confirm("Replay them?", "a replay calls models; add --yes to go ahead")
    replays, failure = _replay(request, plan)
    if as_json:
        print_json([{"turn_id": id_, **MessageToDict(one, preserving_proto_field_name=True)} for id_, one in replays])
    else:
        show(replays, show_the_same=flagged or bool(turn_ids), is_priced=is_priced)
    if failure:
        raise CommandError(f"{count(len(plan) - len(replays), 'turn')} left: {failure}")
    if any(one.status == pb.REPLAY_STATUS_FAILED for _, one in replays):
        raise typer.Exit(1)


@on_event_loop
async def _plan(
    request: pb.ReplayTurnRequest, ids: Sequence[str], last: int | None, *, flagged: bool
) -> dict[str, pb.ReplayTurnResponse]:
    """Each turn's dry run. It says what they would cost, and leaves the request's documents named by hash."""
    workspace = request.workspace
    async with connect() as client:
        if not (ids := list(dict.fromkeys(ids)) or await _chosen(client, workspace, last, flagged=flagged)):
            raise CommandError("no flag is open" if flagged else "there is no turn with a trail to replay")
        # This stores the new documents, so that the other calls need only name them.
        request.turn_id = ids[0]
        await client.router.ReplayTurn(request)
        _name_by_hash(request.file)
        planned = await for_each("Reading", ids, partial(replay_turn, client, request), AT_ONCE)
        estimate = await Estimate.of(client, workspace, planned)
    turns, calls = count(estimate.turns, "turn"), count(estimate.model_calls, "model call")
    note(f"Replaying {turns} takes about {calls}, for about {written(estimate.cost_micros)}.")
    if estimate.unpriced_models:
        note((f"That leaves out {', '.join(estimate.unpriced_models)}, whose cost is not known.", "yellow"))
    if estimate.uses_up_the_cap:
        left = written(estimate.left_micros or 0)
        raise CommandError(f"{left} is left under this month's cap, and live replies need it; replay fewer")
    return dict(zip(ids, planned, strict=True))


async def _chosen(client: Client, workspace: str, last: int | None, *, flagged: bool) -> list[str]:
    if flagged:
        return (await flagged_turns(client, workspace))[:last]
    return await latest_turns(client, workspace, last or _DEFAULT_TURNS)


@on_event_loop
async def _replay(
    request: pb.ReplayTurnRequest, plan: dict[str, pb.ReplayTurnResponse]
) -> tuple[list[tuple[str, pb.ReplayTurnResponse]], str]:
    """What was paid for is kept if it stops early. Also gives why it did."""
    done = {id_: one for id_, one in plan.items() if one.status != pb.REPLAY_STATUS_READY}
    request.dry_run, failure = False, ""
    failed = deque[bool](maxlen=MAX_FAILURES)

    async def replay_one(id_: str) -> None:
        done[id_] = one = await replay_turn(client, request, id_)
        one.ClearField("trail")
        failed.append(one.status == pb.REPLAY_STATUS_FAILED)
        if sum(failed) == MAX_FAILURES:
            raise Unavailable(f"{MAX_FAILURES} replays in a row failed")

    async with connect() as client:
        try:
            await for_each("Replaying", [id_ for id_ in plan if id_ not in done], replay_one, AT_ONCE)
        except RepasseError as error:
            failure = error.message
        except asyncio.CancelledError:
            failure = "interrupted"
    return [(id_, done[id_]) for id_ in plan if id_ in done], failure


def _name_by_hash(file: WorkspaceFile) -> None:
    for document in contents_of(file):
        if document.content:
            document.sha256 = hashlib.sha256(document.content).hexdigest()
            document.ClearField("content")
