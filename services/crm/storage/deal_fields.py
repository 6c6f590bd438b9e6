"""Fields that are `per_deal`. Every writer saves them on the contact's row, and then hands them to a deal here.

Readers see a deal's fields under the contact's, so a value that has no deal yet is not lost.
"""

from collections.abc import Collection

from sqlalchemy import bindparam, select, update

from repasse.v1.crm_pb2 import Deal
from repasse.v1.workspace_pb2 import STAGE_KIND_OPEN, WorkspaceFile

from ...runtime.database import Queries
from . import deals
from .field_keys import fields_in, stored_fields
from .tables import contacts

_FIELDS = select(contacts.c.fields).where(contacts.c.id == bindparam("contact_id"))
_SAVE = update(contacts).where(contacts.c.id == bindparam("contact_id"))


def keys_in(file: WorkspaceFile) -> set[str]:
    return {field.key for field in file.contact_fields if field.per_deal}


async def hand_over(
    transaction: Queries, deal: Deal, keys: Collection[str], *, edited: Collection[str] = (), replace: bool = False
) -> None:
    """A closed deal keeps the values that it has, but for those `edited`, so an agent's next waits for the next deal.

    With `replace`, the deal keeps no other that the contact's row lacks.
    """
    if not (deal.id and keys):
        return
    own = fields_in((await transaction.one(_FIELDS, contact_id=deal.contact_id))[0])
    kept = {key: value for key, value in deal.fields.items() if deal.kind != STAGE_KIND_OPEN and key not in edited}
    if (handed := {key: own.pop(key) for key in keys if key in own and kept.get(key) in (None, own[key])}) or replace:
        if replace:
            deal.fields.clear()
        deal.fields.update(kept | handed)
        await transaction.run(_SAVE, contact_id=deal.contact_id, fields=stored_fields(own))
        await transaction.run(deals.SET, deal_id=deal.id, fields=stored_fields(deal.fields))
