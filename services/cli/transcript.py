"""A turn as the terminal shows it: who was chosen and why, what they did, the reply, and where the contact stands."""

import json
import time
from contextlib import suppress
from typing import Unpack

from repasse.v1 import turn_pb2 as pb
from repasse.v1.crm_pb2 import GetContactRequest
from repasse.v1.router_pb2 import Sender

from ..client import Client, NotFound, Unavailable
from ..client.client import MessageFields
from ..runtime.settings import SCRIPTED
from ..runtime.times import seconds_in
from ..team.outcomes import CANCELLED
from ..team.tools import BUILT_IN
from .terminal import count, say, shortened

_MAX_DETAIL_CHARS = 200
_MAX_OUTPUT_CHARS = 80
_WHY = {
    pb.TRANSFER_REASON_STAGE: "owns the stage {}; no model call",
    pb.TRANSFER_REASON_KEYWORD: "keyword “{}”; no model call",
    pb.TRANSFER_REASON_LEARNED: "learned; no model call",
    pb.TRANSFER_REASON_MODEL: "chosen by the model",
    pb.TRANSFER_REASON_CORRECTION: "chosen by the model, after a correction",
    pb.TRANSFER_REASON_FALLBACK: "fallback: {}",
}
_ROUTINE_REMARKS = (pb.REMARK_KIND_GUESS_KEPT, pb.REMARK_KIND_GUESS_DROPPED)
_TOLD_BY_ANOTHER_STEP = {name for name, tool in BUILT_IN.items() if tool.shown_elsewhere}
_NO_REPLY = {
    pb.TURN_STATUS_MERGED: "answered together with a later message",
    pb.TURN_STATUS_PAUSED: "the AI is paused in this conversation",
    pb.TURN_STATUS_ERASED: "the contact was erased",
}


async def play_turn(
    client: Client, workspace: str, text: str, *, verbose: bool = False, **fields: Unpack[MessageFields]
) -> pb.Turn:
    """Sends a message, and shows its trail as it happens and then its outcome."""
    start, shown = time.monotonic(), []
    prompts: dict[str, str] = {}
    async for event in client.stream(workspace, text, **fields):
        if isinstance(event, pb.TrailStep):
            shown.append(event)
            _show_step(event, verbose, prompts)
        else:
            turn = event
            break
    else:
        raise Unavailable("the server ended the stream with no outcome")
    seconds = time.monotonic() - start
    # A turn that ran on another replica, or that gained steps after its commit, has some that were not streamed.
    for step in turn.trail:
        if step not in shown:
            _show_step(step, verbose, prompts)
    _show_outcome(turn, verbose)
    facts = [*await _standing(client, workspace, fields.get("contact")), _cost(turn), f"{seconds:.2f} s"]
    say((f"  {' · '.join(facts)}", "dim"))
    return turn


def _show_step(step: pb.TrailStep, verbose: bool, prompts: dict[str, str]) -> None:
    """`prompts` has each agent's last one. Of a prompt that goes on from it, only the rest is shown."""
    if text := describe(step, verbose):
        say((f"  {text}", "cyan" if step.HasField("transfer") else "dim"))
    if verbose and (prompt := step.model_call.prompt):
        rest = prompt.removeprefix(prompts.get(step.agent_path, ""))
        prompts[step.agent_path] = prompt
        for line in (rest if rest == prompt else f"(the same prompt){rest}").splitlines():
            say((f"  │ {line}".rstrip(), "dim"))


