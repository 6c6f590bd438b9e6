"""Reads deals, and saves their moves."""

from collections.abc import Sequence
from functools import cache

from sqlalchemy import (
    BigInteger,
    Boolean,
    ClauseElement,
    bindparam,
    case,
    cast,
    exists,
    func,
    select,
    true,
    tuple_,
    update,
)

from repasse.v1.crm_pb2 import Actor, CountDealsResponse, Deal, DealMove, ListDealsRequest, ListDealsResponse
from repasse.v1.workspace_pb2 import STAGE_KIND_OPEN

from ...runtime.database import NOW, Queries, Row, among, greatest, insert
from ...runtime.errors import NotFound
from ...runtime.ids import new_id
from ...runtime.paging import LARGEST_NUMBER, cut_page, page_size, read_token
from ...runtime.times import timestamp
from ..rules.deals import Move, Mover, close_time_after
from ..rules.funnels import KnownFunnel, KnownStage
from ..rules.names import key_of
from ..rules.tags import tag_key
from . import events, moves
from .field_keys import fields_in
from .funnels import ONE, funnel_in
from .tables import contact_tags, deal_counts, deals, funnels, stages

PRECEDENCE = (deals.c.kind != STAGE_KIND_OPEN, deals.c.move_time.desc(), deals.c.id.desc())
"""Among a contact's deals in a funnel, the first in this order is the one that routing reads and that moves."""

_named = select(deals, stages.c.name.label("stage_name"), funnels.c.name.label("funnel_name")).select_from(
    deals.join(stages).join(funnels)
)
_OF_CONTACTS = _named.where(among(deals.c.contact_id, "contact_ids")).order_by(*PRECEDENCE)
_BY_ID = _named.where(deals.c.id == bindparam("id"), deals.c.workspace == bindparam("workspace"))
_CURRENT = (
    _named.where(deals.c.contact_id == bindparam("contact_id"), deals.c.funnel == bindparam("funnel"))
    .order_by(*PRECEDENCE)
    .limit(1)
)
_current = _CURRENT.subquery()
_IN_ITS_FUNNEL = ONE.add_columns(
    *(column for column in _current.c if column.name not in ONE.selected_columns)
).outerjoin_from(funnels, _current, true())
_RARE_TAG = 2_000
_tagged = select(contact_tags.c.contact_id).where(
    contact_tags.c.workspace == bindparam("workspace"), contact_tags.c.tag == bindparam("tag")
)
_SOME_TAGGED = _tagged.limit(_RARE_TAG)
_COUNT_TAGGED = (
    select(deals.c.stage, func.count(), func.sum(deals.c.value_cents))
    .where(deals.c.contact_id.in_(_tagged), deals.c.funnel == bindparam("funnel"))
    .group_by(deals.c.stage)
)
_COUNT = (
    select(deal_counts.c.stage, cast(func.sum(deal_counts.c.deals), BigInteger), func.sum(deal_counts.c.value_cents))
    .where(deal_counts.c.workspace == bindparam("workspace"), deal_counts.c.funnel == bindparam("funnel"))
    .group_by(deal_counts.c.stage)
)

# A move's time also identifies it, so it is later than the one before, whatever the clock says.
_move_time = greatest(NOW, bindparam("earliest", type_=BigInteger))
_close_time = case((bindparam("closes", type_=Boolean), _move_time), else_=bindparam("closed_at", type_=BigInteger))
_OPEN = insert(deals).values(create_time=NOW, move_time=_move_time, close_time=_close_time).returning(deals)
SET = update(deals).where(deals.c.id == bindparam("deal_id")).returning(deals)
_MOVE = SET.values(move_time=_move_time, close_time=_close_time)
_CREATE_STAGES = (
    update(stages)
    .where(stages.c.workspace == bindparam("in_workspace"), stages.c.funnel == bindparam("in_funnel"))
    .where(among(stages.c.key, "keys"))
    .values(created=True)
)


