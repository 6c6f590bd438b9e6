"""Reads the webhooks of Evolution API."""

import json
import re
from collections.abc import Iterator

from repasse.internal.v1.channels_pb2 import Arrival, InboundFile, MessageContent
from repasse.v1 import router_pb2 as pb
from repasse.v1.crm_pb2 import MessageSource

from ..inbound.arrivals import described
from .adapter import Malformed
from .loose_json import LooseJson, joined

_FILES = {
    "audio": "audio",
    "document": "document",
    "image": "image",
    "ptv": "video",
    "sticker": "sticker",
    "video": "video",
}
_WRAPPERS = ("ephemeral", "viewOnce", "viewOnceMessageV2", "documentWithCaption")
_NOT_SPEECH = ("album", "edited", "encReaction", "pinInChat", "pollUpdate", "protocol", "reaction", "secretEncrypted")
_BESIDE_THE_CONTENT = ("base64", "mediaUrl", "messageContextInfo", "senderKeyDistributionMessage", "speechToText")
_STATES = {
    "DELIVERY_ACK": pb.DELIVERY_STATE_DELIVERED,
    "READ": pb.DELIVERY_STATE_READ,
    "PLAYED": pb.DELIVERY_STATE_READ,
    "ERROR": pb.DELIVERY_STATE_FAILED,
}
_VCARD_PHONE = re.compile(r"^(?:\w{1,20}\.)?TEL[^:\n]{0,200}:(.+)", re.MULTILINE)


def arrivals_in(webhook: LooseJson, instance: str) -> Iterator[Arrival]:
    if not (event := webhook["event"].text):
        raise Malformed
    if webhook["instance"].text != instance:
        return
    for data in list(webhook["data"]) or [webhook["data"]]:
        if event == "messages.upsert":
            yield from _message(data)
        elif event == "messages.update" and data["fromMe"] and (state := _STATES.get(data["status"].text)):
            detail = "WhatsApp could not deliver it" if state == pb.DELIVERY_STATE_FAILED else ""
            yield Arrival(id=data["keyId"].text, receipt=pb.DeliveryReport(state=state, detail=detail))
        elif event == "connection.update" and data["state"].text == "close":
            yield Arrival(fault="the instance lost its connection to WhatsApp")


def _message(data: LooseJson) -> Iterator[Arrival]:
    key = data["key"]
    kind, body = _content(data["message"])
    # Groups, channels and status updates have other endings.
    if not key["remoteJid"].text.endswith(("@s.whatsapp.net", "@lid")) or not kind or kind in _NOT_SPEECH:
        return
    # Which of the two holds the number depends on Evolution's version.
    jids = dict.fromkeys(filter(None, (key["remoteJid"].text, key["remoteJidAlt"].text)))
    address, *aliases = sorted(jids, key=lambda jid: jid.endswith("@lid"))
    contact = pb.Sender(address=address, aliases=aliases)
    arrival = Arrival(id=key["id"].text, time=data["messageTimestamp"].number, contact=contact, channel="whatsapp")
    if key["fromMe"]:
        arrival.from_business.CopyFrom(_writing(data, kind, body))
        arrival.from_business.author = "WhatsApp app"
    else:
        arrival.from_contact.CopyFrom(_writing(data, kind, body))
        arrival.contact.name = data["pushName"].text
    yield arrival


def _content(message: LooseJson) -> tuple[str, LooseJson]:
    """The kind, without the `Message` that ends its name, and what it holds."""
    while True:
        name = next((name for name in message.names if name not in _BESIDE_THE_CONTENT and message[name]), "")
        kind = LooseJson(name).text.removesuffix("Message")
        if kind not in _WRAPPERS:
            return kind, message[name]
        message = message[name]["message"]


def _words(body: LooseJson) -> str:
    tapped = body["selectedDisplayText"] or (body["singleSelectReply"] and body["title"])
    return body.text or (body["text"] or tapped).text


def _writing(data: LooseJson, kind: str, body: LooseJson) -> MessageContent:
    context = data["contextInfo"] or body["contextInfo"]
    _, quoted = _content(context["quotedMessage"])
    quoted_text = _words(quoted) or quoted["caption"].text
    content = MessageContent(text=_words(body), quoted_id=context["stanzaId"].text, quoted_text=quoted_text)
    if ad := context["externalAdReply"]:
        about = {"id": ad["sourceId"].text, "title": (ad["title"] or ad["body"]).text, "url": ad["sourceUrl"].text}
        content.source.CopyFrom(MessageSource(kind=ad["sourceType"].text or "ad", **about))
    if not content.text:
        content.files.append(_enclosure(data, kind, body))
    return content


def _enclosure(data: LooseJson, kind: str, body: LooseJson) -> InboundFile:
    if kind in _FILES:
        about = {"mime_type": body["mimetype"].text, "file_name": body["fileName"].text, "text": body["caption"].text}
        # With the whole message, Evolution can fetch the file even if it stores no messages.
        locator = json.dumps({"key": data["key"].value, "message": data["message"].value})
        return InboundFile(attachment=pb.Attachment(kind=_FILES[kind], **about), locator=locator)
    if kind in ("location", "liveLocation"):
        point = joined(body["degreesLatitude"], body["degreesLongitude"], by=", ")
        return described("location", joined(body["name"], body["address"], point))
    if kind in ("contact", "contactsArray"):
        return described("contacts", "\n".join(map(_card, list(body["contacts"]) or [body])))
    return described(kind, joined(body["name"], body["title"], body["caption"]))


def _card(card: LooseJson) -> str:
    return joined(card["displayName"], *(phone.strip() for phone in _VCARD_PHONE.findall(card["vcard"].text)))
