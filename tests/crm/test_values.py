"""What a deal is worth, the fields that stay with it, and the revenue that a report gives."""

import random
from contextlib import suppress

import pytest

from repasse.runtime.errors import FailedPrecondition
from repasse.team.money import cents_in
from repasse.v1 import sales_pb2
from repasse.v1.workspace_pb2 import STAGE_KIND_LOST, STAGE_KIND_WON
from tests.crm.office import PHONE, file_with, funnel_with
from tests.support.refusals import refused

STAGES = ("Novo", "Proposta", "Ganho:won", "Entregue:won", "Perdido:lost")
ALWAYS = {"start_time": {"seconds": 0}}


@pytest.fixture
async def shop(office):
    file = file_with(funnel_with(STAGES, ()))
    file.contact_fields.add(key="assunto", per_deal=True)
    file.contact_fields.add(key="cidade")
    await office.stack.publish(file, office.workspace)
    office.version += 1
    await office.ListFunnels()
    await office.resolve()
    return office


async def totals(office):
    report = await office.GetFunnelReport(**ALWAYS)
    return report.opened, report.won, report.revenue_cents


@pytest.mark.parametrize(
    ("typed", "cents"), [("R$ 1.500,00", 150_000), ("1.500", 150_000), ("1,500.5", 150_050), ("19,9", 1_990), ("0", 0)]
)
def test_an_amount_is_read_as_people_write_it(typed, cents):
    assert cents_in(typed) == cents


@pytest.mark.parametrize("typed", ["10%", "-5", "a combinar", "1" + "0" * 12, "nan"])
def test_anything_else_is_no_amount(typed):
    with pytest.raises(ValueError, match=r"must be|not a number"):
        cents_in(typed)


async def test_a_value_stays_through_moves_and_is_set_with_no_move(shop):
    await shop.move("Proposta", value_cents=100)
    assert (await shop.move("Ganho")).value_cents == 100
    assert ((await shop.move("Ganho", value_cents=250)).value_cents, len(await shop.moves())) == (250, 3)
    for wrong in (-1, 10**13 + 1):
        with refused("INVALID_ARGUMENT", "value_cents"):
            await shop.move("Ganho", value_cents=wrong)
    assert await totals(shop) == (1, 1, 250)


async def test_a_value_is_set_only_over_the_one_that_was_read_and_reopens_no_deal_that_a_merge_closed(shop):
    (deal,) = (await shop.contact()).deals
    await shop.resolve("newer")
    await shop.resolve(PHONE, "newer")
    for _ in range(2):
        valued = (await shop.MoveDeal(deal_id=deal.id, value_cents=100, from_value_cents=0)).deal
    assert (valued.value_cents, valued.stage, valued.kind) == (100, "Novo", STAGE_KIND_LOST)
    with refused("VALUE_CHANGED"):
        await shop.MoveDeal(deal_id=deal.id, value_cents=200, from_value_cents=0)
    with refused("INVALID_ARGUMENT", "stage"):
        await shop.MoveDeal(deal_id=deal.id)
    assert dict((await shop.CountDeals(funnel="Comercial")).value_cents) == {"Novo": 100}


async def test_a_deal_is_won_when_it_first_was(shop):
    won = await shop.move("Ganho")
    assert (await shop.move("Entregue")).close_time == won.close_time and won.HasField("close_time")
    assert not (await shop.MoveDeal(deal_id=won.id, stage="Proposta")).deal.HasField("close_time")


async def test_a_second_sale_is_a_second_deal_however_often_it_is_sent(shop):
    with refused("OPEN_DEAL_EXISTS"):
        await shop.move("Ganho", new_deal=True)
    await shop.move("Ganho", value_cents=100)
    for _ in range(2):
        await shop.move("Ganho", value_cents=30, new_deal=True, request_id="second")
    with refused("REQUEST_ID_REUSED"):
        await shop.move("Ganho", value_cents=31, new_deal=True, request_id="second")
    assert await totals(shop) == (2, 2, 130)


async def test_a_value_that_a_person_gives_during_a_turn_stands(shop):
    record = await shop.resolve()
    await shop.move("Ganho", value_cents=500)
    applied = await shop.apply(record, {"move_deal": "Ganho", "value_cents": 100})
    assert applied.record.deal.value_cents == 500


async def test_revenue_is_given_by_ad_and_each_contact_keeps_its_click(shop):
    for address, cents in (("a", 100), ("b", 50)):
        await shop.ResolveContact(address=address, source={"kind": "ad", "id": "7", "click_id": f"click-{address}"})
        await shop.move("Ganho", address, value_cents=cents)
    await shop.move("Ganho", value_cents=1)
    sources = (await shop.GetFunnelReport(**ALWAYS)).sources
    assert [(one.id, one.won, one.revenue_cents) for one in sources] == [("7", 2, 150), ("", 1, 1)]
    assert (await shop.resolve(PHONE, "b")).source.click_id == "click-b"


