"""Sets who the chat's contact is: their stage, tags and fields, before the first message or at any time after."""

from starlette.responses import Response

from repasse.v1 import crm_pb2 as pb
from repasse.v1.workspace_pb2 import Funnel, WorkspaceFile

from ...runtime import errors
from ...team.folding import fold
from ...translation import _
from ..contacts.details import details_of, edited
from ..endpoints import RequestContext, post
from .chats import Chat, in_twin, publish


def funnel_of(file: WorkspaceFile, chat: Chat) -> Funnel | None:
    names = [fold(root.funnel) for root in file.agents if root.id == chat.agent]
    return next((funnel for funnel in file.funnels if fold(funnel.name) in names and funnel.stages), None)


def stage_of(contact: pb.Contact, funnel: Funnel | None) -> str:
    """Where the deal is, or where the first message will open it."""
    if funnel is None:
        return ""
    return next((deal.stage for deal in contact.deals if fold(deal.funnel) == fold(funnel.name)), funnel.stages[0].name)


async def save(context: RequestContext) -> Response:
    await prepare(context, chat := Chat.of(context))
    return context.done(_("Contact updated"), chat.url() + "#text")


async def prepare(context: RequestContext, chat: Chat) -> WorkspaceFile:
    """Publishes the chat's team, and applies what was changed in "Who is writing", which any action may carry."""
    file = await publish(context, chat)
    shown = (name for name in context.form if name.startswith("was."))
    if any(context.text(name) != context.text(name.removeprefix("was.")) for name in shown):
        await _apply(context, chat, file)
    return file


async def _apply(context: RequestContext, chat: Chat, file: WorkspaceFile) -> None:
    """Only what was changed in the form, so that what the agents have done meanwhile stands."""
    crm, workspace = context.api.crm, in_twin(context).workspace
    contact = (await crm.CreateContact(pb.CreateContactRequest(workspace=workspace, address=chat.address))).contact
    edit = edited(contact, file, {name: context.text(name) for name in context.form})
    if faults := [
        f"{each.label}: {edit.faults[each.name]}" for each in details_of(contact, file) if each.name in edit.faults
    ]:
        raise errors.InvalidArgument(" ".join(faults), reason="FIELDS_REFUSED")
    request = pb.UpdateContactRequest(workspace=workspace, contact_id=contact.id, contact=edit.contact)
    request.update_mask.paths.append("*")
    await crm.UpdateContact(request)

    before, after = _tags(context.text("was.tags")), _tags(context.text("tags"))
    for tag in (tag for tag in before if tag not in after):
        await crm.RemoveTag(pb.RemoveTagRequest(workspace=workspace, contact_id=contact.id, tag=tag))
    for tag in (tag for tag in after if tag not in before):
        await crm.AddTag(pb.AddTagRequest(workspace=workspace, contact_id=contact.id, tag=tag))

    if (funnel := funnel_of(file, chat)) and (stage := context.text("stage")) != context.text("was.stage"):
        await crm.MoveDeal(
            pb.MoveDealRequest(
                workspace=workspace,
                contact_id=contact.id,
                funnel=funnel.name,
                stage=stage,
                request_id=context.text("request_id"),
            )
        )


def _tags(text: str) -> list[str]:
    return [tag.strip() for tag in text.split(",") if tag.strip()]


ROUTES = [post("/playground/contact", save)]
