"""The ids of erased contacts, by which a restore leaves them erased."""

from collections.abc import Iterable

from sqlalchemy import Text, bindparam, select

from ...runtime.database import Queries
from ...runtime.database.batches import batch, insert_batch
from .tables import erasures

_KEEP = insert_batch(erasures, "contact_id", workspace=bindparam("workspace", type_=Text)).on_conflict_do_nothing()
_ALL = select(erasures.c.contact_id).where(erasures.c.workspace == bindparam("workspace"))


async def record(transaction: Queries, workspace: str, contact_ids: Iterable[str]) -> None:
    await transaction.run(_KEEP, workspace=workspace, batch=batch([id_] for id_ in contact_ids))


async def all_of(queries: Queries, workspace: str) -> set[str]:
    return {id_ for (id_,) in await queries.rows(_ALL, workspace=workspace)}