async def test_a_field_that_is_per_deal_stays_with_its_deal(shop):
    await shop.UpdateContact(address=PHONE, contact={"fields": {"assunto": "Férias", "cidade": "Betim"}})
    await shop.move("Ganho")
    assert (await shop.contact()).fields == {"assunto": "Férias", "cidade": "Betim"}
    await shop.move("Novo")
    assert (await shop.contact()).fields == {"cidade": "Betim"}
    await shop.move("Perdido")
    change = {"update_contact": {"fields": {"assunto": "Multa"}}}
    assert (await shop.apply(await shop.resolve(), change, {"move_deal": "Novo"})).record.fields["assunto"] == "Multa"
    assert [dict(deal.fields) for deal in (await shop.contact()).deals] == [
        {"assunto": "Multa"},
        {},
        {"assunto": "Férias"},
    ]
    await shop.UpdateContact(address=PHONE, contact={"fields": {"assunto": ""}})
    assert (await shop.contact()).fields == {"cidade": "Betim"}


async def test_what_an_agent_saves_on_a_closed_deal_waits_for_the_next(shop):
    await shop.UpdateContact(address=PHONE, contact={"fields": {"assunto": "Férias"}})
    await shop.move("Ganho")
    await shop.apply(await shop.resolve(), {"update_contact": {"fields": {"assunto": "Multa"}}})
    await shop.UpdateContact(address=PHONE, contact={"name": "Ana"})
    await shop.imported({"address": f"+{PHONE}", "tags": ["vip"], "email": "ana@example.com"})
    await shop.apply(await shop.resolve(), {"move_deal": "Novo"})
    assert [deal.fields["assunto"] for deal in (await shop.contact()).deals] == ["Multa", "Férias"]


async def test_reminders_that_were_kept_stay_so_in_another_lost_stage(office):
    await office.publish(funnel_with(("Novo", "Perdido:lost", "Arquivo:lost"), ()))
    await office.resolve()
    await office.move("Perdido", keep_reminders=True)
    assert (await office.move("Arquivo")).keeps_reminders


async def test_an_import_sets_values_and_is_no_arrival_and_no_win(shop):
    rows = [
        {"channel_ids": ["a"], "stage": "Ganho", "value": "R$ 1.500,00", "fields": {"assunto": "Antigo"}},
        {"channel_ids": ["b"], "stage": "Proposta", "value": "20"},
        {"channel_ids": ["c"], "value": "20"},
        {"channel_ids": ["d"], "stage": "Novo", "value": "a combinar"},
    ]
    assert [result.column for result in await shop.imported(*rows)] == ["", "", "value", "value"]
    assert {result.outcome for result in await shop.imported(*rows[:2])} == {sales_pb2.IMPORT_OUTCOME_UNCHANGED}
    (deal,) = (await shop.contact("a")).deals
    assert (deal.value_cents, deal.fields, deal.HasField("close_time")) == (150_000, {"assunto": "Antigo"}, False)
    stages = (await shop.GetFunnelReport(**ALWAYS)).stages
    assert (await totals(shop), sum(stage.arrivals for stage in stages)) == ((1, 0, 0), 1)
    await shop.move("Ganho", "b")
    assert await totals(shop) == (1, 1, 2_000)


@pytest.mark.parametrize("seed", range(3))
async def test_revenue_is_the_sum_of_the_won_deals_whatever_has_happened(shop, seed):
    chance, addresses, seen = random.Random(seed), [f"lead-{n}" for n in range(8)], set()
    names = [stage.partition(":")[0] for stage in STAGES]

    async def act(address):
        record, stage, cents = await shop.resolve(address), chance.choice(names), chance.randrange(1, 10_000)
        deal = chance.choice((await shop.contact(address)).deals)
        match chance.choice(["move"] * 3 + ["again", "reopen", "turn", "undo", "undo", "merge", "import", "erase"]):
            case "move":
                await shop.move(stage, address, value_cents=chance.choice([cents, None]))
            case "again":
                await shop.move("Ganho", address, value_cents=cents, new_deal=True)
            case "reopen":
                await shop.MoveDeal(deal_id=deal.id, stage=stage)
            case "turn":
                await shop.apply(record, {"move_deal": stage, "value_cents": cents}, {"move_deal": "Entregue"})
            case "undo":
                await shop.UndoDealMove(deal_id=deal.id)
            case "merge":
                await shop.resolve(address, chance.choice(addresses))
            case "import":
                await shop.imported({"channel_ids": [address], "stage": stage, "value": str(cents)}, overwrite=True)
            case "erase":
                await shop.DeleteContact(contact_id=record.contact_id)

    for _ in range(60):
        with suppress(FailedPrecondition):
            await act(chance.choice(addresses))
        deals = (await shop.ListDeals(funnel="Comercial", page_size=500)).deals
        won = [deal.value_cents for deal in deals if deal.kind == STAGE_KIND_WON and deal.HasField("close_time")]
        report = await shop.GetFunnelReport(**ALWAYS)
        assert (report.won, report.revenue_cents) == (len(won), sum(won))
        assert sum(source.revenue_cents for source in report.sources) == sum(won)
        seen.add(sum(won))
    assert len(seen) > 5
