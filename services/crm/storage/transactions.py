"""Each change to a contact as one transaction: lock it, read what the rules need, and save what they decide."""

from collections.abc import Callable, Collection, Sequence

from repasse.internal.v1 import crm_pb2 as internal
from repasse.v1 import crm_pb2 as pb
from repasse.v1.workspace_pb2 import STAGE_KIND_OPEN, WorkspaceFile

from ...runtime.database import Database, Queries
from ...runtime.errors import Aborted
from ..rules import changes, details
from ..rules.addresses import Identity
from ..rules.deals import Mover
from ..rules.funnels import KnownFunnel, funnel_not_found
from ..rules.names import key_of
from ..rules.tags import Tags
from . import contacts, deal_fields, deals, erasures, events, identities, notes, opt_outs, records, tags
from .contacts import Who
from .receipts import Receipt

_TERMS = "value_cents", "new_deal", "keep_reminders"


async def create(database: Database, workspace: str, wanted: Sequence[Identity], name: str) -> pb.Contact:
    async def read(transaction: Queries, contact_id: str) -> pb.Contact:
        return await contacts.read(transaction, Who.by_id(workspace, contact_id))

    return await identities.resolve(database, workspace, wanted, name, then=read)


async def resolve(
    database: Database, request: internal.ResolveContactRequest, wanted: Sequence[Identity]
) -> internal.ContactRecord:
    async def read(transaction: Queries, contact_id: str) -> internal.ContactRecord:
        await contacts.note_arrival(transaction, request.workspace, contact_id, request.source, opt_out=request.opt_out)
        return await _with_deal(request, transaction, contact_id)

    return await identities.resolve(
        database, request.workspace, wanted, request.name, then=read, only_merges=request.only_merges
    )


async def open_deal(
    database: Database, request: internal.GetContactRecordRequest, file: WorkspaceFile
) -> internal.ContactRecord:
    async with database.transaction() as transaction:
        contact = await contacts.lock(transaction, Who.by_id(request.workspace, request.contact_id))
        return await _with_deal(
            request, transaction, contact["id"], deal_fields.keys_in(file), request.succeeds_deal_id
        )


async def apply(
    database: Database, request: internal.ApplyChangesRequest, file: WorkspaceFile
) -> internal.ApplyChangesResponse:
    workspace, receipt = request.workspace, Receipt.of_turn(request.workspace, request.turn_id)
    who, per_deal = Who.by_id(workspace, request.contact_id), deal_fields.keys_in(file)
    async with database.transaction() as transaction:
        stored = contacts.details_in(await contacts.lock(transaction, who))
        if repeated := await receipt.find(transaction, stored.id, internal.ApplyChangesResponse):
            now = await records.by_id(transaction, workspace, stored.id, request.funnel)
            repeated.record.notes.extend(now.notes)
            repeated.record.opted_out = now.opted_out
            if now.HasField("deal"):
                repeated.record.deal.CopyFrom(now.deal)
            return repeated
        edit = changes.Edit(stored, Tags({}), None)
        if changes.reads_tags(request):
            edit.tags = await tags.load(transaction, stored.id)
        if changes.reads_deal(request):
            edit.mover = await deals.mover_in(transaction, stored.id, workspace, request.funnel, request.version)
        # What the contact had is the deal's that was found. What the turn saves goes to the deal that it ends with.
        if edit.mover and per_deal:
            await deal_fields.hand_over(transaction, edit.mover.found, per_deal)
            stored = edit.contact = contacts.details_in(await contacts.lock(transaction, who))

        skipped = edit.apply(request)

        _, made = await deals.save(transaction, stored.id, edit.mover) if edit.mover else (None, [])
        for text, actor in edit.notes:
            await notes.add(transaction, workspace, stored.id, text, actor)
        await contacts.save(transaction, workspace, stored, edit.contact)
        await tags.save(transaction, workspace, stored.id, edit.tags)
        record = await records.by_id(transaction, workspace, stored.id, request.funnel)
        was_open = edit.mover and edit.mover.found.kind == STAGE_KIND_OPEN
        await deal_fields.hand_over(transaction, record.deal, per_deal, edited=per_deal if was_open else ())
        response = internal.ApplyChangesResponse(record=record, skipped=skipped)
        # Or every receipt would hold another copy of the notes.
        response.record.ClearField("notes")
        await receipt.keep(transaction, stored.id, response)
        response.record.notes.extend(record.notes)
        if edit.mover:
            await deals.log(transaction, edit.mover, made)
        return response


async def update(database: Database, who: Who, request: pb.UpdateContactRequest, file: WorkspaceFile) -> pb.Contact:
    async with database.transaction() as transaction:
        await contacts.lock(transaction, who)
        stored = await contacts.read(transaction, who)
        if request.contact.etag not in ("", stored.etag):
            raise Aborted("the contact changed since it was read; read it again", reason="ETAG_MISMATCH")
        edited = details.edit(stored, request.contact, request.update_mask.paths)
        details.respell(edited, stored, file)
        if await contacts.save(transaction, who.workspace, stored, edited) and stored.deals:
            keys = {*deal_fields.keys_in(file), *stored.deals[0].fields}
            changed = {key for key in keys if edited.fields.get(key) != stored.fields.get(key)}
            await deal_fields.hand_over(transaction, stored.deals[0], keys, edited=changed, replace=True)
        return await contacts.read(transaction, who)


async def add_address(database: Database, who: Who, identity: Identity) -> pb.Contact:
    async with database.transaction() as transaction:
        await identities.add(transaction, who.workspace, await contacts.lock(transaction, who), identity)
        return await contacts.read(transaction, who)


