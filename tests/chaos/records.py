"""What the public API says of each conversation."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from repasse.client import NotFound
from repasse.v1.router_pb2 import ExportContactRequest, GetTurnRequest
from tests.chaos.team import WORKSPACE

READERS = 16


@dataclass
class Record:
    """Each list is oldest first."""

    contact_id: str = ""
    outcomes: dict = field(default_factory=dict)
    """What `GetTurn` gives for each request id that it knows."""
    messages: list = field(default_factory=list)
    turns: list = field(default_factory=list)
    notes: list = field(default_factory=list)
    moves: list = field(default_factory=list)
    stages: list = field(default_factory=list)
    """The stage of each of the contact's deals."""
    flags: list = field(default_factory=list)
    conversations: list = field(default_factory=list)


async def read_records(client, logs):
    records = await asyncio.gather(*(read_record(client, address, log) for address, log in logs.items()))
    return dict(zip(logs, records, strict=True))


async def read_record(client, address, log, channels=False):
    return await (_read_by_text(client, address) if channels else _read_as_sent(client, address, log))


async def _read_as_sent(client, address, log):
    """The outcomes are read first: if none is pending, nothing that is read after them can still change."""
    outcomes = await _read_outcomes(client, {sent.message.id: sent.message.id for sent in log.sent})
    return await _export(client, address, Record(outcomes=outcomes))


async def _read_by_text(client, address):
    """The channels service makes up the request ids. A message's text is its id in the log, and takes their place.

    So the outcomes are read last. A turn that ends meanwhile has no send in the log, which has the record read again.
    """
    record = await _export(client, address, Record())
    record.outcomes = await _read_outcomes(
        client, {one.text: one.request_id for one in record.messages if one.request_id}
    )
    for message in record.messages:
        message.request_id = message.request_id and message.text
    return record


async def _read_outcomes(client, request_ids):
    outcomes = {}
    for id_, request_id in request_ids.items():
        with suppress(NotFound):
            outcomes[id_] = (
                await client.router.GetTurn(GetTurnRequest(workspace=WORKSPACE, request_id=request_id))
            ).turn
    return outcomes


async def _export(client, address, record):
    lists = {"message": record.messages, "turn": record.turns, "note": record.notes, "move": record.moves}
    lists |= {"flag": record.flags, "conversation": record.conversations}
    with suppress(NotFound):
        async for exported in client.router.ExportContact(ExportContactRequest(workspace=WORKSPACE, address=address)):
            if (kind := exported.WhichOneof("record")) in lists:
                lists[kind].append(getattr(exported, kind))
            record.contact_id = record.contact_id or exported.contact.id
            record.stages += [deal.stage for deal in exported.contact.deals]
    record.notes.sort(key=lambda note: note.create_time.ToMicroseconds())
    return record
