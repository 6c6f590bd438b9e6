"""The CRM's events. They are stored with the commit, so a transaction may add thousands at no round trip.

The functions that write contacts, tags, notes and moves call these. So must any statement that goes around them, while
it holds the contact's lock.
"""

from repasse.v1.crm_pb2 import ActorKind, DealMove

from ...runtime.database import Queries
from ...runtime.events.writing import Writer, new_event
from . import tables

WRITER = Writer(tables.events)


def add(transaction: Queries, workspace: str, contact_id: str, type_: str, **data: str) -> None:
    WRITER.add(transaction, workspace, new_event(type_, **data), contact_id)


def updated(transaction: Queries, workspace: str, contact_id: str, *changed: str) -> None:
    """A transaction gives a contact one `contact.updated`, or none if it created the contact."""
    events = WRITER.gathered(transaction, workspace, contact_id)
    earlier = next((event for event in events if event.type in ("contact.created", "contact.updated")), None)
    if earlier is None:
        events.append(new_event("contact.updated", changed=",".join(sorted(changed))))
    elif earlier.type == "contact.updated":
        earlier.data["changed"] = ",".join(sorted({*earlier.data["changed"].split(","), *changed}))


def opted_out(transaction: Queries, workspace: str, contact_id: str) -> None:
    updated(transaction, workspace, contact_id, "opted_out")
    add(transaction, workspace, contact_id, "contact.opted_out")


def moved(transaction: Queries, workspace: str, move: DealMove) -> None:
    where = {"funnel": move.funnel, "from_stage": move.from_stage, "stage": move.stage}
    actor = ActorKind.Name(move.actor.kind).removeprefix("ACTOR_KIND_").lower()
    about = {"deal_id": move.deal_id, "actor": actor, "turn_id": move.actor.turn_id}
    about |= {"undo": "true"} if move.is_undo else {}
    add(transaction, workspace, move.contact_id, "deal.moved", **where, **about)


async def erase(transaction: Queries, workspace: str, contact_id: str, merged_ids: list[str]) -> None:
    """Leaves only the event that tells backends to erase the contact too."""
    await WRITER.erase(transaction, [contact_id, *merged_ids])
    erased = new_event("contact.erased", merged_ids=",".join(merged_ids))
    WRITER.gathered(transaction, workspace, contact_id)[:] = [erased]
