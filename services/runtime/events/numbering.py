"""Gives committed events their positions, and tells those who wait for them."""

import asyncio
import time
from collections.abc import Callable

from sqlalchemy import BigInteger, bindparam, exists, func, select, update

from ..database import Database, among, insert
from ..errors import Unavailable
from ..tasks import Wakeup, Wakeups
from .writing import Writer

_BATCH = 2_000
_POLL_SECONDS = 0.25


class Numbering:
    def __init__(self, database: Database, writer: Writer) -> None:
        self._database, self._writer = database, writer
        self._one_at_a_time = asyncio.Lock()
        self._waiting = Wakeups()
        events, heads = writer.tables
        unnumbered = events.c.position.is_(None)
        batch = (
            select(events.c.serial, events.c.size).where(unnumbered).order_by(events.c.serial).limit(_BATCH).subquery()
        )
        steps = select(
            batch.c.serial.label("row"), func.sum(batch.c.size).over(order_by=batch.c.serial).label("step")
        ).subquery()
        self._number = (
            update(events)
            .where(events.c.serial == steps.c.row)
            .values(position=bindparam("after", type_=BigInteger) + steps.c.step)
            .returning(events.c.workspace, events.c.position)
        )
        self._advance = update(heads).where(among(heads.c.workspace, "names")).returning(heads.c.workspace)
        self._add = insert(heads)
        head = select(heads.c.head).where(heads.c.workspace == "").scalar_subquery()
        self._look = select(func.coalesce(head, 0), exists().where(unnumbered))
        self._heads = select(heads.c.workspace, heads.c.head).where(
            heads.c.head > bindparam("after"), heads.c.workspace != ""
        )

    async def catch_up(self) -> int:
        """Numbers all that was committed before the call. Gives a position that no numbered event is past."""
        async with self._one_at_a_time:
            head, more = await self._database.one(self._look)
            while more:
                head, more = await self._number_batch()
            return int(head)

    async def heads_after(self, after: int, seconds: float, wanted: Callable[[str], bool] = bool) -> dict[str, int]:
        """Waits for events past a position, and gives their workspaces' heads. Empty if none comes in time.

        This process's writes to a `wanted` workspace end the wait at once. A poll finds all others.
        """
        woken, deadline = Wakeup(), time.monotonic() + seconds

        def hear(workspace: str) -> None:
            if wanted(workspace):
                woken.set()

        self._database.listeners.add(hear)
        try:
            with self._waiting.listening("", woken):
                while not self._waiting.closed:
                    woken.clear()
                    if await self.catch_up() > after and (rows := await self._database.rows(self._heads, after=after)):
                        return {row["workspace"]: row["head"] for row in rows}
                    if time.monotonic() > deadline:
                        return {}
                    await woken.sleep(_POLL_SECONDS)
        finally:
            self._database.listeners.remove(hear)
        raise Unavailable("this replica is stopping")

    async def close(self) -> None:
        self._waiting.close()

    async def _number_batch(self) -> tuple[int, bool]:
        async with self._database.transaction() as transaction:
            # A statement that starts after the lock is taken sees all that earlier numberings did.
            after = await self._writer.lock(transaction)
            rows = await transaction.rows(self._number, after=after)
            head, names = max((row[1] for row in rows), default=after), {"", *(row[0] for row in rows)}
            known = await transaction.rows(self._advance, names=list(names), head=head)
            for name in names.difference(row[0] for row in known):
                await transaction.run(self._add, workspace=name, head=head)
        return head, len(rows) == _BATCH
