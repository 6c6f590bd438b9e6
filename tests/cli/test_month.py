"""The plan of the console's made-up month."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from repasse.cli.demo_month.plan import DAYS, plan
from repasse.cli.demo_month.steps import Moves


@pytest.mark.parametrize("time", ["2027-01-01 00:05", "2027-03-14 12:00", "2028-02-29 23:59"])
def test_whenever_it_starts_the_month_is_in_the_past_and_spread_over_its_days(time):
    now = datetime.fromisoformat(time).replace(tzinfo=ZoneInfo("America/Sao_Paulo"))
    happenings = plan(now)
    times = [each.time for each in happenings]
    assert now - timedelta(days=DAYS) < times[0] and times[-1] < now
    assert len({each.date() for each in times}) > 20
    # One person has two numbers.
    assert len({each.lead.name for each in happenings}) + 1 == len({each.lead.number for each in happenings}) > 50


@pytest.mark.parametrize("hour", [0, 23])
def test_last_month_has_a_win_on_any_day(hour):
    for day in range(90):
        now = datetime(2027, 1, 1, hour, tzinfo=ZoneInfo("America/Sao_Paulo")) + timedelta(days=day)
        wins = [
            each.time for each in plan(now) if isinstance(each.step, Moves) and each.step.stage == "Gerar Financeiro"
        ]
        assert (now - timedelta(days=now.day)).month in {time.month for time in wins}
