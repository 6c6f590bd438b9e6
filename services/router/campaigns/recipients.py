"""A row for each contact of a campaign. It goes from `PENDING` to `SKIPPED`, or through the states of its delivery."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Index,
    Table,
    Text,
    bindparam,
    case,
    delete,
    exists,
    func,
    null,
    or_,
    select,
    update,
)

from repasse.v1 import router_pb2 as pb
from repasse.v1.campaigns_pb2 import CampaignMembership, CampaignProgress

from ...runtime.database import NOW, Queries, among
from ...runtime.database.batches import batch, insert_batch
from ...runtime.database.columns import number_column, partial_index
from ...runtime.ids import new_id
from ...runtime.times import SECOND
from ..conversations.state import State
from ..conversations.tables import conversations, messages
from ..tables import metadata
from .rules import DAY, JUDGED_MESSAGES, Sent
from .storage import campaigns

PENDING, SKIPPED = pb.DELIVERY_STATE_UNSPECIFIED, 100
_TAKEN = pb.DELIVERY_STATE_SENT, pb.DELIVERY_STATE_DELIVERED, pb.DELIVERY_STATE_READ
_MESSAGE_KIND = "broadcast"
_AT_ONCE = 5_000
_AGAIN_AFTER = 5 * SECOND
_REPLY_WITHIN = 7 * DAY

recipients = Table(
    "router_recipients",
    metadata,
    Column("campaign_id", Text, primary_key=True),
    Column("contact_id", Text, primary_key=True),
    number_column("state"),
    # When it may be tried, and then when its message was written.
    number_column("due_at"),
    # When its message went to the outbox, and then when it left.
    Column("sent_at", BigInteger),
    Column("message_id", Text),
    Column("conversation_id", Text),
    # Why it failed, or was skipped.
    Column("failure", Text),
    Index("router_recipients_state", "campaign_id", "state", "due_at"),
    Index("router_recipients_contact", "contact_id"),
    partial_index("router_recipients_sent", "campaign_id", "sent_at", where="sent_at IS NOT NULL"),
    partial_index("router_recipients_message", "message_id", where="message_id IS NOT NULL"),
)

c = recipients.c
_OWN = c.campaign_id == bindparam("campaign")
_ADD = insert_batch(recipients, "contact_id", campaign_id=bindparam("campaign", type_=Text))
_NEXT = select(c.contact_id, c.due_at).where(_OWN, c.state == PENDING).order_by(c.due_at).limit(bindparam("limit"))
_IN_THE_OUTBOX = select(func.count()).where(_OWN, c.state == pb.DELIVERY_STATE_WAITING)
_COUNTS = select(c.state, func.count()).where(_OWN).group_by(c.state)
_SKIPS = select(c.failure, func.count()).where(_OWN, c.state == SKIPPED, c.failure.is_not(None)).group_by(c.failure)
_LATEST = select(c.failure).where(_OWN, c.sent_at.is_not(None), c.state != pb.DELIVERY_STATE_WAITING)
_LATEST = _LATEST.order_by(c.sent_at.desc()).limit(JUDGED_MESSAGES)
_SINCE = select(func.count(), func.min(c.sent_at), func.max(c.sent_at)).where(
    among(c.campaign_id, "campaigns"), c.sent_at > bindparam("since", type_=BigInteger)
)
_ANY_WRITTEN_TO = select(c.contact_id).where(_OWN, among(c.contact_id, "ids"), c.message_id.is_not(None))
_SET = update(recipients).where(_OWN, c.contact_id == bindparam("contact"), c.state == PENDING).returning(c.contact_id)
_PUT_OFF = _SET.values(due_at=NOW + _AGAIN_AFTER)
_OF_MESSAGE = update(recipients).where(c.message_id == bindparam("message"))
_MOVE_ON = _OF_MESSAGE.values(sent_at=case((c.state == pb.DELIVERY_STATE_WAITING, NOW), else_=c.sent_at))
_PUT_BACK = _OF_MESSAGE.values(state=PENDING, due_at=NOW + _AGAIN_AFTER, sent_at=null(), message_id=null())
_OF_CONTACTS = among(c.contact_id, "ids")
_MEMBERSHIPS = select(c.campaign_id, campaigns.c.name, c.message_id).join(campaigns, campaigns.c.id == c.campaign_id)
_MEMBERSHIPS = _MEMBERSHIPS.where(_OF_CONTACTS).order_by(c.campaign_id)
_DELETE = delete(recipients).where(_OF_CONTACTS)


def _wrote_in(conversation_id: ColumnElement[str]) -> ColumnElement[bool]:
    m = messages.c
    is_in_time = m.place > c.due_at, m.place < c.due_at + bindparam("within", _REPLY_WITHIN, BigInteger)
    return exists().where(m.conversation_id == conversation_id, *is_in_time, m.author == pb.AUTHOR_CONTACT)


_PAGE = (
    select(c.contact_id, c.state, c.due_at, or_(_wrote_in(c.conversation_id), _wrote_in(conversations.c.continued_in)))
    .outerjoin(conversations, conversations.c.id == c.conversation_id)
    .where(_OWN, c.contact_id > bindparam("after"))
    .order_by(c.contact_id)
    .limit(bindparam("limit"))
)


class Recipient(NamedTuple):
    contact_id: str
    written_at: int | None
    """None unless the channel took their message."""
    replied: bool


def new_message_id() -> str:
    return new_id(_MESSAGE_KIND)


def is_a_campaigns(message_id: str) -> bool:
    return message_id.startswith(_MESSAGE_KIND)


async def add(transaction: Queries, campaign: str, contact_ids: Sequence[str]) -> None:
    for start in range(0, len(contact_ids), _AT_ONCE):
        await transaction.run(
            _ADD, campaign=campaign, batch=batch([id_] for id_ in contact_ids[start : start + _AT_ONCE])
        )


async def pending(queries: Queries, campaign: str, limit: int) -> dict[str, int]:
    """The first contacts, each with when they may be tried."""
    return {row[0]: row[1] for row in await queries.rows(_NEXT, campaign=campaign, limit=limit)}


async def in_the_outbox(queries: Queries, campaign: str) -> int:
    return int((await queries.one(_IN_THE_OUTBOX, campaign=campaign))[0])


async def latest_failures(queries: Queries, campaign: str) -> list[str]:
    """Of the latest messages, newest first."""
    return [row[0] for row in await queries.rows(_LATEST, campaign=campaign) if row[0]]


async def sent_since(queries: Queries, campaign_ids: list[str], since: int) -> Sent:
    return Sent(*(value or 0 for value in await queries.one(_SINCE, campaigns=campaign_ids, since=since)))


async def any_written_to(queries: Queries, campaign: str, contact_ids: list[str]) -> bool:
    return await queries.row(_ANY_WRITTEN_TO, campaign=campaign, ids=contact_ids) is not None


async def skip(queries: Queries, campaign: str, contact_id: str, why: str) -> None:
    await queries.run(_SET, campaign=campaign, contact=contact_id, state=SKIPPED, failure=why)


async def skipped_because(queries: Queries, campaign: str) -> dict[str, int]:
    return {row[0]: row[1] for row in await queries.rows(_SKIPS, campaign=campaign)}


async def put_off(queries: Queries, campaign: str, contact_id: str) -> None:
    await queries.run(_PUT_OFF, campaign=campaign, contact=contact_id)


async def take(transaction: Queries, campaign: str, contact_id: str, message_id: str, state: State) -> bool:
    """False if another replica has, or the contact is being erased."""
    about = {"message_id": message_id, "conversation_id": state.id, "due_at": state.clock, "sent_at": state.clock}
    return bool(
        await transaction.row(_SET, campaign=campaign, contact=contact_id, state=pb.DELIVERY_STATE_WAITING, **about)
    )


async def note_state(transaction: Queries, message_id: str, state: int, failure: str = "") -> None:
    if is_a_campaigns(message_id):
        await transaction.run(_MOVE_ON, message=message_id, state=state, failure=failure or None)


async def note_withdrawn(transaction: Queries, message_id: str) -> None:
    if is_a_campaigns(message_id):
        await transaction.run(_PUT_BACK, message=message_id)


async def progress(queries: Queries, campaign: str) -> CampaignProgress:
    counts = Counter({row[0]: row[1] for row in await queries.rows(_COUNTS, campaign=campaign)})
    return CampaignProgress(
        total=counts.total(),
        unsent=counts[PENDING] + counts[pb.DELIVERY_STATE_WAITING],
        sent=sum(counts[state] for state in _TAKEN),
        delivered=counts[pb.DELIVERY_STATE_DELIVERED] + counts[pb.DELIVERY_STATE_READ],
        read=counts[pb.DELIVERY_STATE_READ],
        failed=counts[pb.DELIVERY_STATE_FAILED],
        skipped=counts[SKIPPED],
    )


async def page(queries: Queries, campaign: str, after: str, limit: int) -> list[Recipient]:
    return [
        Recipient(contact_id, at, bool(wrote)) if state in _TAKEN else Recipient(contact_id, None, replied=False)
        for contact_id, state, at, wrote in await queries.rows(_PAGE, campaign=campaign, after=after, limit=limit)
    ]


async def memberships(queries: Queries, contact_ids: list[str]) -> list[CampaignMembership]:
    rows = await queries.rows(_MEMBERSHIPS, ids=contact_ids)
    return [CampaignMembership(campaign_id=row[0], name=row[1], message_id=row[2]) for row in rows]


async def erase(transaction: Queries, contact_ids: list[str]) -> None:
    await transaction.run(_DELETE, ids=contact_ids)
