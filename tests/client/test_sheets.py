"""CSV for spreadsheets."""

import csv
import io
import random
from decimal import Decimal

import pytest

from repasse.client.sheets import unguarded, write_csv


def cells(content, separator=","):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""), delimiter=separator))


def test_a_file_is_marked_as_utf_8_and_numbers_follow_the_separator():
    rows = [["ação", "n"], [None, -3], [Decimal("0.000001"), 1.5]]
    assert write_csv(rows) == "\ufeffação,n\r\n,-3\r\n0.000001,1.5\r\n".encode()
    assert write_csv(rows, separator=";") == "\ufeffação;n\r\n;-3\r\n0,000001;1,5\r\n".encode()


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("=1+1", "'=1+1"),
        ("  @SUM(A1)", "'  @SUM(A1)"),
        ("Ana;=1+1", "Ana;'=1+1"),
        ("+55 31 98888-7777", "'+55 31 98888-7777"),
        ("5531988887777", "'5531988887777"),
        ("01310100", "'01310100"),
        ("D'Ávila, 2026-03-01", "D'Ávila, 2026-03-01"),
    ],
)
def test_text_stays_text(text, written):
    assert cells(write_csv([[text]])) == [[written]]


def test_no_text_starts_a_formula_under_either_separator_and_each_reads_back():
    chance = random.Random(1)
    for _ in range(3_000):
        text = "".join(chance.choices("'\"=+-@;,\t\r\n a0", k=chance.randint(1, 6)))
        content = write_csv([["x", text]])
        assert unguarded(cells(content)[0][1]) == text
        for separator in ",;":
            assert not any(cell.startswith(tuple("=+-@")) for row in cells(content, separator) for cell in row), text
