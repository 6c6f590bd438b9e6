"""Finds contacts by part of a name or of a number. Each search walks one index, newest contact first."""

from functools import cache
from os.path import commonprefix

from sqlalchemy import ClauseElement, ColumnElement, Select, Table, Text, bindparam, exists, func, or_, select, update

from ...runtime.database import Database, among
from ...runtime.database.batches import batch, batch_of
from ..rules.search import ESCAPE, folded, name_patterns, number_forms
from .tables import IS_UNFOLDED, contact_tags, contacts, identities

_FOLDED_AT_ONCE = 500

_unfolded = select(contacts.c.id).where(contacts.c.workspace == bindparam("workspace"), IS_UNFOLDED)
_UNFOLDED = _unfolded.order_by(contacts.c.id).limit(_FOLDED_AT_ONCE)
_LOCK = (
    select(contacts.c.id, contacts.c.name).where(among(contacts.c.id, "ids")).order_by(contacts.c.id).with_for_update()
)
_names = batch_of(contacts, "id", "folded_name")
_FOLD = (
    update(contacts)
    .where(contacts.c.id == _names.c.id)
    .values(folded_name=_names.c.folded_name, folded_from=contacts.c.name)
)


async def ids(database: Database, query: str, region: str, **page: object) -> list[str]:
    """The newest `size` that match by name, and as many by number. `page` is as for a page of contacts."""
    await _fold_names(database, str(page["workspace"]))
    filters = "tag" in page, "ids" in page
    words = {f"word{place}": pattern for place, pattern in enumerate(name_patterns(query))}
    rows = [*await database.rows(_by_name(len(words), *filters), **page, **words)]
    if forms := number_forms(query, region):
        runs = {f"run{place}": f"%{form}%" for place, form in enumerate(forms)}
        ending = commonprefix([form[::-1] for form in forms])[::-1]  # noqa: RUF071
        rows += await database.rows(_by_number(len(runs), *filters), **page, **runs, sieve=f"%{'%'.join(ending)}%")
    return [row[0] for row in rows]


async def _fold_names(database: Database, workspace: str) -> None:
    """Those that the first release wrote, which knows nothing of folded names."""
    while unfolded := await database.rows(_UNFOLDED, workspace=workspace):
        async with database.transaction() as transaction:
            rows = await transaction.rows(_LOCK, ids=[row["id"] for row in unfolded])
            await transaction.run(_FOLD, batch=batch((row["id"], folded(row["name"])) for row in rows))


@cache
def _by_name(words: int, by_tag: bool, by_ids: bool) -> ClauseElement:
    name = contacts.c.folded_name
    matches = (name.like(bindparam(f"word{place}"), escape=ESCAPE) for place in range(words))
    return _newest(contacts, contacts.c.id, by_tag, by_ids).where(*matches)


@cache
def _by_number(runs: int, by_tag: bool, by_ids: bool) -> ClauseElement:
    """A number with no country code may be stored as it was typed. The sieve spares most keys the cleaning."""
    digits: ColumnElement[str] = identities.c.key
    for mark in " ().-":
        digits = func.replace(digits, mark, "", type_=Text)
    return (
        _newest(identities, identities.c.contact_id, by_tag, by_ids)
        .where(identities.c.key.like(bindparam("sieve")))
        .where(or_(*(digits.like(bindparam(f"run{place}")) for place in range(runs))))
        .where(func.ltrim(digits, "+0123456789") == "")
        .distinct()
    )


def _newest(table: Table, key: ColumnElement[str], by_tag: bool, by_ids: bool) -> Select[str]:
    found = select(key).where(table.c.workspace == bindparam("workspace"), key < bindparam("before"))
    if by_tag:
        found = found.where(exists().where(contact_tags.c.contact_id == key, contact_tags.c.tag == bindparam("tag")))
    if by_ids:
        found = found.where(among(key, "ids"))
    return found.order_by(key.desc()).limit(bindparam("size"))
