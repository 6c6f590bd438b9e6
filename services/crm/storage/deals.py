"""Reads deals, and saves their moves."""

from collections.abc import Sequence

from sqlalchemy import BigInteger, and_, bindparam, cast, func, select, true, tuple_, update

from repasse.v1.crm_pb2 import CountDealsResponse, Deal, DealMove, ListDealsResponse
from repasse.v1.workspace_pb2 import STAGE_KIND_OPEN

from ...runtime.database import NOW, Queries, Row, among, greatest, insert
from ...runtime.ids import new_id
from ...runtime.paging import LARGEST_NUMBER, cut_page, page_size, read_token
from ...runtime.times import timestamp
from ..rules.deals import Mover
from ..rules.funnels import KnownFunnel
from ..rules.names import key_of
from . import moves
from .funnels import ONE, funnel_in
from .tables import deal_counts, deals, funnels, stages

PRECEDENCE = (deals.c.kind != STAGE_KIND_OPEN, deals.c.move_time.desc(), deals.c.id.desc())
"""Among a contact's deals in a funnel, the first in this order is the one that routing reads and that moves."""

_named = select(deals, stages.c.name.label("stage_name"), funnels.c.name.label("funnel_name")).select_from(
    deals.join(stages).join(funnels)
)
_OF_CONTACTS = _named.where(among(deals.c.contact_id, "contact_ids")).order_by(*PRECEDENCE)
_CURRENT = (
    _named.where(deals.c.contact_id == bindparam("contact_id"), deals.c.funnel == bindparam("funnel"))
    .order_by(*PRECEDENCE)
    .limit(1)
)
_current = _CURRENT.subquery()
_IN_ITS_FUNNEL = ONE.add_columns(
    *_current.c["id", "contact_id", "kind", "create_time", "move_time", "stage_name"]
).outerjoin_from(funnels, _current, true())
_in_funnel = and_(deals.c.workspace == bindparam("workspace"), deals.c.funnel == bindparam("funnel"))
_IN_FUNNEL = (
    _named.where(
        _in_funnel, tuple_(deals.c.move_time, deals.c.id) < tuple_(bindparam("time", type_=BigInteger), bindparam("id"))
    )
    .order_by(deals.c.move_time.desc(), deals.c.id.desc())
    .limit(bindparam("size"))
)
_IN_STAGE = _IN_FUNNEL.where(deals.c.stage == bindparam("stage"))
_COUNT = (
    select(deal_counts.c.stage, cast(func.sum(deal_counts.c.deals), BigInteger))
    .where(deal_counts.c.workspace == bindparam("workspace"), deal_counts.c.funnel == bindparam("funnel"))
    .group_by(deal_counts.c.stage)
)

# A move's time also identifies it, so it is later than the one before, whatever the clock says.
_move_time = greatest(NOW, bindparam("earliest", type_=BigInteger))
_OPEN = insert(deals).values(create_time=NOW, move_time=_move_time).returning(deals)
_MOVE = update(deals).where(deals.c.id == bindparam("deal_id")).values(move_time=_move_time).returning(deals)
_CREATE_STAGES = (
    update(stages)
    .where(stages.c.workspace == bindparam("in_workspace"), stages.c.funnel == bindparam("in_funnel"))
    .where(among(stages.c.key, "keys"))
    .values(created=True)
)


async def mover(transaction: Queries, contact_id: str, funnel: KnownFunnel) -> Mover:
    row = await transaction.row(_CURRENT, contact_id=contact_id, funnel=funnel.key)
    return Mover(funnel, _named_deal(row) if row else Deal())


async def mover_in(transaction: Queries, contact_id: str, workspace: str, funnel: str, version: int) -> Mover | None:
    """Reads the funnel along with the deal. None if no version that was followed declares it."""
    rows = await transaction.rows(_IN_ITS_FUNNEL, contact_id=contact_id, workspace=workspace, funnel=key_of(funnel))
    if not rows:
        return None
    return Mover(funnel_in(rows, workspace, version), _named_deal(rows[0]) if rows[0]["id"] else Deal())


async def save(transaction: Queries, contact_id: str, mover: Mover) -> tuple[Deal, list[DealMove]]:
    """Gives the deal as it now is, and the moves made, which `log` must get."""
    deal, funnel, made = mover.found, mover.funnel, []
    for move in mover.moves:
        entry = {"stage": move.to.key, "kind": move.to.kind, "earliest": deal.move_time.ToMicroseconds() + 1}
        if move.opens_deal:
            place = {"contact_id": contact_id, "workspace": funnel.workspace, "funnel": funnel.key}
            row = await transaction.one(_OPEN, id=new_id("deal"), **place, **entry)
        else:
            row = await transaction.one(_MOVE, deal_id=deal.id, **entry)
        from_stage, deal = "" if move.opens_deal else deal.stage, _deal(row, funnel.name, move.to.name)
        made.append(
            DealMove(
                deal_id=deal.id,
                contact_id=contact_id,
                funnel=funnel.name,
                from_stage=from_stage,
                stage=deal.stage,
                actor=move.actor,
                move_time=deal.move_time,
            )
        )
    return deal, made


async def log(transaction: Queries, mover: Mover, made: Sequence[DealMove]) -> None:
    """Takes the workspace's lock, and so must be the transaction's last step."""
    funnel = mover.funnel
    if made:
        await moves.append(transaction, funnel.workspace, made)
    if new_stages := [move.to.key for move in mover.moves if not move.to.created]:
        await transaction.run(_CREATE_STAGES, in_workspace=funnel.workspace, in_funnel=funnel.key, keys=new_stages)


async def of_contacts(queries: Queries, contact_ids: Sequence[str]) -> list[Deal]:
    return [_named_deal(row) for row in await queries.rows(_OF_CONTACTS, contact_ids=list(contact_ids))]


async def page(queries: Queries, funnel: KnownFunnel, stage: str, token: str, size: int) -> ListDealsResponse:
    size = page_size(size)
    time, deal_id = read_token(token, (LARGEST_NUMBER, ""))
    where = {"workspace": funnel.workspace, "funnel": funnel.key, "time": time, "id": deal_id, "size": size + 1}
    if stage:
        rows = await queries.rows(_IN_STAGE, **where, stage=funnel.stage(stage).key)
    else:
        rows = await queries.rows(_IN_FUNNEL, **where)
    rows, token = cut_page(rows, size, lambda row: (row["move_time"], row["id"]))
    return ListDealsResponse(deals=map(_named_deal, rows), next_page_token=token)


async def count(queries: Queries, funnel: KnownFunnel) -> CountDealsResponse:
    counts = {row[0]: row[1] for row in await queries.rows(_COUNT, workspace=funnel.workspace, funnel=funnel.key)}
    every = (*funnel.stages, *funnel.vocabulary)
    return CountDealsResponse(deals={stage.name: counts[stage.key] for stage in every if counts.get(stage.key)})


def _named_deal(row: Row) -> Deal:
    return _deal(row, row["funnel_name"], row["stage_name"])


def _deal(row: Row, funnel: str, stage: str) -> Deal:
    return Deal(
        id=row["id"],
        funnel=funnel,
        stage=stage,
        kind=row["kind"],
        contact_id=row["contact_id"],
        create_time=timestamp(row["create_time"]),
        move_time=timestamp(row["move_time"]),
    )
