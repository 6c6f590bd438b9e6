"""Calls made at once. The tests' stubs never retry, so a deadlock fails them."""

import asyncio
import random
from collections import Counter
from contextlib import suppress

import asyncpg
import pytest

from repasse.runtime.errors import NotFound, RepasseError
from repasse.v1.workspace_pb2 import STAGE_KIND_OPEN
from tests.crm.office import LID, PHONE, Office, file_with
from tests.support.stack import running
from tests.support.waiting import eventually


async def test_first_messages_at_once_make_one_contact_and_one_deal(office):
    orders = [(PHONE, LID), (LID, "553188888888")] * 10
    records = await asyncio.gather(*(office.resolve(*addresses) for addresses in orders))
    (contact,) = (await office.ListContacts()).contacts
    assert {record.contact_id for record in records} == {contact.id}
    assert await office.moves() == [("", "Triagem")]


async def test_twenty_contacts_at_once_create_one_stage_and_one_of_each_tag(office):
    records = await asyncio.gather(*(office.resolve(f"c{n}") for n in range(20)))
    orders = [("Alfa", "Beta"), ("beta", "alfa")] * 10
    await asyncio.gather(
        *(
            office.apply(record, {"move_deal": "closer"}, *({"add_tag": tag} for tag in tags))
            for record, tags in zip(records, orders, strict=True)
        )
    )
    assert await office.stages() == ["Triagem", "SDR", "Closer", "Desqualificado"]
    assert (await office.CountDeals(funnel="Comercial")).deals == {"Closer": 20}
    assert [tag.lower() for tag in (await office.ListTags()).tags] == ["alfa", "beta"]


async def test_repeats_at_once_apply_a_turn_once(office):
    record = await office.resolve()
    changes = ({"move_deal": "SDR"}, {"add_note": "uma vez"}, {"add_tag": ""})
    first, *others = await asyncio.gather(*(office.apply(record, *changes, turn_id="t") for _ in range(10)))
    assert (others, list(first.skipped)) == ([first] * 9, [2])
    assert (await office.notes(), len(await office.moves())) == (["uma vez"], 2)


async def test_of_moves_at_once_from_one_stage_just_one_wins(office):
    await office.resolve()
    moves = (office.move(stage, from_stage="Triagem") for stage in ("SDR", "Closer", "Desqualificado") * 3)
    outcomes = await asyncio.gather(*moves, return_exceptions=True)
    assert [outcome.reason for outcome in outcomes if isinstance(outcome, RepasseError)] == ["STAGE_CHANGED"] * 8


async def test_one_request_id_at_once_on_many_contacts_is_used_once(office):
    for address in "abcdef":
        await office.resolve(address)
    notes = (office.AddNote(address=address, text="x", request_id="r") for address in "abcdef")
    outcomes = await asyncio.gather(*notes, return_exceptions=True)
    assert [outcome.reason for outcome in outcomes if isinstance(outcome, RepasseError)] == ["REQUEST_ID_REUSED"] * 5
    assert sum([len(await office.notes(address)) for address in "abcdef"]) == 1


@pytest.fixture(scope="module")
async def replicas(postgres, tmp_path_factory):
    storage = {"database_url": postgres.new_database(), "data_dir": tmp_path_factory.mktemp("data")}
    async with (
        running(["config", "crm"], **storage) as first,
        running(["crm"], config_address=first.address, **storage) as second,
    ):
        yield first, second


@pytest.fixture
async def offices(replicas):
    workspace = await replicas[0].publish(file_with())
    return [Office(replica, workspace) for replica in replicas]


@pytest.mark.parametrize("erasing", [False, True])
async def test_merges_moves_and_erasures_on_two_replicas_keep_every_invariant(offices, erasing):
    written = []

    async def work(seed):
        chance, office = random.Random(seed), offices[seed % 2]
        for step in range(12):
            # A few people at a time, so that the workers meet on the same ones.
            addresses = chance.sample([f"{step // 2}-{n}" for n in range(8)], chance.choice([1, 1, 2, 3]))
            record = await office.resolve(*addresses)
            changes = [{chance.choice(["add_tag", "remove_tag"]): tag} for tag in chance.sample("abcd", 3)]
            changes += [{"move_deal": chance.choice(["SDR", "Closer", "Desqualificado"])}]
            with suppress(*[NotFound] * erasing):
                await office.apply(record, *changes, {"add_note": f"{seed}-{step}"})
                written.append(f"{seed}-{step}")
            if erasing and chance.random() < 0.3:
                await office.DeleteContact(contact_id=record.contact_id)

    await asyncio.gather(*map(work, range(12)))

    office = offices[0]
    contacts = (await office.ListContacts(page_size=500)).contacts
    notes = Counter([note for contact in contacts for note in await office.notes(contact.addresses[0])])
    assert notes <= Counter(written) if erasing else notes == Counter(written)
    assert all(Counter(deal.kind for deal in contact.deals)[STAGE_KIND_OPEN] <= 1 for contact in contacts)
    assert set((await office.ListTags()).tags) == {tag for contact in contacts for tag in contact.tags}
    last_stages = {move.deal_id: move.stage for move in (await office.ListDealMoves(page_size=500)).moves}
    assert last_stages == {deal.id: deal.stage for contact in contacts for deal in contact.deals}


async def test_a_cursor_misses_no_move_whose_commit_is_slow(offices):
    """A trigger holds one move between its numbering and its commit, while another is made and a reader polls."""
    first, second = offices
    await first.resolve("slow")
    await second.resolve("quick")
    cursor = (await first.ListDealMoves()).cursor
    holder = await asyncpg.connect(first.stack.settings.database_url.get_secret_value())
    await holder.execute("""
        CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NEW; END';
        CREATE TRIGGER hold AFTER INSERT ON crm_moves FOR EACH ROW WHEN (NEW.stage = 'SDR') EXECUTE FUNCTION hold();
        SELECT pg_advisory_lock(7)
    """)

    async def stopped(*tasks):
        waiting = await holder.fetchval(
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
        )
        return waiting + sum(task.done() for task in tasks) == len(tasks)

    try:
        slow = asyncio.ensure_future(first.move("SDR", "slow"))
        await eventually(lambda: stopped(slow))
        quick = asyncio.ensure_future(second.move("Desqualificado", "quick"))
        await eventually(lambda: stopped(slow, quick))
        early = await second.ListDealMoves(cursor=cursor)
    finally:
        await holder.close()
    await asyncio.gather(slow, quick)
    late = await second.ListDealMoves(cursor=early.cursor)
    assert sorted(move.stage for move in (*early.moves, *late.moves)) == ["Desqualificado", "SDR"]
