"""Conversations' rows. Whatever changes in a conversation changes its row, or is done under the row's lock."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import cache
from operator import attrgetter

from sqlalchemy import BigInteger, bindparam, cast, delete, func, literal_column, or_, select, update

from ...runtime.database import NOW, NewRow, Queries, Row, among, insert
from ...runtime.errors import NotFound
from ...runtime.ids import new_id
from ..sandbox.clock import Clock
from ..tables import JOBS
from .state import State
from .tables import conversations

MAINTENANCE_JOB = "maintenance"
"""A workspace has one from its first conversation on. See `privacy/maintenance.py`."""

c = conversations.c
_ZERO = literal_column("0", BigInteger)
_NAMES = [field.name for field in fields(State) if field.name in c]
_SMALL = tuple(_NAMES[_NAMES.index("address") :])
# An ordinary turn changes neither of these groups, so each is saved only when it changes.
_MEMORY, _QUEUE = ("variables", "outputs"), tuple(_NAMES[_NAMES.index("queued_at") : _NAMES.index("address")])
_memory, _queue = attrgetter(*_MEMORY), attrgetter(*_QUEUE)

STATE = select(*(c[name] for name in _NAMES), NOW)
_OWN = c.workspace == bindparam("workspace")
_BY_ID = STATE.where(c.id == bindparam("id"))
_LOCK = _BY_ID.with_for_update()
_FAMILY = STATE.where(_OWN, or_(c.id == bindparam("id"), c.continued_in == bindparam("id"))).order_by(c.id)
_LOCK_FAMILY = _FAMILY.with_for_update()
_OF_CONTACTS = STATE.where(_OWN, among(c.contact_id, "contact_ids")).order_by(c.id)
_LOCK_OF_CONTACTS = _OF_CONTACTS.with_for_update()
_LOCK_OWN = select(c.id).where(_OWN, among(c.id, "ids")).order_by(c.id).with_for_update()
_CREATE = insert(conversations).on_conflict_do_nothing().returning(c.id)
_SET = update(conversations).where(c.id == bindparam("id"))
_HELD = _SET.where(c.fence == bindparam("fence"))
_LEASE = NOW + bindparam("lease", type_=BigInteger)
_RENEW = _HELD.values(lease_until=_LEASE, due_at=_LEASE).returning(c.id)
_GIVE_UP = _HELD.values(lease_until=NOW, due_at=NOW, fence=c.fence + 1, turn_claims=c.turn_claims - 1)
_ADD_COST = _SET.values(cost_micros=c.cost_micros + bindparam("more", type_=BigInteger))
_DELETE = delete(conversations).where(among(c.id, "ids"))
_ANSWERED = select(c.id, c.answered_through).where(among(c.id, "ids"), (c.pending > _ZERO) | c.turn_id.is_not(None))
_UNANSWERED = select(cast(func.coalesce(func.sum(c.pending), _ZERO), BigInteger)).where(c.pending > _ZERO)
_UNANSWERED_IN = _UNANSWERED.add_columns(c.workspace).where(among(c.workspace, "workspaces")).group_by(c.workspace)

_IN_USE = select(c.id).where(_OWN, c.contact_id.is_not(None), c.agent_id == bindparam("agent_id")).limit(1)

_PROACTIVE = ((c.pending == _ZERO) & (c.turn_id.is_(None) | c.turn_follows_up)).label("proactive")
_RANK = func.row_number().over(partition_by=(c.workspace, _PROACTIVE), order_by=c.due_at).label("rank")
_OVERDUE = c.due_at <= NOW - bindparam("grace", type_=BigInteger)
_RANKED = select(c.workspace, c.id, _PROACTIVE, _RANK).where(_OVERDUE).subquery().c
_DUE = select(*_RANKED[:3]).order_by(_RANKED.proactive, _RANKED.rank).limit(bindparam("limit"))


class _Save:
    """Writes these columns of a row in which none of them has changed. A renewed lease is no change."""

    def __init__(self, columns: tuple[str, ...]) -> None:
        written, compared = (*columns, "due_at"), [name for name in columns if name != "lease_until"]
        self._new, self._old = attrgetter("id", *written), attrgetter(*compared)
        self._names = ("own_id", *(f"new_{name}" for name in written), *(f"old_{name}" for name in compared))
        self._update = (
            update(conversations)
            .where(c.id == bindparam("own_id"))
            .where(*(c[name].is_not_distinct_from(bindparam(f"old_{name}", type_=c[name].type)) for name in compared))
            .values({name: bindparam(f"new_{name}") for name in written})
            .returning(c.id)
        )

    async def run(self, queries: Queries, read: State, state: State, rows: Sequence[NewRow]) -> bool:
        parameters = dict(zip(self._names, self._new(state) + self._old(read), strict=True))
        if state.skips:
            for name in ("new_lease_until", "new_due_at"):
                parameters[name] = parameters[name] and parameters[name] - state.own_clock.offset
        return await queries.update_and_insert(self._update, parameters, rows)


@cache
def _saving(*, memory: bool, queued: bool) -> _Save:
    return _Save(_MEMORY * memory + _QUEUE * queued + _SMALL)


def _state(row: Row) -> State:
    state = State(*row)
    if state.skips:
        ahead = state.own_clock.offset
        state.now, state.lease_until = state.now + ahead, state.lease_until and state.lease_until + ahead
    return state


def states_in(rows: Sequence[Row]) -> list[State]:
    return [_state(row) for row in rows]


async def create(
    queries: Queries,
    workspace: str,
    agent_id: str,
    channel: str,
    contact_id: str | None,
    connection: str = "",
    thread: str = "",
) -> str | None:
    """None if the contact already has this conversation."""
    await JOBS.add(queries, f"job_{MAINTENANCE_JOB}_{workspace}", workspace, MAINTENANCE_JOB)
    about = {"workspace": workspace, "agent_id": agent_id, "channel": channel, "contact_id": contact_id}
    row = await queries.row(_CREATE, id=new_id("conv"), connection=connection, thread=thread, **about)
    return None if row is None else str(row["id"])


async def get(queries: Queries, id_: str, *, lock: bool = False) -> State | None:
    row = await queries.row(_LOCK if lock else _BY_ID, id=id_)
    return None if row is None else _state(row)


async def family(queries: Queries, workspace: str, id_: str, *, lock: bool = False) -> list[State]:
    """The conversation that an id stands for, then any that were merged into it. Empty if there is none."""
    states = states_in(await queries.rows(_LOCK_FAMILY if lock else _FAMILY, workspace=workspace, id=id_))
    if states and states[0].continued_in:
        return await family(queries, workspace, states[0].continued_in, lock=lock)
    return states


async def of_contacts(queries: Queries, workspace: str, contact_ids: list[str], *, lock: bool = False) -> list[State]:
    """Oldest first."""
    statement = _LOCK_OF_CONTACTS if lock else _OF_CONTACTS
    return states_in(await queries.rows(statement, workspace=workspace, contact_ids=contact_ids))


async def lock_own(transaction: Queries, workspace: str, ids: list[str]) -> set[str]:
    """Locks those of these that are the workspace's, and says which they are."""
    return {row["id"] for row in await transaction.rows(_LOCK_OWN, workspace=workspace, ids=ids)}


