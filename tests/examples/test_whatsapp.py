"""The example backend, between a mock of the Cloud API and the four services."""

import asyncio
import re
import sys
import time
from contextlib import aclosing, asynccontextmanager, suppress
from datetime import timedelta
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from examples.whatsapp.outbox import Outbox
from examples.whatsapp.settings import Settings
from examples.whatsapp.webhook import Webhook
from repasse.channels.adapters.web import Web
from repasse.client import Client, Unavailable
from repasse.client.files import load_text
from repasse.v1 import router_pb2 as pb
from repasse.v1.config_pb2 import CreateApiKeyRequest
from repasse.v1.crm_pb2 import GetContactRequest
from repasse.v1.router_pb2 import AUTHOR_OPERATOR, ExportContactRequest, ListConversationsRequest, ListMessagesRequest
from tests.examples import cloud_api as meta
from tests.examples.cloud_api import PHONE, USER_ID, CloudApi, message, post, refusal, text, webhook
from tests.support.commands import CHECKOUT
from tests.support.environment import environment_in
from tests.support.ports import free_port
from tests.support.stack import ADMIN_KEY
from tests.support.waiting import eventually

TEAM = f"""
funnels: [{{name: Vendas, stages: [{{name: Novo}}, {{name: Pensando}}]}}]
agents:
  - id: loja
    name: Ana
    model: scripted/ana
    funnel: Vendas
    hand_to_human: true
    follow_ups: [{{stages: [Pensando], after: 1s, instruction: Retome.}}]
scripts:
  - name: ana
    rules:
      - {{contains: [longa], say: "{"a" * 3000}\\n\\n{"b" * 3000}"}}
      - {{contains: [tchau], say: Até logo!}}
      - {{contains: [pessoa], calls: [{{tool: hand_to_human, arguments: {{reason: pediu, farewell: Já chamei.}}}}]}}
      - {{contains: [pensar], calls: [{{tool: move_deal, arguments: {{stage: Pensando}}}}], say: Sem pressa.}}
      - {{contains: [quanto], say: "Custa **R$ 90**."}}
      - {{say: Olá!}}
"""


@pytest.fixture
async def cloud():
    async with CloudApi() as cloud:
        yield cloud


@pytest.fixture
async def values(stack, cloud):
    return {
        "workspace": await stack.publish(load_text(TEAM).file),
        "phone_number_id": meta.NUMBER_ID,
        "access_token": meta.ACCESS_TOKEN,
        "app_secret": meta.APP_SECRET,
        "verify_token": meta.VERIFY_TOKEN,
        "api_url": cloud.url,
    }


@asynccontextmanager
async def endpoint(settings, client):
    async with aclosing(Web(["127.0.0.1"])) as http:
        outbox = Outbox(settings, client, whatsapp := settings.adapter(http))
        async with TestServer(Webhook(settings, client, whatsapp, outbox).app, host="127.0.0.1") as server:
            yield str(server.make_url("/webhook")), outbox


@pytest.fixture
async def bridge(stack, values):
    settings = Settings(**values, template="retomada")
    async with (
        Client(stack.address, ADMIN_KEY) as client,
        endpoint(settings, client) as (url, outbox),
    ):
        sending = asyncio.create_task(outbox.run(ack_deadline=timedelta(seconds=1)))
        yield SimpleNamespace(url=url, client=client, workspace=settings.workspace)
        sending.cancel()
        with suppress(asyncio.CancelledError):
            await sending


async def conversations(bridge):
    request = ListConversationsRequest(workspace=bridge.workspace)
    return (await bridge.client.router.ListConversations(request)).conversations


async def history(bridge):
    """Of the only conversation."""
    [conversation] = await conversations(bridge)
    request = ListMessagesRequest(workspace=bridge.workspace, conversation_id=conversation.id)
    return (await bridge.client.router.ListMessages(request)).messages


async def received(bridge):
    return [stored for stored in await history(bridge) if stored.request_id]


async def reply_in_state(bridge, state):
    async def found():
        return next((stored for stored in await history(bridge) if stored.delivery_state == state), None)

    return await eventually(found)


async def test_a_message_is_answered_once_however_often_its_webhook_comes(bridge, cloud):
    contacts = [{"wa_id": PHONE, "user_id": USER_ID, "profile": {"name": "Conceição"}}]
    sent = text("Oi", from_user_id=USER_ID)
    assert await asyncio.gather(*(post(bridge.url, webhook(sent, contacts=contacts)) for _ in "123")) == [200] * 3
    reply = {"messaging_product": "whatsapp", "to": f"+{PHONE}", "type": "text", "text": {"body": "Olá!"}}
    assert await cloud.next_sent() == reply
    await post(bridge.url, webhook(sent, text("tchau")))
    assert await cloud.next_text() == "Até logo!"
    first, _ = await received(bridge)
    assert (first.request_id, first.sent_at.seconds) == (sent["id"], int(sent["timestamp"]))
    found = await bridge.client.crm.GetContact(GetContactRequest(workspace=bridge.workspace, address=USER_ID))
    assert found.contact.name == "Conceição"


