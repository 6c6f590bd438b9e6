"""What a team remembers beyond its history: what outside tools returned, and a summary of the older messages."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from repasse.v1.turn_pb2 import ToolCall, TrailStep
from repasse.v1.workspace_pb2 import Agent, WorkspaceFile

from ...runtime.times import SECOND
from ...team import agents
from .history import HISTORY_CHARS
from .state import State

SUMMARY_JOB = "summary"
MOST_AWAITING_SUMMARY = 200
"""So many messages stay in the prompt past `history_messages`, for as long as no summary holds them."""
RECENT_TURNS = 20
_MOST_CALLS = 12
_CALLS_CHARS = 10_000
# Longer than a job's attempts take.
_ASK_AGAIN_AFTER = 900 * SECOND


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


def keeps_summary(root: Agent) -> bool:
    return root.HasField("memory") and agents.history_messages(root) > 0


def summary_of(family: Iterable[State]) -> str:
    """Conversations that were merged have one each, until the next is written."""
    return "\n\n".join(state.summary for state in family if state.summary)


def ready_for_summary(lengths: Sequence[int], root: Agent) -> int:
    """Of messages that no summary holds, how many of the oldest it is time to summarise.

    Once one has left the history, the summary takes half of the history too. So it runs ahead of what leaves.
    """
    window = agents.history_messages(root)
    if len(lengths) <= window and sum(lengths) <= HISTORY_CHARS // 2:
        return 0
    kept, room = 0, HISTORY_CHARS // 4
    while kept < min(window // 2, len(lengths)) and (room := room - lengths[-1 - kept]) >= 0:
        kept += 1
    return len(lengths) - kept


def ask_for_summary(state: State) -> bool:
    """False if a job is at it already."""
    if state.summary_asked_at and state.now - state.summary_asked_at < _ASK_AGAIN_AFTER:
        return False
    state.summary_asked_at = state.now
    return True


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
            if (call.tool in http or "__" in call.tool) and (key := call.SerializeToString()) not in found:
                if len(found) == _MOST_CALLS or (room := room - len(call.arguments) - len(call.result)) < 0:
                    return list(reversed(found.values()))
                found[key] = OutsideCall(ended_at, call)
    return list(reversed(found.values()))
