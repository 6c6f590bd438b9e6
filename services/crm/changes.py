"""Applies the changes that a turn asks for: in one transaction, and only once."""

from repasse.internal.v1.crm_pb2 import ApplyChangesRequest, ApplyChangesResponse, CrmChange
from repasse.v1.crm_pb2 import Actor

from ..runtime.database import Queries
from ..runtime.errors import FailedPrecondition, InvalidArgument
from ..runtime.fields import refuse_nul
from . import contacts, details, notes, records
from .contacts import Who
from .deals import Mover
from .funnels import StoredFunnel
from .receipts import Receipt
from .tags import Tagger


async def apply(
    transaction: Queries, request: ApplyChangesRequest, funnel: StoredFunnel | None
) -> ApplyChangesResponse:
    receipt = Receipt.of_turn(request.workspace, request.turn_id)
    row = await contacts.lock(transaction, Who.by_id(request.workspace, request.contact_id))
    contact = stored = details.of_row(row)
    if repeated := await receipt.find(transaction, contact.id, ApplyChangesResponse):
        return repeated

    tagger = await Tagger.load(transaction, request.workspace, contact.id)
    mover = await Mover.load(transaction, contact.id, funnel) if funnel else None
    overtaken = mover is not None and mover.deal.move_time.ToMicroseconds() != request.last_move
    skipped = {}
    for index, change in enumerate(request.changes):
        actor = Actor(kind=change.actor.kind, name=change.actor.name, turn_id=request.turn_id)
        try:
            refuse_nul(change)
            if overtaken and request.only_if_unmoved:
                raise FailedPrecondition("someone else moved the deal meanwhile, so the follow-up was dropped")
            match change.WhichOneof("kind"):
                case "move_deal":
                    await _move(mover, change, actor, overtaken=overtaken)
                case "add_tag":
                    tagger.add(change.add_tag)
                case "remove_tag":
                    tagger.remove(change.remove_tag)
                case "update_contact":
                    contact = details.edit(contact, change.update_contact)
                case "add_note":
                    await notes.add(transaction, contact.id, change.add_note, actor)
                case None:
                    raise InvalidArgument("this release of the CRM does not know the change")
        except (InvalidArgument, FailedPrecondition) as refusal:
            skipped[index] = refusal.message

    if contact != stored:
        await details.save(transaction, contact)
    await tagger.save()
    record = await records.by_id(transaction, request.workspace, contact.id, request.funnel)
    response = ApplyChangesResponse(record=record, skipped=skipped)
    await receipt.keep(transaction, contact.id, response)
    if mover:
        await mover.record()
    return response


async def _move(mover: Mover | None, change: CrmChange, actor: Actor, *, overtaken: bool) -> None:
    if mover is None:
        raise FailedPrecondition("the team has no funnel, so there is no deal to move")
    stage = mover.funnel.stage(change.move_deal)
    if overtaken and not mover.is_in(stage):
        raise FailedPrecondition(
            f"someone else moved the deal to {mover.deal.stage!r} meanwhile, so it did not move to {stage['name']!r}"
        )
    await mover.move(stage, actor)
