"""Notes on a contact."""

import json
from typing import Any

from sqlalchemy import (
    BigInteger,
    Label,
    LargeBinary,
    Text,
    bindparam,
    delete,
    func,
    literal_column,
    select,
    tuple_,
    update,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from repasse.v1.crm_pb2 import ACTOR_KIND_AGENT, ACTOR_KIND_API, Actor, ListNotesResponse, Note

from ...runtime.database import NOW, Queries, Row, insert
from ...runtime.errors import Aborted, NotFound
from ...runtime.fields import check_text
from ...runtime.ids import new_id
from ...runtime.paging import cut_page, page_size, read_token
from ...runtime.times import timestamp
from ...team import limits
from ..rules.details import etag_of
from . import events
from .tables import contacts, notes

_LATEST_OF_A_KIND = 5


class _as_json(FunctionElement[str]):
    """Gathers notes into one value."""

    type = Text()
    inherit_cache = True


@compiles(_as_json)
def _spell_as_json(element: _as_json, compiler: SQLCompiler, **options: Any) -> str:
    *plain, actor = (compiler.process(column, **options) for column in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"json_group_array(json_array({', '.join(plain)}, hex({actor})))"
    return f"json_agg(json_build_array({', '.join(plain)}, encode({actor}, 'hex')))::text"


def _latest(name: str, actor: Actor) -> Label[str]:
    kind = func.substr(notes.c.actor, literal_column("1"), literal_column("2"))
    wanted = bindparam(name, actor.SerializeToString(), LargeBinary)
    # As a range that is sorted on, the kind can come from its own index alone. Given `=`, PostgreSQL may take the
    # other index, and read all of a contact's notes to find that none is of this kind.
    last = (
        select(*notes.c["create_time", "id", "text", "actor"])
        .where(notes.c.contact_id == contacts.c.id, kind.between(wanted, wanted))
        .order_by(kind.desc(), notes.c.create_time.desc(), notes.c.id.desc())
        .limit(literal_column(str(_LATEST_OF_A_KIND)))
        .correlate(contacts)
        .subquery()
    )
    return select(_as_json(*last.c)).scalar_subquery().label(name)


LATEST = (_latest("agents_notes", Actor(kind=ACTOR_KIND_AGENT)), _latest("staff_notes", Actor(kind=ACTOR_KIND_API)))
"""Columns for a statement on contacts. Each kind has its own, so that neither crowds out the other."""

_ADD = insert(notes).values(create_time=NOW).returning(notes)
_OWNER = (
    select(notes.c.contact_id)
    .join(contacts)
    .where(notes.c.id == bindparam("id"), contacts.c.workspace == bindparam("workspace"))
)
_TEXT = select(notes.c.text).where(notes.c.id == bindparam("note_id"))
_EDIT = update(notes).where(notes.c.id == bindparam("note_id")).returning(notes)
_DELETE = delete(notes).where(notes.c.id == bindparam("note_id"))
_PAGE = (
    select(notes)
    .where(notes.c.contact_id == bindparam("contact_id"))
    .where(tuple_(notes.c.create_time, notes.c.id) > tuple_(bindparam("time", type_=BigInteger), bindparam("id")))
    .order_by(notes.c.create_time, notes.c.id)
    .limit(bindparam("size"))
)


async def add(transaction: Queries, workspace: str, contact_id: str, text: str, actor: Actor) -> Note:
    events.updated(transaction, workspace, contact_id, "notes")
    author = actor.SerializeToString()
    return _note(await transaction.one(_ADD, id=new_id("note"), contact_id=contact_id, text=text, actor=author))


async def owner_of(queries: Queries, workspace: str, note_id: str) -> str:
    """The contact's id."""
    check_text("note_id", note_id, limits.ADDRESS, required=True)
    if (row := await queries.row(_OWNER, workspace=workspace, id=note_id)) is None:
        raise _not_found()
    return str(row[0])


async def expect(transaction: Queries, note_id: str, etag: str, wanted: str = "") -> None:
    """Refuses a note whose text is neither the one that was read nor, as in a repeat, the one that is wanted."""
    if etag and (row := await transaction.row(_TEXT, note_id=note_id)) and row[0] != wanted and etag != etag_of(row[0]):
        raise Aborted("the note changed since it was read; read it again", reason="ETAG_MISMATCH")


async def edit(transaction: Queries, workspace: str, note_id: str, text: str, editor: Actor) -> Note:
    if (row := await transaction.row(_EDIT, note_id=note_id, text=text, editor=editor.SerializeToString())) is None:
        raise _not_found()
    events.updated(transaction, workspace, row["contact_id"], "notes")
    return _note(row)


async def remove(transaction: Queries, workspace: str, contact_id: str, note_id: str) -> None:
    await transaction.run(_DELETE, note_id=note_id)
    events.updated(transaction, workspace, contact_id, "notes")


def _not_found() -> NotFound:
    return NotFound("no note in this workspace has that note_id", reason="NOTE_NOT_FOUND")


async def page(queries: Queries, contact_id: str, token: str, size: int) -> ListNotesResponse:
    size = page_size(size)
    time, note_id = read_token(token, (0, ""))
    rows = await queries.rows(_PAGE, contact_id=contact_id, time=time, id=note_id, size=size + 1)
    rows, token = cut_page(rows, size, lambda row: (row["create_time"], row["id"]))
    return ListNotesResponse(notes=map(_note, rows), next_page_token=token)


def latest_in(row: Row) -> list[Note]:
    found = sorted(note for column in LATEST for note in json.loads(row[column.name] or "[]"))
    return [
        Note(id=note_id, text=text, actor=Actor.FromString(bytes.fromhex(actor)), create_time=timestamp(time))
        for time, note_id, text, actor in found
    ]


def _note(row: Row) -> Note:
    return Note(
        id=row["id"],
        text=row["text"],
        actor=Actor.FromString(row["actor"]),
        create_time=timestamp(row["create_time"]),
        editor=Actor.FromString(row["editor"]) if row["editor"] else None,
        etag=etag_of(row["text"]),
    )
