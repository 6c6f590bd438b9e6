"""An LLM agent that may speak: it answers by itself, or one of its children does."""

from dataclasses import replace
from functools import partial

from repasse.internal.v1.executor_pb2 import Outcome
from repasse.v1 import turn_pb2 as pb
from repasse.v1.workspace_pb2 import AGENT_MODE_TASK

from ...team import agents
from .attempt import Attempt
from .context import Context, RunChild
from .deciders import Choice, by_speaking_model, decide, noted
from .member import Member
from .results import Answer, NeedsRealRun, Result, answer_of, failure


async def run(member: Member, context: Context, run_child: RunChild) -> Result:
    ask_model = partial(by_speaking_model, Attempt(member))
    earlier: list[Answer] = []
    choice = await decide(member, context, ask_model)
    while isinstance(choice, Choice):
        earlier += filter(None, [choice.before])
        context = context.with_saved_fields(choice.before)
        is_task = choice.child.agent.mode == AGENT_MODE_TASK
        result = await run_child(choice.child, context.for_a_part().briefed(choice.brief) if is_task else context)
        if not is_task or not isinstance(result, Answer) or result.interrupts:
            break
        context.trail.remark(choice.child, pb.REMARK_KIND_TASK_RETURN)
        earlier.append(result)
        # A task's result is for the model to use, so no rule decides again.
        context = context.after(result)
        choice = noted(await ask_model(member, context), member, context)
    else:
        result = _own_result(member, context, choice)
    return result.following(earlier) if isinstance(result, Answer) else result


def _own_result(member: Member, context: Context, outcome: Outcome) -> Result:
    match outcome.WhichOneof("kind"):
        case "text":
            if outcome.text or (outcome.files and not outcome.choices):
                return answer_of(member, outcome, outcome.text)
            return failure(member, pb.FAILURE_REASON_MODEL, "the model wrote nothing but its prompt's marks")
        case "human":
            farewell = outcome.human.farewell
            if not farewell.strip() and context.inputs.messages:
                farewell = agents.FAREWELL
            return replace(answer_of(member, outcome, farewell), human=outcome.human)
        case "silent":
            return replace(answer_of(member, outcome), silent=True)
        case "loop_exit":
            # A reviewer with nothing to add lets the work that it was handed stand.
            if result := outcome.loop_exit.strip() or context.handed:
                return replace(answer_of(member, outcome, result), exits_loop=True)
            return failure(member, pb.FAILURE_REASON_MODEL, "the model left the loop with no result")
        case "needs_real_run":
            return NeedsRealRun()
        case _:
            return outcome.failure
