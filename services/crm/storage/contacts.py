"""Finds, locks, reads, saves and deletes contacts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import ClauseElement, Text, and_, bindparam, delete, func, select, true, update
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from repasse.internal.v1.crm_pb2 import ContactRecord
from repasse.v1.crm_pb2 import Contact, Deal, ListContactsRequest, ListContactsResponse, MessageSource

from ...runtime.database import NOW, Database, Queries, Row, among
from ...runtime.errors import InvalidArgument, NotFound
from ...runtime.fields import check_text
from ...runtime.paging import MAX_SIZE, cut_page, page_size, read_token
from ...runtime.times import timestamp
from ...team import limits
from ..rules import details
from ..rules.names import key_of
from ..rules.search import folded, name_patterns
from ..rules.tags import tag_key
from . import deals, events, search
from .field_keys import fields_in, stored_fields
from .tables import contact_tags, contacts, identities, merged_ids, tags


class _join_lines(FunctionElement[str]):
    """Gathers a list into one row. SQLAlchemy's `aggregate_strings` cannot be compiled once and for all."""

    type = Text()
    inherit_cache = True


@compiles(_join_lines)
def _spell_join_lines(element: _join_lines, compiler: SQLCompiler, **options: Any) -> str:
    column = compiler.process(element.clauses, **options)
    return (
        f"group_concat({column}, char(10))" if compiler.dialect.name == "sqlite" else f"string_agg({column}, chr(10))"
    )


_who = bindparam("who", type_=Text)
_in_workspace = contacts.c.workspace == bindparam("workspace")
_merged_into = select(merged_ids.c.contact_id).where(merged_ids.c.id == _who).scalar_subquery()
_address_of = select(identities.c.contact_id).where(
    identities.c.workspace == bindparam("workspace"), identities.c.key == _who
)
HAS_ID = and_(_in_workspace, contacts.c.id == func.coalesce(_merged_into, _who))
_HAS_ADDRESS = contacts.c.id == _address_of.scalar_subquery()

_its_tags = select(_join_lines(tags.c.name)).join_from(contact_tags, tags)
_its_merged_ids = select(_join_lines(merged_ids.c.id))
WHOLE = select(
    contacts,
    _its_tags.where(contact_tags.c.contact_id == contacts.c.id).correlate(contacts).scalar_subquery().label("tags"),
    _its_merged_ids.where(merged_ids.c.contact_id == contacts.c.id).scalar_subquery().label("merged_ids"),
)

_FIND = {"contact_id": WHOLE.where(HAS_ID), "address": WHOLE.where(_HAS_ADDRESS)}
_LOCK = {
    "contact_id": select(contacts).where(HAS_ID).with_for_update(),
    "address": select(contacts).where(_HAS_ADDRESS).with_for_update(),
}
_LOCK_ALL = select(contacts).where(among(contacts.c.id, "ids")).order_by(contacts.c.id).with_for_update()
_ADDRESSES = (
    select(identities.c.contact_id, identities.c.address)
    .where(among(identities.c.contact_id, "ids"))
    .order_by(identities.c.position, identities.c.key)
)
_CURRENT_IDS = select(merged_ids.c.contact_id).where(among(merged_ids.c.id, "ids"))
_SAVE = update(contacts).where(contacts.c.id == bindparam("contact_id"))
_OPT_OUT = _SAVE.where(~contacts.c.opted_out).values(opted_out=true()).returning(contacts.c.id)
_KEEP_SOURCE = _SAVE.where(contacts.c.source.is_(None)).values(source_time=NOW).returning(contacts.c.id)
_DELETE = delete(contacts).where(contacts.c.id == bindparam("id"))


@dataclass(frozen=True)
class Who:
    """A contact as a request names it: by an identity, or by an id, which may be that of a merged contact."""

    workspace: str
    field: str
    value: str

    @classmethod
    def by_id(cls, workspace: str, contact_id: str) -> "Who":
        check_text("contact_id", contact_id, limits.ADDRESS, required=True)
        return cls(workspace, "contact_id", contact_id)


async def find(queries: Queries, who: Who) -> Row:
    if (row := await queries.row(_FIND[who.field], workspace=who.workspace, who=who.value)) is None:
        raise not_found(who.field)
    return row


async def lock(transaction: Queries, who: Who) -> Row:
    """A contact that was merged away during the wait for its lock is looked for again."""
    while (row := await transaction.row(_LOCK[who.field], workspace=who.workspace, who=who.value)) is None:
        await find(transaction, who)
    return row


async def lock_all(transaction: Queries, ids: list[str]) -> Sequence[Row]:
    """Those that still exist."""
    return await transaction.rows(_LOCK_ALL, ids=ids)


async def read(queries: Queries, who: Who) -> Contact:
    return (await _complete(queries, [await find(queries, who)]))[0]


