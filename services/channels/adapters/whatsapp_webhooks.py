"""Reads the webhooks of WhatsApp's Cloud API. `whatsapp_messages.py` reads what a message holds."""

from collections.abc import Iterator

from repasse.internal.v1.channels_pb2 import Arrival, MessageEdit
from repasse.v1 import router_pb2 as pb

from ..inbound.arrivals import is_apps_own
from .adapter import Malformed
from .loose_json import LooseJson, joined
from .whatsapp_messages import content_of, is_speech

CHANNEL = "whatsapp"
STOPPED_MARKETING = 131050
_NOT_SHOWN_YET = 131060
# Any other field, such as `history` or `calls`, holds nothing to answer.
_OF_A_NUMBER = ("messages", "smb_message_echoes", "user_id_update", "user_preferences")
# These name no number, so they show on the connection that gets them.
_FAULTS = {
    "account_update": (
        *("ACCOUNT_DELETED", "ACCOUNT_OFFBOARDED", "ACCOUNT_RESTRICTION", "ACCOUNT_VIOLATION", "DISABLED_UPDATE"),
        *("PARTNER_APP_UNINSTALLED", "PARTNER_REMOVED"),
    ),
    "account_review_update": ("REJECTED",),
    "message_template_status_update": ("DISABLED", "FLAGGED", "LIMIT_EXCEEDED", "PAUSED", "REJECTED"),
    "phone_number_quality_update": ("DOWNGRADE", "FLAGGED"),
}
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
            field, value = change["field"].text, change["value"]
            if field in _OF_A_NUMBER and (number := value["metadata"]["phone_number_id"].text):
                for arrival in _of_a_number(value):
                    arrival.number = "" if number == phone_number_id else number
                    yield arrival
            elif fault := _fault_of_the_account(field, value):
                yield Arrival(fault=fault)


def words_of(error: LooseJson) -> str:
    words = joined(error["title"] or error["message"], error["error_data"]["details"], by=": ")
    return f"WhatsApp error {error['code'].text}: {words}"


def _fault_of_the_account(field: str, value: LooseJson) -> str:
    event, ban = (value["event"] or value["decision"]).text, value["ban_info"]["waba_ban_state"]
    if event not in _FAULTS.get(field, ()) or "REINSTATE" in (ban.text, ban.first.text):
        return ""
    return joined(
        f"{field}: {event}",
        *(value[name] for name in ("phone_number", "display_phone_number", "message_template_name", "reason")),
        *(ban, ban.first, value["violation_info"]["violation_type"], value["disconnection_info"]["reason"]),
        *(restriction["restriction_type"] for restriction in value["restriction_info"]),
    )


def _of_a_number(value: LooseJson) -> Iterator[Arrival]:
    names = {card[key].text: card["profile"]["name"].text for card in value["contacts"] for key in ("wa_id", "user_id")}
    for message in value["messages"]:
        arrival = _about(message, message["from"], message["from_user_id"])
        arrival.contact.name = names.get((message["from"] or message["from_user_id"]).text, "")
        yield from _message(message, arrival, by_contact=True)
    for message in value["message_echoes"]:
        yield from _message(message, _about(message, message["to"], message["to_user_id"]), by_contact=False)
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
    for update in value["user_id_update"]:
        yield from _moved(update, update["wa_id"], update["user_id"]["current"], update["user_id"]["previous"].text)
    for error in value["errors"]:
        yield Arrival(fault=words_of(error))


def _message(message: LooseJson, arrival: Arrival, *, by_contact: bool) -> Iterator[Arrival]:
    kind = message["type"].text
    body = message[kind]
    # A reply goes to one person, so it would answer a group's message in private.
    if message["group_id"]:
        return
    if kind == "system":
        phone = body["wa_id"] or body["new_wa_id"]
        old = _number(body["customer"] or message["from"]) if phone else ""
        old = old if old != _number(phone) else ""
        yield from _moved(
            message, phone, body["user_id"], old or (body["previous_user_id"] or message["from_user_id"]).text
        )
    elif kind in ("edit", "revoke"):
        new = content_of(body["message"])
        text = joined(new.text, *(file.attachment.text for file in new.files), by="\n")
        edit = MessageEdit(
            message_id=body["original_message_id"].text, text=text, deleted=kind == "revoke", by_contact=by_contact
        )
        arrival.edit.CopyFrom(edit)
        if text or arrival.edit.deleted:
            yield arrival
    elif is_speech(message):
        content = content_of(message)
        if not by_contact:
            content.author, content.automatic = "WhatsApp Business app", is_apps_own(content)
        (arrival.from_contact if by_contact else arrival.from_business).CopyFrom(content)
        if message["errors"].first["code"].number == _NOT_SHOWN_YET:
            # Its words may follow under its id, and would be taken for a repeat.
            arrival.id += "/unavailable"
        yield arrival


def _moved(news: LooseJson, phone: LooseJson, user_id: LooseJson, old: str) -> Iterator[Arrival]:
    arrival = _about(news, phone, user_id)
    arrival.id, arrival.moved_from = f"moved/{old}/{arrival.contact.address}/{arrival.time}", old
    if old:
        yield arrival


def _about(news: LooseJson, phone: LooseJson, user_id: LooseJson) -> Arrival:
    """Someone with a username may come with no number."""
    address, *aliases = [*filter(None, (_number(phone), user_id.text))] or [""]
    contact = pb.Sender(address=address, aliases=aliases)
    return Arrival(id=news["id"].text, time=news["timestamp"].number, contact=contact, channel=CHANNEL)


def _number(phone: LooseJson) -> str:
    """The plus keeps it from being read as a national one."""
    return phone.text and f"+{phone.text.removeprefix('+')}"
