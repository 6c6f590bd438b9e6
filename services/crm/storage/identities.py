"""Gives a set of addresses one contact: the one that has them, a new one, or the merger of several."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import TypeVar

from sqlalchemy import bindparam, delete, exists, func, select, tuple_, update

from repasse.v1.crm_pb2 import ACTOR_KIND_MERGE, Actor, Contact
from repasse.v1.workspace_pb2 import STAGE_KIND_LOST, STAGE_KIND_OPEN

from ...runtime.database import NOW, Database, Queries, Row, among, insert
from ...runtime.errors import AlreadyExists
from ...runtime.ids import new_id
from ..rules import details
from ..rules.addresses import Identity, identity_of, keys_to_try
from . import events, opt_outs
from .contacts import Who, columns_of, details_in, lock_all, not_found, remove, save
from .notes import add as add_note
from .tables import contact_tags, contacts, deals, identities, merged_ids, moves, notes, receipts

Value = TypeVar("Value")

KNOWN = select(identities.c.key, identities.c.address, identities.c.contact_id).where(
    identities.c.workspace == bindparam("workspace"), among(identities.c.key, "keys")
)
_CREATE = insert(contacts).values(create_time=NOW).returning(contacts)
_SET = update(contacts).where(contacts.c.id == bindparam("contact_id"))
_SOURCE = "source", "source_time", "click_id"
_NEXT_POSITION = select(func.max(identities.c.position) + 1).where(among(identities.c.contact_id, "ids"))
_CLAIM = insert(identities).on_conflict_do_nothing().returning(identities.c.key)
_OF_CONTACT = select(identities.c.key, identities.c.address).where(identities.c.contact_id == bindparam("contact_id"))
_RELEASE = delete(identities).where(identities.c.contact_id == bindparam("contact_id"), among(identities.c.key, "keys"))

_rival, _had = deals.alias("rival"), contact_tags.alias("had")
_CLOSE_OLDER_DEALS = (
    update(deals)
    .where(among(deals.c.contact_id, "ids"), deals.c.kind == STAGE_KIND_OPEN)
    .where(
        exists().where(
            among(_rival.c.contact_id, "ids"),
            _rival.c.funnel == deals.c.funnel,
            _rival.c.kind == STAGE_KIND_OPEN,
            tuple_(_rival.c.move_time, _rival.c.id) > tuple_(deals.c.move_time, deals.c.id),
        )
    )
    .values(kind=STAGE_KIND_LOST)
)
_HAND_OVER = [
    *(
        update(table).where(table.c.contact_id == bindparam("gone")).values(contact_id=bindparam("kept"))
        for table in (identities, merged_ids, notes, deals, moves, receipts)
    ),
    update(contact_tags)
    .where(contact_tags.c.contact_id == bindparam("gone"))
    .where(~exists().where(_had.c.contact_id == bindparam("kept"), _had.c.tag == contact_tags.c.tag))
    .values(contact_id=bindparam("kept")),
    insert(merged_ids).values(id=bindparam("gone"), contact_id=bindparam("kept")),
]


class Overtaken(Exception):
    """Another transaction claimed an address, or merged or erased a contact, after this one looked."""


async def resolve(
    database: Database,
    workspace: str,
    wanted: Sequence[Identity],
    name: str,
    then: Callable[[Queries, str], Awaitable[Value]],
    *,
    only_merges: bool = False,
) -> Value:
    """`then` gets the transaction and the id of the contact, which is still locked.

    Starting over lets go of every lock, and happens only when another caller has got further.
    """
    while True:
        with suppress(Overtaken):
            async with database.transaction() as transaction:
                known = await _known(transaction, workspace, wanted)
                if only_merges and not all(owned(known, [identity]) for identity in wanted):
                    raise not_found("contact_id")
                return await then(transaction, await _resolve(transaction, workspace, wanted, known, name.strip()))


async def named(database: Database, workspace: str, address: str, region: str) -> Who:
    """The contact with an address. Two that were stored under different forms of it are merged first."""

    async def nothing_more(transaction: Queries, contact_id: str) -> None: ...

    identity = identity_of(address, region)
    if len(keys_to_try([identity])) == 1:
        return Who(workspace, "address", identity.keys[0])
    if not (known := await _known(database, workspace, [identity])):
        raise not_found("address")
    if len({row["contact_id"] for row in known}) > 1:
        await resolve(database, workspace, [identity], "", then=nothing_more)
    return Who(workspace, "address", known[0]["key"])


async def release(database: Database, workspace: str, identity: Identity, contact_id: str = "") -> bool:
    """Whoever writes from it next is a new contact. False if it stays, as a contact's only address."""
    async with database.transaction() as transaction:
        owners = {row["contact_id"] for row in await _known(transaction, workspace, [identity])}
        for contact in await lock_all(transaction, [id_ for id_ in owners if contact_id in ("", id_)]):
            held = await transaction.rows(_OF_CONTACT, contact_id=contact["id"])
            written = {row["address"] for row in owned(held, [identity])}
            if len(keys := [row["key"] for row in held if row["address"] in written]) == len(held):
                return False
            # With no contact named, its holder has said that the number is no longer theirs.
            await opt_outs.before_release(
                transaction, workspace, keys, opted_out=bool(contact_id and contact["opted_out"])
            )
            await transaction.run(_RELEASE, contact_id=contact["id"], keys=keys)
            events.updated(transaction, workspace, contact["id"], "addresses")
    return True