async def find(queries: Queries, workspace: str, deal_id: str) -> Deal:
    if (row := await queries.row(_BY_ID, workspace=workspace, id=deal_id)) is None:
        raise not_found()
    return _named_deal(row)


def not_found() -> NotFound:
    return NotFound("no deal has that deal_id, in this workspace and as the request names it", reason="DEAL_NOT_FOUND")


async def mover(transaction: Queries, contact_id: str, funnel: KnownFunnel) -> Mover:
    row = await transaction.row(_CURRENT, contact_id=contact_id, funnel=funnel.key)
    return Mover(funnel, _named_deal(row) if row else Deal())


async def mover_in(transaction: Queries, contact_id: str, workspace: str, funnel: str, version: int) -> Mover | None:
    """Reads the funnel along with the deal. None if no version that was followed declares it."""
    rows = await transaction.rows(_IN_ITS_FUNNEL, contact_id=contact_id, workspace=workspace, funnel=key_of(funnel))
    if not rows:
        return None
    return Mover(funnel_in(rows, workspace, version), _named_deal(rows[0]) if rows[0]["id"] else Deal())


async def save(transaction: Queries, contact_id: str, mover: Mover) -> tuple[Deal, list[moves.Entry]]:
    """Gives the deal as it now is, and the moves made, which `log` must get."""
    deal, funnel, made = mover.found, mover.funnel, []
    for move in mover.moves:
        before = Deal() if move.opens_deal else deal
        value = {} if move.value_cents is None else {"value_cents": move.value_cents}
        if move.stays:
            keeps = move.keeps_reminders or deal.keeps_reminders
            row = await transaction.one(SET, deal_id=deal.id, keeps_reminders=keeps, **value)
            events.updated(transaction, funnel.workspace, contact_id, "deals")
        elif move.opens_deal:
            place = {"contact_id": contact_id, "workspace": funnel.workspace, "funnel": funnel.key}
            row = await transaction.one(_OPEN, id=new_id("deal"), **place, **_entry(before, move, deal), **value)
        else:
            row = await transaction.one(_MOVE, deal_id=deal.id, **_entry(before, move, deal), **value)
        deal = deal_in(row, funnel.name, move.to.name)
        if not move.stays:
            made.append(moves.Entry(move_between(before, deal, move.actor), _replaced(before, deal)))
    return deal, made


def move_between(before: Deal, after: Deal, actor: Actor) -> DealMove:
    return DealMove(
        deal_id=after.id,
        contact_id=after.contact_id,
        funnel=after.funnel,
        from_stage=before.stage,
        stage=after.stage,
        actor=actor,
        move_time=after.move_time,
    )


def _entry(before: Deal, move: Move, latest: Deal) -> dict[str, object]:
    return {
        "stage": move.to.key,
        "kind": move.to.kind,
        "keeps_reminders": move.keeps_reminders or (before.keeps_reminders and before.kind == move.to.kind),
        "earliest": latest.move_time.ToMicroseconds() + 1,
        "closes": move.to.kind not in (STAGE_KIND_OPEN, before.kind),
        "closed_at": close_time_after(before.kind, before.close_time.ToMicroseconds() or None, move.to.kind, None),
    }


def _replaced(before: Deal, after: Deal) -> dict[str, object]:
    if not before.id:
        return {}
    columns: dict[str, object] = {
        "stage": key_of(before.stage),
        "kind": before.kind,
        "move_time": before.move_time.ToMicroseconds(),
        "close_time": before.close_time.ToMicroseconds() or None,
        "keeps_reminders": before.keeps_reminders,
    }
    return columns | ({"value_cents": before.value_cents} if before.value_cents != after.value_cents else {})


async def log(transaction: Queries, mover: Mover, made: Sequence[moves.Entry]) -> None:
    """Takes the workspace's lock, and so must be the transaction's last step."""
    if made:
        await moves.append(transaction, mover.funnel.workspace, made)
    await create_stages(transaction, mover.funnel, [move.to for move in mover.moves])


