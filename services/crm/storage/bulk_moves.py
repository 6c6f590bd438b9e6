"""Moves many contacts' deals at once: those of an import, or all that stand in one stage."""

from collections.abc import Sequence

from sqlalchemy import BigInteger, Text, and_, bindparam, exists, select, true, tuple_, update

from repasse.v1.crm_pb2 import Actor, Deal
from repasse.v1.sales_pb2 import MoveStageDealsResponse
from repasse.v1.workspace_pb2 import STAGE_KIND_OPEN

from ...runtime.database import NOW, Database, Queries, Row, among, greatest
from ...runtime.database.batches import batch, batch_of, insert_batch
from ...runtime.ids import new_id
from ...runtime.times import timestamp
from ..rules.deals import Mover, StageMove, close_time_after
from . import contacts, events, moves
from .deals import create_stages, move_between
from .tables import deals, stages

_AT_ONCE = 200

_OPEN = insert_batch(
    deals, "id", "contact_id", "funnel", "stage", "kind", "create_time", "move_time", "value_cents",
    workspace=bindparam("workspace", type_=Text), imported=true(),
)  # fmt: skip
_moved = batch_of(deals, "id", "funnel", "stage", "kind", "move_time", "close_time", "value_cents")
_MOVE = (
    update(deals)
    .where(deals.c.id == _moved.c.id)
    .values({column.name: column for column in _moved.c if column.name != "id"})
)
_TIME = select(greatest(NOW, bindparam("earliest", type_=BigInteger)))

_in_stage = and_(
    deals.c.workspace == bindparam("in_workspace"),
    deals.c.funnel == bindparam("in_funnel"),
    deals.c.stage == bindparam("in_stage"),
)
_NEXT = (
    select(deals.c.move_time, deals.c.id, deals.c.contact_id)
    .where(
        _in_stage, tuple_(deals.c.move_time, deals.c.id) > tuple_(bindparam("time", type_=BigInteger), bindparam("id"))
    )
    .order_by(deals.c.move_time, deals.c.id)
    .limit(_AT_ONCE)
)
_OF_CONTACTS = select(deals).where(among(deals.c.contact_id, "ids")).order_by(deals.c.move_time.desc())
_stage = update(stages).where(
    stages.c.workspace == bindparam("in_workspace"),
    stages.c.funnel == bindparam("in_funnel"),
    stages.c.key == bindparam("in_stage"),
)
_RETIRE = _stage.where(stages.c.version == bindparam("last_version"), ~exists().where(_in_stage)).values(created=False)


async def save(transaction: Queries, workspace: str, movers: Sequence[tuple[str, Mover]]) -> None:
    """For an import. Takes each locked contact's id with a mover of one move at most. It takes the last lock."""
    if not (moving := [(contact_id, mover) for contact_id, mover in movers if mover.moves]):
        return
    now = await _time_after(transaction, max(mover.found.move_time.ToMicroseconds() for _, mover in moving))
    opened, moved, made = [], [], []
    for contact_id, mover in moving:
        (move,), funnel, found = mover.moves, mover.funnel, mover.found
        place = funnel.key, move.to.key, move.to.kind
        after = Deal(
            id=found.id, contact_id=contact_id, funnel=funnel.name, stage=move.to.name, move_time=timestamp(now)
        )
        if move.opens_deal:
            after.id, found = new_id("deal"), Deal()
            opened.append((after.id, contact_id, *place, now, now, mover.value_cents))
        else:
            closed = close_time_after(found.kind, found.close_time.ToMicroseconds() or None, move.to.kind, None)
            moved_at = found.move_time.ToMicroseconds() if move.stays else now
            moved.append((found.id, *place, moved_at, closed, mover.value_cents))
        if move.stays:
            events.updated(transaction, workspace, contact_id, "deals")
        else:
            made.append(moves.Entry(move_between(found, after, move.actor)))
    if moved:
        await transaction.run(_MOVE, batch=batch(moved))
    if opened:
        await transaction.run(_OPEN, workspace=workspace, batch=batch(opened))
    if made:
        await moves.append(transaction, workspace, made, uncounted=True)
    for key, funnel in {mover.funnel.key: mover.funnel for _, mover in moving}.items():
        await create_stages(transaction, funnel, [mover.moves[0].to for _, mover in moving if mover.funnel.key == key])


async def empty_stage(database: Database, move: StageMove, actor: Actor) -> MoveStageDealsResponse:
    """Each batch commits by itself, so no contact is held for long, and a repeat goes on from where this stopped."""
    source = {"in_workspace": move.funnel.workspace, "in_funnel": move.funnel.key, "in_stage": move.source.key}
    if move.is_rename:
        await database.run(_stage, **source, successor_funnel=move.to_funnel.key, successor=move.to.key)
    total, time, deal_id = MoveStageDealsResponse(), 0, ""
    while found := await database.rows(_NEXT, **source, time=time, id=deal_id):
        async with database.transaction() as transaction:
            counts = await _move_batch(transaction, move, actor, found)
        # Otherwise one of its contacts was merged meanwhile, and the batch is read again.
        if counts:
            total.moved, total.left = total.moved + counts[0], total.left + counts[1]
            time, deal_id, _ = found[-1]
    if move.is_dropped:
        await database.run(_RETIRE, **source, last_version=move.source.version)
    return total


async def _move_batch(
    transaction: Queries, move: StageMove, actor: Actor, found: Sequence[Row]
) -> tuple[int, int] | None:
    ids, wanted = list({row["contact_id"] for row in found}), {row["id"] for row in found}
    if len(await contacts.lock_all(transaction, ids)) < len(ids):
        return None
    rows = await transaction.rows(_OF_CONTACTS, ids=ids)
    now = await _time_after(transaction, rows[0]["move_time"])
    open_deals = {
        row["contact_id"]: row["id"]
        for row in rows
        if (row["funnel"], row["kind"]) == (move.to_funnel.key, STAGE_KIND_OPEN)
    }
    moved, made, left = [], [], 0
    for row in rows:
        if row["id"] not in wanted or (row["funnel"], row["stage"]) != (move.funnel.key, move.source.key):
            continue
        kind = move.kind_after(row["kind"])
        if kind == STAGE_KIND_OPEN and open_deals.setdefault(row["contact_id"], row["id"]) != row["id"]:
            left += 1
            continue
        # A stage's new name changes neither how long a deal has stood in it nor when it was won.
        times = row["move_time"] if move.is_rename else now, close_time_after(row["kind"], row["close_time"], kind, now)
        moved.append((row["id"], move.to_funnel.key, move.to.key, kind, *times, row["value_cents"]))
        after = Deal(id=row["id"], contact_id=row["contact_id"], funnel=move.to_funnel.name, stage=move.to.name)
        after.move_time.FromMicroseconds(now)
        made.append(moves.Entry(move_between(Deal(stage=move.source.name), after, actor)))
    if moved:
        await transaction.run(_MOVE, batch=batch(moved))
        await moves.append(transaction, move.funnel.workspace, made, uncounted=move.is_rename)
        await create_stages(transaction, move.to_funnel, [move.to])
    return len(moved), left


async def _time_after(transaction: Queries, latest: int) -> int:
    """A move's time also identifies it, so it is later than the one before, whatever the clock says."""
    return int((await transaction.one(_TIME, earliest=latest + 1))[0])
