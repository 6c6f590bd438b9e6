"""The decisions that orchestrators learn from. Each goes with its conversation, and with the messages it quotes."""

from collections.abc import Sequence

from sqlalchemy import BigInteger, bindparam, delete, exists, func, select

from repasse.internal.v1.router_pb2 import TrainingExample
from repasse.v1.routing_pb2 import RoutingExample

from ...runtime.database import NewRow, Queries, Row, among
from ...runtime.ids import new_id
from ..conversations.state import State
from ..conversations.tables import conversations, messages
from . import learners
from .rules import CONFIDENCE_UNIT, MAX_EXAMPLES, MAX_OF_A_CONTACT, Comparison, comparison_of, learner_id
from .tables import examples

c = examples.c
_OWN = c.learner_id == bindparam("learner_id")
_NEWEST_FIRST = c.sequence.desc(), c.id.desc()
_COMPARISON = c.setup, c.choice, c.predicted, c.confidence, c.weight, c.stays
_MAX_RECENT = 300

_own, _merged = conversations.alias("own"), conversations.alias("merged")
_JOINED = examples.join(_own, _own.c.id == c.conversation_id).outerjoin(_merged, _merged.c.id == _own.c.continued_in)
_SOURCE = func.coalesce(_merged.c.contact_id, _own.c.contact_id, _own.c.id)

_ALL = (
    select(c.id, c.sequence, c.body, _SOURCE, *_COMPARISON).select_from(_JOINED).where(_OWN).order_by(c.sequence, c.id)
)
_AFTER = _OWN, c.sequence > bindparam("after", type_=BigInteger)
_RECENT = select(func.count().over(), c.conversation_id, *_COMPARISON).where(*_AFTER).order_by(*_NEWEST_FIRST)
_RECENT = _RECENT.limit(_MAX_RECENT)
_BY_CHOICE = select(c.choice, func.count()).where(_OWN).group_by(c.choice)
_OF_CONVERSATION = select(c.body).where(c.conversation_id == bindparam("conversation_id")).order_by(c.sequence)

_RANK = func.row_number().over(partition_by=_SOURCE, order_by=_NEWEST_FIRST).label("rank")
_RANKED = select(c.id, _RANK).select_from(_JOINED).where(_OWN).subquery()
_PAST_A_SHARE = c.id.in_(select(_RANKED.c.id).where(_RANKED.c.rank > MAX_OF_A_CONTACT))
_OLDEST_KEPT = select(c.sequence).where(_OWN).order_by(*_NEWEST_FIRST).limit(1).offset(MAX_EXAMPLES - 1)
_DELETE_ORPHANS = delete(examples).where(~exists().where(messages.c.id == c.message_id, messages.c.body.is_not(None)))
_TRIM = (
    delete(examples).where(_PAST_A_SHARE),
    delete(examples).where(_OWN, c.sequence < _OLDEST_KEPT.correlate(None).scalar_subquery()),
)
_DELETE_ORPHANS_IN = _DELETE_ORPHANS.where(c.conversation_id == bindparam("conversation_id"))
_DELETE_ALL = delete(examples).where(_OWN).returning(c.id)
_ERASE = delete(examples).where(among(c.conversation_id, "ids")).returning(c.learner_id)


def new_row(state: State, root_id: str, labelled: TrainingExample) -> NewRow:
    example = labelled.example
    return examples, {
        "id": new_id("example"),
        "learner_id": learner_id(state.workspace, root_id, example.agent_path),
        "conversation_id": state.id,
        "message_id": labelled.message_id,
        "sequence": state.now,
        "setup": labelled.setup,
        "choice": example.choice,
        "predicted": labelled.predicted,
        "confidence": round(labelled.confidence * CONFIDENCE_UNIT),
        "weight": labelled.audits or 1,
        "stays": labelled.predicted == example.last_speaker,
        "body": example.SerializeToString(),
    }


async def all_of(queries: Queries, id_: str) -> Sequence[Row]:
    """Oldest first: an id, a time, the example, and then what `comparison_of` takes."""
    return await queries.rows(_ALL, learner_id=id_)


async def since(queries: Queries, id_: str, after: int) -> tuple[int, list[Comparison]]:
    """How many have come since, and the latest of them, oldest first."""
    rows = await queries.rows(_RECENT, learner_id=id_, after=after)
    return rows[0][0] if rows else 0, [comparison_of(*columns) for _, *columns in reversed(rows)]


async def by_choice(queries: Queries, id_: str) -> dict[str, int]:
    return {row[0]: row[1] for row in await queries.rows(_BY_CHOICE, learner_id=id_)}


async def of_conversation(queries: Queries, conversation_id: str) -> list[RoutingExample]:
    rows = await queries.rows(_OF_CONVERSATION, conversation_id=conversation_id)
    return [RoutingExample.FromString(body) for (body,) in rows]


async def trim(queries: Queries, id_: str) -> None:
    for statement in _TRIM:
        await queries.run(statement, learner_id=id_)


async def follow_messages(transaction: Queries, conversation_id: str) -> None:
    """Deletes those whose messages have gone. The learner's hourly check then trains without them."""
    await transaction.run(_DELETE_ORPHANS_IN, conversation_id=conversation_id)


async def delete_all(queries: Queries, id_: str) -> bool:
    """Whether there were any."""
    return bool(await queries.rows(_DELETE_ALL, learner_id=id_))


async def erase(transaction: Queries, ids: list[str]) -> None:
    if taught := {id_ for (id_,) in await transaction.rows(_ERASE, ids=ids)}:
        await learners.check_now(transaction, sorted(taught))
