"""Reads the webhooks that Chatwoot sends to an agent bot."""

import mimetypes
from collections.abc import Iterator
from datetime import datetime
from urllib.parse import unquote

from repasse.internal.v1.channels_pb2 import (
    HOLDER_NOBODY,
    HOLDER_PERSON,
    HOLDER_TEAM,
    Arrival,
    InboundFile,
    MessageContent,
)
from repasse.v1 import router_pb2 as pb

from ..inbound.arrivals import described
from .adapter import Malformed
from .loose_json import LooseJson, joined

_CHANNELS = {
    "Channel::Email": "email",
    "Channel::FacebookPage": "messenger",
    "Channel::Instagram": "instagram",
    "Channel::Sms": "sms",
    "Channel::Telegram": "telegram",
    "Channel::TwilioSms": "sms",
    "Channel::Whatsapp": "whatsapp",
}
_HOLDERS = {"pending": HOLDER_TEAM, "resolved": HOLDER_NOBODY}
_STATUS_EVENTS = ("conversation_status_changed", "conversation_opened", "conversation_resolved")
_FILES = {"audio": "audio", "file": "document", "image": "image", "video": "video"}
_STATES = {"delivered": pb.DELIVERY_STATE_DELIVERED, "read": pb.DELIVERY_STATE_READ, "failed": pb.DELIVERY_STATE_FAILED}


def arrivals_in(webhook: LooseJson, account_id: str, prefix: str) -> Iterator[Arrival]:
    if not (event := webhook["event"].text):
        raise Malformed
    if webhook["account"]["id"].text not in ("", account_id) or webhook["private"]:
        return
    direction = webhook["message_type"].text
    if event in _STATUS_EVENTS or any(change["status"] for change in webhook["changed_attributes"]):
        # One change comes as several events.
        name = joined("status", webhook["id"], webhook["status"], webhook["updated_at"] or webhook["timestamp"])
        yield _in(webhook, prefix, name, webhook["updated_at"])
    elif event == "message_created" and (direction == "incoming" or (direction == "outgoing" and _by_staff(webhook))):
        arrival = _in(webhook["conversation"], prefix, webhook["id"].text, webhook["created_at"])
        (arrival.from_contact if direction == "incoming" else arrival.from_business).CopyFrom(_writing(webhook))
        yield arrival
    elif event == "message_updated" and direction == "outgoing":
        yield from _receipt(webhook)


def _by_staff(message: LooseJson) -> bool:
    """Bots, campaigns and automations write too. What staff write on the channel's own app has no sender."""
    about = message["content_attributes"]
    is_automatic = about["automation_rule_id"] or message["additional_attributes"]["campaign_id"]
    return bool(message["sender"]["type"].text == "user" or about["external_echo"]) and not is_automatic


def _in(conversation: LooseJson, prefix: str, name: str, time: LooseJson) -> Arrival:
    person, channel = conversation["meta"]["sender"], _CHANNELS.get(conversation["channel"].text, "web")
    contact = pb.Sender(name=person["name"].text)
    if conversation["id"].number:
        contact.address = f"{prefix}/conversations/{conversation['id'].number}"
    if person["id"].number:
        contact.aliases.append(f"{prefix}/contacts/{person['id'].number}")
    # Elsewhere a visitor can type any number, and would be taken for its owner.
    if channel in ("sms", "whatsapp"):
        contact.aliases.append(person["phone_number"].text)
    holder = _HOLDERS.get(conversation["status"].text, HOLDER_PERSON)
    return Arrival(id=name, time=_seconds(time), contact=contact, channel=channel, holder=holder)


def _seconds(time: LooseJson) -> int:
    try:
        return time.number or max(0, int(datetime.fromisoformat(time.text).timestamp()))
    except (ValueError, OverflowError):
        return 0


def _writing(message: LooseJson) -> MessageContent:
    return MessageContent(
        text=message["content"].text,
        files=map(_enclosure, message["attachments"]),
        quoted_id=message["content_attributes"]["in_reply_to"].text,
        author=message["sender"]["name"].text or "Chatwoot",
    )


def _enclosure(file: LooseJson) -> InboundFile:
    kind, url = file["file_type"].text, file["data_url"].text
    if kind not in _FILES or not url:
        point = joined(file["coordinates_lat"], file["coordinates_long"], by=", ") if kind == "location" else ""
        return described(kind, joined(file["fallback_title"], point))
    name = LooseJson(unquote(url.partition("?")[0].rpartition("/")[2])).text
    mime_type = file["content_type"].text or mimetypes.guess_type(f"file.{name.rpartition('.')[2][:10]}")[0] or ""
    return InboundFile(attachment=pb.Attachment(kind=_FILES[kind], mime_type=mime_type, file_name=name), locator=url)


def _receipt(message: LooseJson) -> Iterator[Arrival]:
    """The status comes with the conversation's last message, if not with the message itself."""
    last, error = message["conversation"]["messages"].first, message["content_attributes"]["external_error"].text
    status = message["status"].text or (last["status"].text if last["id"].text == message["id"].text else "")
    if state := _STATES.get("failed" if error else status):
        yield Arrival(id=message["id"].text, receipt=pb.DeliveryReport(state=state, detail=error))
