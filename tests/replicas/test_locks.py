"""A replica that freezes inside a transaction must not keep its row locks."""

from contextlib import nullcontext

import asyncpg
import pytest
from sqlalchemy import column, select, table

from repasse.runtime.database.postgresql import open_postgresql
from repasse.runtime.errors import Unavailable
from repasse.runtime.settings import Settings
from tests.support.pgbouncer import find_pgbouncer, pgbouncer

LOCK = select(column("number")).select_from(table("things")).with_for_update()


@pytest.fixture(params=["direct", "session", "transaction"])
async def settings(postgres, request, need):
    url = postgres.new_database()
    connection = await asyncpg.connect(url)
    await connection.execute("CREATE TABLE things AS SELECT 1 AS number")
    await connection.close()
    pooled = request.param != "direct" and need(find_pgbouncer(), "PgBouncer")
    with pgbouncer(url, request.param) if pooled else nullcontext(url) as url:
        yield Settings(database_url=url, lease_seconds=1)


@pytest.mark.parametrize("preparing", [False, True], ids=["between statements", "between preparing one and running it"])
async def test_a_transaction_whose_replica_went_silent_loses_its_locks(settings, preparing):
    async with open_postgresql(settings) as silent, open_postgresql(settings) as healthy:
        taken = []
        with pytest.raises(Unavailable):
            async with silent.transaction() as transaction:
                await transaction.run(LOCK)
                if preparing:
                    # The driver does this by itself on a statement's first use; only this way does it stop there.
                    await transaction._connection.prepare("UPDATE things SET number = 2")
                taken = await healthy.rows(LOCK)
        assert [row["number"] for row in taken] == [1]
