"""A sequential workflow: its children run in order, and each reads the results of those before it."""

from .context import Context, RunChild
from .member import Member
from .results import Answer, Result


async def run(member: Member, context: Context, run_child: RunChild) -> Result:
    answers: list[Answer] = []
    children = member.children()
    for child in children:
        result = await run_child(child, context if child is children[-1] else context.for_a_part())
        if context.skips(child, result):
            continue
        if not isinstance(result, Answer):
            return result
        answers.append(result)
        if result.interrupts:
            break
        context = context.after(result)
    return answers[-1].following(answers[:-1]) if answers else result
