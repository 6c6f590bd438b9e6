"""Declared fields take what people type, and store one spelling."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repasse.team.fields import spelling_of
from repasse.v1.workspace_pb2 import ContactField

TAKEN = {
    ("cpf", "52998224725"): ["529 982 247 25", "529.982.247-25", "\u202a529.982.247–25\u202c"],
    ("cnpj", "11222333000181"): ["11.222.333/0001-81", "11 222 333 0001 81"],
    ("cnpj", "12ABC34501DE35"): ["12.ABC.345/01DE-35", "12abc34501de35"],
    ("cep", "01310100"): ["01310-100", "01.310-100"],
    ("date", "2026-02-03"): ["3/2/26", "03.02.2026", "3 de fevereiro de 2026", "3/fev/26", "February 3rd, 2026"],
    ("date", "1985-03-01"): ["1/3/85", "1º de Março de 1985", "1985/3/1"],
    ("number", "1500"): ["1.500,00", "R$ 1.500", "R$1.500,00", "1,500.00", "1 500", "1.500 reais", "01500"],
    ("number", "1500.5"): ["1500,50", "1.500,5", "R$\u00a01.500,50"],
    ("number", "-1234567"): ["-1.234.567", "-R$ 1.234.567,00", "−1,234,567"],
    ("number", "0.125"): ["0,125", "0.1250"],
    ("number", "0"): ["-0,00"],
    ("email", "ana@example.com"): [" Ana@Example.COM ", "mailto:ana@example.com"],
    ("phone", "+5531988887777"): ["(31) 98888-7777", "31 8888-7777", "031988887777", "553188887777"],
    ("phone", "+525512345678"): ["+52 1 55 1234 5678", "5215512345678"],
    ("choice", "Indicação"): ["indicacao", " INDICAÇÃO"],
    ("text", "1.500"): [" 1.500 "],
}
REFUSED = {
    "cpf": ["111", "111.111.111-11", "529.982.247-26", "não tenho", "11222333000181"],
    "cnpj": ["11.222.333/0001-82", "00000000000000", "52998224725"],
    "cep": ["1310-100", "00000-000", "abcdefgh"],
    "date": ["3/2", "31/2/26", "amanhã", "2/13/2026", "fevereiro de 2026", "3/2/202", "3/x/26"],
    "number": ["1.500", "1,500", "1.50.0", "1,5,0", "mil", "2 mil", "1e5", "NaN", "10 20", "9" * 200],
    "email": ["nao tenho", "ana@", "ana@gmail", "a@b.com, c@d.com"],
    "phone": ["98888-7777", "123", "+1 800 FLOWERS", "(31) 1111-1111", "(31) 98888-777", "31333344445"],
    "choice": ["outro"],
}


def spelt(kind, value, region="BR"):
    field = ContactField(type=f"FIELD_TYPE_{kind.upper()}", choices=["Anúncio", "Indicação"])
    return spelling_of(field, value, region)


@pytest.mark.parametrize(("kind", "stored"), TAKEN)
def test_what_people_type_has_one_spelling(kind, stored):
    assert {typed: spelt(kind, typed) for typed in (*TAKEN[kind, stored], stored)} == dict.fromkeys(
        (*TAKEN[kind, stored], stored), stored
    )


@pytest.mark.parametrize(("kind", "typed"), [(kind, typed) for kind, values in REFUSED.items() for typed in values])
def test_what_does_not_fit_is_refused(kind, typed):
    with pytest.raises(ValueError, match=r"^(is|must) "):
        spelt(kind, typed)


def test_an_ambiguous_number_is_refused_with_both_ways_to_send_it():
    with pytest.raises(ValueError, match=r"send 1125 if it is thousands, or 1\.1250 if decimals"):
        spelt("number", "1.125")
    assert spelt("number", "1.1250") == "1.125"


def test_the_region_decides_the_order_of_a_date_and_the_country_of_a_phone():
    assert (spelt("date", "3/2/26", "US"), spelt("date", "3 Feb 26", "US")) == ("2026-03-02", "2026-02-03")
    assert spelt("phone", "12025550123", "US") == "+12025550123"
    assert spelt("phone", "5531988887777", "") == "+5531988887777"
    for national in ("(51) 98888-8888", "51988888888", "55 99999-8888"):
        with pytest.raises(ValueError, match="country code"):
            spelt("phone", national, "")


@given(st.dates(date(1900, 1, 1), date(2100, 1, 1)), st.integers(0, 10**12))
def test_any_brazilian_date_or_amount_is_read_exactly(day, cents):
    assert spelt("date", f"{day.day}/{day.month}/{day.year}") == day.isoformat()
    typed = f"{cents // 100:,}".replace(",", ".") + f",{cents % 100:02}"
    assert spelt("number", typed) == f"{cents // 100}.{cents % 100:02}".rstrip("0").rstrip(".")


@given(st.sampled_from(sorted(REFUSED)), st.text("0123456789 .,/-+()R$@a²٣", max_size=20))
def test_any_text_is_taken_or_refused_in_words(kind, typed):
    try:
        outcome = spelt(kind, typed) and "is taken"
    except ValueError as fault:
        outcome = str(fault)
    assert outcome.startswith(("is ", "must "))
