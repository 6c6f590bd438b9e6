"""Finds contacts by part of a name, an email or a number. Each search walks one index, newest contact first."""

from functools import cache
from os.path import commonprefix

from sqlalchemy import ClauseElement, ColumnElement, Select, Table, Text, bindparam, exists, func, or_, select

from ...runtime.database import Database, among
from ..rules.search import ESCAPE, email_pattern, name_patterns, number_forms
from .tables import HAS_EMAIL, contact_tags, contacts, identities


async def ids(database: Database, query: str, region: str, **page: object) -> list[str]:
    """The newest `size` that match by name, and as many by email and by number. `page` is as for a page of contacts."""
    filters = "tag" in page, "ids" in page
    words = {f"word{place}": pattern for place, pattern in enumerate(name_patterns(query))}
    rows = [*await database.rows(_by_name(len(words), *filters), **page, **words)]
    if email := email_pattern(query):
        rows += await database.rows(_by_email(*filters), **page, email=email)
    if forms := number_forms(query, region):
        runs = {f"run{place}": f"%{form}%" for place, form in enumerate(forms)}
        ending = commonprefix([form[::-1] for form in forms])[::-1]  # noqa: RUF071
        rows += await database.rows(_by_number(len(runs), *filters), **page, **runs, sieve=f"%{'%'.join(ending)}%")
    return [row[0] for row in rows]


@cache
def _by_name(words: int, by_tag: bool, by_ids: bool) -> ClauseElement:
    name = contacts.c.folded_name
    matches = (name.like(bindparam(f"word{place}"), escape=ESCAPE) for place in range(words))
    return _newest(contacts, contacts.c.id, by_tag, by_ids).where(*matches)


@cache
def _by_email(by_tag: bool, by_ids: bool) -> ClauseElement:
    matches = func.lower(contacts.c.email).like(bindparam("email"), escape=ESCAPE)
    return _newest(contacts, contacts.c.id, by_tag, by_ids).where(HAS_EMAIL, matches)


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
