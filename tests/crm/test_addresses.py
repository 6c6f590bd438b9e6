import pytest
from hypothesis import given
from hypothesis import strategies as st

from repasse.crm.rules.addresses import identity_of

SAME = {
    "5531988888888": [
        "+55 (31) 98888-8888",
        "+55 31 8888-8888",
        "+5531988888888",
        "+553188888888",
        "553188888888",
        "55 31 98888-8888",
        "55 (31) 8888-8888",
        "(+55) 31 98888.8888",
        "+55 031 98888-8888",
        " 5531988888888\n",
        "\u202a+55\u00a031\u00a098888\u20118888\u202c",
        "5531988888888@s.whatsapp.net",
        "553188888888@c.us",
        "553188888888:12@s.whatsapp.net",
        "5531988888888:3@C.US",
        "whatsapp:+553188888888",
        "tel:+55-31-98888-8888",
    ],
    "5511976543210": ["551176543210"],
    "553133334444": ["+55 (31) 3333-4444", "553133334444@c.us"],
    "14155552671": ["+1 (415) 555-2671", "1 415 555 2671", "14155552671:2@s.whatsapp.net"],
    "442079460958": ["+44 (0)20 7946 0958"],
    "123456789012345@lid": ["123456789012345:7@lid", "123456789012345@LID"],
}


@pytest.mark.parametrize(("plain", "form"), [(plain, form) for plain, forms in SAME.items() for form in forms])
def test_every_form_of_a_number_is_one_identity(plain, form):
    assert identity_of(form) == identity_of(plain) == plain


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("553133334444", "5531933334444"),
        ("14155552671", "5514155552671"),
        ("11988888888", "5511988888888"),
        ("(51) 98888-8888", "+51 988 888 888"),
        ("543188888888", "5431988888888"),
        ("5531988888888@lid", "5531988888888"),
        ("553188888888@lid", "5531988888888@lid"),
        ("5531988888888@g.us", "5531988888888"),
        ("5531988888888-1600000000@g.us", "5531988888888-1600000001@g.us"),
        ("BR.1349120865530274", "1349120865530274"),
        ("BR.5531988888888", "US.5531988888888"),
        ("5531988888888@example.com", "5531988888888"),
        ("ana+5531988888888@example.com", "bia+5531988888888@example.com"),
        ("instagram:5531988888888", "5531988888888"),
        ("123.456.789-09", "12345678909"),
        ("1234-5678-901", "12345678901"),
        ("+1 800 FLOWERS", "18003569377"),
        ("+55 31 3333-4444 ramal 2", "553133334444"),
        ("user_Ab", "user_aB"),
    ],
)
def test_different_people_stay_apart(one, other):
    assert identity_of(one) != identity_of(other)


@given(st.from_regex(r"[+(]?[0-9 ().:+-]{0,20}[0-9](@lid|@c\.us)?", fullmatch=True))
def test_an_identity_is_its_own_identity(address):
    assert identity_of(identity_of(address)) == identity_of(address)
