"""Export and erasure of all that the services hold on a contact."""

import sqlite3
from contextlib import closing

import asyncpg
import pytest

from repasse.internal.v1.crm_pb2 import DeleteContactRequest
from repasse.runtime.errors import NotFound
from tests.router.office import PHONE, Hold, agent, calling, sales, seconds, status
from tests.support.waiting import eventually


async def everything_stored(settings):
    if not settings.database_url:
        rows = []
        for path in settings.data_dir.glob("*.db"):
            with closing(sqlite3.connect(path)) as file:
                for (table,) in file.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                    rows += file.execute(f"SELECT * FROM {table}").fetchall()
        return repr(rows)
    connection = await asyncpg.connect(settings.database_url.get_secret_value())
    tables = await connection.fetch("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    rows = [tuple(row) for (table,) in tables for row in await connection.fetch(f"SELECT * FROM {table}")]
    await connection.close()
    return repr(rows)


async def test_an_export_holds_every_kind_of_record(open_office, model):
    office = await open_office(sales())
    model.play(Sofia=[calling("add_note", text="nota"), "ok"])
    await office.outcome(await office.enqueue())
    await office.send(address="outro")
    kinds = [record.WhichOneof("record") async for record in office.ExportContact(address=PHONE)]
    assert kinds == ["contact", "note", "move", "conversation", "message", "message", "turn", "recording", "delivery"]


async def test_erasure_leaves_nothing_of_the_contact_or_of_those_merged_into_it(open_office, model):
    office = await open_office(sales(variables={"v": ""}, sofia={"output_key": "saida"}))
    number, lid, mark = "5531977776666", "999456789012345@lid", "xyzzy"
    model.play(Sofia=[calling("add_note", text=mark), calling("update_contact", email=f"{mark}@example.com"), mark])
    await office.send(mark, contact={"address": number, "name": mark}, variables={"v": mark}, request_id=mark)
    await office.outcome(await office.enqueue(mark, lid))
    await office.send(mark, contact={"address": lid, "aliases": [number]}, channel="sms")
    model.play()
    await office.send("fica", "outro")
    assert mark in await everything_stored(office.stack.settings)

    assert (await office.EraseContact(address=lid)).erased
    assert not (await office.EraseContact(address=lid)).erased
    stored = await everything_stored(office.stack.settings)
    assert [trace for trace in (mark, "77776666", "999456789012345") if trace in stored] == []
    assert await office.history("outro") == ["fica", "ok"]


async def test_a_redelivery_does_not_bring_the_contact_back_but_a_new_message_does(open_office):
    office = await open_office(agent("Ana"))
    await office.send("antiga", request_id="r1")
    await office.EraseContact(address=PHONE)
    assert status(await office.send("antiga", request_id="r1")) == "erased"
    assert (await office.enqueue("antiga", request_id="r1")).duplicate
    assert status((await office.GetTurn(request_id="r1")).turn) == "erased"
    with pytest.raises(NotFound):
        await office.contact()
    await office.send("nova")
    assert await office.history() == ["nova", "ok"]


async def test_erasure_stops_a_turn_in_flight(open_office, model):
    office = await open_office(agent("Ana"))
    model.play(Ana=(working := Hold()))
    sending = office.start()
    call = await working.reached()
    await office.EraseContact(address=PHONE)
    await call.cancelled.wait()
    assert status(await sending) == "erased"
    assert not (await office.ListConversations()).conversations


async def test_a_message_that_slips_in_during_an_erasure_is_erased_too(open_office):
    office = await open_office(agent("Ana"))
    await office.send()
    request = DeleteContactRequest(workspace=office.workspace, contact_id=(await office.contact()).id)
    await office.stack.peers.crm_internal.DeleteContact(request)
    assert status(await office.send()) == "erased"
    assert not (await office.ListConversations()).conversations


async def test_trails_expire_and_turns_stay(open_office):
    office = await open_office(agent("Ana"), trail_retention=seconds(1))
    turn = await office.send()
    assert turn.trail

    async def expired():
        return not (await office.GetTurn(id=turn.id)).turn.trail

    await eventually(expired)
    assert (await office.GetTurn(id=turn.id)).turn.replies == turn.replies
