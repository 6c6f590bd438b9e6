"""An LLM agent that may speak: it answers by itself, or one of its children does."""

from repasse.internal.v1.executor_pb2 import Outcome
from repasse.v1 import turn_pb2 as pb
from repasse.v1.workspace_pb2 import AGENT_MODE_TASK

from .attempt import Attempt
from .choices import Choice, by_stage
from .context import Context, RunChild
from .place import Place
from .results import Answer, Held, Result, failure


async def run(place: Place, context: Context, run_child: RunChild) -> Result:
    attempt = Attempt(place)
    earlier: list[Answer] = []
    choice = by_stage(place, context.scene)
    while True:
        if choice is None:
            outcome = await attempt.ask(context)
            if not outcome.HasField("transfer"):
                result = _own_result(place, context, outcome)
                break
            earlier.append(Answer("", place, changes=tuple(outcome.changes)))
            choice = Choice(place.child(outcome.transfer.to), pb.TRANSFER_REASON_MODEL, brief=outcome.transfer.brief)
        context.trail.transfer(place, choice.child, choice.reason, choice.detail)
        is_task = choice.child.agent.mode == AGENT_MODE_TASK
        result = await run_child(choice.child, context.for_a_part().briefed(choice.brief) if is_task else context)
        if not is_task or not isinstance(result, Answer) or result.interrupts:
            break
        context.trail.remark(choice.child, pb.REMARK_KIND_TASK_RETURN)
        earlier.append(result)
        context, choice = context.after(result), None
    return result.following(earlier) if isinstance(result, Answer) else result


def _own_result(place: Place, context: Context, outcome: Outcome) -> Result:
    changes = tuple(outcome.changes)
    match outcome.WhichOneof("kind"):
        case "text":
            return Answer(outcome.text, place, changes=changes)
        case "human":
            return Answer(outcome.human.farewell, place, changes=changes, human=outcome.human)
        case "loop_exit":
            # A reviewer with nothing to add lets the work that it was handed stand.
            if text := outcome.loop_exit.strip() or context.handed:
                return Answer(text, place, changes=changes, exits_loop=True)
            return failure(place, pb.FAILURE_REASON_MODEL, "the model left the loop with no result")
        case "held":
            return Held()
        case _:
            return outcome.failure
