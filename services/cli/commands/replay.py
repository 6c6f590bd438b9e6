"""`repasse replay`: runs past turns on a file's team, and shows what would change."""

import copy
import hashlib
import sys
from collections.abc import Sequence
from typing import Annotated

import typer
from google.protobuf.json_format import MessageToDict

from repasse.v1 import replay_pb2 as pb
from repasse.v1.flags_pb2 import ListFlagsRequest
from repasse.v1.usage_pb2 import GetUsageRequest
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...client import Client, NotFound, RepasseError, pages
from ...config.rules.validation import contents_of
from ..failures import CommandError
from ..local import connect
from ..money import written
from ..options import AsJson, File, Model, assignments_in, workspace_option
from ..overrides import override
from ..replay_report import show
from ..running import for_each, on_event_loop
from ..source import Source
from ..terminal import count, note, print_json

app = typer.Typer(add_completion=False)

_DEFAULT_TURNS = 50
_AT_ONCE = 3


@app.command()
def replay(
    file: File,
    flagged: Annotated[bool, typer.Option("--flagged", help="The turns of the open flags.")] = False,
    last: Annotated[
        int | None,
        typer.Option(min=1, max=10_000, metavar="N", help="The latest N turns. Default: 50, or all that are flagged."),
    ] = None,
    turn_ids: Annotated[
        list[str] | None, typer.Option("--turn", metavar="ID", help="This one. May be repeated.")
    ] = None,
    workspace: Annotated[str | None, workspace_option("Take the turns from there, in place of the file's.")] = None,
    set_: Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="As for `apply`.")] = None,
    model: Model = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what it would cost, and stop.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run past turns on a file's team, and show what would change. Nothing is published or sent."""
    if turn_ids and (flagged or last):
        raise typer.BadParameter("cannot go with --flagged or --last", param_hint="--turn")
    source, given = Source(file, model), assignments_in("--set", set_)
    if given:
        source.check_shape()
    source.file.workspace = workspace or source.file.workspace
    override(source.file, given)
    source.check()
    plan, is_free = _plan(source, turn_ids or [], last, flagged=flagged)
    if dry_run:
        return
    if not (yes or is_free):
        if not sys.stdin.isatty():
            raise CommandError("a replay calls models; add --yes to go ahead")
        typer.confirm("Replay them?", abort=True, err=True)
    replays, failure = _replay(source.file, plan)
    if as_json:
        print_json([{"turn_id": id_, **MessageToDict(one, preserving_proto_field_name=True)} for id_, one in replays])
    else:
        show(replays, show_the_same=flagged or bool(turn_ids))
    if failure:
        raise CommandError(f"{count(len(plan) - len(replays), 'turn')} could not be replayed: {failure}")


@on_event_loop
async def _plan(
    source: Source, ids: Sequence[str], last: int | None, *, flagged: bool
) -> tuple[dict[str, pb.ReplayTurnResponse], bool]:
    """Each turn's dry run, and whether they cost nothing. It says what they cost."""
    workspace = source.file.workspace
    async with connect() as client:
        if not (ids := list(dict.fromkeys(ids)) or await _chosen(client, workspace, last, flagged=flagged)):
            raise CommandError("no flag is open" if flagged else "there is no turn with a trail to replay")
        with source.locating_faults():
            # This stores the new documents, so that the others need only name them.
            await client.router.ReplayTurn(_request(source.file, ids[0], dry_run=True))
        file = _by_hash(source.file)
        planned = await for_each("Reading", ids, lambda id_: _ask(client, file, id_, dry_run=True), _AT_ONCE)
        usage = await client.router.GetUsage(GetUsageRequest(workspace=workspace))
    ready = [one for one in planned if one.status == pb.REPLAY_STATUS_READY]
    cost, calls = sum(one.usage.cost_micros for one in ready), sum(one.usage.model_calls for one in ready)
    note(f"Replaying {count(len(ready), 'turn')} takes about {count(calls, 'model call')}, for about {written(cost)}.")
    if unpriced := dict.fromkeys(model for one in ready for model in one.unpriced_models):
        note((f"That leaves out {', '.join(unpriced)}, whose cost is not known.", "yellow"))
    if (cap := usage.limits.monthly_cost_micros) and cost and cost >= (left := max(cap - usage.month_cost_micros, 0)):
        raise CommandError(f"{written(left)} is left under this month's cap, and live replies need it; replay fewer")
    return dict(zip(ids, planned, strict=True)), not (cost or unpriced)


async def _chosen(client: Client, workspace: str, last: int | None, *, flagged: bool) -> list[str]:
    """Newest first. Of like questions, the latest stands for the rest."""
    if flagged:
        listed = pages(client.router.ListFlags, ListFlagsRequest(workspace=workspace, page_size=100))
        return sorted({flag.turn_id async for page in listed for flag in page.flags}, reverse=True)[:last]
    ids: list[str] = []
    most = last or _DEFAULT_TURNS
    async for page in pages(client.router.ListTurns, pb.ListTurnsRequest(workspace=workspace, page_size=most)):
        if len(ids := [*ids, *(turn.id for turn in page.turns)]) >= most:
            break
    return ids[:most]


@on_event_loop
async def _replay(
    file: WorkspaceFile, plan: dict[str, pb.ReplayTurnResponse]
) -> tuple[list[tuple[str, pb.ReplayTurnResponse]], str]:
    """What was paid for is kept if the rest fails. Also gives why that failed."""
    done = {id_: one for id_, one in plan.items() if one.status != pb.REPLAY_STATUS_READY}
    file, failure = _by_hash(file), ""

    async def replay_one(id_: str) -> None:
        done[id_] = await _ask(client, file, id_, dry_run=False)
        done[id_].ClearField("trail")

    async with connect() as client:
        try:
            await for_each("Replaying", [id_ for id_ in plan if id_ not in done], replay_one, _AT_ONCE)
        except RepasseError as error:
            failure = error.message
    return [(id_, done[id_]) for id_ in plan if id_ in done], failure


async def _ask(client: Client, file: WorkspaceFile, id_: str, *, dry_run: bool) -> pb.ReplayTurnResponse:
    try:
        return await client.router.ReplayTurn(_request(file, id_, dry_run=dry_run))
    except NotFound as error:
        return pb.ReplayTurnResponse(status=pb.REPLAY_STATUS_NOT_REPLAYABLE, reason=error.message)


def _request(file: WorkspaceFile, id_: str, *, dry_run: bool) -> pb.ReplayTurnRequest:
    return pb.ReplayTurnRequest(workspace=file.workspace, turn_id=id_, file=file, dry_run=dry_run)


def _by_hash(file: WorkspaceFile) -> WorkspaceFile:
    file = copy.deepcopy(file)
    for document in contents_of(file):
        if document.content:
            document.sha256 = hashlib.sha256(document.content).hexdigest()
            document.ClearField("content")
    return file