async def create_stages(transaction: Queries, funnel: KnownFunnel, entered: Sequence[KnownStage]) -> None:
    """A name of the vocabulary becomes a stage with its first deal."""
    if new_stages := list({stage.key for stage in entered if not stage.created}):
        await transaction.run(_CREATE_STAGES, in_workspace=funnel.workspace, in_funnel=funnel.key, keys=new_stages)


async def of_contacts(queries: Queries, contact_ids: Sequence[str]) -> list[Deal]:
    return [_named_deal(row) for row in await queries.rows(_OF_CONTACTS, contact_ids=list(contact_ids))]


async def page(queries: Queries, funnel: KnownFunnel, request: ListDealsRequest) -> ListDealsResponse:
    """A rare tag's deals are found from its contacts, and a common one's by walking the funnel."""
    size = page_size(request.page_size)
    time, deal_id = read_token(request.page_token, (LARGEST_NUMBER, ""))
    filters: dict[str, object] = {"workspace": funnel.workspace}
    if request.tag:
        filters["tag"] = tag_key(request.tag)
        if len(tagged := await queries.rows(_SOME_TAGGED, **filters)) < _RARE_TAG:
            filters = {"contact_ids": [row[0] for row in tagged]}
    if request.stage:
        filters["stage"] = funnel.stage(request.stage).key
    statement = _page_statement(frozenset(filters))
    rows = await queries.rows(statement, funnel=funnel.key, time=time, id=deal_id, size=size + 1, **filters)
    rows, token = cut_page(rows, size, lambda row: (row["move_time"], row["id"]))
    return ListDealsResponse(deals=map(_named_deal, rows), next_page_token=token)


async def count(queries: Queries, funnel: KnownFunnel, tag: str = "") -> CountDealsResponse:
    where = {"workspace": funnel.workspace, "funnel": funnel.key}
    rows = await (queries.rows(_COUNT_TAGGED, **where, tag=tag_key(tag)) if tag else queries.rows(_COUNT, **where))
    names = {stage.key: stage.name for stage in (*funnel.stages, *funnel.vocabulary)}
    return CountDealsResponse(
        deals={names[key]: count for key, count, _ in rows if count and key in names},
        value_cents={names[key]: int(cents) for key, _, cents in rows if cents and key in names},
    )


@cache
def _page_statement(filters: frozenset[str]) -> ClauseElement:
    conditions = {
        "workspace": deals.c.workspace == bindparam("workspace"),
        "stage": deals.c.stage == bindparam("stage"),
        "tag": exists().where(contact_tags.c.contact_id == deals.c.contact_id, contact_tags.c.tag == bindparam("tag")),
        "contact_ids": among(deals.c.contact_id, "contact_ids"),
    }
    before = tuple_(deals.c.move_time, deals.c.id) < tuple_(bindparam("time", type_=BigInteger), bindparam("id"))
    return (
        _named.where(deals.c.funnel == bindparam("funnel"), before, *(conditions[name] for name in sorted(filters)))
        .order_by(deals.c.move_time.desc(), deals.c.id.desc())
        .limit(bindparam("size"))
    )


def _named_deal(row: Row) -> Deal:
    return deal_in(row, row["funnel_name"], row["stage_name"])


def deal_in(row: Row, funnel: str, stage: str, prefix: str = "") -> Deal:
    """`prefix` is that of the deal's columns in the row."""
    return Deal(
        id=row[prefix + "id"],
        funnel=funnel,
        stage=stage,
        kind=row[prefix + "kind"],
        contact_id=row[prefix + "contact_id"],
        create_time=timestamp(row[prefix + "create_time"]),
        move_time=timestamp(row[prefix + "move_time"]),
        close_time=timestamp(closed) if (closed := row[prefix + "close_time"]) else None,
        value_cents=row[prefix + "value_cents"],
        fields=fields_in(fields) if (fields := row[prefix + "fields"]) else None,
        keeps_reminders=bool(row[prefix + "keeps_reminders"]),
    )