async def test_someone_with_no_phone_number_is_answered_at_their_user_id(bridge, cloud):
    await post(bridge.url, webhook(text("Oi", from_user_id=USER_ID, **{"from": None})))
    reply = await cloud.next_sent()
    assert reply["recipient"] == USER_ID and "to" not in reply


async def test_a_webhook_without_the_right_signature_stores_nothing(bridge):
    payload = webhook(text("Oi"))
    assert await post(bridge.url, payload, secret="another") == 403
    assert await post(bridge.url, payload, headers={}) == 403
    assert await post(bridge.url, payload, headers={"X-Hub-Signature-256": "sha256=ç"}) == 403
    assert not await conversations(bridge)


async def test_the_callback_is_verified_only_with_the_token(bridge):
    async def verify(token):
        query = {"hub.mode": "subscribe", "hub.verify_token": token, "hub.challenge": "<b>1158"}
        async with aiohttp.request("GET", bridge.url, params=query) as response:
            return response.status, response.content_type, await response.text()

    assert await verify(meta.VERIFY_TOKEN) == (200, "text/plain", "<b>1158")
    assert (await verify("outro ç"))[0] == 403


async def test_every_kind_of_message_reaches_the_team_as_text_or_an_attachment(bridge):
    kinds = [
        message("audio", {"id": "m1", "mime_type": "audio/ogg; codecs=opus", "voice": True}),
        message("document", {"id": "m2", "filename": "laudo.pdf", "caption": "Segue"}),
        message("button", {"text": "Sim", "payload": "p"}),
        message("interactive", {"type": "list_reply", "list_reply": {"id": "1", "title": "BPC"}}),
        message("location", {"latitude": -19.9, "longitude": -43.9, "name": "Fórum"}),
        message("contacts", [{"name": {"formatted_name": "Zé"}, "phones": [{"phone": "+55 31 3333-4444"}]}]),
        message("unsupported", errors=[{"code": 131051}]),
    ]
    assert await post(bridge.url, webhook(*kinds)) == 200
    assert [m.text or [(a.kind, a.ref, a.text) for a in m.attachments] for m in await received(bridge)] == [
        [("audio", "m1", "")],
        [("document", "m2", "Segue")],
        "Sim",
        "BPC",
        [("location", "", "Fórum; -19.9, -43.9")],
        [("contacts", "", "Zé; +55 31 3333-4444")],
        [("unsupported", "", "")],
    ]
    assert (await received(bridge))[1].attachments[0].file_name == "laudo.pdf"


async def test_what_is_not_a_message_to_this_number_is_passed_over(bridge, caplog):
    for payload in (
        webhook(message("reaction", {"message_id": "wamid.1", "emoji": "👍"}), text("Oi, grupo", group_id="g1")),
        webhook(text("Oi"), number_id="2002"),
        webhook(statuses=[{"id": "wamid.2", "status": "failed", "errors": [{"code": 131026}]}]),
        {"entry": [{"changes": [{"field": "account_update", "value": {"event": "x"}}]}]},
    ):
        assert await post(bridge.url, payload) == 200
    assert not await conversations(bridge)
    assert "'wamid.2' and then could not deliver it: 'WhatsApp error 131026" in caplog.text


async def test_a_message_that_can_never_be_stored_does_not_hold_back_the_others(bridge, caplog):
    assert await post(bridge.url, webhook(text("Oi", id="w" * 1000), text("tchau"))) == 200
    assert [stored.text for stored in await received(bridge)] == ["tchau"]
    assert caplog.text.count("skipped the message") == 1
    assert [await post(bridge.url, body) for body in (b"{", b"[]", b"[" * 100_000)] == [400] * 3


async def test_meta_is_asked_to_repeat_what_repasse_did_not_store(stack, values):
    for address, changes in (
        (f"127.0.0.1:{free_port()}", {}),
        (stack.address, {"agent_id": "outro"}),
        (stack.address, {"workspace": "Nome Errado"}),
    ):
        async with (
            Client(address, ADMIN_KEY, connect_timeout=0.1) as client,
            endpoint(Settings(**values | changes), client) as (url, _),
        ):
            assert await post(url, webhook(text("Oi"))) == 503


async def test_an_answer_from_the_business_app_pauses_the_ai(bridge):
    echo = message("image", {"id": "m1", "caption": "O modelo"}, to=PHONE, **{"from": "553133334444"})
    assert await post(bridge.url, webhook(echo, field="smb_message_echoes")) == 200
    [conversation], [stored] = await conversations(bridge), await received(bridge)
    assert (conversation.address, conversation.paused) == (PHONE, True)
    assert (stored.author, stored.text) == (AUTHOR_OPERATOR, "[image] O modelo")


async def test_the_parts_of_a_long_reply_keep_their_order_through_failures(bridge, cloud):
    cloud.script = [refusal(130429), web.Response(status=502, text="<html>")]
    await post(bridge.url, webhook(text("Resposta longa")))
    assert [await cloud.next_text(), await cloud.next_text()] == ["a" * 3000, "b" * 3000]
    assert len(cloud.tries) == 4


