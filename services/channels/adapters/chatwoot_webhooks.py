"""Reads the webhooks that Chatwoot sends to an agent bot."""

import mimetypes
import re
from collections.abc import Iterator
from datetime import datetime
from urllib.parse import unquote

from repasse.internal.v1.channels_pb2 import (
    HOLDER_NOBODY,
    HOLDER_PERSON,
    HOLDER_TEAM,
    Arrival,
    Holder,
    InboundFile,
    MessageContent,
    MessageEdit,
)
from repasse.v1 import router_pb2 as pb

from ...runtime.ids import new_id
from ..inbound.arrivals import described, is_apps_own
from .adapter import Malformed
from .loose_json import LooseJson, joined
from .phones import LID

_CHANNELS = {
    "Email": "email",
    "FacebookPage": "messenger",
    "Instagram": "instagram",
    "Sms": "sms",
    "Telegram": "telegram",
    "TwilioSms": "sms",
    "Whatsapp": "whatsapp",
}
_OF_MANY = ("@g.us", "@broadcast", "@newsletter")
_OF_A_PERSON = ("@s.whatsapp.net", "@c.us", LID)
_REPLY = re.compile(r"\s*(?:res?|aw|sv)\s*:", re.IGNORECASE)
_HOLDERS = {"pending": HOLDER_TEAM, "resolved": HOLDER_NOBODY}
_STATUS_EVENTS = ("conversation_status_changed", "conversation_opened", "conversation_resolved")
_FILES = {"audio": "audio", "file": "document", "image": "image", "video": "video"}
_LINKS = ("embed", "fallback", "share")
_STATES = {"delivered": pb.DELIVERY_STATE_DELIVERED, "read": pb.DELIVERY_STATE_READ, "failed": pb.DELIVERY_STATE_FAILED}


def arrivals_in(webhook: LooseJson, account_id: str, prefix: str) -> Iterator[Arrival]:
    if not (event := webhook["event"].text):
        raise Malformed
    if webhook["account"]["id"].text not in ("", account_id) or webhook["private"]:
        return
    direction, about = webhook["message_type"].text, webhook["content_attributes"]
    if not _is_with_someone(webhook["conversation"] or webhook) or about["email"]["auto_reply"] or about["is_reaction"]:
        return
    if event in _STATUS_EVENTS or any(change["status"] for change in webhook["changed_attributes"]):
        # One change comes as several events.
        name = joined("status", webhook["id"], webhook["status"], webhook["updated_at"] or webhook["timestamp"])
        yield _in(webhook, prefix, name, webhook["updated_at"], LooseJson())
    elif event == "message_created" and (direction == "incoming" or (direction == "outgoing" and _by_staff(webhook))):
        arrival = _in(webhook["conversation"], prefix, webhook["id"].text, webhook["created_at"], webhook["inbox"])
        (arrival.from_contact if direction == "incoming" else arrival.from_business).CopyFrom(_writing(webhook))
        yield arrival
    elif event == "message_updated" and (about["deleted"] or about["is_edited"]):
        id_, text = webhook["id"].text, webhook["content"].text
        arrival = _in(webhook["conversation"], prefix, new_id("edit"), LooseJson(), webhook["inbox"])
        edit = MessageEdit(
            message_id=id_, text=text, deleted=bool(about["deleted"]), by_contact=direction == "incoming"
        )
        arrival.edit.CopyFrom(edit)
        yield arrival
    elif event == "message_updated" and direction == "outgoing":
        yield from _receipt(webhook)


def _is_with_someone(conversation: LooseJson) -> bool:
    """Evolution makes a contact of each group, and one of itself, which runs what it is sent as a command."""
    person = conversation["meta"]["sender"]
    return not (person["identifier"].text.endswith(_OF_MANY) or person["phone_number"].text == "+123456")


def _by_staff(message: LooseJson) -> bool:
    """Bots, campaigns and automations write too. What staff write on the channel's own app has no sender."""
    about = message["content_attributes"]
    is_automatic = about["automation_rule_id"] or message["additional_attributes"]["campaign_id"]
    return bool(message["sender"]["type"].text == "user" or about["external_echo"]) and not is_automatic


def _in(conversation: LooseJson, prefix: str, name: str, time: LooseJson, inbox: LooseJson) -> Arrival:
    person, kind = conversation["meta"]["sender"], conversation["channel"].text.removeprefix("Channel::")
    channel, jid = _CHANNELS.get(kind, "web"), person["identifier"].text
    contact = pb.Sender(name=person["name"].text)
    if conversation["id"].number:
        contact.address = f"{prefix}/conversations/{conversation['id'].number}"
    if person["id"].number:
        contact.aliases.append(f"{prefix}/contacts/{person['id'].number}")
    # A chat goes on in each new conversation of its inbox. Emails on two subjects may be open at once.
    in_inbox = f"{prefix}/inboxes/{kind}/{(conversation['inbox_id'] or inbox['id']).number}"
    contact.thread = contact.address if channel == "email" else in_inbox
    if kind == "Api" and jid.endswith(_OF_A_PERSON):
        # Evolution's, which makes a `phone_number` even of a hidden id.
        channel = "whatsapp"
        contact.aliases.append(jid)
    elif channel in ("sms", "whatsapp"):
        # Elsewhere a visitor can type any number, and would be taken for its owner.
        contact.aliases.append(person["phone_number"].text)
    holder = holder_of(conversation)
    return Arrival(id=name, time=_seconds(time), contact=contact, channel=channel, holder=holder)


def holder_of(conversation: LooseJson) -> Holder.ValueType:
    return _HOLDERS.get(conversation["status"].text, HOLDER_PERSON)


def _seconds(time: LooseJson) -> int:
    try:
        return time.number or max(0, int(datetime.fromisoformat(time.text).timestamp()))
    except (ValueError, OverflowError):
        return 0


def _writing(message: LooseJson) -> MessageContent:
    about = message["content_attributes"]
    content = MessageContent(
        text=message["content"].text,
        files=map(_attachment, message["attachments"]),
        quoted_id=about["in_reply_to"].text,
        author=message["sender"]["name"].text or "Chatwoot",
    )
    # What staff write on the channel's own app has the app's greeting among it.
    content.automatic = is_apps_own(content)
    if _REPLY.match(subject := about["email"]["subject"].text):
        content.quoted_text = subject
    elif subject:
        content.text = joined(subject, content.text, by="\n\n")
    return content


def _attachment(file: LooseJson) -> InboundFile:
    kind, url = file["file_type"].text, file["data_url"].text
    if kind not in _FILES or not url:
        point = joined(file["coordinates_lat"], file["coordinates_long"], by=", ") if kind == "location" else ""
        return described(kind, joined(file["fallback_title"], point, url if kind in _LINKS else ""))
    name = LooseJson(unquote(url.partition("?")[0].rpartition("/")[2])).text
    mime_type = file["content_type"].text or mimetypes.guess_type(f"file.{name.rpartition('.')[2][:10]}")[0] or ""
    return InboundFile(attachment=pb.Attachment(kind=_FILES[kind], mime_type=mime_type, file_name=name), locator=url)


def _receipt(message: LooseJson) -> Iterator[Arrival]:
    """The status comes with the conversation's last message, if not with the message itself."""
    last, error = message["conversation"]["messages"].first, message["content_attributes"]["external_error"].text
    status = message["status"].text or (last["status"].text if last["id"].text == message["id"].text else "")
    if state := _STATES.get("failed" if error else status):
        yield Arrival(id=message["id"].text, receipt=pb.DeliveryReport(state=state, detail=error))
