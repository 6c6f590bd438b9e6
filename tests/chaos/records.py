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

    outcomes: dict = field(default_factory=dict)
    """What `GetTurn` gives for each request id that it knows."""
    messages: list = field(default_factory=list)
    turns: list = field(default_factory=list)
    notes: list = field(default_factory=list)
    moves: list = field(default_factory=list)
    stages: list = field(default_factory=list)
    """The stage of each of the contact's deals."""


async def read_records(client, logs):
    room = asyncio.Semaphore(_READERS)

    async def read(address, log):
        async with room:
            return address, await _read_record(client, address, log)

    return dict(await asyncio.gather(*(read(address, log) for address, log in logs.items())))


async def _read_record(client, address, log):
    """The outcomes are read first: if none is pending, nothing that is read after them can still change."""
    record = Record()
    for sent in log.sent:
        with suppress(NotFound):
            found = await client.router.GetTurn(GetTurnRequest(workspace=WORKSPACE, request_id=sent.message.id))
            record.outcomes[sent.message.id] = found.turn
    lists = {"message": record.messages, "turn": record.turns, "note": record.notes, "move": record.moves}
    with suppress(NotFound):
        async for exported in client.router.ExportContact(ExportContactRequest(workspace=WORKSPACE, address=address)):
            if (kind := exported.WhichOneof("record")) in lists:
                lists[kind].append(getattr(exported, kind))
            record.stages += [deal.stage for deal in exported.contact.deals]
    record.notes.sort(key=lambda note: note.create_time.ToMicroseconds())
    return record
