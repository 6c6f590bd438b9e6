"""Runs a team's rules with no service around them, for what no model API and no database has a part in."""

from repasse.internal.v1.crm_pb2 import ContactRecord
from repasse.internal.v1.executor_pb2 import Outcome
from repasse.router.agents.context import Budget, Context
from repasse.router.agents.inputs import TurnInputs
from repasse.router.agents.trail import Trail
from repasse.router.agents.walk import run_team
from repasse.v1 import turn_pb2 as pb
from repasse.v1.crm_pb2 import Deal
from repasse.v1.router_pb2 import AUTHOR_CONTACT, Message
from repasse.v1.workspace_pb2 import WorkspaceFile
from tests.router.office import FUNNEL

FAILS = Outcome(failure={"reason": pb.FAILURE_REASON_MODEL, "message": "the model refused"})


def hands_to(name):
    return Outcome(transfer={"to": name})


def called(turn):
    """The agent of each model call."""
    return [step.agent for step in turn.trail if step.HasField("model_call")]


async def walk(root, text="oi", stage="", /, *, predictor=None, workspace="office", **by_agent):
    """Gives the result as a turn. An agent's run ends as its text or `Outcome` says, and by default with "ok"."""

    async def executor(request, record):
        record(pb.TrailStep(agent=request.agent, model_call={}))
        ending = by_agent.get(request.agent, "ok")
        return Outcome(text=ending) if isinstance(ending, str) else Outcome.FromString(ending.SerializeToString())

    file, messages = WorkspaceFile(funnels=[FUNNEL]), [Message(author=AUTHOR_CONTACT, text=text)]
    inputs = TurnInputs(workspace, "turn", file, root, messages, record=ContactRecord(deal=Deal(stage=stage)))
    result = await run_team(Context(inputs, executor, trail := Trail(), Budget(100), predictor=predictor))
    if isinstance(result, pb.TurnError):
        return pb.Turn(status=pb.TURN_STATUS_FAILED, error=result, trail=trail.steps)
    reply = pb.Reply(agent=result.speaker.agent.name, text=result.text)
    return pb.Turn(status=pb.TURN_STATUS_COMPLETED, replies=[reply], trail=trail.steps)
