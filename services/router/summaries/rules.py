"""When a conversation's summary is renewed, and which messages it takes."""

from collections.abc import Iterable, Sequence

from repasse.v1 import turn_pb2 as pb
from repasse.v1.workspace_pb2 import Agent

from ...runtime.times import SECOND
from ...team import agents
from ..agents.inputs import TurnInputs
from ..conversations.state import State
from ..prompts.history import HISTORY_CHARS, readable

SUMMARY_JOB = "summary"
MAX_AWAITING_SUMMARY = 200
"""So many messages stay in the prompt past `history_messages`, for as long as no summary holds them."""
# Longer than a job's attempts take.
_ASK_AGAIN_AFTER = 900 * SECOND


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


def wants_summary(inputs: TurnInputs, turn: pb.Turn) -> bool:
    if inputs.record is None or not keeps_summary(inputs.root):
        return False
    said = [*inputs.history[len(inputs.history) - inputs.memory.unsummarised :], *inputs.messages]
    lengths = [*(len(readable(message)) for message in said), *(len(reply.text) for reply in turn.replies)]
    return ready_for_summary(lengths, inputs.root) > 0
