"""Reads the webhooks of Evolution API. `baileys_messages.py` reads what a message holds."""

import re
from collections.abc import Iterator

from repasse.internal.v1.channels_pb2 import Arrival, MessageEdit
from repasse.v1 import router_pb2 as pb
from repasse.v1.workspace_pb2 import EvolutionConnection

from ...runtime.ids import new_id
from ..inbound.arrivals import is_apps_own
from .adapter import Malformed
from .baileys_messages import content_of, unwrapped, words_in
from .loose_json import LooseJson
from .phones import LID

# Groups, channels and status updates have other endings.
_OF_A_PERSON = ("@s.whatsapp.net", LID)
_DEVICE = re.compile(r":[0-9]+(?=@)")
_STATES = {
    "DELIVERY_ACK": pb.DELIVERY_STATE_DELIVERED,
    "READ": pb.DELIVERY_STATE_READ,
    "PLAYED": pb.DELIVERY_STATE_READ,
    "ERROR": pb.DELIVERY_STATE_FAILED,
}


def arrivals_in(webhook: LooseJson, connection: EvolutionConnection) -> Iterator[Arrival]:
    """Any other event, as of chats, labels, presence or calls, holds nothing to answer."""
    if not (event := webhook["event"].text):
        raise Malformed
    if (instance := webhook["instance"].text) != connection.instance:
        yield Arrival(fault=f"a webhook came for the instance {instance[:100]!r}, which is not this connection's")
        return
    for data in list(webhook["data"]) or [webhook["data"]]:
        if event in ("messages.upsert", "send.message"):
            yield from _message(data, by_a_program=event == "send.message" and not connection.api_sends_pause)
        elif event in ("messages.edited", "send.message.update"):
            yield from _change(data, data["key"])
        elif event == "messages.delete":
            yield from _edit(key := data["key"] or data, key["id"], None)
        elif event == "messages.update":
            yield from _update(data)
        elif event == "logout.instance" or (
            event == "connection.update" and data["state"].text in ("close", "refused")
        ):
            yield Arrival(fault="the instance lost its connection to WhatsApp")


def _message(data: LooseJson, *, by_a_program: bool) -> Iterator[Arrival]:
    key, (kind, body) = data["key"], unwrapped(data["message"])
    if kind == "protocol":
        yield from _change(body, key)
    elif key["remoteJid"].text.endswith(_OF_A_PERSON) and (content := content_of(data)):
        arrival = _about(key, key["id"].text, int(data["messageTimestamp"].decimal))
        if key["fromMe"]:
            content.automatic = by_a_program or is_apps_own(content)
            content.author = "Evolution API" if by_a_program else "WhatsApp app"
            arrival.from_business.CopyFrom(content)
        else:
            arrival.from_contact.CopyFrom(content)
            arrival.contact.name = data["pushName"].text
        yield arrival


def _change(protocol: LooseJson, chat: LooseJson) -> Iterator[Arrival]:
    """Its other types are WhatsApp's own housekeeping."""
    if protocol["editedMessage"]:
        yield from _edit(chat, protocol["key"]["id"], protocol["editedMessage"])
    elif protocol["type"].text in ("0", "REVOKE"):
        yield from _edit(chat, protocol["key"]["id"], None)


def _update(data: LooseJson) -> Iterator[Arrival]:
    """The status `DELETED` is passed over, since some versions give it to an edit."""
    if new := data["message"]["editedMessage"]["message"]:
        yield from _edit(data, data["keyId"], new)
    elif data["fromMe"] and (state := _STATES.get(data["status"].text)):
        detail = "WhatsApp could not deliver it" if state == pb.DELIVERY_STATE_FAILED else ""
        arrival = _about(data, data["keyId"].text)
        arrival.receipt.CopyFrom(pb.DeliveryReport(state=state, detail=detail))
        yield arrival


def _edit(chat: LooseJson, message_id: LooseJson, new: LooseJson | None) -> Iterator[Arrival]:
    """An edit has no id of its own, and may go back to earlier words. So it is the router that knows a repeat."""
    text = words_in(new) if new else ""
    if chat["remoteJid"].text.endswith(_OF_A_PERSON) and (text or new is None):
        arrival = _about(chat, new_id("edit"))
        edit = MessageEdit(message_id=message_id.text, text=text, deleted=new is None, by_contact=not chat["fromMe"])
        arrival.edit.CopyFrom(edit)
        yield arrival


def _about(key: LooseJson, id_: str, time: int = 0) -> Arrival:
    """Which field holds the number, and which the hidden id, depends on Evolution's version."""
    # What the business wrote has the business for its sender.
    of_sender = () if key["fromMe"] else ("senderPn", "senderLid")
    names = "remoteJid", "remoteJidAlt", *of_sender, "previousRemoteJid"
    jids = dict.fromkeys(_DEVICE.sub("", key[name].text) for name in names if key[name].text.endswith(_OF_A_PERSON))
    address, *aliases = sorted(jids, key=lambda jid: jid.endswith(LID)) or [""]
    return Arrival(
        id=id_, time=min(time, 1 << 62), contact=pb.Sender(address=address, aliases=aliases), channel="whatsapp"
    )
