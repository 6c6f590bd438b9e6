"""What a team remembers beyond its history: what outside tools returned, and a summary of the older messages."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from repasse.internal.v1.executor_pb2 import ToolAnswer
from repasse.v1.turn_pb2 import ToolCall, TrailStep
from repasse.v1.workspace_pb2 import Agent, WorkspaceFile

from ...team import agents
from ...team.tools import AWAITS_APPROVAL, BUILT_IN

RECENT_TURNS = 20
_MAX_CALLS = 12
_CALLS_CHARS = 10_000
_ANSWERS_CHARS = 200_000


class OutsideCall(NamedTuple):
    ended_at: int
    call: ToolCall


@dataclass(frozen=True)
class Memory:
    left_out: bool = False
    """Whether there are messages before the history."""
    summary: str = ""
    unsummarised: int = 0
    """With a root's `memory`, how many of the history's last messages the summary may lack."""
    calls: Sequence[OutsideCall] = ()
    answers: Sequence[ToolAnswer] = ()
    """What tools answered, newest first, as sources of facts."""


def recalls_tools(file: WorkspaceFile, root: Agent) -> bool:
    if not (file.tools or file.mcp_servers) or not agents.history_messages(root):
        return False
    return any(agent.tools or agent.mcp_servers for agent in agents.subtree(root))


def outside_calls(trails: Iterable[tuple[int, Sequence[TrailStep]]], file: WorkspaceFile) -> list[OutsideCall]:
    """The latest, oldest first, from trails that come newest first. A call with the same result shows once."""
    http, room = {tool.name for tool in file.tools}, _CALLS_CHARS
    found: dict[bytes, OutsideCall] = {}
    for ended_at, steps in trails:
        for call in (step.tool_call for step in reversed(steps) if step.HasField("tool_call")):
            # An MCP tool is named SERVER__TOOL, and no built-in tool is.
            is_outside = call.tool in http or "__" in call.tool
            # An approval is told as it stands now, if its turn was committed at all.
            if is_outside and call.result != AWAITS_APPROVAL and (key := call.SerializeToString()) not in found:
                if len(found) == _MAX_CALLS or (room := room - len(call.arguments) - len(call.result)) < 0:
                    return list(reversed(found.values()))
                found[key] = OutsideCall(ended_at, call)
    return list(reversed(found.values()))


def tool_answers(trails: Iterable[tuple[int, Sequence[TrailStep]]]) -> list[ToolAnswer]:
    answers, room = [], _ANSWERS_CHARS
    for call in (step.tool_call for _, steps in trails for step in reversed(steps) if step.HasField("tool_call")):
        if call.tool not in BUILT_IN or BUILT_IN[call.tool].gives_facts:
            if (room := room - len(text := f"{call.result}\n{call.facts}")) < 0:
                break
            answers.append(ToolAnswer(text=text, arguments=call.arguments if call.failed else "", failed=call.failed))
    return answers
