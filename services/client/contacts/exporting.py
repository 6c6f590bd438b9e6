"""Writes contacts as CSV, in the reader's language, that imports back unchanged."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from repasse.v1.crm_pb2 import Contact
from repasse.v1.workspace_pb2 import FIELD_TYPE_NUMBER, WorkspaceFile

from ...team.folding import fold
from ...team.money import amount_of
from ...team.typed_phones import NoPhone, phone_in
from ...translation import pgettext
from ..sheets import Cell, write_csv
from .cells import exact_number
from .columns import Column, columns_of
from .lists import joined

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,10})(\.[0-9]{0,3}[1-9])?")
# Other ways of writing a number are the CRM's to compare.
_SURELY_A_NUMBER = re.compile(r"[-+0-9 ()]+|[0-9:]+@(s\.whatsapp\.net|c\.us)")


def contacts_csv(contacts: Sequence[Contact], file: WorkspaceFile, *, separator: str = ",") -> bytes:
    """`file` may be the workspace's outline. It can take seconds, so a server uses a worker."""
    return write_csv(_rows(contacts, file), separator=separator)


def _rows(contacts: Sequence[Contact], file: WorkspaceFile) -> Iterator[Sequence[Cell]]:
    published = {fold(funnel.name): funnel.name for funnel in file.funnels}
    funnels = published | {fold(deal.funnel): deal.funnel for contact in contacts for deal in contact.deals}
    declared = [field.key for field in file.contact_fields]
    keys = [*declared, *sorted({key for contact in contacts for key in contact.fields} - set(declared))]
    numbers = {field.key for field in file.contact_fields if field.type == FIELD_TYPE_NUMBER}
    stage, has_one_funnel = pgettext("CSV", "stage"), len(funnels) == len(published) == 1
    has_values = has_one_funnel and any(one.deals[0].value_cents for one in contacts if one.deals)
    yield (
        *(pgettext("CSV", "name"), pgettext("CSV", "phone"), pgettext("CSV", "channel_ids")),
        *(pgettext("CSV", "email"), pgettext("CSV", "tags"), pgettext("CSV", "opted_out")),
        *([stage] if has_one_funnel else [f"{stage}:{name}" for name in funnels.values()]),
        *[_value_header(file)] * has_values,
        *(_header_of(key, file) for key in keys),
    )
    yes, no = pgettext("CSV", "yes"), pgettext("CSV", "no")
    for contact in contacts:
        # The first deal in each funnel is the one that routing reads.
        stages = {fold(deal.funnel): deal.stage for deal in reversed(contact.deals)}
        phone, others = _addresses(contact, file.default_region)
        values = [(key, contact.fields.get(key, "")) for key in keys]
        yield (
            *(contact.name, phone, joined(others), contact.email, joined(contact.tags)),
            yes if contact.opted_out else no,
            *(stages.get(key) for key in funnels),
            *[next((amount_of(deal.value_cents) or None for deal in contact.deals), None)] * has_values,
            *(
                Decimal(exact_number(text)) if key in numbers and _NUMBER.fullmatch(text) else text
                for key, text in values
            ),
        )


def _header_of(key: str, file: WorkspaceFile) -> str:
    is_plain = columns_of([key], file.contact_fields, {}) == {0: Column("field", key)}
    return key if is_plain else pgettext("CSV", "field:%(key)s", key=key)


def _value_header(file: WorkspaceFile) -> str:
    """A declared field may have the plain one."""
    plain = pgettext("CSV", "value")
    is_free = columns_of([plain], file.contact_fields, {}) == {0: Column("value")}
    return plain if is_free else pgettext("CSV", "deal value")


def _addresses(contact: Contact, region: str) -> tuple[str, list[str]]:
    """Its first phone number, and every other address."""
    for address in filter(_SURELY_A_NUMBER.fullmatch, contact.addresses):
        try:
            return phone_in(address, region), [other for other in contact.addresses if other != address]
        except NoPhone:
            continue
    return "", list(contact.addresses)
