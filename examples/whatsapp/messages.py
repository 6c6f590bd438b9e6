"""Turns the news in a webhook into requests for Repasse."""

from contextlib import suppress

from google.protobuf.timestamp_pb2 import Timestamp

from repasse.client import Client, NotFound
from repasse.internal.v1.channels_pb2 import Arrival, Writing
from repasse.v1.crm_pb2 import Contact, UpdateContactRequest
from repasse.v1.router_pb2 import Attachment, EnqueueMessageRequest, RecordMessageRequest, Sender

from .settings import Settings

_MOST_NATIONAL_DIGITS = 11


def incoming(settings: Settings, arrival: Arrival) -> EnqueueMessageRequest:
    """WhatsApp's id is the request's, so a webhook that comes twice is answered once."""
    writing = arrival.from_contact
    return EnqueueMessageRequest(
        workspace=settings.workspace,
        agent_id=settings.agent_id,
        channel=arrival.channel,
        request_id=arrival.id,
        contact=_sender(arrival),
        text=writing.text,
        attachments=_attachments(writing),
        source=writing.source if writing.source.ByteSize() else None,
        sent_at=Timestamp(seconds=arrival.time),
    )


def echoed(settings: Settings, arrival: Arrival) -> RecordMessageRequest:
    """Someone answered from the WhatsApp Business app, so the AI steps aside."""
    writing = arrival.from_business
    return RecordMessageRequest(
        workspace=settings.workspace,
        agent_id=settings.agent_id,
        channel=arrival.channel,
        request_id=arrival.id,
        contact=_sender(arrival),
        text=writing.text or " ".join(f"[{file.kind}] {file.text}".strip() for file in _attachments(writing)),
        author=writing.author,
        pause=True,
    )


async def opt_out(client: Client, workspace: str, address: str) -> None:
    with suppress(NotFound):
        await client.crm.UpdateContact(
            UpdateContactRequest(workspace=workspace, address=address, contact=Contact(opted_out=True))
        )


def _sender(arrival: Arrival) -> Sender:
    """A number keeps its plus only where, with a `default_region`, it could pass for a national one."""
    sender = arrival.contact
    digits = sender.address.removeprefix("+")
    address = digits if len(digits) > _MOST_NATIONAL_DIGITS else sender.address
    return Sender(address=address, name=sender.name, aliases=sender.aliases)


def _attachments(writing: Writing) -> list[Attachment]:
    # To have a file heard or seen, give `WhatsApp.fetch(ref)` to `UploadMediaStream`, and set `media_id`.
    for enclosure in writing.enclosures:
        enclosure.attachment.ref = enclosure.locator
    return [enclosure.attachment for enclosure in writing.enclosures]
