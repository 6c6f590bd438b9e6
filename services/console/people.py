"""The contacts behind a page's conversations or deals."""

from collections.abc import Iterable

from repasse.v1 import crm_pb2 as pb

from .endpoints import RequestContext

_PAGE_SIZE = 500


async def contacts_by_id(context: RequestContext, ids: Iterable[str]) -> dict[str, pb.Contact]:
    """Every id gets a contact: a blank one, if it was erased meanwhile."""
    found = {contact_id: pb.Contact(id=contact_id) for contact_id in ids}
    wanted = list(found)
    for start in range(0, len(wanted), _PAGE_SIZE):
        batch = wanted[start : start + _PAGE_SIZE]
        request = pb.ListContactsRequest(workspace=context.workspace, contact_ids=batch, page_size=_PAGE_SIZE)
        for contact in (await context.api.crm.ListContacts(request)).contacts:
            found.update(dict.fromkeys([contact.id, *contact.merged_ids], contact))
    return found
