"""The log of a workspace's deal moves.

A transaction numbers its moves under the workspace's lock, which it takes last and holds until it commits. So moves
become visible in the order of their positions, and a cursor misses none. A sequence would not do: a smaller number
could commit after a reader had passed it.
"""

import json
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import Boolean, LargeBinary, Text, bindparam, select

from repasse.v1.crm_pb2 import Actor, DealMove, ListDealMovesResponse

from ...runtime.database import Queries, insert
from ...runtime.database.batches import batch, insert_batch
from ...runtime.errors import InvalidArgument
from ...runtime.paging import page_size, read_token, write_token
from ...runtime.times import timestamp
from . import events
from .tables import moves, workspaces

_workspace = insert(workspaces)
_ADVANCE = _workspace.on_conflict_do_update(
    index_elements=["workspace"], set_={"last_position": workspaces.c.last_position + _workspace.excluded.last_position}
).returning(workspaces.c.last_position)
_INSERT = insert_batch(
    moves, "position", "contact_id", "deal_id", "funnel", "from_stage", "stage", "move_time", "is_undo", "replaced",
    workspace=bindparam("workspace", type_=Text),
    actor=bindparam("actor", type_=LargeBinary),
    uncounted=bindparam("uncounted", type_=Boolean),
)  # fmt: skip
_after = select(moves).where(moves.c.position > bindparam("after")).order_by(moves.c.position).limit(bindparam("size"))
_OF_WORKSPACE = _after.where(moves.c.workspace == bindparam("owner"))
_OF_CONTACT = _after.where(moves.c.contact_id == bindparam("owner"))


class Entry(NamedTuple):
    move: DealMove
    replaced: Mapping[str, object] | None = None
    """The deal's columns that it changed, with what they held: none if it opened the deal. None forbids an undo."""


async def lock_workspace(transaction: Queries, workspace: str) -> None:
    await transaction.run(_ADVANCE, workspace=workspace, last_position=0)


async def append(transaction: Queries, workspace: str, made: Sequence[Entry], *, uncounted: bool = False) -> None:
    last = (await transaction.one(_ADVANCE, workspace=workspace, last_position=len(made)))[0]
    for entry in made:
        events.moved(transaction, workspace, entry.move)
    # A batch cannot hold bytes, and its moves nearly always have one actor.
    for actor, own in groupby(enumerate(made, last - len(made) + 1), lambda one: one[1].move.actor.SerializeToString()):
        rows = batch(
            (
                *(position, move.contact_id, move.deal_id, move.funnel, move.from_stage, move.stage),
                *(move.move_time.ToMicroseconds(), move.is_undo, None if replaced is None else json.dumps(replaced)),
            )
            for position, (move, replaced) in own
        )
        await transaction.run(_INSERT, workspace=workspace, actor=actor, uncounted=uncounted, batch=rows)


async def page(queries: Queries, workspace: str, contact_id: str, cursor: str, size: int) -> ListDealMovesResponse:
    """`contact_id` is empty, or the current id of one of the workspace's contacts."""
    origin, after = read_token(cursor, (workspace, 0), "cursor")
    if origin != workspace:
        raise InvalidArgument.at("cursor", "came from another workspace; leave it empty to start again")
    statement = _OF_CONTACT if contact_id else _OF_WORKSPACE
    found = [
        DealMove(
            deal_id=row["deal_id"],
            contact_id=row["contact_id"],
            funnel=row["funnel"],
            from_stage=row["from_stage"],
            stage=row["stage"],
            actor=Actor.FromString(row["actor"]),
            move_time=timestamp(row["move_time"]),
            cursor=write_token((workspace, row["position"])),
            undone=bool(row["undone"]),
            is_undo=bool(row["is_undo"]),
        )
        for row in await queries.rows(statement, owner=contact_id or workspace, after=after, size=page_size(size))
    ]
    return ListDealMovesResponse(moves=found, cursor=found[-1].cursor if found else write_token((workspace, after)))
