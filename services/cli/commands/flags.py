"""`repasse flags`: wrong replies, held replies and unanswered questions."""

from enum import StrEnum
from typing import Annotated

import typer

from repasse.v1 import flags_pb2 as pb
from repasse.v1.replay_pb2 import ExplainTurnRequest
from repasse.v1.turn_pb2 import Turn

from ...client import pages
from ...team.outcomes import as_seen
from ..local import connect
from ..options import AsJson, Workspace
from ..running import on_event_loop
from ..terminal import count, indented, local_time, note, print_messages, say, shortened
from ..transcript import describe

app = typer.Typer(add_completion=False, no_args_is_help=True, help="Mark bad answers, and see what led to them.")

Id = Annotated[str, typer.Argument(metavar="FLAG", help="The flag's id.")]
_LISTED_CHARS = 200


class Kind(StrEnum):
    REPLY = "reply"
    HELD = "held"
    UNANSWERED = "unanswered"


@app.command()
@on_event_loop
async def add(
    workspace: Workspace,
    message_id: Annotated[str, typer.Argument(metavar="MESSAGE", help="A reply's id, as `repasse search` shows it.")],
    note_: Annotated[str, typer.Option("--note", metavar="TEXT", show_default=False, help="What is wrong.")] = "",
    better_reply: Annotated[str, typer.Option(metavar="TEXT", show_default=False, help="What it should say.")] = "",
) -> None:
    """Flag a reply for whoever edits the team."""
    request = pb.FlagMessageRequest(workspace=workspace, message_id=message_id, note=note_, better_reply=better_reply)
    async with connect() as client:
        say(f"Flagged as {(await client.router.FlagMessage(request)).flag.id}")


@app.command("list")
@on_event_loop
async def list_(
    workspace: Workspace,
    kind: Annotated[
        Kind | None, typer.Option(case_sensitive=False, help="Only flags of this kind. Default: all.")
    ] = None,
    resolved: Annotated[bool, typer.Option("--resolved", help="List the resolved ones instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the open flags: the most asked first, and then the newest."""
    request = pb.ListFlagsRequest(workspace=workspace, resolved=resolved, page_size=100)
    request.kind = pb.FlagKind.Value(f"FLAG_KIND_{kind.name if kind else 'UNSPECIFIED'}")
    async with connect() as client:
        flags = [flag async for page in pages(client.router.ListFlags, request) for flag in page.flags]
    if as_json:
        print_messages(flags)
        return
    for flag in flags:
        _show(flag, most=_LISTED_CHARS)
    if not flags:
        say(f"No flag is {'resolved' if resolved else 'open'}.")


@app.command()
@on_event_loop
async def show(
    workspace: Workspace,
    id_: Id,
    prompts: Annotated[
        bool,
        typer.Option(
            "--prompts",
            help="Also show each agent's first prompt, built again from the turn's version. It calls no model.",
        ),
    ] = False,
) -> None:
    """Show a flag's turn, with what its searches and tools gave."""
    async with connect() as client:
        flag = (await client.router.GetFlag(pb.GetFlagRequest(workspace=workspace, id=id_))).flag
        _show(flag)
        request = ExplainTurnRequest(workspace=workspace, turn_id=flag.turn_id, show_prompts=prompts)
        explained = await client.router.ExplainTurn(request)
    say((f"{flag.turn_id}, on version {explained.turn.version}, in {flag.conversation_id}", "bold"))
    _show_turn(explained.turn)
    for prompt in explained.prompts:
        say("\n", (f"The prompt of {prompt.agent_path}", "bold"), "\n", indented(prompt.text, "  │ "))
    for caveat in explained.caveats:
        note((caveat, "yellow"))
    if not prompts:
        note(("Add --prompts to see what the model was sent.", "dim"))


@app.command()
@on_event_loop
async def resolve(workspace: Workspace, id_: Id) -> None:
    """Close a flag, with the questions that are like it."""
    async with connect() as client:
        done = await client.router.ResolveFlag(pb.ResolveFlagRequest(workspace=workspace, id=id_))
    say(f"Resolved {count(done.resolved, 'flag')}." if done.resolved else "It was resolved already.")


def _show(flag: pb.Flag, most: int | None = None) -> None:
    kind = pb.FlagKind.Name(flag.kind).removeprefix("FLAG_KIND_").lower()
    about = [kind, flag.times > 1 and f"{flag.times:,} times", flag.author and f"by {flag.author}"]
    about += [local_time(flag.create_time), flag.HasField("resolve_time") and "resolved"]
    say((flag.id, "bold"), (f"  {' · '.join(str(part) for part in about if part)}", "dim"))
    lines = [("Asked", flag.question), *(("Also", question) for question in flag.like_questions)]
    lines += [(flag.agent or "Sent", flag.reply), ("Note", flag.note), ("Better", flag.better_reply)]
    for label, text in lines:
        if text:
            say(indented(f"{label}: {shortened(text, most) if most else text}"))
    say()


def _show_turn(turn: Turn) -> None:
    if not turn.trail:
        say(("  Its trail has expired.", "dim"))
    for step in turn.trail:
        if line := describe(step, verbose=False):
            say((indented(line), "cyan"))
        if step.tool_call.result and not step.tool_call.failed:
            say(indented(step.tool_call.result, "  │ "))
    for reply in turn.replies:
        say(indented(f"{reply.agent}: {as_seen(reply)}"))
