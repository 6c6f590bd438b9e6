"""Deletes the events that are older than their workspace keeps them."""

from sqlalchemy import BigInteger, bindparam, delete, exists, select, update

from ..database import NOW, Database
from ..errors import FailedPrecondition, NotFound
from ..times import SECOND
from ..versions import Versions
from .numbering import Numbering
from .writing import Writer

_DEFAULT_AGE = 30 * 86_400 * SECOND
_INTERVAL = 60 * SECOND
_BATCH = 1_000


class Retention:
    def __init__(self, database: Database, writer: Writer, numbering: Numbering, versions: Versions) -> None:
        self._numbering = numbering
        self._database, self._writer, self._versions = database, writer, versions
        events, heads = writer.tables
        self._due = select(heads.c.workspace).where(
            heads.c.sweep_at <= NOW, exists().where(events.c.workspace == heads.c.workspace)
        )
        self._mark = update(heads).where(heads.c.workspace == bindparam("name"))
        self._put_off = self._mark.values(sweep_at=NOW + bindparam("wait", type_=BigInteger))
        self._take = self._put_off.where(heads.c.sweep_at <= NOW).returning(NOW)
        old = events.c.workspace == bindparam("name"), events.c.position < bindparam("before")
        self._any_old = select(exists().where(*old))
        oldest = select(events.c.serial).where(*old).order_by(events.c.position).limit(_BATCH)
        self._delete = delete(events).where(events.c.serial.in_(oldest)).returning(events.c.position)

    async def sweep(self) -> None:
        """The replicas share the workspaces out between them."""
        # Readers number what they need. This keeps the first of them from finding days of work.
        await self._numbering.catch_up()
        for (name,) in await self._database.rows(self._due):
            if now := await self._database.row(self._take, name=name, wait=_INTERVAL):
                age = await self._age(name)
                while (await self._database.one(self._any_old, name=name, before=now[0] - age))[0]:
                    await self._delete_batch(name, now[0] - age)
                if age < _INTERVAL:
                    await self._database.run(self._put_off, name=name, wait=age)

    async def _age(self, workspace: str) -> int:
        try:
            return (await self._versions.current(workspace)).file.retention.events.ToMicroseconds() or _DEFAULT_AGE
        except (FailedPrecondition, NotFound):
            return _DEFAULT_AGE

    async def _delete_batch(self, name: str, before: int) -> None:
        async with self._database.transaction() as transaction:
            await self._writer.lock(transaction)
            if rows := await transaction.rows(self._delete, name=name, before=before):
                await transaction.run(self._mark, name=name, deleted_through=max(row[0] for row in rows))
