"""Part of step 3. Reads what a turn knows of its conversation's past."""

from typing import NamedTuple

from repasse.v1.router_pb2 import Message
from repasse.v1.workspace_pb2 import Agent, WorkspaceFile

from ...runtime.database import Database
from ...team import agents
from ..conversations import messages
from ..conversations import storage as conversations
from ..conversations.messages import Placed
from ..conversations.state import State
from ..prompts import memory
from ..prompts.memory import Memory
from ..prompts.window import block_of
from ..summaries import rules as summary_rules
from . import storage as turns


class History(NamedTuple):
    messages: list[Message]
    memory: Memory
    family: list[State]
    """The conversations that it comes from, as they were read."""
    trails: int = 0


async def load_history(
    database: Database, state: State, file: WorkspaceFile, root: Agent, family: list[State] | None = None
) -> History:
    """A replay gives the `family` as it was."""
    if state.contact_id is None:
        return History([], Memory(), [state])
    if family is None and (state.continues_others or state.continued_in):
        # Its own row is read anew too, because a job moves the summaries between the rows.
        family = await conversations.family(database, state.workspace, state.id)
    family = family or [state]
    # Even with no history in the prompt, routing needs to know who spoke last.
    least, block, summary, unsummarised = max(agents.history_messages(root), 1), block_of(root), "", 0
    if summary_rules.keeps_summary(root):
        longest = least + max(block, summary_rules.MAX_AWAITING_SUMMARY)
        # One more than is shown tells whether any was left out.
        found = await messages.history(database, family, state.clock, least + block + 1)
        summary, unsummarised = summary_rules.summary_of(family), _unsummarised(found, family)
        if unsummarised > least or (len(family) > 1 and len(found) > least):
            found = await messages.history(database, family, state.clock, longest + 1)
            unsummarised = min(_unsummarised(found, family), longest)
        # The history's start moves when the summary does, which stands before it and breaks the cache anyway.
        limit = min(max(least, unsummarised + block), longest)
    else:
        limit = least + ((state.message_count - state.pending - least) % block if block else 0)
        found = await messages.history(database, family, state.clock, limit + 1)
    trails = (
        await turns.latest_trails(database, family, memory.RECENT_TURNS) if memory.recalls_tools(file, root) else []
    )
    calls, answers = memory.outside_calls(trails, file), memory.tool_answers(trails)
    recalled = Memory(len(found) > limit, summary, unsummarised, calls, answers)
    return History([placed.message for placed in found[-limit:]], recalled, family, len(trails))


def _unsummarised(found: list[Placed], family: list[State]) -> int:
    """How many there are from the first that no summary holds."""
    reach = {state.id: (state.summary_place, state.summary_sequence) for state in family}
    lacking = (index for index, placed in enumerate(found) if placed.position > reach[placed.conversation_id])
    return len(found) - next(lacking, len(found))
