"""The reports, their periods and their CSV."""

from datetime import date, timedelta

import pytest

from repasse.console.reports.cost import cost_of, ticks_up_to
from repasse.console.reports.periods import period_of
from repasse.console.reports.routing import REASONS, STATES
from repasse.translation import PORTUGUESE, speaking
from repasse.v1.config_pb2 import SetWorkspaceLimitsRequest
from repasse.v1.crm_pb2 import MoveDealRequest
from repasse.v1.routing_pb2 import LearningState
from repasse.v1.turn_pb2 import TransferReason
from repasse.v1.usage_pb2 import UsageTotal
from repasse.v1.workspace_pb2 import WorkspaceFile
from tests.console.office import team
from tests.support.storage import sql
from tests.support.waiting import eventually


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        (("", "", ""), "2026-02-04 2026-03-05 False"),
        (("last-month", "", ""), "2026-02-01 2026-02-28 False"),
        (("", "2026-01-31", "2026-01-02"), "2026-01-02 2026-01-31 False"),
        (("", "2020-01-01", ""), "2026-02-04 2026-03-05 True"),
        (("", "9999-12-31", "9999-12-31"), "2026-02-04 2026-03-05 True"),
        (("", "ontem", ""), "2026-02-04 2026-03-05 True"),
    ],
)
def test_a_period_is_whole_days_or_says_why_it_is_not_the_one_asked_for(asked, expected):
    period = period_of(*asked, date(2026, 3, 5))
    assert f"{period.first} {period.last} {bool(period.fault)}" == expected


def test_costs_are_in_the_workspaces_currency_and_never_free_for_want_of_a_price():
    file = WorkspaceFile(currency={"code": "BRL", "per_dollar": 5})
    with speaking(PORTUGUESE):
        assert cost_of(UsageTotal(model_calls=2, cost_micros=300_000), file) == ("R$\xa01,50", 1.5)
        assert cost_of(UsageTotal(model_calls=2, cost_micros=300_000, unpriced_calls=1), file).shown == "≥ R$\xa01,50"
        assert cost_of(UsageTotal(model_calls=2, unpriced_calls=2), file) == ("Sem preço", None)
    assert ticks_up_to(1_100_000, 5) == [0, 400_000, 800_000, 1_200_000]
    assert ticks_up_to(0, 1) == [0, 10_000, 20_000]


def test_every_reason_and_state_has_words():
    assert (set(REASONS), set(STATES)) == (set(TransferReason.values()) - {0}, set(LearningState.values()))


async def test_each_report_gives_its_figures_and_its_csv_and_an_attendant_only_the_funnel(person, new_person, office):
    await office.receive("Oi", source={"kind": "ad", "title": "=Promo"})
    await office.move("Won")
    await office.move("Triage", "other")
    page = await person.open("/reports")
    assert page.texts("dd/b") == ["2", "1", "0", "100%", "No price"]
    stages, sources = [(await person.open(link.get("href"))).body for link in page.find("a[@download]")]
    assert stages.decode("utf-8-sig").startswith("Stage,Arrivals,Went on (%),Mean stay (h)\r\nTriage,2,50.0,")
    assert b"'=Promo,1,1" in sources
    assert "No deal moved" in (await person.open("/reports?from=2020-01-01&to=2020-01-02")).text

    page = await page.follow("Cost")
    assert (page.texts("dd/b")[0], page.texts("section[@id='models']//tbody//th")) == ("No price", ["chat/small"])
    assert (await page.follow("Routing")).texts("section[@id='reasons']//tbody/tr") == ["The deal's stage 1 100%"]

    attendant = await new_person((await office.key_of("Rui", "attendant")).key)
    assert "Cost" not in (await attendant.open("/reports")).text
    assert [(await attendant.open(f"/reports/{name}")).status for name in ("cost", "routing", "replies")] == [403] * 3