async def page(queries: Database, request: ListContactsRequest, region: str) -> ListContactsResponse:
    size = page_size(request.page_size)
    # Ids sort by age, and all of them before "z" in any collation.
    (before,) = read_token(request.page_token, ("z",))
    filters: dict[str, object] = {"tag": tag_key(request.tag)} if request.tag else {}
    if len(request.contact_ids) > MAX_SIZE:
        raise InvalidArgument.at("contact_ids", f"has {len(request.contact_ids):,} ids; the limit is {MAX_SIZE}")
    if ids := list(request.contact_ids):
        filters["ids"] = ids + [row[0] for row in await queries.rows(_CURRENT_IDS, ids=ids)]
    if name_patterns(request.query):
        where = {"workspace": request.workspace, "before": before, "size": size + 1, **filters}
        filters = {"ids": await search.ids(queries, request.query, region, **where)}
    statement = _page_statement(by_tag="tag" in filters, by_ids="ids" in filters)
    rows = await queries.rows(statement, workspace=request.workspace, before=before, size=size + 1, **filters)
    rows, token = cut_page(rows, size, lambda row: (row["id"],))
    return ListContactsResponse(contacts=await _complete(queries, rows), next_page_token=token)


async def save(transaction: Queries, workspace: str, stored: Contact, contact: Contact) -> bool:
    """Writes a contact's details if they are no longer as `stored`, and says whether it did."""
    if changed := announce(transaction, workspace, stored, contact):
        await transaction.run(_SAVE, contact_id=contact.id, **columns_of(contact))
    return changed


def announce(transaction: Queries, workspace: str, stored: Contact, contact: Contact) -> bool:
    """Adds the events of a change of details, and says whether there is one."""
    if changed := [name for name in (*details.PATHS, "opted_out") if getattr(contact, name) != getattr(stored, name)]:
        events.updated(transaction, workspace, contact.id, *changed)
    if contact.opted_out and not stored.opted_out:
        events.opted_out(transaction, workspace, contact.id)
    return bool(changed)


async def note_arrival(
    transaction: Queries, workspace: str, contact_id: str, source: MessageSource, *, opt_out: bool
) -> None:
    """Keeps what a message says of its sender."""
    if opt_out and await transaction.row(_OPT_OUT, contact_id=contact_id):
        events.opted_out(transaction, workspace, contact_id)
    ad = MessageSource(kind=source.kind, id=source.id, title=source.title, url=source.url)
    if source.ByteSize() and await transaction.row(
        _KEEP_SOURCE, contact_id=contact_id, source=ad.SerializeToString(), click_id=source.click_id
    ):
        events.updated(transaction, workspace, contact_id, "source")


async def remove(transaction: Queries, contact_id: str) -> None:
    await transaction.run(_DELETE, id=contact_id)


def columns_of(contact: Contact) -> dict[str, object]:
    return {
        "name": contact.name,
        "folded_name": folded(contact.name),
        "email": contact.email,
        "fields": stored_fields(contact.fields),
        "opted_out": contact.opted_out,
    }


def with_fields_of(deal: Deal, contact: Contact | ContactRecord) -> None:
    for key, value in deal.fields.items():
        contact.fields.setdefault(key, value)


def details_in(row: Row) -> Contact:
    return Contact(
        id=row["id"],
        name=row["name"],
        email=row["email"],
        fields=fields_in(row["fields"]),
        opted_out=bool(row["opted_out"]),
    )


def source_in(row: Row) -> MessageSource | None:
    if row["source"] is None:
        return None
    source = MessageSource.FromString(row["source"])
    source.click_id = row["click_id"] or ""
    return source


def _etag_of(contact: Contact) -> str:
    return details.etag_of(
        contact.name, contact.email, stored_fields(contact.fields), *["opted_out"] * contact.opted_out
    )


def tags_in(row: Row) -> list[str]:
    return sorted(_split_lines(row["tags"]), key=key_of)


def merged_ids_in(row: Row) -> list[str]:
    return sorted(_split_lines(row["merged_ids"]))


def not_found(field: str) -> NotFound:
    return NotFound(f"no contact in this workspace has that {field}", reason="CONTACT_NOT_FOUND")


@cache
def _page_statement(*, by_tag: bool, by_ids: bool) -> ClauseElement:
    """The page's ids come from one index, so a rare tag costs no more than a common one."""
    table = (contact_tags if by_tag else contacts).alias("listed")
    key = table.c.contact_id if by_tag else table.c.id
    ids = select(key).where(table.c.workspace == bindparam("workspace"), key < bindparam("before"))
    if by_tag:
        ids = ids.where(table.c.tag == bindparam("tag"))
    if by_ids:
        ids = ids.where(among(key, "ids"))
    listed = ids.order_by(key.desc()).limit(bindparam("size")).subquery()
    return WHOLE.join_from(listed, contacts, contacts.c.id == listed.c[0]).order_by(contacts.c.id.desc())


async def _complete(queries: Queries, rows: Sequence[Row]) -> list[Contact]:
    found = {}
    for row in rows:
        found[row["id"]] = contact = details_in(row)
        contact.tags.extend(tags_in(row))
        contact.merged_ids.extend(merged_ids_in(row))
        contact.create_time.CopyFrom(timestamp(row["create_time"]))
        contact.MergeFrom(Contact(source=source_in(row)))
    for row in await queries.rows(_ADDRESSES, ids=list(found)):
        # An identity has a row for each of its keys.
        if row["address"] not in (addresses := found[row["contact_id"]].addresses):
            addresses.append(row["address"])
    for deal in await deals.of_contacts(queries, list(found)):
        found[deal.contact_id].deals.append(deal)
    for contact in found.values():
        if contact.deals:
            with_fields_of(contact.deals[0], contact)
        contact.etag = _etag_of(contact)
    return list(found.values())


def _split_lines(joined: str | None) -> list[str]:
    return joined.split("\n") if joined else []
