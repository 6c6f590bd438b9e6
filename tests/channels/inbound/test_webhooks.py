"""What the port accepts and refuses, whichever the service."""

import asyncio
import json
import logging
import sqlite3
from contextlib import AsyncExitStack
from pathlib import Path

import aiohttp
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from prometheus_client import REGISTRY

from repasse.channels.adapters import chatwoot_webhooks, evolution_webhooks, whatsapp_webhooks
from repasse.channels.adapters.adapter import Malformed
from repasse.channels.adapters.loose_json import LooseJson
from repasse.channels.inbound.arrivals import fitted, is_usable
from repasse.router.validation import check_message
from repasse.v1.config_pb2 import CreateApiKeyRequest, DeleteSecretRequest, SetSecretRequest
from repasse.v1.router_pb2 import SendMessageRequest
from repasse.v1.workspace_pb2 import EvolutionConnection
from tests.channels.desk import Desk
from tests.channels.stand_ins.chatwoot import Chatwoot
from tests.channels.stand_ins.evolution import Evolution
from tests.channels.stand_ins.server import until
from tests.channels.stand_ins.whatsapp import PHONE, WhatsApp, refusal
from tests.router.office import agent
from tests.support.waiting import eventually


async def test_a_message_that_comes_three_times_is_answered_once(service, desk, model):
    webhook = service.text("Oi")
    await service.tell(webhook, webhook)
    await service.next_sent()
    await service.tell(webhook)
    await desk.settled()
    (conversation,) = (await desk.ListConversations()).conversations
    assert conversation.connection == "vendas"
    await desk.reaches("sent", conversation.address)
    assert await desk.history(conversation.address) == ["Oi", "ok"]
    assert len(service.sent) == len(model.calls) == 1


async def test_forged_malformed_and_oversized_webhooks_are_refused(service, desk):
    body = json.dumps(service.text("Oi")).encode()
    signed = service.headers_for(body)
    name = list(signed)[-1]
    for headers in ({}, signed | {name: ""}, signed | {name: signed[name][:-1]}, signed | {name: f"{signed[name]}é"}):
        assert await service.post(body, headers=headers) == 403
    for malformed in (b"", b"\xff", b"[]", b"{}", b"[" * 100_000):
        assert await service.post(malformed) == 400
    assert await service.post(body + b" " * 4 * 2**20) == 413
    assert await service.post(body, url=f"{desk.url}/outra") == 404
    assert (await desk.health())["last"].keys() == {"forged"}
    assert not (await desk.ListConversations()).conversations


async def test_a_signature_covers_the_body_and_chatwoots_expires(whatsapp, stand_in, desk):
    assert await whatsapp.post(whatsapp.text("b"), headers=whatsapp.headers_for(b"a")) == 403
    await desk.connect(chatwoot := await stand_in(Chatwoot()))
    body = json.dumps(chatwoot.text("Oi")).encode()

    async def is_live():
        return await chatwoot.post(body, headers=chatwoot.headers_for(body, ago=200)) == 200

    await eventually(is_live)
    assert await chatwoot.post(body, headers=chatwoot.headers_for(body, ago=400)) == 403


async def test_metas_check_needs_the_verify_token(whatsapp):
    async def check(token):
        query = {"hub.mode": "subscribe", "hub.verify_token": token, "hub.challenge": "<b>42"}
        async with aiohttp.request("GET", whatsapp.webhook_url, params=query) as response:
            return response.status, response.content_type, await response.text()

    assert await check(whatsapp.verify_token) == (200, "text/plain", "<b>42")
    assert (await check(""))[0] == (await check("errado"))[0] == 403


@pytest.mark.parametrize(
    ("kind", "field"), [(WhatsApp, "app_secret"), (Evolution, "webhook_token"), (Chatwoot, "webhook_secret")]
)
async def test_a_secret_that_is_deleted_refuses_everything(kind, field, stand_in, desk):
    service = await stand_in(kind())
    secret = {"workspace": desk.workspace, "name": "SEGREDO"}
    await desk.stack.config.SetSecret(SetSecretRequest(**secret, value=getattr(service, field)))
    await desk.connect(service, **{field: "{{secret.SEGREDO}}"})
    await service.tell(service.text("Oi"))
    await service.next_sent()
    await desk.stack.config.DeleteSecret(DeleteSecretRequest(**secret))

    async def trouble():
        return (await desk.health())["trouble"]

    assert await eventually(trouble) == "the secret SEGREDO is not set"
    for guess in (getattr(service, field), "", "{{secret.SEGREDO}}"):
        setattr(service, field, guess)
        assert await service.post(service.text("Oi")) == 403