async def add(transaction: Queries, workspace: str, locked: Row, identity: Identity) -> None:
    """It merges nobody."""
    known, contact = await _known(transaction, workspace, [identity]), details_in(locked)
    start = (await transaction.one(_NEXT_POSITION, ids=[contact.id]))[0]
    with suppress(Overtaken):
        if all(row["contact_id"] == contact.id for row in known):
            opted_out = await _claim(transaction, workspace, contact.id, _claims([identity], known, start))
            await save(transaction, workspace, contact, details.merge(contact, [Contact(opted_out=opted_out)], ""))
            return
    raise AlreadyExists("address: another contact has it; merge the two, or take it from them", reason="ADDRESS_TAKEN")


def owned(rows: Sequence[Row], wanted: Sequence[Identity]) -> list[Row]:
    return [row for row in rows if any(identity.owns(row["key"], row["address"]) for identity in wanted)]


async def _resolve(
    transaction: Queries, workspace: str, wanted: Sequence[Identity], known: list[Row], name: str
) -> str:
    if ids := list({row["contact_id"] for row in known}):
        rows = await lock_all(transaction, ids)
        if len(rows) < len(ids):
            raise Overtaken
        start = (await transaction.one(_NEXT_POSITION, ids=ids))[0]
    else:
        new = columns_of(Contact(name=name))
        rows, start = [await transaction.one(_CREATE, id=new_id("contact"), workspace=workspace, **new)], 0
        events.add(transaction, workspace, rows[0]["id"], "contact.created")
    oldest, *others = map(details_in, sorted(rows, key=lambda row: (row["create_time"], row["id"])))

    opted_out = await _claim(transaction, workspace, oldest.id, _claims(wanted, known, start))
    if others:
        await _merge(transaction, oldest.id, [other.id for other in others])
        if first := min(
            (row for row in rows if row["source"] is not None), key=itemgetter("source_time"), default=None
        ):
            await transaction.run(_SET, contact_id=oldest.id, **{name: first[name] for name in _SOURCE})
    merged = details.merge(oldest, [*others, Contact(opted_out=opted_out)], name)
    for other in others:
        for text in details.notes_of_loss(other, merged):
            await add_note(transaction, workspace, oldest.id, text, Actor(kind=ACTOR_KIND_MERGE))
        events.add(transaction, workspace, oldest.id, "contact.merged", merged_id=other.id)
        events.updated(transaction, workspace, oldest.id, "addresses", "merged_ids")
    await save(transaction, workspace, oldest, merged)
    return oldest.id


async def _claim(transaction: Queries, workspace: str, contact_id: str, claims: Iterable[tuple[str, str, int]]) -> bool:
    """Says whether one of the keys is that of someone who opted out and was erased. Raises Overtaken."""
    keys = []
    for key, address, position in sorted(claims):
        identity = {"workspace": workspace, "key": key, "address": address, "position": position}
        if not await transaction.row(_CLAIM, **identity, contact_id=contact_id):
            raise Overtaken
        events.updated(transaction, workspace, contact_id, "addresses")
        keys.append(key)
    return bool(await opt_outs.among_keys(transaction, workspace, keys))


async def _known(queries: Queries, workspace: str, wanted: Sequence[Identity]) -> list[Row]:
    return owned(await queries.rows(KNOWN, workspace=workspace, keys=keys_to_try(wanted)), wanted)


def _claims(wanted: Sequence[Identity], known: Sequence[Row], start: int) -> Iterator[tuple[str, str, int]]:
    """The keys that nobody holds. All those of one identity get the address that it was first written as."""
    addresses = {row["key"]: row["address"] for row in known}
    for position, identity in enumerate(wanted, start):
        address = next((addresses[key] for key in identity.keys if key in addresses), identity.address)
        for key in identity.keys:
            if key not in addresses:
                addresses[key] = address
                yield key, address, position


async def _merge(transaction: Queries, kept: str, others: Sequence[str]) -> None:
    await transaction.run(_CLOSE_OLDER_DEALS, ids=[kept, *others])
    for gone in others:
        for statement in _HAND_OVER:
            await transaction.run(statement, kept=kept, gone=gone)
        await remove(transaction, gone)
