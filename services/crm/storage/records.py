"""What a turn needs to know of a contact, read in one statement."""

from collections.abc import Sequence

from sqlalchemy import bindparam, select

from repasse.internal.v1.crm_pb2 import ContactRecord

from ...runtime.database import Queries, Row, among
from ..rules.addresses import Identity, keys_to_try
from ..rules.names import key_of
from . import notes
from .contacts import HAS_ID, WHOLE, merged_ids_in, not_found, source_in, tags_in, with_fields_of
from .deals import PRECEDENCE, deal_in
from .field_keys import fields_in
from .identities import owned
from .tables import contacts, deals, funnels, identities, stages

_current = (
    select(deals.c.id)
    .where(deals.c.contact_id == contacts.c.id, deals.c.funnel == bindparam("funnel"))
    .order_by(*PRECEDENCE)
    .limit(1)
    .correlate(contacts)
    .scalar_subquery()
)
_deal = deals.alias("deal")
_its_columns = (column.label(f"deal_{column.name}") for column in _deal.c)
_record = WHOLE.add_columns(
    *_its_columns, stages.c.name.label("stage"), funnels.c.name.label("funnel"), *notes.LATEST
).select_from(contacts.outerjoin(_deal, _deal.c.id == _current).outerjoin(stages).outerjoin(funnels))
_BY_ID = _record.where(HAS_ID)
_BY_IDS = _record.where(contacts.c.workspace == bindparam("workspace"), among(contacts.c.id, "ids"))
_BY_IDENTITIES = (
    _record.add_columns(identities.c.key, identities.c.address)
    .join(identities, identities.c.contact_id == contacts.c.id)
    .where(identities.c.workspace == bindparam("workspace"), among(identities.c.key, "keys"))
)


async def by_id(queries: Queries, workspace: str, contact_id: str, funnel: str) -> ContactRecord:
    if (row := await queries.row(_BY_ID, workspace=workspace, who=contact_id, funnel=key_of(funnel))) is None:
        raise not_found("contact_id")
    return _of_row(row)


async def by_ids(queries: Queries, workspace: str, contact_ids: Sequence[str], funnel: str) -> list[ContactRecord]:
    """Only of those whose current ids these are."""
    rows = await queries.rows(_BY_IDS, workspace=workspace, ids=list(contact_ids), funnel=key_of(funnel))
    return [_of_row(row) for row in rows]


async def by_identities(
    queries: Queries, workspace: str, wanted: Sequence[Identity], funnel: str
) -> ContactRecord | None:
    """None unless one contact has them all already."""
    rows = await queries.rows(_BY_IDENTITIES, workspace=workspace, keys=keys_to_try(wanted), funnel=key_of(funnel))
    rows = owned(rows, wanted)
    has_all = {row["key"] for row in rows} >= {key for identity in wanted for key in identity.keys}
    return _of_row(rows[0]) if has_all and all(row["id"] == rows[0]["id"] for row in rows) else None


def _of_row(row: Row) -> ContactRecord:
    record = ContactRecord(
        contact_id=row["id"],
        merged_ids=merged_ids_in(row),
        name=row["name"],
        email=row["email"],
        fields=fields_in(row["fields"]),
        tags=tags_in(row),
        deal=deal_in(row, row["funnel"], row["stage"], "deal_") if row["deal_id"] else None,
        opted_out=bool(row["opted_out"]),
        notes=notes.latest_in(row),
        source=source_in(row),
    )
    with_fields_of(record.deal, record)
    return record
