"""Creating a contact, and changing its details, tags, notes and opt-out."""

from contextlib import suppress
from http import HTTPStatus

from google.protobuf.field_mask_pb2 import FieldMask
from starlette.responses import HTMLResponse, Response

from repasse.v1 import crm_pb2 as pb

from ...runtime import errors
from ...team.typed_phones import NoPhone, phone_in
from ...translation import _
from ..endpoints import RequestContext, Undo, post
from ..rendering import url
from .details import edited
from .pages import contact_of, count_for_a_form, show
from .sheets import region_of
from .skips import why

_ATTEMPTS = 5


async def create(context: RequestContext) -> Response:
    try:
        address = phone_in(context.text("phone"), region_of(context))
    except NoPhone as fault:
        await count_for_a_form(context)
        return HTMLResponse(context.render("contacts/new.html", fault=why(fault.reason)), HTTPStatus.BAD_REQUEST)
    said = _("Contact created")
    with suppress(errors.NotFound):
        await context.api.crm.GetContact(pb.GetContactRequest(workspace=context.workspace, address=address))
        said = _("This number already has a contact. Here it is.")
    request = pb.CreateContactRequest(workspace=context.workspace, address=address, name=context.text("name").strip())
    return context.done(said, url("contacts", (await context.api.crm.CreateContact(request)).contact.id))


async def save(context: RequestContext) -> Response:
    """Merges the edit into the contact as it now is, again if an agent writes to it in between."""
    form = {name: value for name, value in context.form.items() if isinstance(value, str)}
    for _attempt in range(_ATTEMPTS):
        contact = await contact_of(context)
        edit = edited(contact, context.outline, form)
        if edit.faults:
            await count_for_a_form(context)
            page = await show(context, edit.faults)
            page.status_code = HTTPStatus.CONFLICT if edit.has_conflict else HTTPStatus.BAD_REQUEST
            return page
        request = pb.UpdateContactRequest(workspace=context.workspace, contact_id=contact.id, contact=edit.contact)
        request.update_mask.paths.extend(["name", "email", "fields"])
        try:
            await context.api.crm.UpdateContact(request)
        except errors.RepasseError as error:
            if error.reason != "ETAG_MISMATCH":
                raise
        else:
            return context.done(_("Contact saved"), _page_of(context))
    raise errors.Aborted("the contact keeps changing")


async def set_tag(context: RequestContext) -> Response:
    workspace, contact_id, tag = context.workspace, context.text("contact"), context.text("tag").strip()
    if not context.text("remove"):
        await context.api.crm.AddTag(pb.AddTagRequest(workspace=workspace, contact_id=contact_id, tag=tag))
        return context.go_back(_page_of(context))
    await context.api.crm.RemoveTag(pb.RemoveTagRequest(workspace=workspace, contact_id=contact_id, tag=tag))
    return context.done(_("Tag “%(tag)s” removed", tag=tag), _page_of(context), Undo(context.here, {"tag": tag}))


async def add_note(context: RequestContext) -> Response:
    request = pb.AddNoteRequest(
        workspace=context.workspace,
        contact_id=context.text("contact"),
        text=context.text("text"),
        request_id=context.text("request_id"),
        author=context.person,
    )
    await context.api.crm.AddNote(request)
    return context.done(_("Note saved"), _page_of(context))


async def set_opt_out(context: RequestContext) -> Response:
    opted_out = context.text("opted_out") != "false"
    request = pb.UpdateContactRequest(
        workspace=context.workspace,
        contact_id=context.text("contact"),
        contact=pb.Contact(opted_out=opted_out),
        update_mask=FieldMask(paths=["opted_out"]),
    )
    await context.api.crm.UpdateContact(request)
    said = _("This contact gets no more follow-ups") if opted_out else _("This contact may get follow-ups again")
    return context.done(said, _page_of(context))


def _page_of(context: RequestContext) -> str:
    return url("contacts", context.text("contact"))


ROUTES = [
    post("/contacts/new", create),
    post("/contacts/{contact}", save),
    post("/contacts/{contact}/tags", set_tag),
    post("/contacts/{contact}/notes", add_note),
    post("/contacts/{contact}/opt-out", set_opt_out),
]
