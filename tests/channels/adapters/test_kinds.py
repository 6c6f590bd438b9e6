"""Each kind of message and event is read, passed on under a label, or passed over on purpose."""

import pytest

from repasse.channels.adapters import chatwoot_webhooks, evolution_webhooks, whatsapp_webhooks
from repasse.channels.adapters.loose_json import LooseJson
from repasse.v1.workspace_pb2 import EvolutionConnection
from tests.channels.stand_ins.chatwoot import Chatwoot
from tests.channels.stand_ins.evolution import JID, Evolution
from tests.channels.stand_ins.whatsapp import WhatsApp

whatsapp, evolution = WhatsApp(), Evolution()
evolution.origin = ""
LID = "123456789012345@lid"


def from_whatsapp(webhook):
    return list(whatsapp_webhooks.arrivals_in(LooseJson(webhook), whatsapp.number_id))


def from_evolution(webhook):
    return list(evolution_webhooks.arrivals_in(LooseJson(webhook), EvolutionConnection(instance=evolution.instance)))


def said(arrivals):
    def lines(content):
        return [content.text, *(f"[{file.attachment.kind}] {file.attachment.text}".strip() for file in content.files)]

    return "\n".join(line for arrival in arrivals for line in lines(arrival.from_contact) if line) if arrivals else None


def item(name, quantity, price):
    return {"product_retailer_id": name, "quantity": quantity, "item_price": price, "currency": "BRL"}


@pytest.mark.parametrize(
    ("kind", "body", "fields", "expected"),
    [
        (
            "order",
            {"text": "Sem cebola", "product_items": [item("pizza", 2, 39.9), item("suco", "1", "8")]},
            {},
            "[order] Sem cebola\nTotal: BRL 87.80\n2 x pizza at BRL 39.90 each\n1 x suco at BRL 8.00 each",
        ),
        (
            "text",
            {"body": "Tem azul?"},
            {"context": {"referred_product": {"product_retailer_id": "camisa-7"}}},
            "Tem azul?\n[product] The contact asks about camisa-7",
        ),
        ("text", {"body": "Veja"}, {"context": {"forwarded": True}}, "Veja"),
        ("interactive", {"type": "nfm_reply", "nfm_reply": {"response_json": "{}"}}, {}, "[interactive] {}"),
        ("interactive", {"type": "call_permission_reply"}, {}, None),
        ("unsupported", {"type": "poll_creation"}, {}, "[unsupported] poll_creation"),
        *(("unsupported", {"type": kind}, {}, None) for kind in ("poll_update", "pin", "reaction", "keep_in_chat")),
        ("request_welcome", None, {}, "[request_welcome]"),
        ("system", {"type": "customer_identity_changed"}, {"from_user_id": None}, None),
    ],
)
def test_the_cloud_apis_messages(kind, body, fields, expected):
    assert said(from_whatsapp(whatsapp.message(kind, body, **fields))) == expected


@pytest.mark.parametrize(
    ("field", "value", "is_a_fault"),
    [
        ("account_update", {"event": "ACCOUNT_RESTRICTION"}, True),
        ("account_update", {"event": "PARTNER_REMOVED"}, True),
        ("account_update", {"event": "DISABLED_UPDATE", "ban_info": {"waba_ban_state": "REINSTATE"}}, False),
        ("account_update", {"event": "PARTNER_ADDED"}, False),
        ("message_template_status_update", {"event": "PAUSED"}, True),
        ("message_template_status_update", {"event": "APPROVED"}, False),
        ("phone_number_quality_update", {"event": "FLAGGED"}, True),
        ("history", {"metadata": {"phone_number_id": "1001"}, "messages": [{"id": "1", "from": "1"}]}, False),
    ],
)
def test_the_cloud_apis_other_fields(field, value, is_a_fault):
    assert [bool(one.fault) for one in from_whatsapp(whatsapp.of_the_account(field, **value))] == [True] * is_a_fault


def test_a_new_user_id_is_the_same_contact():
    news = [{"user_id": {"previous": "BR.1", "current": "BR.2"}, "timestamp": "5"}]
    (moved,) = from_whatsapp(whatsapp.webhook("user_id_update", user_id_update=news))
    assert (moved.moved_from, moved.contact.address) == ("BR.1", "BR.2")


