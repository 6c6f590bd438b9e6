"""Notes on a contact."""

from sqlalchemy import BigInteger, bindparam, select, tuple_

from repasse.v1.crm_pb2 import Actor, ListNotesResponse, Note

from ...runtime.database import NOW, Queries, Row, insert
from ...runtime.ids import new_id
from ...runtime.paging import cut_page, page_size, read_token
from ...runtime.times import timestamp
from .tables import notes

_ADD = insert(notes).values(create_time=NOW).returning(notes)
_PAGE = (
    select(notes)
    .where(notes.c.contact_id == bindparam("contact_id"))
    .where(tuple_(notes.c.create_time, notes.c.id) > tuple_(bindparam("time", type_=BigInteger), bindparam("id")))
    .order_by(notes.c.create_time, notes.c.id)
    .limit(bindparam("size"))
)


async def add(transaction: Queries, contact_id: str, text: str, actor: Actor) -> Note:
    author = actor.SerializeToString()
    return _note(await transaction.one(_ADD, id=new_id("note"), contact_id=contact_id, text=text, actor=author))


async def page(queries: Queries, contact_id: str, token: str, size: int) -> ListNotesResponse:
    size = page_size(size)
    time, note_id = read_token(token, (0, ""))
    rows = await queries.rows(_PAGE, contact_id=contact_id, time=time, id=note_id, size=size + 1)
    rows, token = cut_page(rows, size, lambda row: (row["create_time"], row["id"]))
    return ListNotesResponse(notes=map(_note, rows), next_page_token=token)


def _note(row: Row) -> Note:
    return Note(
        id=row["id"], text=row["text"], actor=Actor.FromString(row["actor"]), create_time=timestamp(row["create_time"])
    )
