"""Takes a deal's last move back. The log keeps both that move and the one that undoes it, and reports count neither."""

import json

from sqlalchemy import bindparam, delete, select, update

from repasse.v1 import crm_pb2 as pb
from repasse.v1.workspace_pb2 import STAGE_KIND_LOST

from ...runtime.database import NOW, Database, Queries, Row
from ...runtime.errors import FailedPrecondition
from ..rules.deals import Mover, check_reopening
from ..rules.funnels import KnownFunnel
from ..rules.names import key_of
from . import contacts, deals, moves, tables
from .contacts import Who
from .receipts import Receipt

m = tables.moves.c
_LAST_THAT_STANDS = (
    select(m.position, m.replaced, NOW.label("now"))
    .where(m.deal_id == bindparam("deal"), ~m.undone, ~m.is_undo)
    .order_by(m.position.desc())
    .limit(1)
)
_MARK = (
    update(tables.moves)
    .where(m.workspace == bindparam("owner"), m.position == bindparam("at"))
    .values(undone=True, uncounted=True)
)
_DELETE = delete(tables.deals).where(tables.deals.c.id == bindparam("id"))


async def undo_move(
    database: Database, request: pb.UndoDealMoveRequest, deal: pb.Deal, funnel: KnownFunnel, actor: pb.Actor
) -> pb.UndoDealMoveResponse:
    workspace, receipt = request.workspace, receipt_of(request)
    async with database.transaction() as transaction:
        contact_id = (await contacts.lock(transaction, Who.by_id(workspace, deal.contact_id)))["id"]
        if repeated := await receipt.find(transaction, contact_id, pb.UndoDealMoveResponse):
            return repeated
        deal = await deals.find(transaction, workspace, deal.id)
        Mover(funnel, deal).expect(request.from_stage)
        last = await transaction.row(_LAST_THAT_STANDS, deal=deal.id)
        if last is None or last["replaced"] is None or key_of(deal.funnel) != funnel.key:
            raise _refusal("its last move was an import's, a whole stage's, or an earlier release's; move it instead")
        if deal.kind == STAGE_KIND_LOST and not deal.HasField("close_time"):
            raise _refusal("a merge or an import closed the deal; move it instead")
        response = pb.UndoDealMoveResponse(deal=await _restore(transaction, deal, funnel, last))
        await transaction.run(_MARK, owner=workspace, at=last["position"])
        await receipt.keep(transaction, contact_id, response)
        back = deals.move_between(deal, deal, actor)
        back.stage, back.is_undo = response.deal.stage, True
        back.move_time.FromMicroseconds(last["now"])
        await moves.append(transaction, workspace, [moves.Entry(back)], uncounted=True)
        # The stage may have been dropped and emptied meanwhile.
        await deals.create_stages(transaction, funnel, [one for one in funnel.retired if one.name == back.stage])
        return response


def receipt_of(request: pb.UndoDealMoveRequest) -> Receipt:
    return Receipt.of_request(request.workspace, request.request_id, "undo", request.deal_id)


async def _restore(transaction: Queries, deal: pb.Deal, funnel: KnownFunnel, last: Row) -> pb.Deal | None:
    if not (columns := json.loads(last["replaced"])):
        if deal.fields:
            raise _refusal("that would delete the deal, with the fields that it has collected; close it instead")
        await transaction.run(_DELETE, id=deal.id)
        return None
    check_reopening(deal, columns["kind"], (await deals.mover(transaction, deal.contact_id, funnel)).found)
    await transaction.run(deals.SET, deal_id=deal.id, **columns)
    return await deals.find(transaction, funnel.workspace, deal.id)


def _refusal(why: str) -> FailedPrecondition:
    return FailedPrecondition(f"the move cannot be undone: {why}", reason="CANNOT_UNDO")
