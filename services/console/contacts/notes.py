"""Writing, editing and deleting a contact's notes."""

from starlette.responses import Response

from repasse.v1 import crm_pb2 as pb

from ...runtime import errors
from ...translation import _
from ..endpoints import RequestContext, post
from .pages import address_of_page, show_change


async def add(context: RequestContext) -> Response:
    request = pb.AddNoteRequest(
        workspace=context.workspace,
        contact_id=context.text("contact"),
        text=context.text("text"),
        request_id=context.text("request_id"),
        author=context.person,
    )
    await context.api.crm.AddNote(request)
    return context.done(_("Note saved"), address_of_page(context))


async def edit(context: RequestContext) -> Response:
    """`was.text` is the note's etag when the edit began."""
    request = pb.UpdateNoteRequest(
        workspace=context.workspace,
        note_id=context.text("note"),
        text=context.text("text"),
        etag=context.text("was.text"),
        author=context.person,
    )
    try:
        await context.api.crm.UpdateNote(request)
    except errors.Aborted:
        return await show_change(
            context, _("Someone changed this note meanwhile. Read it, and save again to replace it.")
        )
    return context.done(_("Note saved"), address_of_page(context))


async def delete(context: RequestContext) -> Response:
    request = pb.DeleteNoteRequest(
        workspace=context.workspace, note_id=context.text("note"), etag=context.text("was.text")
    )
    try:
        await context.api.crm.DeleteNote(request)
    except errors.Aborted:
        return await show_change(context, _("Someone changed this note meanwhile, so it was not deleted."))
    return context.done(_("Note deleted"), address_of_page(context))


ROUTES = [
    post("/contacts/{contact}/notes", add),
    post("/contacts/{contact}/notes/{note}", edit),
    post("/contacts/{contact}/notes/{note}/delete", delete),
]