async def test_a_workspace_with_no_data_has_every_page_and_then_its_cap_and_its_learning(new_person, empty_office):
    person = await new_person(empty_office.key)
    for path in ("/reports", "/reports/cost", "/reports/routing", "/reports/replies", "/contacts"):
        page = await person.open(path)
        assert (page.status, len(page.find("div[@class='empty']"))) == (200, 1), path
    file = team()
    file.currency.code, file.currency.per_dollar, file.agents[0].shortcuts.learn = "BRL", 5, True
    for child in file.agents[0].sub_agents:
        child.description = child.role
        child.ClearField("act_when")
    await empty_office.publish(file)
    limits = SetWorkspaceLimitsRequest(workspace=empty_office.workspace, limits={"monthly_cost_micros": 10_000_000})
    await empty_office.stack.config.SetWorkspaceLimits(limits)

    async def cap():
        return (await person.open("/reports/cost")).texts("section[@id='cap']//b")

    # The router may hold the old limits for a moment.
    assert await eventually(cap) == ["R$0.00 of R$50.00"]
    assert "What Desk has learned" in (page := await person.open("/reports/routing")).text
    assert page.texts("tbody/tr")[0] == "Sofia 0 0 — 100% Gathering examples"


@pytest.mark.parametrize(
    ("column", "said"),
    [("cache_discount_nanos", "Saved by caching$1.0025%"), ("cache_premium_nanos", "Spent on caching$1.00")],
)
async def test_the_cost_report_shows_what_caching_saved(new_person, empty_office, column, said):
    columns = f"workspace, period, agent, model, line, model_calls, cost_nanos, {column}"
    values = f"'{empty_office.workspace}', '{date.today() - timedelta(days=2)}', 'A', 'a/b', 'line', 1, 3e9, 1e9"
    await sql(empty_office.stack, "router", f"INSERT INTO router_ledger ({columns}) VALUES ({values})")
    assert said in (await (await new_person(empty_office.key)).open("/reports/cost")).text


async def test_a_win_costs_its_share_of_the_models_and_an_attendant_sees_only_the_revenue(person, new_person, office):
    for address in ("a", "b"):
        await office.move("Triage", address)
        won = MoveDealRequest(workspace=office.workspace, address=address, funnel="Sales", stage="Won", value_cents=50)
        await office.stack.crm.MoveDeal(won)
    columns = "workspace, period, agent, model, line, model_calls, cost_nanos"
    values = f"'{office.workspace}', '{date.today() - timedelta(days=2)}', 'Desk', 'a/b', 'line', 1, 3e9"
    await sql(office.stack, "router", f"INSERT INTO router_ledger ({columns}) VALUES ({values})")
    assert (await person.open("/reports")).texts("dd")[4:] == ["$1.00of the deals won", "$1.50of $3.00 spent on models"]
    attendant = await new_person((await office.key_of("Rui", "attendant")).key)
    assert (await attendant.open("/reports")).texts("dd/b")[4:] == ["$1.00"]


async def test_replies_are_counted_as_passed_mended_or_held_and_are_no_routing_decisions(person, office, model):
    for address, answers in (
        ("a", ["Oi."]),
        ("b", ["Custa R$ 9.", "Vou ver."]),
        ("c", ["Custa R$ 9."]),
        ("d", ["Oi."]),
    ):
        model.replay(*answers)
        await office.receive("Quanto custa?", address)
    page = await (await person.open("/reports")).follow("Replies")
    assert page.texts("dd/b") == ["4", "1", "1"]
    assert [bar.get("width") for bar in page.find("section[@id='agents']//rect")] == ["100%", "50.00%"]
    assert page.find("a[@href='/improve?view=held']")
    outcomes, agents = [(await person.open(link.get("href"))).body.decode() for link in page.find("a[@download]")]
    assert outcomes.split("\r\n")[1:4] == ["Passed at once,2,50.0", "Mended,1,25.0", "Held,1,25.0"]
    assert agents.split("\r\n")[1] == "Desk \u203a Sofia,4,1,1"
    assert (await page.follow("Routing")).texts("section[@id='orchestrators']//tbody/tr") == ["Desk 4 4 100%"]
