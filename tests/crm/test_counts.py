"""`CountDeals` reads counts that the database keeps, whoever writes the deals."""

import asyncio
import json
import random
import shutil
from collections import Counter
from types import SimpleNamespace

import asyncpg
import pytest

from repasse.crm.service import MIGRATIONS
from repasse.runtime.database import migrate
from repasse.runtime.settings import Settings
from repasse.v1.config_pb2 import CreateWorkspaceRequest
from tests.crm.office import Office, file_with
from tests.support.stack import running
from tests.support.statements import watch_statements
from tests.support.storage import sql

STAGES = ("Triagem", "SDR", "Closer", "Desqualificado", "Gerar Financeiro")


def deals_in_sql(workspace, first, last):
    """Statements that add deals in Triagem, and know nothing of counts."""
    numbers = f"WITH RECURSIVE n(i) AS (SELECT {first} UNION ALL SELECT i + 1 FROM n WHERE i < {last})"
    return (
        f"{numbers} INSERT INTO crm_contacts SELECT '{workspace}' || i, '{workspace}', '', '', '{{}}', 1 FROM n",
        f"{numbers} INSERT INTO crm_deals SELECT '{workspace}' || i, '{workspace}' || i, '{workspace}', "
        "'comercial', 'triagem', 1, 1, 1 FROM n",
    )


async def counts(office):
    return dict((await office.CountDeals(funnel="Comercial")).deals)


@pytest.fixture
async def url(stack):
    if not stack.settings.database_url:
        pytest.skip("SQLite has one writer, and counts no blocks")
    return stack.settings.database_url.get_secret_value()


async def test_counts_follow_moves_merges_and_erasures_made_at_once(office):
    async def live(number):
        chance, addresses = random.Random(number), (f"a{number}", f"b{number}")
        for address in addresses:
            record = await office.resolve(address)
            await office.apply(record, *({"move_deal": chance.choice(STAGES)} for _ in range(3)))
            await office.move(chance.choice(STAGES), address, value_cents=chance.randrange(1, 10**13))
        if number % 2:
            await office.resolve(*addresses)
        if number % 3 == 0:
            await office.DeleteContact(contact_id=record.contact_id)

    await asyncio.gather(*map(live, range(12)))
    deals = (await office.ListDeals(funnel="Comercial", page_size=200)).deals
    assert await counts(office) == Counter(deal.stage for deal in deals) != {}
    values = sum((Counter({deal.stage: deal.value_cents}) for deal in deals), Counter())
    assert dict((await office.CountDeals(funnel="Comercial")).value_cents) == values != {}


async def test_deals_from_before_the_counts_and_the_totals_are_in_both(new_storage, tmp_path):
    storage = new_storage(tables=False)
    shutil.copy(MIGRATIONS / "0001_initial.py", tmp_path)
    await migrate(Settings(**storage), "crm", tmp_path)
    for statement in (
        "INSERT INTO crm_funnels VALUES ('old', 'comercial', 'Comercial', 0, 1)",
        "INSERT INTO crm_stages VALUES ('old', 'comercial', 'triagem', 'Triagem', 1, 0, 1, false, true)",
        *deals_in_sql("old", 1, 5),
    ):
        await sql(SimpleNamespace(settings=Settings(**storage)), "crm", statement)
    for migration in MIGRATIONS.glob("000*.py"):
        shutil.copy(migration, tmp_path)
    await migrate(Settings(**storage), "crm", tmp_path)
    await sql(SimpleNamespace(settings=Settings(**storage)), "crm", "UPDATE crm_deals SET value_cents = 7")
    async with running(["config", "crm"], **storage) as stack:
        await stack.config.CreateWorkspace(CreateWorkspaceRequest(workspace="old"))
        counted = await Office(stack, await stack.publish(file_with(), "old")).CountDeals(funnel="Comercial")
        assert (dict(counted.deals), dict(counted.value_cents)) == ({"Triagem": 5}, {"Triagem": 35})


async def test_a_writer_does_not_wait_for_another_that_holds_the_same_stages(office, url):
    held, _ = await office.resolve("a"), await office.resolve("b")
    other = await asyncpg.connect(url)
    async with other.transaction():
        await other.execute("UPDATE crm_deals SET stage = 'sdr' WHERE contact_id = $1", held.contact_id)
        await office.move("SDR", "b")
        assert await counts(office) == {"Triagem": 1, "SDR": 1}
    await other.close()
    assert await counts(office) == {"SDR": 2}


async def test_a_hundred_times_the_deals_are_counted_from_as_many_blocks(office, url, monkeypatch):
    await office.resolve()
    statements = []
    watch_statements(monkeypatch, lambda *statement: statements.append(statement))
    connection, blocks = await asyncpg.connect(url), []
    for first, last in ((2, 50), (51, 5000)):
        for statement in deals_in_sql(office.workspace, first, last):
            await connection.execute(statement)
        assert await counts(office) == {"Triagem": last}
        text, values = statements[-1]
        (explained,) = json.loads(await connection.fetchval(f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {text}", *values))
        blocks.append(explained["Plan"]["Shared Hit Blocks"] + explained["Plan"]["Shared Read Blocks"])
    await connection.close()
    assert 0 < blocks[1] <= blocks[0] + 1
