"""Conversations' rows. Whoever changes anything in a conversation first locks its row."""

from collections.abc import Sequence
from dataclasses import fields
from operator import attrgetter

from sqlalchemy import BigInteger, Text, bindparam, cast, delete, func, literal_column, or_, select, tuple_, update

from ...runtime.database import NOW, Queries, Row, among, insert
from ...runtime.errors import NotFound
from ...runtime.ids import new_id
from ..rules.state import State
from .tables import conversations

c = conversations.c
_ZERO = literal_column("0", BigInteger)
_NAMES = [field.name for field in fields(State) if field.name != "now"]
# `variables` and `outputs` can be large and seldom change, so they are saved apart.
_SAVED = ("id", *_NAMES[_NAMES.index("address") :], "due_at")
_saved_values = attrgetter(*_SAVED)

_STATE = select(*(c[name] for name in _NAMES), NOW)
_OWN = c.workspace == bindparam("workspace")
_BY_ID = _STATE.where(c.id == bindparam("id"))
_LOCK = _BY_ID.with_for_update()
_FAMILY = _STATE.where(_OWN, or_(c.id == bindparam("id"), c.continued_in == bindparam("id"))).order_by(c.id)
_LOCK_FAMILY = _FAMILY.with_for_update()
_OF_CONTACTS = _STATE.where(_OWN, among(c.contact_id, "contact_ids")).order_by(c.id)
_LOCK_OF_CONTACTS = _OF_CONTACTS.with_for_update()
_CREATE = insert(conversations).on_conflict_do_nothing()
_SET = update(conversations).where(c.id == bindparam("id"))
_HELD = _SET.where(c.fence == bindparam("fence"))
_LEASE = NOW + bindparam("lease", type_=BigInteger)
_RENEW = _HELD.values(lease_until=_LEASE, due_at=_LEASE).returning(c.id)
_GIVE_UP = _HELD.values(lease_until=NOW, due_at=NOW, fence=c.fence + 1, turn_claims=c.turn_claims - 1)
_DELETE = delete(conversations).where(among(c.id, "ids"))
_PROGRESS = select(c.id, c.answered_through).where(among(c.id, "ids"))
_UNANSWERED = select(cast(func.coalesce(func.sum(c.pending), _ZERO), BigInteger)).where(c.pending > _ZERO)
_UNANSWERED_IN = _UNANSWERED.where(_OWN)

_RANK = func.row_number().over(partition_by=c.workspace, order_by=c.due_at).label("rank")
_RANKED = select(c.id, c.workspace, _RANK).where(c.due_at <= NOW - bindparam("grace", type_=BigInteger)).subquery()
_DUE = select(_RANKED.c.id, _RANKED.c.workspace).order_by(_RANKED.c.rank).limit(bindparam("most"))

_BEFORE = tuple_(bindparam("before", type_=BigInteger), bindparam("before_id", type_=Text))
_RECENT = (
    _STATE.where(_OWN, c.contact_id.is_not(None), c.continued_in.is_(None), tuple_(c.last_message_at, c.id) < _BEFORE)
    .order_by(c.last_message_at.desc(), c.id.desc())
    .limit(bindparam("most"))
)
_RECENT_PAUSED = _RECENT.where(c.pause_reason > _ZERO)


def _states(rows: Sequence[Row]) -> list[State]:
    return [State(*row) for row in rows]


async def create(queries: Queries, workspace: str, agent_id: str, channel: str, contact_id: str | None) -> str:
    """Does nothing if the contact already has this conversation."""
    id_ = new_id("conv")
    await queries.run(_CREATE, id=id_, workspace=workspace, agent_id=agent_id, channel=channel, contact_id=contact_id)
    return id_


async def lock(transaction: Queries, id_: str) -> State | None:
    row = await transaction.row(_LOCK, id=id_)
    return None if row is None else State(*row)


async def family(queries: Queries, workspace: str, id_: str, *, lock: bool = False) -> list[State]:
    """The conversation that an id stands for, then any that were merged into it. Empty if there is none."""
    states = _states(await queries.rows(_LOCK_FAMILY if lock else _FAMILY, workspace=workspace, id=id_))
    if states and states[0].continued_in:
        return await family(queries, workspace, states[0].continued_in, lock=lock)
    return states


async def of_contacts(queries: Queries, workspace: str, contact_ids: list[str], *, lock: bool = False) -> list[State]:
    """Oldest first."""
    statement = _LOCK_OF_CONTACTS if lock else _OF_CONTACTS
    return _states(await queries.rows(statement, workspace=workspace, contact_ids=contact_ids))


async def recent(queries: Queries, workspace: str, before: tuple[int, str], most: int, *, paused: bool) -> list[State]:
    statement = _RECENT_PAUSED if paused else _RECENT
    return _states(await queries.rows(statement, workspace=workspace, before=before[0], before_id=before[1], most=most))


async def save(transaction: Queries, state: State) -> None:
    await transaction.run(_SET, **dict(zip(_SAVED, _saved_values(state), strict=True)))


async def save_memory(transaction: Queries, state: State) -> None:
    await transaction.run(_SET, id=state.id, variables=state.variables, outputs=state.outputs)


async def renew_lease(queries: Queries, state: State, lease: int) -> bool:
    """False if the fence has moved on."""
    return await queries.row(_RENEW, id=state.id, fence=state.fence, lease=lease) is not None


async def give_up_lease(queries: Queries, state: State) -> None:
    """Lets another replica take the turn at once. This does not count as an expired lease."""
    await queries.run(_GIVE_UP, id=state.id, fence=state.fence)


async def due(queries: Queries, grace: int, most: int) -> list[tuple[str, str]]:
    """The workspace and id of conversations that have been due for `grace`, with the workspaces taking turns."""
    return [(row["workspace"], row["id"]) for row in await queries.rows(_DUE, grace=grace, most=most)]


async def progress(queries: Queries, ids: list[str]) -> dict[str, int]:
    return {row["id"]: row["answered_through"] for row in await queries.rows(_PROGRESS, ids=ids)}


async def unanswered(queries: Queries, workspace: str | None = None) -> int:
    row = await (queries.one(_UNANSWERED_IN, workspace=workspace) if workspace else queries.one(_UNANSWERED))
    return int(row[0])


async def erase(transaction: Queries, ids: list[str]) -> None:
    await transaction.run(_DELETE, ids=ids)


async def named(queries: Queries, workspace: str, conversation_id: str, *, lock: bool = False) -> list[State]:
    """The family of a conversation that a caller names, which must be a contact's."""
    states = await family(queries, workspace, conversation_id, lock=lock)
    if not states or states[0].contact_id is None:
        raise NotFound(f"no conversation has the id {conversation_id[:100]!r}", reason="CONVERSATION_NOT_FOUND")
    return states
