"""The funnel's report, and the moves that could mislead it: of one very deal, and of a whole stage."""

from datetime import UTC, datetime

import pytest

from repasse.crm.rules.reports import period_of
from repasse.crm.storage import bulk_moves
from repasse.v1.sales_pb2 import GetFunnelReportRequest
from tests.crm.office import funnel_with
from tests.support.refusals import refused
from tests.support.storage import sql

STAGES = ("Novo", "Proposta", "Ganho:won", "Perdido:lost")
ALWAYS = {"start_time": {"seconds": 0}}
HOUR = 3_600


@pytest.fixture
async def sales(office):
    await office.publish(funnel_with(STAGES, ()))
    await office.ListFunnels()
    return office


async def walk(office, address, *stages, **source):
    await office.ResolveContact(address=address, source=source)
    return [await office.move(stage, address) for stage in stages][-1]


async def summary(office, **period):
    report = await office.GetFunnelReport(**(period or ALWAYS))
    return (report.opened, report.won, report.lost), {
        one.stage: (one.arrivals, one.conversion) for one in report.stages
    }


async def test_a_report_counts_the_periods_arrivals_and_what_became_of_them_since(sales, stack):
    await walk(sales, "a", "Novo", "Proposta", "Ganho", kind="ad", id="7", title="Promo", url="x")
    await walk(sales, "b", "Novo", "Proposta", "Novo", "Perdido", kind="ad", id="7", title="Promo", url="y")
    await walk(sales, "c", "Novo", "Perdido")
    await walk(sales, "d", "Novo")
    own = f"WHERE workspace = '{sales.workspace}'"
    await sql(stack, "crm", f"UPDATE crm_moves SET move_time = position * {HOUR * 10**6} {own}")
    times = "(SELECT {}(move_time) FROM crm_moves WHERE deal_id = crm_deals.id)"
    await sql(
        stack,
        "crm",
        f"UPDATE crm_deals SET create_time = {times.format('min')}, move_time = {times.format('max')} {own}",
    )

    stages = {"Novo": (4, 0.5), "Proposta": (2, 0.5), "Ganho": (1, 0), "Perdido": (2, 0)}
    assert await summary(sales) == ((4, 1, 2), stages)
    report = await sales.GetFunnelReport(**ALWAYS)
    stays = [one.time_in_stage.seconds if one.HasField("time_in_stage") else None for one in report.stages]
    assert stays == [4 * HOUR // 3, HOUR, None, None]
    assert [(one.id, one.title, one.opened, one.won) for one in report.sources] == [
        ("7", "Promo", 2, 1),
        ("", "", 2, 0),
    ]

    stages = {"Novo": (0, 0), "Proposta": (1, 1), "Ganho": (0, 0), "Perdido": (0, 0)}
    assert await summary(sales, start_time={"seconds": 2 * HOUR}, end_time={"seconds": 3 * HOUR}) == ((0, 0, 0), stages)
    with refused("INVALID_ARGUMENT", "end_time"):
        await summary(sales, start_time={"seconds": 2}, end_time={"seconds": 1})


def test_the_month_is_the_workspaces():
    first_of_march_in_utc = 1_772_323_200
    start, _ = period_of(GetFunnelReportRequest(), "America/Sao_Paulo", first_of_march_in_utc * 10**6)
    assert start == (first_of_march_in_utc - 28 * 24 * HOUR + 3 * HOUR) * 10**6


async def test_a_deal_is_moved_by_its_id_and_a_win_that_is_undone_is_no_win(sales, neighbour):
    won = await walk(sales, "a", "Novo", "Ganho")
    back = (await sales.MoveDeal(deal_id=won.id, stage="Novo", from_stage="Ganho")).deal
    assert list((await sales.contact("a")).deals) == [back]
    assert back.id == won.id
    totals, stages = await summary(sales)
    assert (totals, stages["Novo"]) == ((1, 0, 0), (1, 0))

    newer = await walk(sales, "a", "Perdido", "Proposta")
    with refused("OPEN_DEAL_EXISTS"):
        await sales.MoveDeal(deal_id=won.id, stage="Novo")
    assert (await sales.MoveDeal(deal_id=won.id, stage="Ganho")).deal.id == won.id
    assert (await sales.contact("a")).deals[0] == newer
    await sales.CreateContact(address="b")
    for office, who in ((neighbour, {}), (sales, {"address": "b"})):
        with refused("DEAL_NOT_FOUND"):
            await office.MoveDeal(deal_id=won.id, stage="Novo", **who)


async def test_a_renamed_stage_takes_its_deals_and_its_history_along(sales, monkeypatch):
    monkeypatch.setattr(bulk_moves, "_AT_ONCE", 2)
    waiting = [await walk(sales, address, "Novo", "Proposta") for address in "abc"]
    await walk(sales, "d", "Novo", "Proposta", "Ganho")
    totals, before = await summary(sales)
    await sales.publish(funnel_with(("Novo", "Orçamento", "Fechado:won", "Perdido:lost"), ()))
    for old, new, count in (("Proposta", "Orçamento", 3), ("Ganho", "Fechado", 1), ("Proposta", "Orçamento", 0)):
        assert (await sales.MoveStageDeals(funnel="Comercial", from_stage=old, stage=new)).moved == count

    assert await sales.stages() == ["Novo", "Orçamento", "Fechado", "Perdido"]
    assert await summary(sales) == (totals, dict(zip(await sales.stages(), before.values(), strict=True)))
    assert (await sales.contact("a")).deals[0].move_time == waiting[0].move_time
    assert (await sales.moves())[9:] == [("Proposta", "Orçamento")] * 3 + [("Ganho", "Fechado")]
    assert (await sales.events()).count("deal.moved") == 13


async def test_a_stages_deals_really_move_to_an_older_stage_and_never_make_a_second_open_deal(sales):
    await walk(sales, "a", "Proposta")
    await walk(sales, "b", "Perdido", "Novo")
    await sales.publish(funnel_with(("Novo", "Ganho:won", "Perdido:lost"), ()))
    await sales.MoveStageDeals(funnel="Comercial", from_stage="Proposta", stage="Perdido")
    assert await summary(sales) == ((3, 0, 2), {"Novo": (1, 0), "Ganho": (0, 0), "Perdido": (2, 0), "Proposta": (1, 0)})
    done = await sales.MoveStageDeals(funnel="Comercial", from_stage="Perdido", stage="Novo")
    assert (done.moved, done.left) == (1, 1)

    await sales.publish(funnel_with(STAGES, (), name="Vendas"))
    await sales.MoveStageDeals(funnel="Comercial", from_stage="Novo", stage="Novo", to_funnel="Vendas")
    assert dict((await sales.CountDeals(funnel="Vendas")).deals) == {"Novo": 2}
    assert (await summary(sales))[1]["Novo"] == (2, 0)
    with refused("INVALID_ARGUMENT", "stage"):
        await sales.MoveStageDeals(funnel="Vendas", from_stage="Novo", stage="novo")


def test_a_period_with_only_an_end_starts_with_the_month_in_which_it_ends():
    february, march = (int(datetime(2026, month, 1, 3, tzinfo=UTC).timestamp()) for month in (2, 3))
    request = GetFunnelReportRequest(end_time={"seconds": march})
    assert period_of(request, "America/Sao_Paulo", 10**16) == (february * 10**6, march * 10**6)
