"""Merging two contacts: choosing the other, and a preview of what the result holds and what is lost."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from starlette.responses import Response

from repasse.v1 import crm_pb2 as pb
from repasse.v1.router_pb2 import MergeContactsRequest
from repasse.v1.workspace_pb2 import STAGE_KIND_LOST, STAGE_KIND_OPEN, WorkspaceFile

from ...runtime import errors
from ...team.folding import fold
from ...team.stages import funnel_named, stage_names
from ...translation import _
from ..endpoints import RequestContext, get, go, post
from ..rendering import url
from ..sales import Money
from .details import Detail, details_of
from .pages import contact_of, moves_of

_CANDIDATES = 20
_FOR_GOOD = pb.ACTOR_KIND_IMPORT, pb.ACTOR_KIND_STAGE_MOVE
"""Whose moves cannot be undone."""


class Preview(NamedTuple):
    result: pb.Contact
    details: list[Detail]
    noted: list[Detail]
    """The newer contact's values that give way, and go into a note."""
    closed: list[pb.Deal]
    """The open deals that become lost."""


class Choice(NamedTuple):
    """A newer deal that would take the place of the other contact's, unless it is dropped."""

    newer: pb.Deal
    older: pb.Deal
    is_accidental: bool


def preview_of(pair: Sequence[pb.Contact], file: WorkspaceFile) -> Preview:
    """By the CRM's rules: the older contact wins and the other fills its gaps, and a funnel keeps one open deal."""
    older, newer = map(_without_deals_fields, sorted(pair, key=lambda one: (one.create_time.ToMicroseconds(), one.id)))
    result = pb.Contact(
        name=older.name or newer.name,
        email=older.email or newer.email,
        fields={**newer.fields, **older.fields},
        addresses=[*older.addresses, *newer.addresses],
        tags=sorted({*older.tags, *newer.tags}, key=fold),
        opted_out=older.opted_out or newer.opted_out,
    )
    closed = []
    for deal in sorted([*older.deals, *newer.deals], key=lambda deal: deal.move_time.ToMicroseconds(), reverse=True):
        has_rival = any(kept.funnel == deal.funnel and kept.kind == STAGE_KIND_OPEN for kept in result.deals)
        if deal.kind == STAGE_KIND_OPEN and has_rival:
            closed.append(deal)
        else:
            result.deals.append(deal)
    result.deals.sort(key=lambda deal: deal.kind != STAGE_KIND_OPEN)
    kept = {detail.name: detail for detail in details_of(result, file) if detail.stored}
    noted = [each for each in details_of(newer, file) if each.stored and each.stored != kept[each.name].stored]
    return Preview(result, list(kept.values()), noted, closed)


def _without_deals_fields(contact: pb.Contact) -> pb.Contact:
    """They stay with their deal, whatever the other contact has."""
    own = pb.Contact.FromString(contact.SerializeToString())
    for key, value in contact.deals[0].fields.items() if contact.deals else ():
        if own.fields.get(key) == value:
            del own.fields[key]
    return own


async def _choices(context: RequestContext, pair: Sequence[pb.Contact], preview: Preview) -> dict[str, Choice]:
    """By funnel. A deal is dropped by undoing its moves, so only one that allows this is offered."""
    choices = {}
    for own, other in (pair, pair[::-1]):
        for newer in own.deals:
            current = next(deal for deal in preview.result.deals if deal.funnel == newer.funnel)
            older = next((deal for deal in other.deals if deal.funnel == newer.funnel), None)
            if newer != current or newer.kind != STAGE_KIND_OPEN or newer.fields or older is None:
                continue
            moves = [move for move in await moves_of(context, own) if move.deal_id == newer.id]
            is_newer = newer.create_time.ToMicroseconds() > older.create_time.ToMicroseconds()
            if (is_newer or older.kind != STAGE_KIND_OPEN) and all(move.actor.kind not in _FOR_GOOD for move in moves):
                first = stage_names(funnel_named(context.outline, newer.funnel))[:1]
                is_untouched = [move.stage for move in moves] == first and not newer.value_cents
                # Someone who was lost and writes again is a new lead.
                choices[newer.funnel] = Choice(newer, older, is_untouched and older.kind != STAGE_KIND_LOST)
    return choices


async def _drop(context: RequestContext, deal: pb.Deal) -> None:
    """Undoing the move that opened it deletes it, and leaves no trace in the reports."""
    while deal.id:
        request = pb.UndoDealMoveRequest(
            workspace=context.workspace, deal_id=deal.id, from_stage=deal.stage, author=context.person
        )
        deal = (await context.api.crm.UndoDealMove(request)).deal


def _digest_of(pair: Sequence[pb.Contact]) -> str:
    return hashlib.sha256(b"".join(contact.SerializeToString(deterministic=True) for contact in pair)).hexdigest()


async def show(context: RequestContext, error: errors.RepasseError | None = None) -> Response:
    contact = await contact_of(context)
    if not context.text("other"):
        return await _show_candidates(context, contact)
    pair = contact, await contact_of(context, "other")
    if pair[1].id == contact.id:
        return go(url("contacts", contact.id))
    preview = preview_of(pair, context.outline)
    values = {"preview": preview, "choices": await _choices(context, pair, preview), "money": Money(context.outline)}
    return context.page("contacts/merge.html", error, pair=pair, seen=_digest_of(pair), **values)


async def _show_candidates(context: RequestContext, contact: pb.Contact) -> Response:
    """Until something is typed, those who have the same first name."""
    query = context.text("q").strip() or "".join(contact.name.split()[:1])
    request = pb.ListContactsRequest(workspace=context.workspace, query=query, page_size=_CANDIDATES)
    found = [each for each in (await context.api.crm.ListContacts(request)).contacts if each.id != contact.id]
    return context.page("contacts/candidates.html", contact=contact, found=found)


async def merge(context: RequestContext) -> Response:
    pair = await contact_of(context), await contact_of(context, "other")
    if pair[0].id != pair[1].id and context.text("seen") != _digest_of(pair):
        await context.count_for_the_top_bar()
        problem = _("One of them changed meanwhile, so nothing was merged. This is the new preview.")
        return await show(context, errors.Aborted(problem, reason="CHANGED_MEANWHILE"))
    # First, or the merge would close the other's open deal in favour of this one.
    for deal in [*pair[0].deals, *pair[1].deals] if pair[0].id != pair[1].id else []:
        if context.text(f"drop.{deal.id}"):
            await _drop(context, deal)
    request = MergeContactsRequest(workspace=context.workspace, contact_id=pair[0].id, other_contact_id=pair[1].id)
    merged = (await context.api.router.MergeContacts(request)).contact
    return context.done(_("The two contacts are now one"), url("contacts", merged.id))


ROUTES = [get("/contacts/{contact}/merge", show), post("/contacts/{contact}/merge", merge)]