def describe(step: pb.TrailStep, verbose: bool) -> str:
    match step.WhichOneof("kind"):
        case "transfer":
            why = _WHY.get(step.transfer.reason, "{}").format(step.transfer.detail)
            return f"{step.agent} → {step.transfer.to} ({why})"
        case "tool_call" if verbose or step.tool_call.failed or step.tool_call.tool not in _TOLD_BY_ANOTHER_STEP:
            call = step.tool_call
            result = f" {'failed: ' if call.failed else '= '}{call.result}" if call.failed or verbose else ""
            return shortened(f"{step.agent} calls {call.tool}({_arguments(call)}){result}", _MAX_DETAIL_CHARS)
        case "knowledge_search":
            sources = dict.fromkeys(source.document for source in step.knowledge_search.sources)
            query = shortened(step.knowledge_search.query, 60)
            return f"{step.agent} searches “{query}”: {', '.join(sources) or 'nothing found'}"
        case "model_call" if step.model_call.error == CANCELLED:
            return f"{step.agent}: a call to {step.model_call.model} was cancelled" if verbose else ""
        case "model_call" if step.model_call.error:
            return f"{step.agent}: {step.model_call.model} failed: {shortened(step.model_call.error, 400)}"
        case "model_call" if verbose:
            tokens = f"{step.model_call.input_tokens:,} tokens in, {step.model_call.output_tokens:,} out"
            return f"{step.agent} asks {step.model_call.model}: {tokens}, {seconds_in(step.duration):.2f} s"
        case "remark" if verbose or step.remark.kind not in _ROUTINE_REMARKS:
            known = step.remark.kind in pb.RemarkKind.values()
            kind = pb.RemarkKind.Name(step.remark.kind).removeprefix("REMARK_KIND_") if known else "remark"
            parts = (step.agent, kind.lower().replace("_", " "), shortened(step.remark.detail, _MAX_DETAIL_CHARS))
            return ": ".join(filter(None, parts))
    return ""


def _arguments(call: pb.ToolCall) -> str:
    """A lone text argument reads better without its JSON."""
    with suppress(ValueError, RecursionError):
        match json.loads(call.arguments):
            case dict(arguments) if len(arguments) == 1 and isinstance(value := next(iter(arguments.values())), str):
                return value
    return call.arguments


def _show_outcome(turn: pb.Turn, verbose: bool) -> None:
    for key, value in sorted(turn.outputs.items()):
        say((f"  saved as {key}: {value if verbose else shortened(value, _MAX_OUTPUT_CHARS)}", "dim"))
    for reply in turn.replies:
        say((f"{reply.agent}: ", "bold green"), reply.text)
        for file in reply.attachments:
            say((f"  [{file.kind}] {file.file_name}", "green"))
        for number, choice in enumerate(reply.choices, 1):
            say((f"  {number}. {choice}", "green"))
    for approval in turn.approvals:
        say((f"  waits for approval: {approval.tool}({approval.arguments}), as {approval.id}", "yellow"))
    if turn.HasField("held_reply"):
        say(("  held for a person: ", "yellow"), turn.held_reply.draft.text)
        for fault in turn.held_reply.faults:
            say((f"    {fault}", "yellow"))
    elif turn.status == pb.TURN_STATUS_FAILED:
        say((f"  failed: {turn.error.message}", "red"))
    elif turn.handed_to_human:
        say(("  a person was called, and the AI is paused in this conversation", "yellow"))
    elif turn.status in _NO_REPLY:
        say((f"  no reply: {_NO_REPLY[turn.status]}", "yellow"))


async def _standing(client: Client, workspace: str, sender: str | Sender | None) -> list[str]:
    if not sender:
        return []
    address = sender if isinstance(sender, str) else sender.address
    try:
        contact = (await client.crm.GetContact(GetContactRequest(workspace=workspace, address=address))).contact
    except NotFound:
        return []
    # The first deal of each funnel is the one that routing reads.
    stages = {deal.funnel: deal.stage for deal in reversed(contact.deals)}
    named = [stage if len(stages) == 1 else f"{stage} ({funnel})" for funnel, stage in stages.items()]
    return [*(f"stage: {stage}" for stage in named), f"tags: {', '.join(contact.tags) or 'none'}"]


def _cost(turn: pb.Turn) -> str:
    models = [step.model_call.model for step in turn.trail if step.HasField("model_call")]
    if models and all(model.startswith(f"{SCRIPTED}/") for model in models):
        return count(turn.usage.model_calls, "scripted model call")
    tokens = turn.usage.input_tokens + turn.usage.output_tokens
    return f"{count(turn.usage.model_calls, 'model call')} · {count(tokens, 'token')}"