async def save(queries: Queries, read: State, state: State, rows: Sequence[NewRow]) -> bool:
    """Writes `state` and adds the rows, unless the conversation is no longer as it was `read`."""
    if (queued := _queue(state) != _queue(read)) and state.clock == read.clock:
        # Other writes do not compare the queue's columns, but must be built again if those have changed.
        state.tick()
    return await _saving(memory=_memory(state) != _memory(read), queued=queued).run(queries, read, state, rows)


async def move(transaction: Queries, locked: State, connection: str, thread: str) -> None:
    """The clock moves too, so that a write that was built on the old connection is built again."""
    await transaction.run(_SET, id=locked.id, connection=connection, thread=thread, clock=locked.clock + 1)


async def set_clock(transaction: Queries, locked: State, clock: Clock) -> State:
    """What the conversation waits for keeps its time by its own clock, and so comes nearer."""
    state = replace(locked, skips=clock.skips, now=locked.real_now + clock.offset, clock=locked.clock + 1)
    await transaction.run(_SET, id=locked.id, skips=clock.skips)
    await save(transaction, locked, state, ())
    return state


async def add_cost(queries: Queries, id_: str, micros: int) -> None:
    await queries.run(_ADD_COST, id=id_, more=micros)


async def renew_lease(queries: Queries, state: State, lease: int) -> bool:
    """False if the fence has moved on."""
    return await queries.row(_RENEW, id=state.id, fence=state.fence, lease=lease) is not None


async def give_up_lease(queries: Queries, state: State) -> None:
    """Lets another replica take the turn at once. This does not count as an expired lease."""
    await queries.run(_GIVE_UP, id=state.id, fence=state.fence)


async def due(queries: Queries, grace: int, limit: int) -> Sequence[Row]:
    """The workspace and id of conversations that have been due for `grace`, and whether only a follow-up is.

    Those come last, and the workspaces take turns.
    """
    return await queries.rows(_DUE, grace=grace, limit=limit)


async def has_any(queries: Queries, workspace: str, agent_id: str) -> bool:
    return await queries.row(_IN_USE, workspace=workspace, agent_id=agent_id) is not None


async def answered_through(queries: Queries, ids: list[str]) -> dict[str, int]:
    """Of those that have anything left to answer."""
    return {row["id"]: row["answered_through"] for row in await queries.rows(_ANSWERED, ids=ids)}


async def unanswered(queries: Queries) -> int:
    return int((await queries.one(_UNANSWERED))[0])


async def unanswered_in(queries: Queries, names: list[str]) -> Counter[str]:
    return Counter({row["workspace"]: row[0] for row in await queries.rows(_UNANSWERED_IN, workspaces=names)})


async def erase(transaction: Queries, ids: list[str]) -> None:
    await transaction.run(_DELETE, ids=ids)


async def named(queries: Queries, workspace: str, conversation_id: str, *, lock: bool = False) -> list[State]:
    """The family of a conversation that a caller names, which must be a contact's."""
    states = await family(queries, workspace, conversation_id, lock=lock)
    if not states or states[0].contact_id is None:
        raise NotFound(f"no conversation has the id {conversation_id[:100]!r}", reason="CONVERSATION_NOT_FOUND")
    return states
