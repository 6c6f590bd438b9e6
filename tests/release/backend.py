"""A backend written against the release, which makes every public call. Never bring it up to date.

`python backend.py JOB ADDRESS ARGUMENTS` takes its arguments, and prints its result, as JSON.
"""

import asyncio
import json
import sys
from contextlib import aclosing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from google.protobuf.message_factory import GetMessageClass

from repasse.client import Client, NotFound, pages
from repasse.client.files import load_file
from repasse.v1 import config_pb2, crm_pb2, router_pb2
from repasse.v1.turn_pb2 import TURN_STATUS_PAUSED, Turn

ADMIN_KEY = "admin-key-for-tests"
TOKEN = "segredo-do-erp"
LEAD, PAUSED, UNACKNOWLEDGED, ERASED, PHONE = (f"553198888000{n}" for n in range(5))
LID = "123456789012345@lid"
METHODS = {
    method.name: (stub, GetMessageClass(method.input_type))
    for stub, module in {"config": config_pb2, "crm": crm_pb2, "router": router_pb2}.items()
    for service in module.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}


class Api:
    """Any RPC as a method that takes the request's fields but the workspace."""

    def __init__(self, client, workspace):
        self._client, self._workspace = client, workspace

    def __getattr__(self, rpc):
        stub, request = METHODS[rpc]
        call = getattr(getattr(self._client, stub), rpc)
        return lambda **fields: call(request(workspace=self._workspace, **fields))


def team(workspace, erp):
    file = load_file(Path(__file__).with_name("team.yaml")).file
    file.workspace, file.tools[0].url = workspace, erp
    return file


def texts(turn):
    return [reply.text for reply in turn.replies]


async def fill(client, workspace, erp):
    """Leaves one of everything that is stored, and no work to do."""
    api = Api(client, workspace)
    await api.CreateWorkspace()
    keys = await _set_up(api, team(workspace, erp))
    await _converse(client, api, workspace)
    return {**keys, "repeatable": await repeat(client, workspace)}


async def _set_up(api, file):
    revoked = await api.CreateApiKey(name="backend")
    live = await api.RotateApiKey(id=revoked.api_key.id, grace=timedelta(hours=1))
    await api.RevokeApiKey(id=revoked.api_key.id)
    for name in ("ERP_TOKEN", "UNUSED"):
        await api.SetSecret(name=name, value=TOKEN)
    await api.DeleteSecret(name="UNUSED")
    assert not (await api.ValidateFile(file=file)).faults
    assert (await api.ReviewFile(file=file)).agents[0].name == "Triagem"
    assert "scripted" in (await api.ListProviders()).providers
    assert (await api.Route(file=file, stage="Closer", messages=[{"author": 1, "text": "oi"}])).agent == "Aurora"
    assert (await api.DraftInstruction(file=file, sub_agents=["Sofia"])).instruction

    await api.Publish(file=file, comment="A primeira")
    draft = (await api.GetDraft()).draft
    draft.file.agents[0].role = "Segunda"
    draft = (await api.UpdateDraft(file=draft.file, etag=draft.etag)).draft
    await api.Publish(draft_etag=draft.etag)
    assert (await api.Rollback(version=1)).version.number == 3
    draft = (await api.GetDraft()).draft
    draft.file.agents[0].role = "Por publicar"
    await api.UpdateDraft(file=draft.file, etag=draft.etag)
    await api.PublishSandbox()
    return {"key": live.key, "revoked_key": revoked.key}


