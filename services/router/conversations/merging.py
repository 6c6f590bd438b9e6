"""Joins the conversations of contacts who proved to be one person."""

import json
from collections import defaultdict

from ...runtime.database import Database, Queries
from ..follow_ups import schedule
from ..queue import pausing
from ..queue import rules as queue
from . import storage as conversations
from .changes import Change
from .state import State


async def merge(database: Database, workspace: str, contact_ids: list[str]) -> None:
    async with database.transaction() as transaction:
        await _merge(transaction, await conversations.of_contacts(transaction, workspace, contact_ids, lock=True))


async def _merge(transaction: Queries, states: list[State]) -> None:
    """Of one person's conversations with one agent, channel, connection and thread, the oldest continues the rest."""
    groups: dict[tuple[str, ...], list[Change]] = defaultdict(list)
    for state in states:
        groups[state.agent_id, state.channel, state.connection, state.thread].append(Change(state))
    for first, *others in groups.values():
        oldest = first.state
        if not (joining := [change for change in others if change.state.continued_in != oldest.id]):
            continue
        for other in (change.state for change in joining):
            if other.paused and not oldest.paused:
                await pausing.pause(transaction, first, other.pause_reason)
                oldest.paused_by, oldest.pause_key_id = other.paused_by, other.pause_key_id
            oldest.variables = _with_missing(oldest.variables, other.variables)
            oldest.outputs = _with_missing(oldest.outputs, other.outputs)
            oldest.hand_over_reason = oldest.hand_over_reason or other.hand_over_reason
            oldest.absorb(other)
            schedule.move(other, oldest)
            queue.move(other, oldest)
        for change in (first, *joining):
            if oldest.paused and not change.state.paused:
                await pausing.pause(transaction, change, oldest.pause_reason)
            await change.write(transaction)


def _with_missing(own: str, others: str) -> str:
    return json.dumps({**json.loads(others or "{}"), **json.loads(own or "{}")})
