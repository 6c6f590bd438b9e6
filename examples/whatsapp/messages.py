"""Turns the messages in a webhook into requests for Repasse."""

from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp

from repasse.v1.router_pb2 import Attachment, EnqueueMessageRequest, RecordMessageRequest, Sender

from .settings import CHANNEL, Settings

Json = dict[str, Any]

_MOST_NAME_CHARS = 200
_MOST_NATIONAL_DIGITS = 11
_MEDIA = ("audio", "document", "image", "sticker", "video")
# News about an earlier message or about the account. Answering a thumbs-up would cost a turn and annoy the contact.
_NOT_SPEECH = ("edit", "reaction", "revoke", "system")


def is_for_the_team(message: Json) -> bool:
    """A reply goes to one person, so it would answer a group's message in private."""
    return message.get("type") not in _NOT_SPEECH and "group_id" not in message


def incoming(settings: Settings, message: Json, names: dict[str, str]) -> EnqueueMessageRequest:
    """WhatsApp's id is the request's, so a webhook that comes twice is answered once."""
    sender = _sender(message.get("from", ""), message.get("from_user_id", ""))
    sender.name = next(
        (names[known] for known in (sender.address.removeprefix("+"), *sender.aliases) if known in names), ""
    )
    text, attachments = _content(message)
    return EnqueueMessageRequest(
        workspace=settings.workspace,
        agent_id=settings.agent_id,
        channel=CHANNEL,
        request_id=message["id"],
        contact=sender,
        text=text,
        attachments=attachments,
        sent_at=Timestamp(seconds=int(message["timestamp"])),
    )


def echoed(settings: Settings, message: Json) -> RecordMessageRequest:
    """Someone answered from the WhatsApp Business app, so the AI steps aside."""
    text, attachments = _content(message)
    return RecordMessageRequest(
        workspace=settings.workspace,
        agent_id=settings.agent_id,
        channel=CHANNEL,
        request_id=message["id"],
        contact=_sender(message.get("to", ""), message.get("to_user_id", "")),
        text=text or " ".join(f"[{attachment.kind}] {attachment.text}".strip() for attachment in attachments),
        author="WhatsApp Business app",
        pause=True,
    )


def profile_names(contacts: list[Json]) -> dict[str, str]:
    """By phone number, and by user id."""
    return {
        contact[key]: contact.get("profile", {}).get("name", "")[:_MOST_NAME_CHARS]
        for contact in contacts
        for key in ("wa_id", "user_id")
        if contact.get(key)
    }


def _sender(phone: str, user_id: str) -> Sender:
    """Someone with a username may come with no phone number. When both come, Repasse learns that they are one."""
    # With a `default_region`, so few digits could pass for a national number.
    phone = f"+{phone}" if 0 < len(phone) <= _MOST_NATIONAL_DIGITS else phone
    return Sender(address=phone or user_id, aliases=[user_id] if phone and user_id else [])


def _content(message: Json) -> tuple[str, list[Attachment]]:
    kind = message["type"]
    body = message.get(kind) or {}
    if kind == "text":
        return body["body"], []
    if kind == "button":
        return body["text"], []
    if kind == "interactive" and (choice := body.get("button_reply") or body.get("list_reply")):
        return choice["title"], []
    if kind in _MEDIA:
        # To have a voice note understood, download `ref` here and put its transcript in `text`.
        text = _joined(body.get("filename"), body.get("caption"))
        return "", [Attachment(kind=kind, mime_type=body.get("mime_type", ""), ref=body.get("id", ""), text=text)]
    if kind == "location":
        text = _joined(body.get("name"), body.get("address"), f"{body['latitude']}, {body['longitude']}")
        return "", [Attachment(kind=kind, text=text)]
    if kind == "contacts":
        return "", [Attachment(kind=kind, text="\n".join(map(_card, body)))]
    # The agent learns that something came which it cannot read, and can ask for it in words.
    return "", [Attachment(kind=kind)]


def _card(card: Json) -> str:
    return _joined(card.get("name", {}).get("formatted_name"), *(item.get("phone") for item in card.get("phones", [])))


def _joined(*parts: str | None) -> str:
    return "; ".join(filter(None, parts))
