"""The tools that end a run: a transfer, a loop's exit, a call for a person and silence."""

from functools import partial

from google.protobuf.empty_pb2 import Empty

from repasse.internal.v1.executor_pb2 import AgentTransfer, HumanCall, Outcome, RunRequest

from ...team import limits, tools
from ...team.folding import canonical
from ...team.schemas import text_mismatch_of
from ...team.templates import as_text
from ..memo import memo
from ..models.dialogue import Json, ToolSpec
from .output_filter import OutputFilter
from .tool import ResultMismatch, Tool, ToolError, spec, text, text_argument

REPLY_CHARS = 100_000

_EXIT_LOOP = spec(
    tools.EXIT_LOOP,
    "Ends the loop that you are working in. Call it only when the work needs no further round.",
    {"result": text("The finished work, whole. It takes the place of your answer.")},
)
_HAND_TO_HUMAN = spec(
    tools.HAND_TO_HUMAN,
    "Hands over to a person. No agent answers until they hand back.",
    {"reason": text("Private.")},
    {"farewell": text("Your last message to the contact.")},
)


def transfer_tool(request: RunRequest) -> Tool:
    targets = tuple([(target.name, target.task, target.brief_schema) for target in request.targets])
    return Tool(_transfer_spec(targets), partial(_transfer, request.workspace, targets))


def exit_loop_tool(request: RunRequest, output_filter: OutputFilter) -> Tool:
    return Tool(_EXIT_LOOP, partial(_exit_loop, request.workspace, output_filter, request.output_schema))


def hand_to_human_tool(output_filter: OutputFilter) -> Tool:
    return Tool(_HAND_TO_HUMAN, partial(_hand_to_human, output_filter))


_Targets = tuple[tuple[str, bool, str], ...]
"""The name of each target, whether it is a task, and the schema of its brief."""


@memo
def _transfer_spec(targets: _Targets) -> ToolSpec:
    briefs = [
        f"For {name}, it is required, as JSON text that matches this schema: {schema}"
        if schema
        else f"For {name}, it is free text."
        for name, task, schema in targets
        if task
    ]
    return spec(
        tools.TRANSFER,
        "Hands the conversation to a colleague. Text beside this call is discarded.",
        {"agent_name": text(enum=[name for name, _, _ in targets])},
        {"brief": text("\n".join(["What the colleague is asked to do.", *briefs]))} if briefs else None,
    )


async def _transfer(workspace: str, targets: _Targets, arguments: Json) -> Outcome:
    names = [name for name, _, _ in targets]
    chosen = arguments.get("agent_name")
    if chosen not in names:
        chosen = canonical(chosen[: 2 * limits.NAME], names) if isinstance(chosen, str) else None
    if chosen is None:
        raise ToolError(f"`agent_name` must be one of: {', '.join(names)}.")
    name, task, schema = targets[names.index(chosen)]
    brief = _text_or_json(arguments, "brief", required=False) if task else ""
    if task and schema and (fault := await text_mismatch_of(workspace, schema, brief)):
        raise ToolError(f"The `brief` for {name} must be JSON that matches this schema: {schema}", f"But {fault}")
    return Outcome(transfer=AgentTransfer(to=name, brief=brief))


async def _exit_loop(workspace: str, output_filter: OutputFilter, schema: str, arguments: Json) -> Outcome:
    if not (result := output_filter.apply(_text_or_json(arguments, "result", required=True))):
        raise ToolError("`result` must hold the finished work, and no reasoning.")
    if schema and (fault := await text_mismatch_of(workspace, schema, result)):
        raise ResultMismatch("`result` must be JSON that matches the schema of your answer.", f"But {fault}")
    return Outcome(loop_exit=result)


async def _hand_to_human(output_filter: OutputFilter, arguments: Json) -> Outcome:
    reason = text_argument(arguments, "reason", limits.TRAIL_TEXT)
    farewell = output_filter.apply(text_argument(arguments, "farewell", REPLY_CHARS, required=False))
    return Outcome(human=HumanCall(reason=reason, farewell=farewell))


async def _stay_silent(_: Json) -> Outcome:
    return Outcome(silent=Empty())


STAY_SILENT = Tool(
    spec(
        tools.STAY_SILENT,
        'No reply, if none is needed, as after 👍 or a closing "ok". Never if the contact asks or answers a question.',
        {},
    ),
    _stay_silent,
)


def _text_or_json(arguments: Json, name: str, *, required: bool) -> str:
    """Asked for JSON in a string, models often send the value itself."""
    value = arguments.get(name)
    return text_argument({name: "" if value is None else as_text(value)}, name, REPLY_CHARS, required=required)
