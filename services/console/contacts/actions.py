"""Creating a contact, and changing its details, numbers, tags, opt-out and deals' values."""

from contextlib import suppress
from http import HTTPStatus

from google.protobuf.field_mask_pb2 import FieldMask
from starlette.responses import HTMLResponse, Response

from repasse.v1 import crm_pb2 as pb
from repasse.v1.router_pb2 import RemoveAddressRequest

from ...runtime import errors
from ...team.typed_phones import NoPhone, phone_in
from ...translation import _
from ..endpoints import RequestContext, Undo, go, post
from ..rendering import url
from ..sales import Money
from .details import edited
from .pages import address_of_page, contact_of, show, show_change
from .sheets import region_of
from .skips import why

_ATTEMPTS = 5


async def create(context: RequestContext) -> Response:
    try:
        address = phone_in(context.text("phone"), region_of(context))
    except NoPhone as fault:
        await context.count_for_the_top_bar()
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
            await context.count_for_the_top_bar()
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
            return context.done(_("Contact saved"), address_of_page(context))
    raise errors.Aborted("the contact keeps changing")


async def add_number(context: RequestContext) -> Response:
    """Another contact's number leads to merging the two."""
    try:
        address = phone_in(context.text("phone"), region_of(context))
    except NoPhone as fault:
        raise errors.InvalidArgument(why(fault.reason), reason="NOT_A_PHONE") from None
    request = pb.AddAddressRequest(workspace=context.workspace, contact_id=context.text("contact"), address=address)
    try:
        await context.api.crm.AddAddress(request)
    except errors.AlreadyExists:
        other = await context.api.crm.GetContact(pb.GetContactRequest(workspace=context.workspace, address=address))
        return go(url("contacts", request.contact_id, "merge", other=other.contact.id, taken="true"))
    return context.done(_("Number added"), address_of_page(context))


async def remove_number(context: RequestContext) -> Response:
    request = RemoveAddressRequest(
        workspace=context.workspace, contact_id=context.text("contact"), address=context.text("address")
    )
    await context.api.router.RemoveAddress(request)
    return context.done(_("Number removed"), address_of_page(context))


async def set_value(context: RequestContext) -> Response:
    money = Money(context.outline)
    try:
        cents, seen = money.read(context.text("value")), money.read(context.text("was.value"))
    except ValueError:
        problem = _("Write the value in %(code)s, such as %(example)s.", code=money.code, example=money.typed(150_050))
        raise errors.InvalidArgument(problem, reason="NOT_AN_AMOUNT") from None
    request = pb.MoveDealRequest(
        workspace=context.workspace, deal_id=context.text("deal"), value_cents=cents, from_value_cents=seen
    )
    try:
        await context.api.crm.MoveDeal(request)
    except errors.FailedPrecondition:
        now = sum(deal.value_cents for deal in (await contact_of(context)).deals if deal.id == request.deal_id)
        problem = _("Someone changed this to “%(value)s” meanwhile. Save again to replace it.", value=money.shown(now))
        return await show_change(context, problem)
    return context.done(_("The deal is worth %(value)s", value=money.shown(cents)), address_of_page(context))


async def set_tag(context: RequestContext) -> Response:
    workspace, contact_id, tag = context.workspace, context.text("contact"), context.text("tag").strip()
    if not context.text("remove"):
        await context.api.crm.AddTag(pb.AddTagRequest(workspace=workspace, contact_id=contact_id, tag=tag))
        return context.go_back(address_of_page(context))
    await context.api.crm.RemoveTag(pb.RemoveTagRequest(workspace=workspace, contact_id=contact_id, tag=tag))
    return context.done(_("Tag “%(tag)s” removed", tag=tag), address_of_page(context), Undo(context.here, {"tag": tag}))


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
    return context.done(said, address_of_page(context))


ROUTES = [
    post("/contacts/new", create),
    post("/contacts/{contact}", save),
    post("/contacts/{contact}/tags", set_tag),
    post("/contacts/{contact}/numbers", add_number),
    post("/contacts/{contact}/numbers/remove", remove_number),
    post("/contacts/{contact}/deals/{deal}/value", set_value),
    post("/contacts/{contact}/opt-out", set_opt_out),
]
