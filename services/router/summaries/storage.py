"""Stores a conversation's summary, and how far into its messages it reaches."""

from collections.abc import Sequence

from sqlalchemy import bindparam, update

from ...runtime.database import Database, Queries
from ..conversations import storage as conversations
from ..conversations import tables as conversation_tables
from ..conversations.messages import Placed
from ..conversations.state import State

c = conversation_tables.conversations.c
_SET = update(conversation_tables.conversations).where(c.id == bindparam("id"))


async def save(database: Database, family: list[State], summary: str, held: Sequence[Placed]) -> bool:
    """Replaces the family's summaries. False, with nothing stored, if it was erased, merged or summarised since."""
    head, reach = family[0], {placed.conversation_id: placed.position for placed in held}
    async with database.transaction() as transaction:
        locked = await conversations.family(transaction, head.workspace, head.id, lock=True)
        if _positions(locked) != _positions(family):
            return False
        for state in locked:
            place, sequence = reach.get(state.id, (state.summary_place, state.summary_sequence))
            await transaction.run(
                _SET,
                id=state.id,
                summary=summary if state.id == head.id else None,
                summary_place=place,
                summary_sequence=sequence,
                summary_asked_at=state.now,
            )
    return True


async def clear(transaction: Queries, conversation_id: str) -> None:
    await transaction.run(_SET, id=conversation_id, summary=None)


async def note_up_to_date(queries: Queries, family: list[State]) -> None:
    for state in family:
        await queries.run(_SET, id=state.id, summary_asked_at=None)


def _positions(family: list[State]) -> list[tuple[str, int, int]]:
    return [(state.id, state.summary_place, state.summary_sequence) for state in family]
