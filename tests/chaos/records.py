"""What the public API says of each conversation."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from repasse.client import NotFound
from repasse.v1.router_pb2 import ExportContactRequest, GetTurnRequest
from tests.chaos.team import WORKSPACE

_READERS = 8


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


async def read_records(client, logs, channels=False):
    room = asyncio.Semaphore(_READERS)

    async def read(address, log):
        async with room:
            return address, await (_read_by_text if channels else _read_as_sent)(client, address, log)

    return dict(await asyncio.gather(*(read(address, log) for address, log in logs.items())))


async def _read_as_sent(client, address, log):
    return await _read_record(client, address, {sent.message.id: sent.message.id for sent in log.sent})


async def _read_by_text(client, address, log):
    """The channels service makes up the request ids. A message's text is its id in the log, and takes their place."""
    known = (await _read_record(client, address, {})).messages
    record = await _read_record(client, address, {each.text: each.request_id for each in known if each.request_id})
    for message in record.messages:
        message.request_id = message.request_id and message.text
    return record


async def _read_record(client, address, request_ids):
    """The outcomes are read first: if none is pending, nothing that is read after them can still change."""
    record = Record()
    for id_, request_id in request_ids.items():
        with suppress(NotFound):
            found = await client.router.GetTurn(GetTurnRequest(workspace=WORKSPACE, request_id=request_id))
            record.outcomes[id_] = found.turn
    lists = {"message": record.messages, "turn": record.turns, "note": record.notes, "move": record.moves}
    with suppress(NotFound):
        async for exported in client.router.ExportContact(ExportContactRequest(workspace=WORKSPACE, address=address)):
            if (kind := exported.WhichOneof("record")) in lists:
                lists[kind].append(getattr(exported, kind))
            record.contact_id = record.contact_id or exported.contact.id
            record.stages += [deal.stage for deal in exported.contact.deals]
    record.notes.sort(key=lambda note: note.create_time.ToMicroseconds())
    return record
