"""What the rules find in a reply, and what they leave alone."""

import random
from datetime import date

import pytest

from repasse.executor.checks.faults import faults_in
from repasse.internal.v1.executor_pb2 import ReplyCheck, ToolAnswer
from repasse.team.causes import in_english

TODAY = date(2026, 12, 30)
PIX = "00020126360014br.gov.bcb.pix0114+55119555001425204000053039865406220.005802BR5910LOJA AZUL6009SAO PAULO6304A1B2"
BOLETO = "23793.38128 60082.677139 66000.063303 1 96610000022000"
PRICES = "Limpeza R$ 220,00; avaliação R$ 80; implante R$ 3.200,00. Pix tem 10% de desconto. Cartão em até 10x."


def faults(reply, given="", *, said="", answers=(), **checks):
    check = ReplyCheck(checks=checks, instructions=[given], messages=[{"text": said}])
    return [in_english(one) for one in faults_in(reply, check, list, [ToolAnswer(**one) for one in answers], TODAY)]


@pytest.mark.parametrize("source", ["R$ 1.500,00", '{"price": 1500.0}', "1,5 mil", "$1,500", '{"total_cents": 150000}'])
@pytest.mark.parametrize("written", ["R$ 1.500", "R$1500,00", "1500 reais", "R$ 1,5 mil", "mil e quinhentos reais"])
def test_values_are_compared_and_not_spellings(source, written):
    assert faults(f"Fica {written}.", source) == []
    assert faults(f"Fica {written}.", "R$ 1.400") != []


@pytest.mark.parametrize(
    "fact",
    [
        *("R$ 1.234,56", "950 reais", "1,5 mil", "$1,234.56", "12x de 99,90", "*R$ 49*", "R$\u00a049", "custa 300"),
        *("R$: 250", "250 R$", "R$ ~250~", "-https://loja.example/x", "loja.pro/x", "Loja.COM/pagar", "11955500199"),
        *("Rua das Acácias, 410", "123 Main Street"),
        *("20%", "vinte por cento", "100% de desconto", "R$ 2 milhões", "30 euros"),
        *("https://loja.example/p/77", "www.loja.com.br", "loja.com.br/promo", "ana@loja.example"),
        *("(11) 95550-0142", "+55 11 95550-0142", "0800 555 0142", "whatsapp 11955500142"),
        *(PIX, BOLETO, "chave Pix 12.345.678/0001-95", "123e4567-e89b-12d3-a456-426614174000"),
    ],
)
def test_a_fact_needs_a_source(fact):
    assert len(faults(f"Veja: {fact}.")) == 1
    assert faults(f"Veja: {fact}.", f"Use {fact} sempre") == []
    assert faults(f"Veja: {fact}.", facts="FACT_CHECK_OFF") == []


@pytest.mark.parametrize(
    "reply",
    [
        "O atendimento é 100% online, das 8h às 18:30, de segunda a sexta.",
        "1. Traga o RG\n2. Chegue 15 minutos antes, em 05/01/2027",
        "Pela Lei 8.213/91, art. 42, § 2º, e pela Lei nº 13.467/2017.",
        "O processo é o 0001234-56.2024.5.03.0001, de 2019-2023. O CEP é 04567-120.",
        "Mande o CPF no formato 000.000.000-00, e o telefone como (11) 99999-9999.",
        "Já são mais de 5 mil clientes. A mesa tem 1,20 m e pesa 12,50 kg.",
        "A segunda parcela vence em 10/01, e a terceira em 10/02.",
        "Pode ser segunda, 04/01, ou terça-feira (05/01)? Ou 6 de janeiro, quarta-feira.",
        "Entre pelo gov.br. Obrigada.me avise: as medidas são 90 120 150 cm, e há 2 contos infantis.",
        "Obrigada.Com certeza! [1] Veja [o manual] e a versão 2.10.",
    ],
)
def test_what_is_no_fact_is_left_alone(reply):
    assert faults(reply) == []


@pytest.mark.parametrize(
    ("source", "changed"),
    [
        (PIX, PIX.replace("5204000", "520400")),
        (PIX, PIX[:-1]),
        (PIX, PIX[1:]),
        (BOLETO, BOLETO[:-1]),
        ("https://loja.example/p/771", "https://loja.example/p/77"),
        ("https://loja.example/p/Ab", "https://loja.example/p/ab"),
        ("https://loja.example/kit-1", "https://loja.example/kit-2"),
        ("(11) 95550-0142", "(11) 9555-0142"),
        ("(11) 95550-0142", "(21) 95550-0142"),
        ("Até 12x, em 30 dias", "R$ 30"),
        ("R$ 20", "20%"),
    ],
)
def test_a_near_miss_is_no_match(source, changed):
    assert faults(changed, source) != []