WRAPPERS = "viewOnceMessageV2Extension", "deviceSentMessage", "associatedChildMessage", "botInvokeMessage"
NOT_SPEECH = "keepInChatMessage", "callLogMesssage", "pollResultSnapshotMessageV3", "placeholderMessage", "albumMessage"
TEMPLATE = {"hydratedContentText": "Seu código", "hydratedButtons": [{"quickReplyButton": {"displayText": "Ok"}}]}
TOTAL = {"totalAmount1000": {"low": 87_800, "high": 0}, "totalCurrencyCode": "BRL"}


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        *(({name: {"message": {"conversation": "Oi"}}}, "Oi") for name in WRAPPERS),
        *(({name: {"message": {"conversation": "Oi"}}}, None) for name in NOT_SPEECH),
        ({"protocolMessage": {"type": 3}}, None),
        ({"secretEncryptedMessage": {"secretEncType": 1}}, None),
        (
            {"secretEncryptedMessage": {"secretEncType": 2}},
            "[edit of an earlier message] (its new words could not be read)",
        ),
        (
            {"orderMessage": {"message": "Sem cebola", "itemCount": 3, **TOTAL}},
            "[order] Sem cebola; Items: 3; Total: BRL 87.80",
        ),
        (
            {"productMessage": {"product": {"title": "Camisa", "priceAmount1000": "59900", "currencyCode": "BRL"}}},
            "[product] Camisa; BRL 59.90",
        ),
        (
            {
                "interactiveResponseMessage": {
                    "body": {"text": "Tarde"},
                    "nativeFlowResponseMessage": {"paramsJson": "{}"},
                }
            },
            "Tarde\n[interactiveResponse] {}",
        ),
        ({"templateMessage": {"hydratedTemplate": TEMPLATE, "hydratedFourRowTemplate": TEMPLATE}}, "Seu código\nOk"),
        ({"interactiveMessage": {"header": {"title": "Loja"}, "body": {"text": "Escolha"}}}, "Loja\nEscolha"),
        ({"buttonsMessage": {"contentText": "Vem?", "buttons": [{"buttonText": {"displayText": "Sim"}}]}}, "Vem?\nSim"),
        ({"listMessage": {"description": "Dia", "sections": [{"rows": [{"title": "Terça"}]}]}}, "Dia\nTerça"),
        ({"templateButtonReplyMessage": {"selectedDisplayText": "Confirmo"}}, "Confirmo"),
        (
            {
                "pollCreationMessageV4": {
                    "message": {"pollCreationMessageV3": {"name": "Dia?", "options": [{"optionName": "Hoje"}]}}
                }
            },
            "[pollCreation] Dia?; Hoje",
        ),
        ({"hologramMessage": {"depth": 3}}, "[hologram]"),
    ],
)
def test_baileys_messages(message, expected):
    assert said(from_evolution(evolution.message(message))) == expected


@pytest.mark.parametrize(
    "key",
    [
        {"remoteJid": LID, "senderPn": JID},
        {"remoteJid": JID, "previousRemoteJid": LID},
        {"remoteJid": LID, "remoteJidAlt": JID.replace("@", ":3@")},
        {"remoteJid": JID, "remoteJidAlt": LID},
    ],
)
def test_each_version_of_evolution_gives_one_person(key):
    (arrival,) = from_evolution(evolution.text("Oi", key=key))
    assert (arrival.contact.address, arrival.contact.aliases) == (JID, [LID])


@pytest.mark.parametrize(
    ("person", "fields", "expected"),
    [
        ({"identifier": "1203@g.us"}, {}, None),
        ({"phone_number": "+123456"}, {}, None),
        ({}, {"content_attributes": {"email": {"auto_reply": True}}}, None),
        ({}, {"content_attributes": {"email": {"subject": "Pedido 7"}}}, "Pedido 7\n\nOi"),
        (
            {},
            {"attachments": [{"file_type": "share", "data_url": "https://a.example"}]},
            "Oi\n[share] https://a.example",
        ),
    ],
)
def test_chatwoots_messages(person, fields, expected):
    (chatwoot := Chatwoot("Channel::Api")).person = person
    assert (
        said(list(chatwoot_webhooks.arrivals_in(LooseJson(chatwoot.text("Oi", **fields)), "7", "chatwoot:x")))
        == expected
    )
