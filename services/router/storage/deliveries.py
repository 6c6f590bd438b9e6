"""The outbox's rows. A delivery stays until it is acknowledged or withdrawn."""

from sqlalchemy import BigInteger, ColumnElement, Update, bindparam, delete, func, select, update

from repasse.v1.router_pb2 import Delivery

from ...runtime.database import NOW, NewRow, Queries, among
from ..rules.state import State
from .tables import deliveries

c = deliveries.c
_older = deliveries.alias("older").c
_OWN = c.workspace == bindparam("workspace")
_OLDEST = select(func.min(_older.sequence)).where(_older.conversation_id == c.conversation_id).scalar_subquery()


def _offer(*conditions: ColumnElement[bool]) -> Update:
    on_offer = (
        select(c.id)
        .where(_OWN, c.offer_at <= NOW, c.sequence == _OLDEST, *conditions)
        .order_by(c.offer_at)
        .limit(bindparam("most"))
        .with_for_update(skip_locked=True)
        .cte("on_offer")
    )
    return (
        update(deliveries)
        .where(c.id.in_(select(on_offer.c.id)))
        .values(offer_at=NOW + bindparam("deadline", type_=BigInteger), offers=c.offers + 1)
        .returning(c.body, c.offers)
    )


_OFFER_ANY, _OFFER_OF_CHANNEL = _offer(), _offer(c.channel == bindparam("on_channel"))
_HELD = select(c.id).where(among(c.id, "ids"), c.offer_at > NOW)
_ACKNOWLEDGE = delete(deliveries).where(_OWN, among(c.id, "ids"))
_IN_CONVERSATION = c.conversation_id == bindparam("conversation_id")
_WITHDRAW = delete(deliveries).where(_IN_CONVERSATION, c.from_agent, c.offers == 0).returning(c.id)
_WAITING = select(c.body).where(_IN_CONVERSATION).order_by(c.sequence)
_AGE = select(NOW - func.min(c.sequence))
_DELETE = delete(deliveries).where(among(c.conversation_id, "ids"))


def new_row(state: State, delivery: Delivery, *, from_agent: bool) -> NewRow:
    delivery.MergeFrom(Delivery(conversation_id=state.id, agent_id=state.agent_id, channel=state.channel))
    delivery.address = delivery.address or state.address
    return deliveries, {
        "id": delivery.id,
        "workspace": state.workspace,
        "conversation_id": state.id,
        "channel": state.channel,
        "sequence": state.tick(),
        "offer_at": state.now,
        "from_agent": from_agent,
        "body": delivery.SerializeToString(),
    }


async def offer(queries: Queries, workspace: str, channel: str, deadline: int, most: int) -> list[Delivery]:
    """Takes conversations' oldest deliveries off offer until the deadline."""
    offered = []
    statement, of_channel = (_OFFER_OF_CHANNEL, {"on_channel": channel}) if channel else (_OFFER_ANY, {})
    for row in await queries.rows(statement, workspace=workspace, deadline=deadline, most=most, **of_channel):
        offered.append(Delivery.FromString(row["body"]))
        offered[-1].attempt = row["offers"]
    return offered


async def still_held(queries: Queries, ids: list[str]) -> set[str]:
    """Those that are neither acknowledged nor past their deadline."""
    return {row["id"] for row in await queries.rows(_HELD, ids=ids)}


async def acknowledge(queries: Queries, workspace: str, ids: list[str]) -> None:
    await queries.run(_ACKNOWLEDGE, workspace=workspace, ids=ids)


async def withdraw(transaction: Queries, conversation_id: str) -> list[str]:
    """Removes the agents' replies that no backend has seen, and returns their ids."""
    return [row["id"] for row in await transaction.rows(_WITHDRAW, conversation_id=conversation_id)]


async def waiting(queries: Queries, conversation_id: str) -> list[Delivery]:
    return [Delivery.FromString(row["body"]) for row in await queries.rows(_WAITING, conversation_id=conversation_id)]


async def oldest_age(queries: Queries) -> int:
    return max(0, int((await queries.one(_AGE))[0] or 0))


async def erase(transaction: Queries, conversation_ids: list[str]) -> None:
    await transaction.run(_DELETE, ids=conversation_ids)