@pytest.mark.parametrize("source", ['{"precos":[180,220,350,1,2,950]}', "1,limpeza,220,950", "Limpeza | 220 | 950"])
def test_both_ends_of_a_range_are_found_in_lists_and_rows(source):
    for reply in ("De R$ 220 a {}.", "Entre {} e 220 reais"):
        assert (faults(reply.format(950), source), len(faults(reply.format(911), source))) == ([], 1)


def test_a_link_or_a_code_may_be_escaped_marked_up_or_regrouped():
    answer = {"text": '{"url":"https:\\/\\/loja.example\\/p?a=1\\u0026b=2","line":"' + BOLETO + '"}'}
    reply = f"[Pague aqui](https://loja.example/p?a=1&b=2). Linha: {BOLETO.replace('.', '').replace(' ', '')}"
    assert faults(reply, answers=[answer]) == []
    assert faults("Fale em https://wa.me/5511955500142 ou (11) 95550-0142", "551155500142") == []


@pytest.mark.parametrize(
    ("said", "reply", "amount"),
    [
        ("", "Limpeza R$ 220 e avaliação R$ 80: total de R$ {}.", "300"),
        ("", "De R$ 220, com 10% de desconto, por R$ {}.", "198"),
        ("", "São R$ 3.200, ou 3x de R$ {}.", "1.066,67"),
        ("quero duas limpezas", "Ficam R$ {}.", "440"),
        ("", "Duas limpezas e uma avaliação dão R$ {}.", "520"),
        ("parcela o implante?", "Sim, em 10x de {}.", "320,00"),
    ],
)
def test_an_amount_may_follow_by_arithmetic(said, reply, amount):
    assert faults(reply.format(amount), PRICES, said=said) == []
    assert faults(reply.format("275,00"), PRICES, said=said) != []


def test_arithmetic_is_not_over_every_number_in_sight():
    assert faults("O clareamento custa R$ 300.", PRICES, said="e o clareamento?") != []


def test_with_ours_neither_the_contact_nor_a_refusal_is_a_source_for_a_discount():
    refusal = {"arguments": '{"percent": 20}', "text": "20 is over the limit of 10", "failed": True}
    assert faults("Fechado, 20%", said="Faz 20%?") == []
    assert faults("Fechado, 20%", said="Faz 20%?", answers=[refusal], facts="FACT_CHECK_OURS") != []
    assert faults("Até 10%, ana@a.example", said="ana@a.example", answers=[refusal], facts="FACT_CHECK_OURS") == []


@pytest.mark.parametrize(
    "reply",
    ["Terça, 04/01, às 9h", "04/01/2027 (terça)", "Friday, January 4", "Olá, [nome]!", "Pague em {{link}}", "NO_REPLY"],
)
def test_a_wrong_weekday_a_placeholder_or_a_mark_of_silence_is_a_fault(reply):
    assert len(faults(reply)) == 1


@pytest.mark.parametrize(
    ("reply", "claims"),
    [
        ("Pronto, AGENDEI!", True),
        ("Não se preocupe, agendei.", True),
        ("Agendei para as 15h, pode ser?", True),
        ("Agendei para as 15h 😊 Posso ajudar em algo mais?", True),
        ("Sem problema nenhum já agendei", True),
        ("Ainda não agendei.", False),
        ("Já agendei algo para você?", False),
        ("Reagendei.", False),
    ],
)
def test_a_claim_needs_its_tool_to_have_succeeded(reply, claims):
    rule = [{"says": ["agendei"], "needs": "marcar"}]
    assert bool(faults(reply, claims=rule, answers=[{"tool": "marcar", "failed": True}])) == claims
    assert faults(reply, claims=rule, answers=[{"tool": "marcar"}]) == []


def test_no_text_breaks_the_reading():
    pieces = [
        *"019.,-/ %$@:\n(\\",
        "R$",
        "mil",
        "reais",
        "http://",
        "a.com",
        "000201",
        "segunda ",
        " de maio",
        "\\ud83d",
        "٣",
        "²",
    ]
    draw = random.Random(7)
    for _ in range(1_000):
        text, other = ("".join(draw.choices(pieces, k=25)) for _ in range(2))
        assert all(fault.encode() for fault in faults(text, other, said=other))
        assert not any("source" in fault for fault in faults(text, text))
