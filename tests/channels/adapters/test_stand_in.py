"""Our stand-in of the Cloud API against pywa, a client that others wrote from Meta's own documents."""

import asyncio
import json

import httpx
import pytest
import pywa
from pywa import errors, handlers, types
from pywa.types.templates import BodyText, TemplateLanguage

from tests.channels.stand_ins.whatsapp import PHONE, WhatsApp, user_id_of


@pytest.fixture
async def meta():
    async with WhatsApp() as meta:
        yield meta


@pytest.fixture
def client(meta):
    def only_the_stand_in(request):
        assert (request.url.host, request.url.port) == ("127.0.0.1", meta.port)

    with httpx.Client(trust_env=False, event_hooks={"request": [only_the_stand_in]}) as session:
        secrets = {"app_secret": meta.app_secret, "verify_token": meta.verify_token}
        client = pywa.WhatsApp(meta.number_id, meta.access_token, session=session, server=None, **secrets)
        session.base_url = f"{meta.origin}/v26.0"
        yield client


def read(client, meta, webhook, kind=handlers.MessageHandler):
    body, updates = json.dumps(webhook).encode(), []
    client.add_handlers(handler := kind(lambda _, update: updates.append(update)))
    assert client.webhook_update_validator(body, meta.headers_for(body)["X-Hub-Signature-256"]) is None
    client.webhook_update_handler(body)
    client.remove_handlers(handler)
    (update,) = updates
    return update


async def test_it_takes_what_pywa_sends_and_pywa_reads_its_webhooks(meta, client):
    meta.templates["retomar", "pt_BR"] = 1

    def converse():
        hello = read(client, meta, meta.text("Oi"))
        assert (hello.text, hello.from_user.wa_id, hello.from_user.name) == ("Oi", PHONE, "Ana")
        hello.indicate_typing()
        assert client.send_message(user_id_of(PHONE), "Olá").id == meta.sent[-1]["id"]

        client.send_message(PHONE, "Quando?", buttons=[types.Button("Manhã", "1"), types.Button("Tarde", "2")])
        assert read(client, meta, meta.tap(meta.sent[-1], 2), handlers.CallbackButtonHandler).title == "Tarde"
        rows = [types.SectionRow("Segunda", "1", "Dia 5")]
        client.send_message(PHONE, "Dia?", buttons=types.SectionList("Menu", [types.Section("Dias", rows)]))
        assert read(client, meta, meta.tap(meta.sent[-1], 1), handlers.CallbackSelectionHandler).description == "Dia 5"

        client.send_document(PHONE, b"%PDF", filename="a.pdf", mime_type="application/pdf", caption="A tabela")
        assert meta.sent[-1]["document"]["content"] == b"%PDF"
        client.send_template(PHONE, "retomar", TemplateLanguage.PORTUGUESE_BR, [BodyText.params("Ana")])
        voice = read(client, meta, meta.file("audio", b"OggS", "audio/ogg; codecs=opus", voice=True))
        assert voice.audio.get_bytes() == b"OggS"

        failed = read(client, meta, meta.status(meta.sent[-1], "failed", 131050), handlers.MessageStatusHandler)
        assert isinstance(failed.error, errors.UserStoppedMarketingMessages)
        assert read(client, meta, meta.preference("stop"), handlers.UserMarketingPreferencesHandler).value == "stop"
        assert read(client, meta, meta.echo("É a Bia"), handlers.OutgoingMessageHandler).text == "É a Bia"

    await asyncio.to_thread(converse)
    assert (meta.violations, len(meta.sent), len(meta.marks)) == ([], 5, 1)


async def test_pywa_knows_its_refusals(meta, client):
    meta.templates["retomar", "pt_BR"] = 1

    def refused(send, *arguments, **options):
        with pytest.raises(errors.WhatsAppError) as caught:
            send(PHONE, *arguments, **options)
        return caught.value

    def break_each_rule():
        assert isinstance(refused(client.send_message, "Oi"), errors.ReEngagementMessage)
        meta.text("Oi")
        assert refused(client.send_message, "a" * 4_097).code == 100
        assert refused(client.send_message, "?", buttons=[types.Button(name, name) for name in "abcd"]).code == 100
        assert refused(client.send_message, "?", buttons=[types.Button("a" * 21, "1")]).code == 100
        language = TemplateLanguage.PORTUGUESE_BR
        assert isinstance(refused(client.send_template, "outro", language), errors.TemplateNotExists)
        assert isinstance(refused(client.send_template, "retomar", language), errors.TemplateParamCountMismatch)
        with pytest.raises(errors.TooManyMessages):
            for _ in range(60):
                client.send_message(PHONE, "Oi")
        meta.access_token = "another"
        assert isinstance(refused(client.send_message, "Oi"), errors.ExpiredAccessToken)

    await asyncio.to_thread(break_each_rule)