async def retag(database: Database, who: Who, edit: Callable[[Tags], None]) -> pb.Contact:
    async with database.transaction() as transaction:
        await _retag(transaction, who, edit)
        return await contacts.read(transaction, who)


async def add_note(database: Database, who: Who, request: pb.AddNoteRequest, actor: pb.Actor) -> pb.AddNoteResponse:
    receipt = Receipt.of_request(request.workspace, request.request_id, "note", request.text, request.author)
    async with database.transaction() as transaction:
        contact_id = (await contacts.lock(transaction, who))["id"]
        if repeated := await receipt.find(transaction, contact_id, pb.AddNoteResponse):
            return repeated
        changes.check_note(request.text)
        response = pb.AddNoteResponse(note=await notes.add(transaction, who.workspace, contact_id, request.text, actor))
        await receipt.keep(transaction, contact_id, response)
        return response


async def edit_note(database: Database, request: pb.UpdateNoteRequest, editor: pb.Actor) -> pb.Note:
    changes.check_note(request.text)
    who = Who.by_id(request.workspace, await notes.owner_of(database, request.workspace, request.note_id))
    async with database.transaction() as transaction:
        await contacts.lock(transaction, who)
        await notes.expect(transaction, request.note_id, request.etag, request.text)
        return await notes.edit(transaction, who.workspace, request.note_id, request.text, editor)


async def delete_note(database: Database, request: pb.DeleteNoteRequest) -> None:
    who = Who.by_id(request.workspace, await notes.owner_of(database, request.workspace, request.note_id))
    async with database.transaction() as transaction:
        contact_id = (await contacts.lock(transaction, who))["id"]
        await notes.expect(transaction, request.note_id, request.etag)
        await notes.remove(transaction, who.workspace, contact_id, request.note_id)


async def move(
    database: Database, who: Who, request: pb.MoveDealRequest, funnel: KnownFunnel, actor: pb.Actor, file: WorkspaceFile
) -> pb.MoveDealResponse:
    sets_only_value = request.deal_id and request.HasField("value_cents") and not request.stage
    stage = None if sets_only_value else funnel.stage(request.stage)
    change = ("move", funnel.key, stage.key if stage else "", key_of(request.from_stage), request.author)
    terms = (f"{field.name}={value}" for field, value in request.ListFields() if field.name in _TERMS)
    receipt = Receipt.of_request(
        request.workspace, request.request_id, *change, *filter(None, [request.deal_id]), *terms
    )
    async with database.transaction() as transaction:
        contact_id = (await contacts.lock(transaction, who))["id"]
        if repeated := await receipt.find(transaction, contact_id, pb.MoveDealResponse):
            return repeated
        mover = await deals.mover(transaction, contact_id, funnel)
        await deal_fields.hand_over(transaction, mover.found, deal_fields.keys_in(file))
        current = mover.found
        if request.deal_id:
            mover = Mover(funnel, await deals.find(transaction, who.workspace, request.deal_id))
            if (mover.found.contact_id, key_of(mover.found.funnel)) != (contact_id, funnel.key):
                raise deals.not_found()
        mover.expect(request.from_stage)
        mover.expect_value(request)
        if stage is None:
            mover.set_value(actor, request)
        elif request.deal_id:
            mover.move_itself(stage, actor, request, current)
        else:
            mover.move(stage, actor, request)
        deal, made = await deals.save(transaction, contact_id, mover)
        response = pb.MoveDealResponse(deal=deal)
        await receipt.keep(transaction, contact_id, response)
        await deals.log(transaction, mover, made)
        return response


async def erase(database: Database, who: Who) -> list[str]:
    """Gives the contact's id, and those of the contacts that were merged into it."""
    async with database.transaction() as transaction:
        contact_id = await _retag(transaction, who, Tags.clear)
        merged_ids = contacts.merged_ids_in(row := await contacts.find(transaction, who))
        await opt_outs.before_erasure(transaction, who.workspace, contact_id, opted_out=row["opted_out"])
        await contacts.remove(transaction, contact_id)
        await erasures.record(transaction, who.workspace, [contact_id, *merged_ids])
        await events.erase(transaction, who.workspace, contact_id, merged_ids)
    return [contact_id, *merged_ids]


async def _retag(transaction: Queries, who: Who, edit: Callable[[Tags], None]) -> str:
    contact_id: str = (await contacts.lock(transaction, who))["id"]
    edit(own := await tags.load(transaction, contact_id))
    await tags.save(transaction, who.workspace, contact_id, own)
    return contact_id


async def _with_deal(
    request: internal.ResolveContactRequest | internal.GetContactRecordRequest,
    transaction: Queries,
    contact_id: str,
    per_deal: Collection[str] = (),
    succeeds: str = "",
) -> internal.ContactRecord:
    """A locked contact's record, once it has a deal in the request's funnel, if that names one."""
    if not request.funnel:
        return await records.by_id(transaction, request.workspace, contact_id, "")
    mover = await deals.mover_in(transaction, contact_id, request.workspace, request.funnel, request.version)
    if mover is None:
        raise funnel_not_found(request.funnel)
    await deal_fields.hand_over(transaction, mover.found, per_deal)
    mover.open_first(succeeds)
    _, made = await deals.save(transaction, contact_id, mover)
    record = await records.by_id(transaction, request.workspace, contact_id, request.funnel)
    await deals.log(transaction, mover, made)
    return record