async def _converse(client, api, workspace):
    photo = router_pb2.Attachment(kind="image", mime_type="image/png", ref="media/1", text="Um contrato")
    fields = {"variables": {"origem": "anúncio"}, "attachments": [photo], "sent_at": datetime.now(UTC)}
    lead = router_pb2.Sender(address=LEAD, name="Conceição")
    *steps, turn = [event async for event in client.stream(workspace, "consulte", contact=lead, **fields)]
    assert steps and isinstance(turn, Turn) and texts(turn) == ["Consultei."]
    assert texts(await client.send(workspace, "quero fechar", contact=LEAD)) == ["A Aurora segue."]
    assert texts(await client.send(workspace, "um trabalho avulso", request_id="job")) == ["Olá!"]
    details = {"email": "c@example.test", "fields": {"cidade": "Betim"}}
    await api.UpdateContact(address=LEAD, contact=details, update_mask={"paths": list(details)})
    for tag in ("indicação", "engano"):
        await api.AddTag(address=LEAD, tag=tag)
    await api.RemoveTag(address=LEAD, tag="engano")

    for contact in (PHONE, LID, router_pb2.Sender(address=LID, aliases=[PHONE])):
        await client.send(workspace, "oi", contact=contact)
    assert (await api.GetContact(address=LID)).contact.merged_ids

    conversation = (await client.send(workspace, "oi", contact=PAUSED)).conversation_id
    await api.PauseConversation(conversation_id=conversation)
    assert not (await api.ResumeConversation(conversation_id=conversation)).conversation.paused
    await api.RecordMessage(conversation_id=conversation, text="Eu assumo.", author="Bia", pause=True)
    assert (await client.send(workspace, "alô?", contact=PAUSED)).status == TURN_STATUS_PAUSED

    await api.CreateContact(address=ERASED, name="Zé")
    await client.send(workspace, "oi", contact=ERASED, request_id="erased")
    assert (await api.EraseContact(address=ERASED)).erased
    try:
        await api.GetContact(address=ERASED)
    except NotFound:
        pass
    else:
        raise AssertionError("an erased contact was found")

    async with aclosing(client.deliveries(workspace, ack_deadline=timedelta(seconds=1))) as deliveries:
        await client.enqueue(workspace, "oi", contact=UNACKNOWLEDGED)
        await client.ack(workspace, (first := await anext(deliveries)).id)
        await client.enqueue(workspace, "consulte", contact=UNACKNOWLEDGED)
        while (second := await anext(deliveries)).id == first.id:
            pass
        assert (first.reply.text, second.reply.text) == ("Olá!", "Consultei.")


async def repeat(client, workspace):
    """Calls with request ids, which give the same however often they are made."""
    api = Api(client, workspace)
    sent_at = datetime(2020, 1, 1, tzinfo=UTC)
    message = {"contact": PHONE, "request_id": "wamid.1", "variables": {"origem": "feira"}, "sent_at": sent_at}
    answers = [
        await client.send(workspace, "de novo", **message),
        await api.AddNote(address=PHONE, text="Ligou.", author="Bia", request_id="note.1"),
        await api.MoveDeal(address=PAUSED, funnel="Comercial", stage="Retomada", request_id="move.1"),
        await api.RecordMessage(contact={"address": PHONE}, text="Até logo.", request_id="staff.1"),
    ]
    return [MessageToDict(answer) for answer in answers]


async def read(client, workspace):
    """All that the API shows of a workspace. The released client drops the fields that were added since."""
    api, seen = Api(client, workspace), {}

    async def note(rpc, **fields):
        response = await getattr(api, rpc)(**fields)
        seen[f"{rpc} {fields}"] = MessageToDict(response)
        return response

    for rpc in ("GetWorkspace", "ListApiKeys", "ListSecrets", "GetDraft", "ListTags", "ListFunnels", "ListDealMoves"):
        await note(rpc)
    listing = pages(client.config.ListWorkspaces, config_pb2.ListWorkspacesRequest(page_size=1))
    assert workspace in [each.name async for page in listing for each in page.workspaces]
    for version in (await note("ListVersions")).versions:
        file = (await note("GetVersion", version=version.number)).version.file
        await note("GetDocument", sha256=file.knowledge[0].documents[0].sha256)
    await note("GetFunnel", name="Comercial")
    await note("ListDeals", funnel="Comercial")
    await note("CountDeals", funnel="Comercial")
    await note("GetTurn", request_id="job")
    await note("ListConversations", paused_only=True)
    for contact in (await note("ListContacts")).contacts:
        for contact_id in (contact.id, *contact.merged_ids):
            await note("GetContact", contact_id=contact_id)
        await note("ListNotes", contact_id=contact.id)
        seen[f"ExportContact {contact.id}"] = [MessageToDict(r) async for r in api.ExportContact(contact_id=contact.id)]
    for conversation in (await note("ListConversations")).conversations:
        await note("GetConversation", conversation_id=conversation.id)
        for message in (await note("ListMessages", conversation_id=conversation.id)).messages:
            if message.turn_id:
                await note("GetTurn", id=message.turn_id)
    return seen


async def main(job, address, arguments):
    async with Client(address, ADMIN_KEY) as client:
        print(json.dumps(await globals()[job](client, **json.loads(arguments))))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
