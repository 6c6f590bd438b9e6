"""The ledger's lines, and which warnings about a cap have been given."""

from collections.abc import Sequence
from datetime import date

from sqlalchemy import BigInteger, bindparam, cast, func, select

from ...runtime.database import Database, Queries, Row, among, insert
from ...team.spending import Counts
from ..events import storage as events
from .tables import cap_marks, ledger

c = ledger.c
_KEY = c.workspace, c.period, c.agent, c.model

_DAYS = (
    select(*_KEY, *(cast(func.sum(c[name]), BigInteger) for name in Counts._fields))
    .where(among(c.workspace, "workspaces"), c.period.between(bindparam("first"), bindparam("last")), c.model != "")
    .group_by(*_KEY)
    .limit(bindparam("limit"))
)
_MONTHS = select(c.workspace, c.period, c.line, c.cost_nanos).where(
    among(c.workspace, "homes"), among(c.period, "months")
)
_ANY = select(c.line).where(among(c.workspace, "workspaces")).limit(1)
_MARK = insert(cap_marks).on_conflict_do_nothing().returning(cap_marks.c.type)


async def days(queries: Queries, workspaces: list[str], first: date, last: date, limit: int) -> Sequence[Row]:
    """A workspace, a day, an agent and a model, and then their `Counts`."""
    return await queries.rows(_DAYS, workspaces=workspaces, first=str(first), last=str(last), limit=limit)


async def months(queries: Queries, wanted: Sequence[tuple[str, str]]) -> Sequence[Row]:
    """A workspace, a month, a line and its cost. There is a line for each executor, however much was spent."""
    homes, periods = (list(set(each)) for each in zip(*wanted, strict=True))
    return await queries.rows(_MONTHS, homes=homes, months=periods)


async def has_lines(queries: Queries, workspaces: list[str]) -> bool:
    return await queries.row(_ANY, workspaces=workspaces) is not None


async def announce(database: Database, workspace: str, type_: str, month: str, cap: int, cost: int) -> None:
    """Adds the event, unless a replica has done so for this month and cap."""
    async with database.transaction() as transaction:
        if await transaction.row(_MARK, workspace=workspace, month=month, cap_micros=cap, type=type_):
            events.add(transaction, workspace, type_, month=month, cap_micros=str(cap), cost_micros=str(cost))