async def test_two_numbers_of_one_app_each_answer_their_own(stand_in, desk):
    first, second = await stand_in(WhatsApp()), WhatsApp()
    second.number_id = "1002"
    await stand_in(second)
    await desk.connect(first)
    await desk.publish(
        agent("Sofia"), connections=[{"name": "vendas", **first.connection}, {"name": "loja", **second.connection}]
    )
    second.webhook_url = f"{desk.url}/loja"
    for service in (first, second):
        webhook = service.text(f"Oi, {service.number_id}")
        await first.tell(webhook)
        await second.tell(webhook)
        await service.next_sent()
    conversations = (await desk.ListConversations(address=PHONE)).conversations
    assert sorted(found.connection for found in conversations) == ["loja", "vendas"]
    assert len(first.sent) == len(second.sent) == 1


async def test_health_takes_a_builders_key_of_the_workspace(whatsapp, desk):
    async def status(workspace, role="ROLE_BUILDER"):
        made = await desk.stack.config.CreateApiKey(CreateApiKeyRequest(workspace=workspace, role=role))
        async with aiohttp.request("GET", desk.url, headers={"Authorization": f"Bearer {made.key}"}) as response:
            return response.status

    assert await status(desk.workspace) == 200
    assert await status(desk.workspace, "ROLE_ATTENDANT") == 403
    assert await status(await desk.stack.new_workspace()) == 403
    async with aiohttp.request("GET", desk.url) as response:
        assert response.status == 403


async def test_messages_outlast_an_absent_router_and_a_restart_until_the_inbox_is_full(
    services, stand_in, model, tmp_path
):
    async with services(("config", "channels"), data_dir=tmp_path, max_unanswered_messages=2) as stack:
        desk = Desk(stack, await stack.new_workspace(), "chat/any")
        await desk.connect(whatsapp := await stand_in(WhatsApp()))
        await whatsapp.tell(whatsapp.text("Oi"), second := whatsapp.text("Alguém?"))

        async def is_refused():
            return await whatsapp.post(second) == 429

        await eventually(is_refused)
    async with services(data_dir=tmp_path, channels_port=stack.settings.channels_port) as desk.stack:
        assert [message.text for message in await desk.heard()] == ["Oi", "Alguém?"]
        await whatsapp.next_sent()


async def test_while_config_is_away_known_connections_work_and_others_are_asked_back(services, stand_in, tmp_path):
    async with AsyncExitStack() as until_away:
        config = await until_away.enter_async_context(services(("config",), data_dir=tmp_path))
        async with services(("channels",), data_dir=tmp_path, address=config.address) as stack:
            desk = Desk(config, await config.new_workspace(), "chat/any")
            await desk.connect(whatsapp := await stand_in(WhatsApp()), port=stack.settings.channels_port)
            await whatsapp.tell(whatsapp.text("Oi"))
            await until_away.aclose()
            # Past the second for which a connection's secrets are trusted without asking.
            await asyncio.sleep(1.1)
            await whatsapp.tell(whatsapp.text("Oi"))
            assert await whatsapp.post(whatsapp.text("Oi"), url=f"{desk.url}/nova") == 500


async def test_nothing_personal_or_secret_is_kept_or_logged(whatsapp, desk, model, caplog):
    caplog.set_level(logging.DEBUG, "repasse")
    model.play(Sofia="Resposta sigilosa")
    whatsapp.script = [refusal(190, f"bad token {whatsapp.access_token} at {whatsapp.origin}/x?hash=signed")]
    await whatsapp.tell(whatsapp.file("document", b"%PDF-1.4", "application/pdf", caption="Pergunta sigilosa"))
    sent = await whatsapp.next_sent()
    await whatsapp.tell(whatsapp.status(sent, "read"))
    await desk.reaches("read")
    await until(lambda: whatsapp.marks)
    kept = await desk.stored() + caplog.text
    assert "bad token [secret] at [address]" in kept
    for private in (PHONE, "sigilosa", "Ana", "wamid", whatsapp.access_token, "hash="):
        assert private not in kept


