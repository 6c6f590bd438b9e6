"""Exports all that the services hold on a contact."""

from collections.abc import AsyncIterator
from contextlib import aclosing, suppress

from google.protobuf.json_format import MessageToJson

from repasse.v1.crm_pb2 import Contact, ListDealMovesRequest, ListNotesRequest
from repasse.v1.router_pb2 import ExportContactResponse as Record
from repasse.v1.router_pb2 import GetMediaRequest, MediaPiece

from ...runtime.database import Database
from ...runtime.errors import NotFound
from ...runtime.events.reading import OLDEST
from ...runtime.rpc.peers import Peers
from ..campaigns import recipients
from ..conversations import messages, views
from ..conversations import storage as conversations
from ..conversations.state import State
from ..deliveries import storage as deliveries
from ..events.feed import CRM, ROUTER, Feed
from ..flags import storage as flags
from ..learning import examples
from ..media import storage as media
from ..media.files import Files
from ..teams import fill_from_version
from ..turns import storage as turns

_BATCH = 100


async def export(
    database: Database, peers: Peers, files: Files, workspace: str, contact: Contact
) -> AsyncIterator[Record]:
    yield Record(contact=contact)
    async for record in _from_crm(peers, workspace, contact.id):
        yield record
    for state in await conversations.of_contacts(database, workspace, [contact.id, *contact.merged_ids]):
        async for record in _from_conversation(database, state):
            named = [getattr(record, kind) for kind in ("conversation", "delivery") if record.HasField(kind)]
            await fill_from_version(peers.versions, workspace, named)
            yield record
        for file in await media.of_conversation(database, state.id):
            pieces = files.download(GetMediaRequest(workspace=workspace, media_id=file.id), whole=False)
            # One that the store has lost must not keep the contact from the rest.
            with suppress(NotFound):
                async with aclosing(pieces):
                    async for piece in pieces:
                        yield Record(media=MediaPiece(media_id=file.id, piece=piece))
    for membership in await recipients.memberships(database, [contact.id, *contact.merged_ids]):
        yield Record(campaign=membership)


async def export_events(feed: Feed, workspace: str, contact: Contact) -> AsyncIterator[Record]:
    for service in (CRM, ROUTER):
        after = OLDEST
        while (page := await feed.page(service, workspace, after, _BATCH, [contact.id, *contact.merged_ids])).events:
            after = page.end
            for event in page.events:
                yield Record(event=event)


async def _from_crm(peers: Peers, workspace: str, contact_id: str) -> AsyncIterator[Record]:
    notes = ListNotesRequest(workspace=workspace, contact_id=contact_id, page_size=_BATCH)
    while True:
        page = await peers.crm.ListNotes(notes)
        for note in page.notes:
            yield Record(note=note)
        if not page.next_page_token:
            break
        notes.page_token = page.next_page_token
    moves = ListDealMovesRequest(workspace=workspace, contact_id=contact_id, page_size=_BATCH)
    while (found := await peers.crm.ListDealMoves(moves)).moves:
        for move in found.moves:
            yield Record(move=move)
        moves.cursor = found.cursor


async def _from_conversation(database: Database, state: State) -> AsyncIterator[Record]:
    yield Record(conversation=views.conversation(state))
    position = 0, 0
    while batch := await messages.page(database, [state], position, _BATCH, newest_first=False):
        position = batch[-1][0]
        for _, message in batch:
            yield Record(message=message)
    through = 0
    while ended := await turns.page(database, state.id, through, _BATCH):
        through = ended[-1][0]
        recordings = await turns.recordings(database, [turn.id for _, turn in ended])
        for _, turn in ended:
            yield Record(turn=turn)
            if turn.id in recordings:
                yield Record(recording=MessageToJson(recordings[turn.id], indent=None, ensure_ascii=False))
    for flag in await flags.of_conversations(database, [state.id]):
        yield Record(flag=flag)
    for example in await examples.of_conversation(database, state.id):
        yield Record(routing_example=example)
    for delivery in await deliveries.waiting(database, state.id):
        yield Record(delivery=delivery)
