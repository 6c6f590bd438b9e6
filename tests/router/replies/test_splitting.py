"""A long reply is cut at natural places, and never inside something that must be copied whole."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repasse.router.replies import splitting

URL = "https://example.com/contrato?id=12.34&nome=a.b"
PIX = "00020126360014BR.GOV.BCB.PIX0114+55319888877775204000053039865802BR5913Adv. Exemplo 6014Belo Horizonte63041D3D"
BOLETO = "23793.38128 60000.000003 00000.000400 1 84340000010000"


def split(text, most):
    return list(splitting.split(text, most))


def units(text):
    return len(text.encode("utf-16-le")) // 2


def test_paragraphs_come_before_sentences_and_sentences_before_words():
    assert split("Um dois. Três.\n\nQuatro. Cinco seis.", 30) == ["Um dois. Três.", "Quatro. Cinco seis."]
    assert split("Um dois três. Quatro cinco seis.", 25) == ["Um dois três.", "Quatro cinco seis."]


@pytest.mark.parametrize("whole", [URL, PIX, BOLETO])
def test_a_link_or_a_payment_code_stays_whole_wherever_the_limit_falls(whole):
    for offset in range(4096 - len(whole) - 2, 4098):
        parts = split(f"{('palavra ' * 600)[:offset]} {whole} {'fim ' * 200}", 4096)
        assert any(whole in part for part in parts), offset


@given(st.text(st.sampled_from("ab1 .\n!é\u0301😀。"), max_size=300), st.integers(4, 60))
def test_parts_fit_and_lose_only_space(text, most):
    parts = split(text, most)
    assert all(part.strip() and units(part) <= most for part in parts)
    assert "".join("".join(parts).split()) == "".join(text.split())


@pytest.mark.parametrize(
    "second",
    [
        "Fale com o Dr. Paulo Lima hoje.",
        "Fale com a SRA. Ana Lima hoje.",
        "Fica na Av. Brasil, no centro.",
        "Diz o art. 5 da lei do benefício.",
        "Assina João P. Lima, o titular.",
        "Traga: 1. RG e o comprovante.",
        "Traga RG, CPF etc. para a consulta.",
        "Leia **o aviso. É importante** hoje.",
        "Leia _o aviso. É importante_ hoje.",
        "Veja [isto. E mais](https://a.co).",
    ],
)
def test_a_part_ends_only_where_a_sentence_really_does(second):
    first = "Bom dia, tudo bem com você *hoje?*"
    for most in range(len(first) + 3, len(first) + len(second)):
        assert split(f"{first} {second}", most) == [first, second], most


def test_a_title_or_a_number_stays_with_its_words_even_with_no_sentence_to_end():
    assert split("um dois três Dr. Paulo Lima", 18) == ["um dois três", "Dr. Paulo Lima"]
    assert split("1. Identidade original", 14) == ["1. Identidade", "original"]


@pytest.mark.parametrize("emoji", ["👨‍👩‍👧", "🇧🇷", "👍🏽", "1️⃣"])
def test_an_emoji_of_several_characters_is_never_cut(emoji):
    for limit in range(20, 30):
        assert {part.replace(emoji, "") for part in split(emoji * 30, limit)} == {""}
