"""The queries, on both databases."""

import asyncio
from types import SimpleNamespace

import pytest

from repasse.channels.connections import storage as health
from repasse.channels.inbound import storage as inbox
from repasse.channels.outbound import rate_limits, sends
from repasse.channels.service import MIGRATIONS
from repasse.channels.tables import metadata
from repasse.internal.v1.channels_pb2 import Arrival
from repasse.runtime.database import open_database
from repasse.runtime.settings import Settings
from tests.channels.stand_ins.server import until
from tests.channels.stand_ins.whatsapp import PHONE
from tests.support.storage import schema_differences, sql

ABOUT = {"workspace": "w", "connection": "c", "digest": "d", "is_last": True, "delivery_id": "reply"}


@pytest.fixture(scope="module")
def storage(new_storage):
    return SimpleNamespace(settings=Settings(**new_storage()))


@pytest.fixture(scope="module")
async def database(storage):
    async with open_database(storage.settings, "channels", MIGRATIONS) as database:
        yield database


def said(name, address, time):
    return Arrival(id=name, time=time, contact={"address": address}, from_contact={"text": name})


async def test_the_migrations_make_the_tables_that_the_queries_expect(storage, database):
    assert await schema_differences(storage, "channels", metadata) == []


def claim(database, workspace):
    return inbox.JOBS.claim(database, workspace, [inbox.JOB], 60)


async def test_each_senders_events_come_in_the_order_written_and_a_repeat_changes_nothing(database):
    arrivals = [said("a2", "a", 2), said("a1", "a", 1), said("a3", "a", 2)]
    await inbox.add(database, "order", "c", arrivals)
    order = []
    while job := await claim(database, "order"):
        order.append(Arrival.FromString(job.body).id)
        await inbox.JOBS.finish(database, job)
    assert order == ["a1", "a2", "a3"]
    await inbox.add(database, "order", "c", [*arrivals, said("a4", "a", 3)])
    assert await inbox.waiting(database, "order") == {"c": 1}


async def test_a_send_is_in_flight_until_its_sender_stops_waiting(database):
    begun = await sends.begin(database, 60, part="1", **ABOUT)
    assert [send.in_flight for send in await sends.unrecorded(database, "w", "c")] == [True]
    await sends.renew(database, begun, 0)
    assert [send.in_flight for send in await sends.unrecorded(database, "w", "c")] == [False]


async def test_a_burst_is_free_and_the_rest_are_spaced(database, monkeypatch):
    waits = []

    async def note(seconds):
        waits.append(round(seconds, -2))

    monkeypatch.setattr(rate_limits, "asyncio", SimpleNamespace(sleep=note))
    await asyncio.gather(*(rate_limits.wait(database, "loja", "number", 1_000, 2) for _ in range(4)))
    assert sorted(waits) == [0, 0, 1_000, 2_000]
    assert [await rate_limits.take(database, "loja", "contact", 1_000, 2) for _ in range(4)] == [
        True,
        True,
        False,
        False,
    ]

    # However many wait behind others, half of the burst is left for a reply.
    behind = [
        asyncio.create_task(rate_limits.wait_behind_others(database, "loja", "shared", 1_000, 4)) for _ in range(8)
    ]
    await until(lambda: len(waits) > 30)
    assert sum(task.done() for task in behind) == 2
    for task in behind:
        task.cancel()
    await asyncio.wait(behind)
    await rate_limits.wait(database, "loja", "shared", 1_000, 4)
    assert waits[-1] == 0


async def test_a_replica_whose_lease_has_ended_cannot_postpone_an_event_that_another_has_claimed(database):
    await inbox.add(database, "fence", "c", [said("one", "a", 1)])
    first = await inbox.JOBS.claim(database, "fence", [inbox.JOB], 0)
    assert await claim(database, "fence")
    assert not await inbox.JOBS.postpone(database, first, 0, 0)
    assert await claim(database, "fence") is None


async def test_what_is_old_is_forgotten_and_what_waits_is_not(storage, database):
    await inbox.add(database, "old", "c", [said("done", "a", 1), said("waits", "a", 2)])
    await inbox.JOBS.finish(database, await claim(database, "old"))
    await sends.fail(database, "loja", "old", "words")
    await sends.record(database, await sends.begin(database, 60, part="old", **ABOUT), "key")
    await health.note(database, "old", "c", "fault", "words")
    await rate_limits.take(database, "loja", "old", 60, 1)
    times = dict.fromkeys(("jobs", "sends", "failures"), "create_time") | {"health": "time", "rate_limits": "paid_at"}

    async def counts_after_tidying():
        for table in (inbox, sends, health, rate_limits):
            await table.forget_old(database)
        return [(await sql(storage, "channels", f"SELECT count(*) FROM channels_{table}"))[0][0] for table in times]

    assert all(await counts_after_tidying())
    for table, column in times.items():
        await sql(storage, "channels", f"UPDATE channels_{table} SET {column} = 1")
    assert (await counts_after_tidying())[1:] == [0, 0, 0, 0]
    assert await sql(storage, "channels", "SELECT attempts FROM channels_jobs WHERE workspace = 'old'") == [(0,)]
    assert await inbox.oldest_age(database) > 86_400
    assert "old" in await inbox.JOBS.workspaces_due(database, [inbox.JOB])


async def test_an_erasure_leaves_the_text_in_no_file(whatsapp, desk):
    def files_with(text):
        return [path.name for path in desk.stack.settings.data_dir.glob("*.db*") if text in path.read_bytes()]

    await whatsapp.tell(whatsapp.text("meu segredo é jabuticaba", name="Jabuticabeira"))
    await desk.reaches("sent")
    assert files_with(b"jabuticab")
    await desk.EraseContact(address=PHONE)
    assert files_with(b"abuticab") == []
