"""What only an owner does: exporting the list, exporting all that is held on a contact, and erasing it."""

import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from http import HTTPStatus

from google.protobuf.json_format import MessageToDict
from starlette.exceptions import HTTPException
from starlette.responses import Response, StreamingResponse

from repasse.v1.crm_pb2 import ExportContactsRequest
from repasse.v1.router_pb2 import EraseContactRequest, ExportContactRequest

from ...runtime import errors
from ...translation import _
from .. import formats
from ..endpoints import RequestContext, download, get, post
from . import sheets
from .pages import contact_of


async def export_all(context: RequestContext) -> Response:
    request = ExportContactsRequest(workspace=context.workspace, tag=context.text("tag"))
    batches = [batch.SerializeToString() async for batch in context.api.crm.ExportContacts(request)]
    name = f"{_('Contacts').lower()}-{context.workspace}-{formats.now_in(context.outline):%Y-%m-%d}.csv"
    return download(await sheets.write(context, batches), name)


async def export_one(context: RequestContext) -> Response:
    """Streamed, as it holds the contact's files. One that is cut short fails as a download, and is no valid JSON."""
    records = await context.closing.enter_async_context(aclosing(_records(context)))
    first = await anext(records)

    async def array() -> AsyncIterator[str]:
        yield f"[\n{first}"
        async for record in records:
            yield f",\n{record}"
        yield "\n]\n"

    disposition = download(b"", f"{context.text('contact')}.json").headers["content-disposition"]
    return StreamingResponse(array(), headers={"content-disposition": disposition}, media_type="application/json")


async def _records(context: RequestContext) -> AsyncGenerator[str, None]:
    request = ExportContactRequest(workspace=context.workspace, contact_id=context.text("contact"), include_events=True)
    async for record in context.api.router.ExportContact(request):
        yield json.dumps(MessageToDict(record, preserving_proto_field_name=True), ensure_ascii=False)


async def confirm_erasure(context: RequestContext) -> Response:
    if not context.can("EraseContact"):
        raise errors.PermissionDenied("only an owner erases", reason="ROLE_TOO_LOW")
    return context.page("contacts/erase.html", contact=await contact_of(context))


async def erase(context: RequestContext) -> Response:
    if not context.text("confirmed"):
        raise HTTPException(HTTPStatus.BAD_REQUEST)
    request = EraseContactRequest(workspace=context.workspace, contact_id=context.text("contact"))
    await context.api.router.EraseContact(request)
    return context.done(_("The contact was erased."), "/contacts")


ROUTES = [
    get("/contacts/export", export_all),
    get("/contacts/{contact}/export", export_one),
    get("/contacts/{contact}/erase", confirm_erasure),
    post("/contacts/{contact}/erase", erase),
]
