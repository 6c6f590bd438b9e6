"""Reads the webhooks of WhatsApp's Cloud API."""

from collections.abc import Iterator

from repasse.internal.v1.channels_pb2 import Arrival, InboundFile, MessageContent
from repasse.v1 import router_pb2 as pb
from repasse.v1.crm_pb2 import MessageSource

from ..inbound.arrivals import described
from .adapter import Malformed
from .loose_json import LooseJson, joined

CHANNEL = "whatsapp"
STOPPED_MARKETING = 131050
_FILES = ("audio", "document", "image", "sticker", "video")
# News about an earlier message or about the account. Answering a thumbs-up would cost a turn and annoy the contact.
_NOT_SPEECH = ("edit", "reaction", "revoke", "system")
_STATES = {
    "delivered": pb.DELIVERY_STATE_DELIVERED,
    "read": pb.DELIVERY_STATE_READ,
    "played": pb.DELIVERY_STATE_READ,
    "failed": pb.DELIVERY_STATE_FAILED,
}


def arrivals_in(webhook: LooseJson, phone_number_id: str) -> Iterator[Arrival]:
    """One app's webhook carries the news of all its numbers."""
    if not isinstance(webhook["entry"].value, list):
        raise Malformed
    for entry in webhook["entry"]:
        for change in entry["changes"]:
            is_live = change["field"].text in ("messages", "smb_message_echoes", "user_preferences")
            if is_live and change["value"]["metadata"]["phone_number_id"].text == phone_number_id:
                yield from _in_change(change["value"])


def words_of(error: LooseJson) -> str:
    words = joined(error["title"] or error["message"], error["error_data"]["details"], by=": ")
    return f"WhatsApp error {error['code'].text}: {words}"


def _in_change(value: LooseJson) -> Iterator[Arrival]:
    names = {card[key].text: card["profile"]["name"].text for card in value["contacts"] for key in ("wa_id", "user_id")}
    for message in filter(_is_for_the_team, value["messages"]):
        arrival = _about(message, message["from"], message["from_user_id"])
        arrival.contact.name = names.get((message["from"] or message["from_user_id"]).text, "")
        arrival.from_contact.CopyFrom(_writing(message))
        yield arrival
    for message in filter(_is_for_the_team, value["message_echoes"]):
        arrival = _about(message, message["to"], message["to_user_id"])
        arrival.from_business.CopyFrom(_writing(message))
        arrival.from_business.author = "WhatsApp Business app"
        yield arrival
    for status in value["statuses"]:
        if state := _STATES.get(status["status"].text):
            arrival = _about(status, status["recipient_id"], status["recipient_user_id"])
            arrival.receipt.state, arrival.receipt.detail = state, joined(*map(words_of, status["errors"]))
            arrival.opts_out = any(error["code"].number == STOPPED_MARKETING for error in status["errors"])
            yield arrival
    for preference in value["user_preferences"]:
        if preference["value"].text.lower() == "stop":
            arrival = _about(preference, preference["wa_id"], preference["user_id"])
            arrival.id, arrival.opts_out = f"stop/{arrival.contact.address}/{arrival.time}", True
            yield arrival
    for error in value["errors"]:
        yield Arrival(fault=words_of(error))


def _is_for_the_team(message: LooseJson) -> bool:
    """A reply goes to one person, so it would answer a group's message in private."""
    return message["type"].text not in _NOT_SPEECH and not message["group_id"]


def _about(usable: LooseJson, phone: LooseJson, user_id: LooseJson) -> Arrival:
    """Someone with a username may come with no number. The plus keeps a number from being read as a national one."""
    address, *aliases = [*filter(None, (phone.text and f"+{phone.text.removeprefix('+')}", user_id.text))] or [""]
    contact = pb.Sender(address=address, aliases=aliases)
    return Arrival(id=usable["id"].text, time=usable["timestamp"].number, contact=contact, channel=CHANNEL)


def _writing(message: LooseJson) -> MessageContent:
    kind, ad = message["type"].text, message["referral"]
    body, content = message[kind], MessageContent(quoted_id=message["context"]["id"].text)
    if ad:
        title, url = (ad["headline"] or ad["body"]).text, ad["source_url"].text
        content.source.CopyFrom(
            MessageSource(kind=ad["source_type"].text, id=ad["source_id"].text, title=title, url=url)
        )
    if kind in ("text", "button"):
        content.text = (body["body"] or body["text"]).text
    elif tap := body["button_reply"] or body["list_reply"]:
        content.text = tap["title"].text
    else:
        content.files.append(_enclosure(kind, body, message["errors"].first))
    return content


def _enclosure(kind: str, body: LooseJson, error: LooseJson) -> InboundFile:
    if kind in _FILES and body["id"]:
        about = {"mime_type": body["mime_type"].text, "file_name": body["filename"].text, "text": body["caption"].text}
        return InboundFile(attachment=pb.Attachment(kind=kind, **about), locator=body["id"].text)
    if kind == "location":
        point = joined(body["latitude"], body["longitude"], by=", ")
        return described(kind, joined(body["name"], body["address"], point))
    if kind == "contacts":
        cards = (joined(card["name"]["formatted_name"], *(item["phone"] for item in card["phones"])) for card in body)
        return described(kind, "\n".join(cards))
    form = body["nfm_reply"]["response_json"]
    return described(kind, joined(body["caption"], body["text"], form, error["title"]))