@pytest.mark.parametrize("code", [100, 131026, 131049, 131050, 131062])
async def test_a_reply_that_whatsapp_will_never_take_is_shown_as_failed_and_blocks_nothing(bridge, cloud, code):
    cloud.script = [refusal(code)]
    await post(bridge.url, webhook(text("Resposta longa")))
    assert await cloud.next_text() == "b" * 3000
    failed = await reply_in_state(bridge, pb.DELIVERY_STATE_FAILED)
    assert failed.delivery_detail == f"WhatsApp error {code}: (#{code}) refused"
    found = await bridge.client.crm.GetContact(GetContactRequest(workspace=bridge.workspace, address=PHONE))
    assert found.contact.opted_out == (code == 131050)


async def test_a_reply_goes_in_whatsapps_markup_and_its_late_failure_is_shown(bridge, cloud):
    await post(bridge.url, webhook(text("Quanto custa?")))
    assert await cloud.next_text() == "Custa *R$ 90*."
    await reply_in_state(bridge, pb.DELIVERY_STATE_SENT)
    errors = [{"code": 131049, "title": "Not delivered", "error_data": {"details": "a cap"}}]
    await post(bridge.url, webhook(statuses=[{"id": cloud.ids[-1], "status": "failed", "errors": errors}]))
    failed = await reply_in_state(bridge, pb.DELIVERY_STATE_FAILED)
    assert failed.delivery_detail == "WhatsApp error 131049: Not delivered: a cap"


async def test_a_slow_send_holds_back_no_other_conversation(bridge, cloud):
    cloud.script = [slow := asyncio.Event()]
    await post(bridge.url, webhook(text("Oi")))
    await eventually(lambda: asyncio.sleep(0, cloud.tries))
    await post(bridge.url, webhook(text("tchau", **{"from": "553199990000"})))
    assert await cloud.next_text() == "Até logo!"
    slow.set()
    assert await cloud.next_text() == "Olá!"


async def test_a_lost_report_does_not_send_the_reply_twice(bridge, cloud, monkeypatch):
    async def lost(request):
        monkeypatch.undo()
        raise Unavailable("restarting")

    monkeypatch.setattr(bridge.client.router, "ReportDeliveries", lost)
    await post(bridge.url, webhook(text("Resposta longa")))
    assert [await cloud.next_text(), await cloud.next_text()] == ["a" * 3000, "b" * 3000]


async def test_a_notice_is_logged_and_never_sent_to_the_contact(bridge, cloud, caplog):
    await post(bridge.url, webhook(text("Quero uma pessoa")))
    await eventually(lambda: asyncio.sleep(0, "HANDED_TO_HUMAN" in caplog.text))
    assert await cloud.next_text() == "Já chamei."
    assert len(cloud.tries) == 1


async def test_a_follow_up_past_the_window_goes_out_as_the_template(bridge, cloud):
    await post(bridge.url, webhook(text("Vou pensar", timestamp=str(int(time.time()) - 25 * 3600))))
    assert (await cloud.next_sent())["template"] == {"name": "retomada", "language": {"code": "pt_BR"}}
    late = await reply_in_state(bridge, pb.DELIVERY_STATE_FAILED)
    assert (late.text, late.delivery_detail) == ("Sem pressa.", "the 24-hour window is closed")


async def start_program(folder, env):
    command = (sys.executable, "-m", "examples.whatsapp")
    options = {"cwd": CHECKOUT, "env": environment_in(folder) | env, "stderr": asyncio.subprocess.PIPE}
    return await asyncio.create_subprocess_exec(*command, **options)


async def test_the_program_runs_on_a_workspace_key_and_finishes_its_sends_on_sigterm(stack, cloud, values, tmp_path):
    key = (await stack.config.CreateApiKey(CreateApiKeyRequest(workspace=values["workspace"]))).key
    env = {f"WHATSAPP_{name.upper()}": value for name, value in {**values, "port": "0"}.items()}
    program = await start_program(tmp_path, env | {"REPASSE_ADDRESS": stack.address, "REPASSE_API_KEY": key})
    try:
        url = re.search(r"http://\S+", (await program.stderr.readline()).decode())[0]
        cloud.script = [slow := asyncio.Event()]
        assert await post(url, webhook(text("Oi"))) == 200
        await eventually(lambda: asyncio.sleep(0, cloud.tries))
        program.terminate()
        assert b"stopping" in await program.stderr.readline()
        slow.set()
        assert (await program.wait(), await program.stderr.read()) == (0, b"")
    finally:
        with suppress(ProcessLookupError):
            program.kill()
    export = stack.router.ExportContact(ExportContactRequest(workspace=values["workspace"], address=PHONE))
    assert not [record async for record in export if record.HasField("delivery")]


async def test_the_program_names_every_missing_setting(tmp_path):
    program = await start_program(tmp_path, {"WHATSAPP_WORKSPACE": "loja", "WHATSAPP_API_URL": "http://127.0.0.1:9"})
    missing = re.findall(r"error: WHATSAPP_(\w+): ", (await program.stderr.read()).decode())
    assert (missing, await program.wait()) == (["PHONE_NUMBER_ID", "ACCESS_TOKEN", "APP_SECRET", "VERIFY_TOKEN"], 1)
