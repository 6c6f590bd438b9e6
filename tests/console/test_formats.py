"""Times, phone numbers, money and errors, as each language writes them."""

import re
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from google.protobuf.duration_pb2 import Duration
from google.protobuf.timestamp_pb2 import Timestamp

from repasse.console import formats, problems
from repasse.runtime import errors
from repasse.translation import speaking
from repasse.v1.workspace_pb2 import WorkspaceFile

NOW = datetime(2026, 3, 10, 9, tzinfo=ZoneInfo("America/Sao_Paulo"))


def in_both(write):
    with speaking("pt-BR"):
        portuguese = write()
    return [" ".join(text.split()) for text in (portuguese, write())]


@pytest.mark.parametrize(
    ("utc", "written"),
    [
        ((2026, 3, 10, 11, 5), ["08:05", "8:05 AM"]),
        ((2026, 3, 10, 2, 30), ["09/03, 23:30", "Mar 9, 11:30 PM"]),
        ((2026, 1, 1, 1, 0), ["31/12/2025, 22:00", "Dec 31, 2025, 10:00 PM"]),
    ],
)
def test_a_time_has_its_hour_its_day_unless_today_and_its_year_unless_this_one(utc, written):
    time = Timestamp()
    time.FromDatetime(datetime(*utc, tzinfo=UTC))
    assert in_both(lambda: formats.moment(time, NOW, "brief")) == written


@pytest.mark.parametrize(
    ("address", "written"),
    [
        ("5531999990001@s.whatsapp.net", ["(31) 99999-0001", "+55 31 99999-0001"]),
        ("553199990001:12@s.whatsapp.net", ["(31) 99999-0001", "+55 31 99999-0001"]),
        ("+351912345678", ["+351 912 345 678"] * 2),
        ("99912345678@c.us", ["+99912345678"] * 2),
        ("12345678", ["12345678"] * 2),
        ("ana@example.com", ["ana@example.com"] * 2),
    ],
)
def test_a_phone_number_is_written_as_it_is_dialled(address, written):
    assert in_both(lambda: formats.phone(address, WorkspaceFile())) == written


def test_a_stay_is_in_the_largest_unit_that_fits():
    stays = [formats.stay(Duration(seconds=seconds)) for seconds in (20, 1980, 3590, 7200, 45 * 3600, 20 * 86_400)]
    assert stays == ["< 1 minute", "33 minutes", "1 hour", "2 hours", "2 days", "20 days"]
    assert in_both(lambda: formats.stay(Duration(seconds=86_000))) == ["1 dia", "1 day"]


def test_money_is_in_the_workspaces_currency_and_a_little_is_not_nothing():
    reais = WorkspaceFile(currency={"code": "BRL", "per_dollar": 5.5})
    assert in_both(lambda: formats.money(1_000_000_000, reais)) == ["R$ 5.500,00", "R$5,500.00"]
    assert in_both(lambda: formats.money(420, WorkspaceFile())) == ["US$ 0,00042", "$0.00042"]


def test_an_error_is_told_with_no_english_in_portuguese():
    assert in_both(lambda: problems.explain(errors.InvalidArgument.at("text", "is too long"))) == [
        "Um valor foi recusado. Confira o que você digitou.",
        "A value was refused. Check what you typed. (text: is too long)",
    ]
    contract = " ".join(path.read_text() for path in (Path(__file__).parents[2] / "protos/repasse/v1").glob("*.proto"))
    reasons = set(re.findall(r"[Ff]ails with `([A-Z]+_[A-Z_]+)`", contract))
    assert len(reasons) > 15
    # Nothing that a person does in the console is answered with these.
    assert reasons - problems.REASONS.keys() <= {
        "ALREADY_ASSIGNED",
        "CURSOR_EXPIRED",
        "NOT_A_SANDBOX",
        "VERSION_NOT_FROM_FILE",
    }
