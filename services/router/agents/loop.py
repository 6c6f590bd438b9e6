"""A loop: its one child runs again and again, and each round reads the last one's result."""

from dataclasses import replace

from repasse.v1.turn_pb2 import CAUSE_KIND_ROUND, REMARK_KIND_LOOP_EXIT
from repasse.v1.workspace_pb2 import ON_ERROR_CONTINUE

from ...team.causes import cause
from .context import Context, RunChild
from .member import Member
from .results import Answer, Result, would_recur


async def run(member: Member, context: Context, run_child: RunChild) -> Result:
    (child,) = member.children()
    last: Answer | None = None
    for number in range(1, member.agent.max_iterations + 1):
        this_round = replace(
            context.after(last) if last else context,
            rounds=(*context.rounds, number),
            may_exit_loop=member.agent.allow_exit,
            exit_may_reply=context.may_reply,
        )
        may_be_last = member.agent.allow_exit or number == member.agent.max_iterations
        calls_before = context.budget.left
        as_a_part = this_round.for_a_part(may_reply=child.agent.on_error == ON_ERROR_CONTINUE)
        result = await run_child(child, this_round if may_be_last else as_a_part)
        if context.skips(child, result):
            if would_recur(result, calls_before - context.budget.left):
                break
            continue
        if not isinstance(result, Answer):
            return result
        last = result.following([last] if last else [])
        if last.exits_loop:
            context.trail.remark(member, REMARK_KIND_LOOP_EXIT, cause(CAUSE_KIND_ROUND, count=number))
        if last.interrupts:
            break
    return replace(last, exits_loop=False) if last else result
