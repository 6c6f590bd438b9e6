"""A sequential workflow: its children run in order, and each reads the results of those before it."""

from repasse.v1.workspace_pb2 import ON_ERROR_CONTINUE

from .context import Context, RunChild
from .member import Member
from .results import Answer, Result


async def run(member: Member, context: Context, run_child: RunChild) -> Result:
    answers: list[Answer] = []
    children = member.children()
    for number, child in enumerate(children, 1):
        rest_may_fail = all(later.agent.on_error == ON_ERROR_CONTINUE for later in children[number:])
        result = await run_child(
            child, context if child is children[-1] else context.for_a_part(may_reply=rest_may_fail)
        )
        if context.skips(child, result):
            continue
        if not isinstance(result, Answer):
            return result
        answers.append(result)
        if result.interrupts:
            break
        context = context.after(result)
    return answers[-1].following(answers[:-1]) if answers else result
