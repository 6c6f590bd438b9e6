"""The upgrade by its documented steps: stop, migrate, start. What each release left waiting goes on afterwards."""

import asyncio
import time
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from repasse.client import Client
from repasse.v1 import config_pb2, router_pb2
from tests.channels.desk import Desk
from tests.channels.stand_ins.server import Hold, until
from tests.channels.stand_ins.whatsapp import PHONE, WhatsApp
from tests.config.office_files import pdf
from tests.release.offices import office_at
from tests.router.office import Office, agent, calling, sales, seconds
from tests.support.commands import Shell
from tests.support.fake_model import Answer
from tests.support.ports import free_port
from tests.support.processes import ServiceProcess
from tests.support.refusals import refused
from tests.support.stack import ADMIN_KEY, Stack
from tests.support.waiting import eventually


@pytest.fixture
def installed(release_of, new_storage, variables, forker):
    """Serves a release, and gives its client and `upgrade`. The client then reaches today's server."""

    @asynccontextmanager
    async def installed(version, **more):
        release, storage = release_of(version), new_storage(tables=False)
        more["media_url"] = (storage["data_dir"] / "media").as_uri()
        env = variables | {f"REPASSE_{name.upper()}": str(value or "") for name, value in (storage | more).items()}
        server = ServiceProcess(None, storage["data_dir"], env | {"REPASSE_SHUTDOWN_SECONDS": "0"})
        server.forker = release.forker

        async def upgrade(meanwhile=lambda: None):
            assert await server.stop() == 0
            meanwhile()
            repasse = Shell(forker, server.folder, env)
            await repasse("migrate", "--check", status=3)
            await repasse("migrate")
            await repasse("migrate", "--check")
            older = await Shell(release.forker, server.folder, env)("migrate", status=1)
            assert "a newer release of Repasse wrote" in older.err
            server.forker = forker
            await server.start()
            # The client tries a read again until it has reconnected, which it does not do for a bare stream.
            await client.config.GetWorkspace(config_pb2.GetWorkspaceRequest(workspace="w"))

        async with server, Client(server.address, ADMIN_KEY) as client:
            await client.config.CreateWorkspace(config_pb2.CreateWorkspaceRequest(workspace="w"))
            stack = SimpleNamespace(config=client.config, crm=client.crm, router=client.router)
            stack.publish = lambda file, workspace: Stack.publish(stack, file, workspace)
            yield stack, client, upgrade
            assert "Traceback" not in server.log().rpartition("stopping")[2]

    return installed


async def test_version_1s_pauses_join_the_queue_and_its_names_and_documents_are_known(installed, model):
    async with installed("version 1") as (stack, _, upgrade):
        office = Office(stack, "w", "chat/any")
        manual = {"name": "manual", "documents": [{"path": "contrato.pdf", "content": pdf("Objeto", "", "Multa")}]}
        await office.publish(agent("Ana", hand_to_human=True, knowledge=["manual"]), knowledge=[manual])
        model.play(Ana=calling("hand_to_human", reason="pediu", farewell="Já chamo."))
        for address, later in {"handed": "", "wrote": "c", "answered": "cp", "asked again": "pc"}.items():
            await office.send(contact={"address": address, "name": f"Márcia {address}"})
            for side in later:
                send = office.SendMessage if side == "c" else office.RecordMessage
                await send(contact={"address": address}, text="…")
        await upgrade()
        waiting = (await office.ListConversations(waiting_only=True)).conversations
        assert [(each.address, each.waiting_reason) for each in waiting] == [
            ("handed", router_pb2.WAITING_REASON_HANDED_OVER),
            ("wrote", router_pb2.WAITING_REASON_HANDED_OVER),
            ("asked again", router_pb2.WAITING_REASON_WRITTEN_WHILE_PAUSED),
        ]
        assert len((await office.ListContacts(query="marcia")).contacts) == 4
        report = await stack.config.ValidateFile(config_pb2.ValidateFileRequest(workspace="w"))
        assert any("page 2, where there is no text" in warning.message for warning in report.warnings)


async def test_version_2s_webhooks_and_replies_that_waited_go_on(installed, model):
    async with (
        WhatsApp() as whatsapp,
        installed("version 2", channels_port=(port := free_port())) as (stack, _, upgrade),
    ):
        await (desk := Desk(stack, "w", "chat/any")).connect(whatsapp, port=port)
        await whatsapp.tell(greeting := whatsapp.text("Oi"))
        await desk.reaches("sent")
        conversation = await desk.conversation(PHONE)
        whatsapp.script, whatsapp.download_script = [hold := Hold()], [asyncio.Event()]
        await desk.write("Primeira")
        await desk.write("Segunda")
        await whatsapp.tell(whatsapp.file("document", b"%PDF-1.4", "application/pdf"), whatsapp.text("Chegou?"))
        await hold.reached.wait()
        await until(lambda: whatsapp.downloads)
        await upgrade()
        await whatsapp.tell(greeting)
        hello, file, question = await desk.heard()
        assert (hello.text, await desk.download(file.attachments[0]), question.text) == ("Oi", b"%PDF-1.4", "Chegou?")
        await until(lambda: len(whatsapp.sent) > 4)
        # The send that the stop cut short is the one that may come twice.
        assert [sent["text"]["body"] for sent in whatsapp.sent[:5]] == ["ok", "Primeira", "Primeira", "Segunda", "ok"]
        after = await desk.conversation(PHONE)
        assert (after.id, after.channel, after.connection) == (conversation.id, "whatsapp", "vendas")


async def test_version_2s_follow_ups_queue_keys_and_embeddings_go_on(installed, model):
    async with installed("version 2") as (stack, client, upgrade):
        office, embed = Office(stack, "w", "chat/any"), model.embed
        model.embed = lambda *_: Answer(status=503)
        rule = {"stages": ["Closer"], "after": seconds(3), "instruction": "Retome."}
        manual = {"name": "manual", "documents": [{"path": "a b.md", "content": b"Abre cedo."}]}
        team = sales(follow_ups=[rule], sofia={"knowledge": ["manual"]})
        await office.publish(team, knowledge=[manual], embedding_model="chat/embedder")
        key = await stack.config.CreateApiKey(config_pb2.CreateApiKeyRequest(workspace="w", role="ROLE_ATTENDANT"))
        dated, _, paused = [
            (await office.send(address=address)).conversation_id for address in ("dated", "moved", "paused")
        ]
        await office.PauseConversation(conversation_id=paused)
        await office.send(address="paused")
        await office.AssignConversation(conversation_id=paused, assignee="Bia")
        due = {"seconds": int(time.time()) + 3}
        await office.ScheduleFollowUp(conversation_id=dated, due_time=due, instruction="Lembre.")
        await office.move("Closer", "moved")
        await upgrade(lambda: setattr(model, "embed", embed))
        assert sorted(delivery.address for delivery in await office.take(2)) == ["dated", "moved"]
        attendant = office_at(client.with_key(key.key), "w")
        assert (await attendant.CountQueue()).assigned == {"Bia": 1}
        with refused("ROLE_TOO_LOW"):
            await attendant.EraseContact(address="paused")
        model.play(Sofia=lambda call: "ok" if call.tool_results else calling("search_knowledge", query="horário"))

        async def searches_by_meaning():
            return not any(step.HasField("remark") for step in (await office.send(address="asks")).trail)

        await eventually(searches_by_meaning)
