"""Follows the events through one cursor during the faults, and compares them with the histories."""

import asyncio
import time
from collections import Counter, defaultdict

from repasse.v1.router_pb2 import AUTHOR_CONTACT, DELIVERY_STATE_SENT
from repasse.v1.turn_pb2 import TurnStatus
from tests.chaos.team import WORKSPACE

MISMATCH = "Events that differ from the histories"


class Follower:
    def __init__(self, client, leads=frozenset()):
        """`leads` are the ids of the campaigns' contacts, whose histories are not read."""
        self.events = []
        self._client, self._leads = client, leads

    async def follow(self):
        async for batch in self._client.events(WORKSPACE):
            self.events += [
                event
                for event in batch.events
                if event.contact_id not in self._leads and event.type != "campaign.ended"
            ]

    async def mismatches(self, records, seconds):
        """The last events may still be on their way."""
        deadline = time.monotonic() + seconds
        while (found := list(mismatches(self.events, records))) and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(1)
        return found


def mismatches(events, records):
    yield from (
        f"{id_} came {count} times" for id_, count in Counter(event.id for event in events).items() if count > 1
    )
    by_contact = defaultdict(list)
    for event in events:
        by_contact[event.contact_id].append(event)
    for address, record in records.items():
        yield from (f"{address}: {what}" for what in _of_one(by_contact.pop(record.contact_id, []), record))
    yield from (f"{contact_id!r} has events and no history" for contact_id in by_contact)


def _of_one(events, record):
    def said(type_, *keys):
        return [tuple(event.data.get(key, "") for key in keys) for event in events if event.type == type_]

    received = [message.id for message in record.messages if message.author == AUTHOR_CONTACT]
    sent = {message.id for message in record.messages if message.delivery_state == DELIVERY_STATE_SENT}
    states = said("delivery.updated", "message_id", "state")
    compared = {
        "contact.created": (said("contact.created"), [()] * bool(record.contact_id)),
        "message.received": (said("message.received", "message_id"), [(id_,) for id_ in received]),
        "turn.ended": (
            said("turn.ended", "turn_id", "status", "replies"),
            [
                (turn.id, TurnStatus.Name(turn.status).removeprefix("TURN_STATUS_").lower(), str(len(turn.replies)))
                for turn in record.turns
            ],
        ),
        "deal.moved": (
            said("deal.moved", "deal_id", "from_stage", "stage", "turn_id"),
            [(move.deal_id, move.from_stage, move.stage, move.actor.turn_id) for move in record.moves],
        ),
        "contact.updated": (said("contact.updated", "changed"), [("notes",)] * len(record.notes)),
        "reply.held": (
            said("reply.held", "turn_id"),
            [(one.id,) for one in record.turns if one.HasField("held_reply")],
        ),
        "approval.updated": (
            [id_ for id_, state in said("approval.updated", "approval_id", "state") if state == "pending"],
            [approval.id for turn in record.turns for approval in turn.approvals],
        ),
        # A reply may have been acknowledged since its history was read.
        "delivery.updated": (sorted(each for each in states if each[0] in sent), sorted((id_, "sent") for id_ in sent)),
    }
    for type_, (found, expected) in compared.items():
        if found != expected:
            yield f"{type_} came as {found}, and the history has {expected}"
    places = {
        event.data.get("message_id" if event.type == "message.received" else "turn_id"): place
        for place, event in enumerate(events)
        if event.type in ("message.received", "turn.ended")
    }
    for message in record.messages:
        outcome = record.outcomes.get(message.request_id)
        if outcome and places.get(outcome.id, len(events)) < places.get(message.id, 0):
            yield f"{outcome.id} ended before {message.id} was received"
