import asyncio
from pathlib import Path

import pytest
from sqlalchemy import BigInteger, Column, MetaData, Table, Text, func, select
from sqlalchemy.schema import CreateTable

from repasse.runtime import tally as tallies
from repasse.runtime.database import open_database
from repasse.runtime.database.tallies import tally_in
from repasse.runtime.errors import Unavailable
from repasse.runtime.settings import Settings
from repasse.runtime.tally import Tally

visits = Table(
    "visits",
    MetaData(),
    Column("page", Text, primary_key=True),
    Column("line", Text, primary_key=True),
    Column("people", BigInteger),
    Column("seconds", BigInteger),
)
SUMS = select(visits.c.page, func.sum(visits.c.people), func.sum(visits.c.seconds)).group_by(visits.c.page)


class Unsure:
    """A database whose next statements commit, and then lose their answer."""

    def __init__(self, database, faults):
        self.database, self.faults = database, faults

    async def run(self, statement, **parameters):
        await self.database.run(statement, **parameters)
        if self.faults:
            self.faults -= 1
            raise Unavailable("the connection broke")


async def test_every_count_is_stored_once_through_lost_answers_other_replicas_and_a_shutdown(new_storage):
    async with open_database(
        Settings(**new_storage(tables=False)), "test", Path(__file__).with_name("revisions")
    ) as database:
        await database._fetch(str(CreateTable(visits)), [])
        one, other = tally_in(Unsure(database, faults=2), visits), tally_in(database, visits)
        early = [one.add((f"p{page}",), 1, 2**40) for page in range(60)]
        with pytest.raises(Unavailable):
            await one.flush()
        async with one.kept():
            for page in range(60):
                one.add((f"p{page}",), 1, 5)
        other.add(("p0",), 10, 0)
        for line in early:
            other.relay(line)
        await other.flush()
        stored = {page: (people, seconds) for page, people, seconds in await database.rows(SUMS)}
    assert stored == {f"p{page}": (2 if page else 12, 2**40 + 5) for page in range(60)}
    assert one.unwritten() == other.unwritten() == []


async def test_what_is_counted_during_a_write_goes_into_the_next():
    written = []

    async def write(lines):
        written.extend(line.totals for line in lines)
        if len(written) == 1:
            tally.add(("a",), 1)
        await asyncio.sleep(0)

    tally = Tally(write)
    tally.add(("a",), 1)
    await asyncio.gather(tally.flush(), tally.flush(), tally.flush())
    assert written == [(1,), (2,)]


async def test_an_idle_key_is_forgotten_and_comes_back_as_a_new_line(monkeypatch):
    monkeypatch.setattr(tallies, "_IDLE_SECONDS", -1)
    tally = Tally(lambda lines: asyncio.sleep(0))
    idle = tally.add(("idle",), 5)
    for _ in range(2):
        busy = tally.add(("busy",), 1)
        await tally.flush()
    back = tally.add(("idle",), 1)
    assert (busy.totals, back.totals) == ((2,), (1,))
    assert back.id != idle.id
