"""A row for each orchestrator that learns: its classifier, its thresholds, and when to look at it again."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import BigInteger, bindparam, delete, func, select, update

from repasse.internal.v1.learning_pb2 import Thresholds

from ...runtime.database import NOW, Queries, Row, among, insert
from ...runtime.times import SECOND
from ..tables import JOBS
from .rules import TRAINING_JOB
from .tables import examples, learners

_CHECK_EVERY = 3_600 * SECOND

c = learners.c
_OWN = c.id == bindparam("own_id")
_LEARNER = select(c.agent_id, c.agent_path, c.trained_at, c.through, c.thresholds).where(_OWN)
_CLASSIFIER = select(c.classifier).where(_OWN)
_LATEST = select(func.max(examples.c.sequence)).where(examples.c.learner_id == c.id).scalar_subquery()
_NEWS = select(c.id, c.trained_at, _LATEST).where(among(c.id, "ids"))
_ADD = insert(learners).values(check_at=NOW + _CHECK_EVERY).on_conflict_do_nothing()
_PUT_OFF_CHECK = update(learners).where(_OWN).values(check_at=NOW + _CHECK_EVERY)
_CHECK_NOW = update(learners).where(_OWN).values(check_at=0).returning(c.workspace)
_DUE = select(c.workspace, c.id).where(c.check_at <= NOW).order_by(c.check_at).limit(100)
_SAVE = update(learners).where(_OWN, c.trained_at == bindparam("read", type_=BigInteger)).values(trained_at=NOW)
_DELETE = delete(learners).where(_OWN)


class Learner(NamedTuple):
    agent_id: str
    agent_path: str
    trained_at: int
    """0 before the first training. It also tells one classifier from the next."""
    through: int
    """The time of the last example that the training saw."""
    thresholds: Thresholds


async def add(queries: Queries, id_: str, workspace: str, agent_id: str, agent_path: str) -> None:
    await queries.run(_ADD, id=id_, workspace=workspace, agent_id=agent_id, agent_path=agent_path)


async def get(queries: Queries, id_: str) -> Learner | None:
    row = await queries.row(_LEARNER, own_id=id_)
    return None if row is None else Learner(row[0], row[1], row[2], row[3], Thresholds.FromString(row[4] or b""))


async def classifier(queries: Queries, id_: str) -> bytes | None:
    row = await queries.row(_CLASSIFIER, own_id=id_)
    return None if row is None else row[0]


async def latest(queries: Queries, ids: list[str]) -> Sequence[Row]:
    """Each one's id, and the times of its last training and its last example."""
    return await queries.rows(_NEWS, ids=ids)


async def save(
    queries: Queries, id_: str, read: Learner, through: int, thresholds: Thresholds, trained: bytes | None
) -> None:
    """Does nothing if another training was stored since `read`."""
    stored = thresholds.SerializeToString()
    await queries.run(_SAVE, own_id=id_, read=read.trained_at, through=through, thresholds=stored, classifier=trained)


async def ask_for_training(queries: Queries, workspace: str, id_: str) -> None:
    """A learner has one job at most, so one replica trains for all."""
    await JOBS.add(queries, f"job_{id_}", workspace, TRAINING_JOB, subject=id_)


async def check_now(transaction: Queries, ids: list[str]) -> None:
    """A job that is just ending swallows the request, but `check_at` then brings another."""
    for id_ in ids:
        if row := await transaction.row(_CHECK_NOW, own_id=id_):
            await ask_for_training(transaction, row[0], id_)


async def ask_for_due_checks(queries: Queries) -> None:
    """What no new example brings on: noticing that examples have gone, or that the orchestrator has."""
    for workspace, id_ in await queries.rows(_DUE):
        await ask_for_training(queries, workspace, id_)


async def put_off_check(queries: Queries, id_: str) -> None:
    await queries.run(_PUT_OFF_CHECK, own_id=id_)


async def remove(queries: Queries, id_: str) -> None:
    await queries.run(_DELETE, own_id=id_)
