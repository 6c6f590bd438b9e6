import csv
import io
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
import typer

from repasse.cli.money import micros_of, written
from repasse.v1.config_pb2 import CreateApiKeyRequest
from repasse.v1.workspace_pb2 import Currency
from tests.router.office import Office, agent
from tests.support.storage import sql


async def test_an_operator_creates_limits_and_bills_a_workspace(repasse, stack, workspace, model):
    await repasse("workspaces", "create", workspace, "--max-tokens", "500")
    office = Office(stack, workspace, "chat/mine")
    await office.publish(agent("=SOMA(1)"), currency={"code": "BRL", "per_dollar": 5.5}, time_zone="Asia/Tokyo")
    await office.send()
    columns = "workspace, period, agent, model, line, model_calls, reported_calls, cost_nanos, cache_discount_nanos"
    for day in ("2025-12-31", "2026-01-01", "2026-01-31", "2026-02-01"):
        values = f"'{workspace}', '{day}', 'Ana', 'openai/a', 'line', 2, 2, 1250000000, 3750000000"
        await sql(stack, "router", f"INSERT INTO router_ledger ({columns}) VALUES ({values})")

    capped = await repasse("workspaces", "limit", workspace, "--monthly-cost", "49.90")
    assert "monthly cap $49.90; model calls a turn any; tokens a response 500" in capped.out
    assert "chat/mine has no price" in capped.err
    (listed,) = [line for line in (await repasse("workspaces", "list")).out.splitlines() if workspace in line]
    assert listed.split()[-3:] == ["$49.90", "any", "500"]

    january = (await repasse("usage", "--month", "2026-01")).out
    assert "$2.50 (BRL 13.75)" in january and "$0.00 of $49.90 (0%)" in january
    assert "Caching saved $7.50: 75% of what these calls would have cost." in january
    sheet = (await repasse("usage", workspace, "--from", "2026-02-01", "--csv")).out.removeprefix("\ufeff")
    priced, unpriced = csv.DictReader(io.StringIO(sheet))
    assert (priced["day"], priced["cost_usd"], priced["cost"]) == ("2026-02-01", "1.250000", "6.875000")
    assert (priced["cache_savings_usd"], unpriced["cache_savings_usd"]) == ("3.750000", "")
    assert (unpriced["agent"], unpriced["unpriced_calls"], unpriced["cost_usd"]) == ("'=SOMA(1)", "1", "")
    assert unpriced["day"] <= str(datetime.now(ZoneInfo("Asia/Tokyo")).date())

    key = (await stack.config.CreateApiKey(CreateApiKeyRequest(workspace=workspace))).key
    repasse.env = {"REPASSE_ADDRESS": stack.address, "REPASSE_API_KEY": key}
    assert "unpriced" in (await repasse("usage", workspace, "--from", "2026-03-01", "--by", "model")).out
    assert "name yours" in (await repasse("usage", status=1)).err
    await repasse("workspaces", "limit", workspace, "--monthly-cost", "0", status=1)


def test_an_amount_is_read_one_way_only_and_a_small_one_is_not_shown_as_none():
    assert [micros_of("", text) for text in ("50", "$49.90", "0.000001", "0")] == [50_000_000, 49_900_000, 1, 0]
    for text in ("1,000", "1.000", "-5", "1e3", "0.0000001", "nan", ""):
        with pytest.raises(typer.BadParameter):
            micros_of("", text)
    assert [written(micros) for micros in (0, 12, 500_000, 1_234_567_890)] == [
        "$0.00",
        "$0.000012",
        "$0.50",
        "$1,234.57",
    ]
    assert written(2_000_000, Currency(code="BRL", per_dollar=5.4)) == "BRL 10.80"
