"""Deals, and how they move."""

from collections.abc import Sequence

from sqlalchemy import BigInteger, and_, bindparam, func, select, tuple_, update

from repasse.v1.crm_pb2 import ACTOR_KIND_ENGINE, Actor, CountDealsResponse, Deal, DealMove, ListDealsResponse
from repasse.v1.workspace_pb2 import STAGE_KIND_OPEN

from ..runtime.database import NOW, Queries, Row, among, greatest, insert
from ..runtime.ids import new_id
from ..runtime.paging import LARGEST_NUMBER, cut_page, page_size, read_token
from ..runtime.times import timestamp
from . import moves
from .funnels import StoredFunnel
from .tables import deals, funnels, stages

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
_in_funnel = and_(deals.c.workspace == bindparam("workspace"), deals.c.funnel == bindparam("funnel"))
_IN_FUNNEL = (
    _named.where(
        _in_funnel, tuple_(deals.c.move_time, deals.c.id) < tuple_(bindparam("time", type_=BigInteger), bindparam("id"))
    )
    .order_by(deals.c.move_time.desc(), deals.c.id.desc())
    .limit(bindparam("size"))
)
_IN_STAGE = _IN_FUNNEL.where(deals.c.stage == bindparam("stage"))
_COUNT = select(deals.c.stage, func.count()).where(_in_funnel).group_by(deals.c.stage)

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


class Mover:
    """Moves a locked contact's deal in one funnel. `record` must be the transaction's last step."""

    def __init__(self, transaction: Queries, contact_id: str, funnel: StoredFunnel, deal: Deal) -> None:
        self._transaction, self._contact_id, self._made = transaction, contact_id, list[DealMove]()
        self._new_stages: list[str] = []
        self.funnel = funnel
        self.deal = deal
        """Empty while the contact has none in the funnel."""

    @classmethod
    async def load(cls, transaction: Queries, contact_id: str, funnel: StoredFunnel) -> "Mover":
        row = await transaction.row(_CURRENT, contact_id=contact_id, funnel=funnel.key)
        return cls(transaction, contact_id, funnel, _named_deal(row) if row else Deal())

    def is_in(self, stage: Row) -> bool:
        return self.funnel.find(self.deal.stage) is stage and self.deal.kind == stage["kind"]

    async def open_first(self) -> None:
        if not self.deal.id:
            await self.move(self.funnel.stages[0], Actor(kind=ACTOR_KIND_ENGINE))

    async def move(self, stage: Row, actor: Actor) -> None:
        if self.is_in(stage):
            return
        before, funnel = self.deal, self.funnel
        entry = {"stage": stage["key"], "kind": stage["kind"], "earliest": before.move_time.ToMicroseconds() + 1}
        opens = not before.id or (before.kind != STAGE_KIND_OPEN and stage["kind"] == STAGE_KIND_OPEN)
        if opens:
            place = {"contact_id": self._contact_id, "workspace": funnel.workspace, "funnel": funnel.key}
            row = await self._transaction.one(_OPEN, id=new_id("deal"), **place, **entry)
        else:
            row = await self._transaction.one(_MOVE, deal_id=before.id, **entry)
        self.deal = _deal(row, funnel.name, stage["name"])
        self._made.append(
            DealMove(
                deal_id=self.deal.id,
                contact_id=self._contact_id,
                funnel=funnel.name,
                from_stage="" if opens else before.stage,
                stage=stage["name"],
                actor=actor,
                move_time=self.deal.move_time,
            )
        )
        if not stage["created"]:
            self._new_stages.append(stage["key"])

    async def record(self) -> None:
        workspace = self.funnel.workspace
        if self._made:
            await moves.append(self._transaction, workspace, self._made)
        if self._new_stages:
            await self._transaction.run(
                _CREATE_STAGES, in_workspace=workspace, in_funnel=self.funnel.key, keys=self._new_stages
            )


async def of_contacts(queries: Queries, contact_ids: Sequence[str]) -> list[Deal]:
    return [_named_deal(row) for row in await queries.rows(_OF_CONTACTS, contact_ids=list(contact_ids))]


async def page(queries: Queries, funnel: StoredFunnel, stage: str, token: str, size: int) -> ListDealsResponse:
    size = page_size(size)
    time, deal_id = read_token(token, (LARGEST_NUMBER, ""))
    where = {"workspace": funnel.workspace, "funnel": funnel.key, "time": time, "id": deal_id, "size": size + 1}
    if stage:
        rows = await queries.rows(_IN_STAGE, **where, stage=funnel.stage(stage)["key"])
    else:
        rows = await queries.rows(_IN_FUNNEL, **where)
    rows, token = cut_page(rows, size, lambda row: (row["move_time"], row["id"]))
    return ListDealsResponse(deals=map(_named_deal, rows), next_page_token=token)


async def count(queries: Queries, funnel: StoredFunnel) -> CountDealsResponse:
    counts = {row[0]: row[1] for row in await queries.rows(_COUNT, workspace=funnel.workspace, funnel=funnel.key)}
    every = (*funnel.stages, *funnel.vocabulary)
    return CountDealsResponse(deals={stage["name"]: counts[stage["key"]] for stage in every if stage["key"] in counts})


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
