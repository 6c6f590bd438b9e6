"""Merging two contacts: choosing the other, and a preview of what the result holds and what is lost."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from starlette.responses import Response

from repasse.v1 import crm_pb2 as pb
from repasse.v1.router_pb2 import MergeContactsRequest
from repasse.v1.workspace_pb2 import STAGE_KIND_OPEN, WorkspaceFile

from ...runtime import errors
from ...team.folding import fold
from ...translation import _
from ..endpoints import RequestContext, get, go, post
from ..rendering import url
from ..sales import Money
from .details import Detail, details_of
from .pages import contact_of, count_for_a_form

_CANDIDATES = 20


class Preview(NamedTuple):
    result: pb.Contact
    details: list[Detail]
    lost: list[Detail]
    closed: list[pb.Deal]
    """The open deals that become lost."""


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
    kept = {detail.name: detail for detail in details_of(result, file) if detail.stored}
    lost = [each for each in details_of(newer, file) if each.stored and each.stored != kept[each.name].stored]
    return Preview(result, list(kept.values()), lost, closed)


def _without_deals_fields(contact: pb.Contact) -> pb.Contact:
    """They stay with their deal, whatever the other contact has."""
    own = pb.Contact.FromString(contact.SerializeToString())
    for key, value in contact.deals[0].fields.items() if contact.deals else ():
        if own.fields.get(key) == value:
            del own.fields[key]
    return own


def _digest_of(pair: Sequence[pb.Contact]) -> str:
    return hashlib.sha256(b"".join(contact.SerializeToString(deterministic=True) for contact in pair)).hexdigest()


async def show(context: RequestContext, error: errors.RepasseError | None = None) -> Response:
    contact = await contact_of(context)
    if not context.text("other"):
        return await _show_candidates(context, contact)
    pair = contact, await contact_of(context, "other")
    if pair[1].id == contact.id:
        return go(url("contacts", contact.id))
    values = {"preview": preview_of(pair, context.outline), "money": Money(context.outline)}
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
        await count_for_a_form(context)
        problem = _("One of them changed meanwhile, so nothing was merged. This is the new preview.")
        return await show(context, errors.Aborted(problem, reason="CHANGED_MEANWHILE"))
    request = MergeContactsRequest(workspace=context.workspace, contact_id=pair[0].id, other_contact_id=pair[1].id)
    merged = (await context.api.router.MergeContacts(request)).contact
    return context.done(_("The two contacts are now one"), url("contacts", merged.id))


ROUTES = [get("/contacts/{contact}/merge", show), post("/contacts/{contact}/merge", merge)]
