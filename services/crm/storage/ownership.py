"""A workspace's rows in the CRM, as a deletion and a restore treat them."""

from ...runtime.database.ownership import Ownership
from ...runtime.events.tables import restored_head
from . import opt_outs, tables

OWNERSHIP = Ownership(
    tables.metadata,
    parents={table.c.contact_id: tables.contacts for table in (tables.imported, tables.merged_ids, tables.notes)},
    rebuilt=[tables.deal_counts],
    merged={tables.events.heads: restored_head, tables.opt_outs: lambda *_: {}, tables.erasures: lambda *_: {}},
    restoring=opt_outs.kept_through_a_restore,
)
