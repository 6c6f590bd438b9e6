"""Skills: the prompt names them, and the model loads the one that it needs."""

from collections.abc import Sequence

from repasse.v1.workspace_pb2 import Skill

from ...team import limits, tools
from ...team.folding import canonical
from ..models.dialogue import Json
from .tool import Tool, ToolError, spec, text, text_argument


def skill_listing(skills: Sequence[Skill]) -> str:
    lines = [f"- {skill.name}: {skill.description}" for skill in skills]
    return "\n".join(
        ["You have these skills. When one applies, call load_skill and follow it before answering.", *lines]
    )


def skill_tool(skills: Sequence[Skill]) -> Tool:
    bodies = {skill.name: skill.body for skill in skills}

    async def load(arguments: Json) -> str:
        name = canonical(text_argument(arguments, "name", limits.NAME), bodies)
        if name is None:
            raise ToolError(f"`name` must be one of: {', '.join(bodies)}.")
        return bodies[name]

    name = text(enum=list(bodies))
    return Tool(spec(tools.LOAD_SKILL, "Returns the instructions of one of your skills.", {"name": name}), load)
