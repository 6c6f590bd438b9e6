"""What has become of many contacts, for a campaign's report."""

from collections.abc import Sequence

from sqlalchemy import select

from repasse.v1.crm_pb2 import Contact
from repasse.v1.workspace_pb2 import STAGE_KIND_WON

from ...runtime.database import Queries, among
from ...runtime.times import timestamp
from .tables import contacts, deals, merged_ids

_MERGED = select(merged_ids.c.id, merged_ids.c.contact_id).where(among(merged_ids.c.id, "ids"))
_is_won = (deals.c.contact_id == contacts.c.id) & (deals.c.kind == STAGE_KIND_WON)
_OUTCOMES = (
    select(contacts.c.id, contacts.c.workspace, contacts.c.opted_out, deals.c.close_time, deals.c.value_cents)
    .outerjoin(deals, _is_won)
    .where(among(contacts.c.id, "ids"), contacts.c.opted_out | deals.c.close_time.is_not(None))
)


async def of_contacts(queries: Queries, workspace: str, ids: Sequence[str]) -> list[Contact]:
    current = {id_: id_ for id_ in ids} | {row[0]: row[1] for row in await queries.rows(_MERGED, ids=list(ids))}
    found: dict[str, Contact] = {}
    for id_, owner, opted_out, close_time, value in await queries.rows(_OUTCOMES, ids=list(current.values())):
        if owner == workspace:
            contact = found.setdefault(id_, Contact(id=id_, opted_out=bool(opted_out)))
            if close_time:
                contact.deals.add(close_time=timestamp(close_time), value_cents=value)
    for asked, id_ in current.items():
        if id_ in found:
            found[id_].merged_ids.append(asked)
    return list(found.values())
