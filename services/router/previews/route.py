"""`Route`: who would answer, with nothing stored."""

from repasse.internal.v1.crm_pb2 import ContactRecord
from repasse.v1.crm_pb2 import Deal
from repasse.v1.router_pb2 import AUTHOR_CONTACT, AUTHOR_UNSPECIFIED, Message, RouteRequest, RouteResponse
from repasse.v1.turn_pb2 import FAILURE_REASON_BUDGET, TurnError
from repasse.v1.workspace_pb2 import Agent, WorkspaceFile

from ...runtime.errors import InvalidArgument
from ...runtime.fields import check_text
from ...runtime.ids import new_id
from ...runtime.rpc.peers import Peers
from ...team import agents, limits
from ...team.agents import root_of
from ...team.folding import fold
from ...team.spending import CapReached
from ...team.stages import funnel_named, stage_names
from ..agents.context import Budget, Context, Executor
from ..agents.deciders import who_would_answer
from ..agents.inputs import TurnInputs
from ..agents.member import Member
from ..agents.trail import Trail
from ..learning.rules import RoutePredictor
from ..teams import check_file, current_team
from ..usage.ledger import Ledger
from ..validation import check_content, check_count, check_quote_and_source

MAX_MESSAGES = 500


async def route(
    peers: Peers, executor: Executor, ledger: Ledger, predictor: RoutePredictor, request: RouteRequest
) -> RouteResponse:
    _check_messages(request)
    if request.HasField("file"):
        await check_file(peers, request.workspace, request.file)
        file, root = request.file, root_of(request.file, request.agent_id)
    else:
        version, root = await current_team(peers.versions, request.workspace, request.agent_id)
        file = version.file
    said = list(request.messages)
    turn_starts = max((index + 1 for index, message in enumerate(said) if message.author != AUTHOR_CONTACT), default=0)
    inputs = TurnInputs(
        workspace=request.workspace,
        turn_id=new_id("route"),
        file=file,
        root=root,
        messages=said[turn_starts:],
        history=_with_paths(said[:turn_starts], root),
        record=ContactRecord(deal=Deal(stage=_stage(file, root, request.stage))),
        variables=root.variables,
    )
    trail, budget = Trail(), Budget(await ledger.max_calls(request.workspace, agents.max_model_calls(root)))
    try:
        choice = await who_would_answer(Context(inputs, executor, trail, budget, predictor=predictor))
    except CapReached as why:
        choice = TurnError(reason=FAILURE_REASON_BUDGET, message=why.message)
    if isinstance(choice, TurnError):
        return RouteResponse(error=choice, trail=trail.steps, usage=trail.usage())
    chosen = choice.child
    return RouteResponse(
        agent=chosen.agent.name, agent_path=chosen.path, reason=choice.reason, trail=trail.steps, usage=trail.usage()
    )


def _check_messages(request: RouteRequest) -> None:
    check_text("stage", request.stage, limits.NAME)
    check_count("messages", request.messages, MAX_MESSAGES)
    for index, message in enumerate(request.messages):
        if message.author == AUTHOR_UNSPECIFIED:
            raise InvalidArgument.at(f"messages[{index}].author", "is required")
        check_content(f"messages[{index}].", message.text, message.attachments)
        check_quote_and_source(f"messages[{index}].", message)
        message.ClearField("create_time")  # Only storing a message gives it one.
    if not request.messages or request.messages[-1].author != AUTHOR_CONTACT:
        raise InvalidArgument.at("messages", "must end on a message whose author is the contact")


def _stage(file: WorkspaceFile, root: Agent, written: str) -> str:
    names = stage_names(funnel_named(file, root.funnel))
    if not written.strip():
        return names[0] if names else ""
    if stage := next((name for name in names if fold(name) == fold(written)), None):
        return stage
    valid = f"use one of: {', '.join(names)}" if names else "the agent has no funnel"
    raise InvalidArgument.at("stage", f"{written!r} is not a stage; {valid}")


def _with_paths(history: list[Message], root: Agent) -> list[Message]:
    """The rules know a speaker by its path, and a request gives only its name."""
    paths: dict[str, str] = {}
    for member in Member.of_root(root).with_descendants():
        paths.setdefault(fold(member.agent.name), member.path)
    for message in history:
        message.agent_path = paths.get(fold(message.agent), "")
    return history
