"""Imports some rows in one transaction, with a fixed number of statements but for fields that are `per_deal`."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy import Text, bindparam, func, select, update

from repasse.v1 import sales_pb2 as pb
from repasse.v1.crm_pb2 import Actor, Contact, Deal

from ...runtime.database import NOW, Database, Queries, among
from ...runtime.database.batches import batch, batch_of, insert_batch
from ...runtime.ids import new_id
from ...team.imports import Skip
from ..rules.addresses import Identity, keys_to_try
from ..rules.deals import Mover
from ..rules.imports import Entry, RowEffect, Wanted
from ..rules.tags import Tags
from . import bulk_moves, deal_fields, deals, events, opt_outs, tables
from .contacts import announce, columns_of, details_in, lock_all, with_fields_of
from .identities import KNOWN, Overtaken
from .tables import contact_tags, contacts, identities, imported

_workspace = bindparam("workspace", type_=Text)
_TAGS = select(contact_tags.c.contact_id, contact_tags.c.tag).where(among(contact_tags.c.contact_id, "ids"))
_MARKS = select(imported).where(among(imported.c.contact_id, "ids"))
_NEXT_POSITION = select(func.coalesce(func.max(identities.c.position) + 1, 0)).where(
    among(identities.c.contact_id, "ids")
)

_DETAILS = tuple(columns_of(Contact()))
_CREATE = insert_batch(contacts, "id", *_DETAILS, workspace=_workspace, create_time=NOW)
_edited = batch_of(contacts, "id", *_DETAILS)
_SAVE = update(contacts).where(contacts.c.id == _edited.c.id).values({name: _edited.c[name] for name in _DETAILS})
_CLAIM = (
    insert_batch(identities, "key", "address", "contact_id", "position", workspace=_workspace)
    .on_conflict_do_nothing()
    .returning(identities.c.key)
)
_HOLD_TAGS = insert_batch(tables.tags, "key", "name", workspace=_workspace).on_conflict_do_update(
    index_elements=["workspace", "key"], set_={"name": tables.tags.c.name}
)
_GIVE_TAGS = insert_batch(contact_tags, "contact_id", "tag", workspace=_workspace)
_remember = insert_batch(imported, "contact_id", "marks")
_REMEMBER = _remember.on_conflict_do_update(index_elements=["contact_id"], set_={"marks": _remember.excluded.marks})


async def run(
    database: Database, request: pb.ImportContactsRequest, rows: Sequence[Wanted], actor: Actor, per_deal: set[str]
) -> list[pb.ImportResult]:
    """It starts over if someone else gets one of its new numbers first."""
    while True:
        with suppress(Overtaken):
            async with database.transaction() as transaction:
                work = _Import(transaction, request, actor, per_deal)
                await work.read(rows)
                results = [work.plan(row) for row in rows]
                if not request.dry_run:
                    await work.write()
                return results


class _Import:
    def __init__(
        self, transaction: Queries, request: pb.ImportContactsRequest, actor: Actor, per_deal: set[str]
    ) -> None:
        self._transaction, self._request, self._actor = transaction, request, actor
        self._workspace, self._per_deal = request.workspace, per_deal
        self._opted_out: set[str] = set()
        """The keys of those who opted out and were erased."""
        self._owners: dict[str, tuple[str, str]] = {}
        """The address and the contact of each key."""
        self._stored: dict[str, Entry] = {}
        self._first_deals: dict[str, Deal] = {}
        self._marks: dict[str, list[str]] = defaultdict(list)
        self._planned: dict[str, Entry] = {}
        self._claims: list[tuple[str, str, str]] = []

    async def read(self, rows: Sequence[Wanted]) -> None:
        transaction, keys = self._transaction, keys_to_try(identity for row in rows for identity in row.identities)
        for key, address, contact_id in await transaction.rows(KNOWN, workspace=self._workspace, keys=keys):
            self._owners[key] = address, contact_id
        self._opted_out = await opt_outs.among_keys(transaction, self._workspace, set(keys) - self._owners.keys())
        if not (ids := list({contact_id for _, contact_id in self._owners.values()})):
            return
        if len(locked := await lock_all(transaction, ids)) < len(ids):
            raise Overtaken
        tags: dict[str, dict[str, str]] = defaultdict(dict)
        for contact_id, tag in await transaction.rows(_TAGS, ids=ids):
            tags[contact_id][tag] = tag
        self._marks.update({row["contact_id"]: row["marks"].split() for row in await transaction.rows(_MARKS, ids=ids)})
        found = await deals.of_contacts(transaction, ids)
        self._first_deals = {deal.contact_id: deal for deal in reversed(found)}
        for row in locked:
            contact = details_in(row)
            if deal := self._first_deals.get(contact.id):
                with_fields_of(deal, contact)
            self._stored[contact.id] = Entry(contact, Tags(tags[contact.id]), self._marks[contact.id])
        funnels = {funnel.name: funnel for row in rows for funnel, _ in row.stages}
        for deal in found:
            if funnel := funnels.get(deal.funnel):
                self._stored[deal.contact_id].movers.setdefault(funnel.key, Mover(funnel, deal))

    def plan(self, row: Wanted) -> pb.ImportResult:
        """An import merges nobody: if a row's addresses have different contacts, it is about the first."""
        known = next(filter(None, map(self._contact_of, row.identities)), "")
        entry = (
            self._planned.get(known) or self._stored.get(known) or Entry(Contact(id=new_id("contact")), Tags({}), [])
        )
        contact_id, repeated = entry.stored.id, known in self._planned
        change = RowEffect(entry, overwrite=self._request.overwrite, only_gaps=repeated)
        try:
            changed = change.make(row, self._actor)
        except Skip as skip:
            return skip.result
        self._planned[contact_id] = entry
        for identity in row.identities:
            if not (owner := self._contact_of(identity)) or owner == contact_id:
                self._claim(identity, contact_id)
                changed = changed or not owner
                entry.contact.opted_out |= not self._opted_out.isdisjoint(identity.keys)
        outcome = pb.IMPORT_OUTCOME_UPDATED if changed else pb.IMPORT_OUTCOME_UNCHANGED
        return pb.ImportResult(
            outcome=outcome if known else pb.IMPORT_OUTCOME_CREATED,
            contact_id=contact_id if contact_id in self._stored or not self._request.dry_run else "",
            kept=change.kept,
            repeated=repeated,
        )

    async def write(self) -> None:
        """In the order of locks that every writer keeps."""
        await self._write_contacts()
        await self._write_addresses()
        await self._write_tags()
        marks = [(key, " ".join(new.marks)) for key, new in self._planned.items() if new.marks != self._marks[key]]
        if marks:
            await self._transaction.run(_REMEMBER, batch=batch(marks))
        movers = [(key, mover) for key, entry in self._planned.items() for mover in entry.movers.values()]
        await bulk_moves.save(self._transaction, self._workspace, movers)
        await self._hand_fields_over()

    async def _hand_fields_over(self) -> None:
        """What a row changed goes to the deal that it leaves first. What a contact had goes to the deal that it had."""
        ids = [id_ for id_, entry in self._planned.items() if self._per_deal & entry.contact.fields.keys()]
        latest = {
            deal.contact_id: deal for deal in reversed(await deals.of_contacts(self._transaction, ids) if ids else [])
        }
        for contact_id, deal in latest.items():
            entry = self._planned[contact_id]
            changed = {key for key in self._per_deal if entry.contact.fields.get(key) != entry.stored.fields.get(key)}
            if (earlier := self._first_deals.get(contact_id)) and earlier.id != deal.id:
                await deal_fields.hand_over(self._transaction, earlier, self._per_deal - changed)
            await deal_fields.hand_over(self._transaction, deal, self._per_deal, edited=changed)

    def _contact_of(self, identity: Identity) -> str:
        held = ((key, *self._owners[key]) for key in (*identity.keys, *identity.spellings) if key in self._owners)
        return next((contact_id for key, address, contact_id in held if identity.owns(key, address)), "")

    def _claim(self, identity: Identity, contact_id: str) -> None:
        address = next((self._owners[key][0] for key in identity.keys if key in self._owners), identity.address)
        for key in identity.keys:
            if key not in self._owners:
                self._owners[key] = address, contact_id
                self._claims.append((key, address, contact_id))

    async def _write_contacts(self) -> None:
        created, edited = [], []
        for contact_id, entry in self._planned.items():
            if contact_id not in self._stored:
                events.add(self._transaction, self._workspace, contact_id, "contact.created")
                created.append((contact_id, *columns_of(entry.contact).values()))
            elif entry.contact != entry.stored:
                edited.append((contact_id, *columns_of(entry.contact).values()))
            announce(self._transaction, self._workspace, entry.stored, entry.contact)
        if created:
            await self._transaction.run(_CREATE, workspace=self._workspace, batch=batch(created))
        if edited:
            await self._transaction.run(_SAVE, batch=batch(edited))

    async def _write_addresses(self) -> None:
        if not self._claims:
            return
        ids = list({contact_id for _, _, contact_id in self._claims})
        start = (await self._transaction.one(_NEXT_POSITION, ids=ids))[0]
        claims = sorted((*claim, position) for position, claim in enumerate(self._claims, start))
        if len(await self._transaction.rows(_CLAIM, workspace=self._workspace, batch=batch(claims))) < len(claims):
            raise Overtaken
        for contact_id in ids:
            events.updated(self._transaction, self._workspace, contact_id, "addresses")

    async def _write_tags(self) -> None:
        names: dict[str, str] = {}
        given = []
        for contact_id, entry in self._planned.items():
            for key in entry.tags.wanted.keys() - entry.tags.stored.keys():
                events.updated(self._transaction, self._workspace, contact_id, "tags")
                names.setdefault(key, entry.tags.wanted[key])
                given.append((contact_id, key))
        if given:
            await self._transaction.run(_HOLD_TAGS, workspace=self._workspace, batch=batch(sorted(names.items())))
            await self._transaction.run(_GIVE_TAGS, workspace=self._workspace, batch=batch(given))
