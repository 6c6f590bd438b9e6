"""What a message holds, as Baileys gives it to Evolution API. A kind that is not known is passed on under its name."""

import json
import re

from repasse.internal.v1.channels_pb2 import InboundFile, MessageContent
from repasse.v1.crm_pb2 import MessageSource
from repasse.v1.router_pb2 import Attachment

from ..inbound.arrivals import EDIT, described, money
from .loose_json import LooseJson, joined

_FILES = {**{kind: kind for kind in ("audio", "document", "image", "sticker", "video")}, "ptv": "video"}
_BESIDE_THE_CONTENT = {
    *("base64", "mediaUrl", "speechToText", "messageContextInfo"),
    *("senderKeyDistributionMessage", "fastRatchetKeySenderKeyDistributionMessage"),
}
_NOT_SPEECH = {
    *("reaction", "encReaction", "pollUpdate", "pollResultSnapshot", "keepInChat", "pinInChat", "album", "placeholder"),
    *("call", "callLog", "bcall", "scheduledCallEdit", "cancelPaymentRequest", "declinePaymentRequest"),
    *("encComment", "encEventResponse", "eventCoverImage", "pollCreationOptionImage", "secretEncrypted"),
    *("groupStatus", "groupStatusMention", "statusAddYours", "statusMention", "statusNotification", "statusQuoted"),
    *("statusStickerInteraction", "botTask", "chat", "limitSharing", "protocol", "stickerSyncRmr"),
    *("messageHistoryBundle", "messageHistoryNotice"),
}
# Where any kind has its words, in the order in which a phone shows them.
_WORDS = (
    *("header", "title", "subtitle", "hydratedTitleText", "text", "selectedDisplayText", "body", "contentText"),
    *("hydratedContentText", "description", "footer", "footerText", "hydratedFooterText"),
    *("hydratedTemplate", "hydratedFourRowTemplate", "interactiveMessageTemplate"),
)
_OF_WORDS = {
    *("buttons", "buttonsResponse", "interactive", "interactiveResponse", "list", "listResponse"),
    *("template", "templateButtonReply"),
}
# One name has three of the letter s.
_SUFFIX = re.compile(r"Messs?age(?:V[0-9](?:Extension)?)?$")
_VCARD_PHONE = re.compile(r"^(?:\w{1,20}\.)?TEL[^:\n]{0,200}:(.+)", re.MULTILINE)


def unwrapped(message: LooseJson) -> tuple[str, LooseJson]:
    """The kind, without the `Message` that ends its name, and what it holds. A wrapper holds another message."""
    while True:
        name = next((name for name in message.names if name not in _BESIDE_THE_CONTENT and message[name]), "")
        kind, body = _SUFFIX.sub("", LooseJson(name).text), message[name]
        if kind in _NOT_SPEECH or not body["message"].names:
            return kind, body
        message = body["message"]


def words_in(message: LooseJson) -> str:
    kind, body = unwrapped(message)
    return _text(kind, body) or body["caption"].text


def content_of(data: LooseJson) -> MessageContent | None:
    """None if it is no speech."""
    kind, body = unwrapped(data["message"])
    if body["secretEncType"].text in ("2", "MESSAGE_EDIT") and not data["key"]["fromMe"]:
        unread = described(EDIT, "(its new words could not be read)")
        return MessageContent(files=[unread], quoted_id=body["targetMessageKey"]["id"].text)
    if not kind or kind in _NOT_SPEECH:
        return None
    context = data["contextInfo"] or body["contextInfo"]
    content = MessageContent(text=_text(kind, body), quoted_id=context["stanzaId"].text)
    quoted_kind, quoted = unwrapped(context["quotedMessage"])
    content.quoted_text = words_in(context["quotedMessage"]) or (quoted_kind and _description(quoted_kind, quoted))
    if ad := context["externalAdReply"]:
        about = {"id": ad["sourceId"].text, "title": (ad["title"] or ad["body"]).text, "url": ad["sourceUrl"].text}
        content.source.CopyFrom(
            MessageSource(kind=ad["sourceType"].text or "ad", click_id=ad["ctwaClid"].text, **about)
        )
    if kind in _FILES:
        about = {"mime_type": body["mimetype"].text, "file_name": body["fileName"].text, "text": body["caption"].text}
        # With the whole message, Evolution can fetch the file even if it stores no messages.
        locator = json.dumps({"key": data["key"].value, "message": data["message"].value})
        content.files.append(InboundFile(attachment=Attachment(kind=_FILES[kind], **about), locator=locator))
    elif not content.text or body["nativeFlowResponseMessage"]["paramsJson"]:
        label = {"liveLocation": "location", "contact": "contacts", "contactsArray": "contacts"}.get(kind, kind)
        content.files.append(described(label, _description(kind, body)))
    return content


def _text(kind: str, body: LooseJson) -> str:
    if kind == "listResponse":
        return body["title"].text
    return _all_words(body) if kind in _OF_WORDS else body.text or body["text"].text


def _all_words(body: LooseJson) -> str:
    if not body.names:
        return body.text
    options = (
        *(button["buttonText"]["displayText"] for button in body["buttons"]),
        *(button[name]["displayText"] for button in body["hydratedButtons"] for name in button.names),
        *(button["buttonParamsJson"] for button in body["nativeFlowMessage"]["buttons"]),
        *(row["title"] for section in body["sections"] for row in section["rows"]),
    )
    parts = *(body[name] for name in _WORDS), *body["carouselMessage"]["cards"], *options
    # A template may come in two forms at once.
    return joined(*dict.fromkeys(map(_all_words, parts)), by="\n")


def _description(kind: str, body: LooseJson) -> str:
    if kind in ("location", "liveLocation"):
        point = joined(body["degreesLatitude"], body["degreesLongitude"], by=", ")
        return joined(body["name"], body["address"], body["caption"], point)
    if kind in ("contact", "contactsArray"):
        return "\n".join(map(_card, list(body["contacts"]) or [body]))
    if kind == "order":
        # Its items are not in the message.
        count, total = body["itemCount"].text, _price(body["totalAmount1000"], body["totalCurrencyCode"])
        return joined(body["message"], body["orderTitle"], count and f"Items: {count}", total and f"Total: {total}")
    if product := body["product"]:
        price = _price(product["salePriceAmount1000"], product["currencyCode"])
        price = price or _price(product["priceAmount1000"], product["currencyCode"])
        return joined(body["body"], product["title"], product["retailerId"], price, product["description"])
    return joined(
        *(body[name] for name in ("name", "groupName", "title", "description", "caption", "note")),
        *(option["optionName"] for option in body["options"]),
        _price(body["amount1000"], body["currencyCodeIso4217"]),
        words_in(body["noteMessage"]),
        body["nativeFlowResponseMessage"]["paramsJson"],
    )


def _price(thousandths: LooseJson, currency: LooseJson) -> str:
    return money(thousandths.decimal / 1_000, currency) if thousandths.decimal else ""


def _card(card: LooseJson) -> str:
    return joined(card["displayName"], *(phone.strip() for phone in _VCARD_PHONE.findall(card["vcard"].text)))
