"""A parallel workflow: its children run at once, blind to each other."""

import asyncio
import json
from contextlib import suppress

from ...team.agents import calls_to_finish, is_llm, subtree
from ...team.schemas import parse_json
from .context import Context, RunChild
from .member import Member
from .results import Answer, Result


async def run(member: Member, context: Context, run_child: RunChild) -> Result:
    children = member.children()
    branches = {
        asyncio.ensure_future(run_child(child, context.for_a_part(may_reply=True).limited_to(calls))): child
        for child, calls in zip(children, _shares(children, context.budget.left), strict=True)
    }
    try:
        running = set(branches)
        while running:
            finished, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            for branch in finished:
                result = branch.result()
                if not isinstance(result, Answer) and not context.skips(branches[branch], result):
                    return result
    finally:
        for branch in branches:
            branch.cancel()
        await asyncio.gather(*branches, return_exceptions=True)
    results = {child.agent.name: branch.result() for branch, child in branches.items()}
    answers = {name: answer for name, answer in results.items() if isinstance(answer, Answer)}
    return _joined(member, answers) if answers else result


def _shares(children: list[Member], calls: int) -> list[int]:
    """Together the branches cannot overspend. Each gets what it needs, and the rest goes evenly to their LLM agents."""
    needs = [calls_to_finish(child.agent) for child in children]
    if (spare := calls - sum(needs)) < 0:
        return [calls * need // sum(needs) for need in needs]
    sizes = [sum(map(is_llm, subtree(child.agent))) for child in children]
    return [need + spare * size // sum(sizes) for need, size in zip(needs, sizes, strict=True)]


def _joined(member: Member, answers: dict[str, Answer]) -> Answer:
    if calling := next((answer for answer in answers.values() if answer.human), None):
        return Answer(calling.text, calling.speaker, human=calling.human, faults=calling.faults).following(
            answers.values()
        )
    if not (speaking := {name: answer for name, answer in answers.items() if answer.text}):
        return Answer("", member, silent=True).following(answers.values())
    if member.agent.output_schema:
        members = (f"{_quoted(name)}: {_as_json(answer.text)}" for name, answer in speaking.items())
        text = "{" + ", ".join(members) + "}"
    else:
        text = "\n\n".join(f"{name}:\n{answer.text}" for name, answer in speaking.items())
    exits_loop = any(answer.exits_loop for answer in answers.values())
    faults = tuple(fault for answer in speaking.values() for fault in answer.faults)
    parts = tuple(part for answer in speaking.values() for part in answer.parts or [answer.text])
    return Answer(text, member, exits_loop=exits_loop, parts=parts, faults=faults).following(answers.values())


def _as_json(text: str) -> str:
    """JSON goes in as it was written, which keeps its numbers and its escapes."""
    with suppress(ValueError):
        parse_json(text)
        return text
    return _quoted(text)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