def _samples():
    whatsapp, evolution, chatwoot = WhatsApp(), Evolution(), Chatwoot("Channel::Whatsapp")
    evolution.origin = chatwoot.origin = "http://127.0.0.1:9"
    sent, ad = {"id": "x", "to": PHONE, "number": PHONE}, {"source_type": "ad", "headline": "h"}
    for webhook in (
        whatsapp.text("a", referral=ad),
        whatsapp.file("image", b"", "image/png"),
        whatsapp.status(sent, "failed", 1),
        whatsapp.message("order", {"product_items": [{"quantity": 1, "item_price": 2}]}),
        whatsapp.edit(whatsapp.text("a"), "b"),
        whatsapp.new_number("1"),
    ):
        yield webhook, lambda found: whatsapp_webhooks.arrivals_in(found, whatsapp.number_id)
    for webhook in (
        evolution.text("a"),
        evolution.file("audio", b"", "audio/ogg"),
        evolution.status(sent, "READ"),
        evolution.edit(evolution.text("a"), "b"),
        evolution.message(
            {"orderMessage": {"totalAmount1000": {"low": 1, "high": 0}}}, messageTimestamp={"low": 1, "high": 0}
        ),
        evolution.message({"interactiveMessage": {"body": {"text": "a"}}}),
    ):
        yield (
            webhook,
            lambda found: evolution_webhooks.arrivals_in(found, EvolutionConnection(instance=evolution.instance)),
        )
    for webhook in (chatwoot.text("a"), chatwoot.file("file", b"", "a.pdf"), chatwoot.change("open")):
        yield webhook, lambda found: chatwoot_webhooks.arrivals_in(found, chatwoot.account_id, "chatwoot:x")


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


@pytest.mark.parametrize(
    "odd",
    [None, True, -1, 10**30, 1e400, "", " ", "\0", "\ud800", "x" * 600_000, [], [1], {}, {"\0": 1}],
    ids=lambda odd: ascii(odd)[:12],
)
def test_no_value_in_any_place_breaks_the_reading_or_is_refused_by_the_router(odd):
    for webhook, read in _samples():
        for holder, key in list(_places(webhook)):
            usual, holder[key] = holder[key], odd
            try:
                arrivals = [fitted(arrival) for arrival in read(LooseJson(webhook)) if is_usable(arrival)]
            except Malformed:
                arrivals = []
            for arrival in arrivals:
                if arrival.HasField("from_contact"):
                    said = arrival.from_contact
                    files = [enclosure.attachment for enclosure in said.files]
                    about = {"contact": arrival.contact, "source": said.source, "sent_at": {"seconds": arrival.time}}
                    check_message(SendMessageRequest(text=said.text, attachments=files, **about))
            holder[key] = usual


async def test_a_full_disk_shows_in_health_in_the_log_and_in_a_metric(
    services, stand_in, tmp_path, caplog, monkeypatch
):
    opened, connect = {}, sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda path, **options: _note(opened, path, connect(path, **options)))
    async with services(data_dir=tmp_path) as stack:
        desk = Desk(stack, await stack.new_workspace(), "chat/any")
        await desk.connect(whatsapp := await stand_in(WhatsApp()))
        faults = REGISTRY.get_sample_value("repasse_database_write_faults_total")
        opened["channels.db"].execute("PRAGMA max_page_count = 1")
        assert await whatsapp.post(whatsapp.text("a" * 50_000)) == 500
        assert "disk full" in (await desk.health())["trouble"]
        assert "its disk may be full" in caplog.text
        assert REGISTRY.get_sample_value("repasse_database_write_faults_total") > faults

        async def is_not_serving():
            return (await stack.stub(HealthStub).Check(HealthCheckRequest())).status == HealthCheckResponse.NOT_SERVING

        await eventually(is_not_serving)


def _note(opened, path, connection):
    opened[Path(path).name] = connection
    return connection
