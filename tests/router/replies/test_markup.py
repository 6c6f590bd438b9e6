"""Markdown becomes the channel's own markup, and what must be copied whole never changes."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repasse.router.replies.markup import MENDING_CHARS, Rewriter
from repasse.router.replies.parts import replies_of

PIX = "00020126360014BR.GOV.BCB.PIX0114a_b_@loja.com5204000053039865802BR5913Adv *Lima* ME6005Natal62070503***63041D3D"
LITERALS = [PIX, "https://exemplo.com/a_b_/__c__?d=*e*&f=~g~1", "www.exemplo.com/_a_/b", "ana.__lima__@exemplo.com.br"]
TABLE = "| Serviço | Preço |\n|:--|--:|\n| **Limpeza** | R$ 90 |\n| Canal | |"


@pytest.mark.parametrize(
    ("written", "whatsapp", "plain"),
    [
        ("## Preços ##\n### **Hoje** só", "*Preços*\n*Hoje só*", "Preços\nHoje só"),
        ("**R$ 90**, __já__ e ***agora***", "*R$ 90*, *já* e *_agora_*", "R$ 90, já e agora"),
        ("**um *dois***, ~~três~~", "*um _dois_*, ~três~", "um dois, três"),
        ("*um*, _dois_ e ~três~", "*um*, _dois_ e ~três~", "um, dois e três"),
        ("**Pré**pago por R\\$ 5", "Prépago por R$ 5", "Prépago por R$ 5"),
        ("[**site**](https://a.co/a_(b)_c)", "*site* (https://a.co/a_(b)_c)", "site (https://a.co/a_(b)_c)"),
        ("[a.co](https://a.co/) <https://b.co>", "https://a.co/ https://b.co", "https://a.co/ https://b.co"),
        ("[a@b.co](mailto:a@b.co)", "a@b.co", "a@b.co"),
        (
            "* um\n  * dois\n---\n1. três\n> quatro",
            "- um\n  - dois\n1. três\n> quatro",
            "- um\n  - dois\n1. três\n> quatro",
        ),
        ("`**a**`\n```python\n# b **c**\n```", "`**a**`\n```\n# b **c**\n```", "**a**\n# b **c**"),
        (
            TABLE,
            "*Serviço · Preço*\n- *Limpeza* · R$ 90\n- Canal · -",
            "Serviço · Preço\n- Limpeza · R$ 90\n- Canal · -",
        ),
    ],
)
def test_markdown_is_rewritten(written, whatsapp, plain):
    assert (Rewriter("whatsapp").rewritten(written), Rewriter("plain").rewritten(written)) == (whatsapp, plain)


@pytest.mark.parametrize("markup", ["whatsapp", "plain"])
def test_what_only_looks_like_markup_stays(markup):
    for text in (
        *("2*3*4 e 2**3**4", "CPF ***.456.789-**", "CNPJ **.345.678/0001-**", "**** **** 1234", "Nome: ______"),
        *("#1 em vendas", "meu_arquivo_final.pdf", "de ~10 a ~20 dias", "+ frete", "[nome](opcional)", "a | b", "---"),
    ):
        assert Rewriter(markup).rewritten(text) == text


async def test_a_persons_marks_and_an_unknown_channels_text_are_left_alone():
    typed = "# de protocolo: *12*\n* à vista\n| a | b |\n**R$ 90**"
    (whatsapp,), (sms,) = [await replies_of(typed, channel, by_person=True) for channel in ("whatsapp", "sms")]
    assert (whatsapp.channel_text, sms.channel_text) == (typed.replace("**", "*"), typed.replace("**", ""))
    assert [reply.channel_text for reply in await replies_of(typed, "web")] == [typed]


PIECES = [
    "*",
    "**",
    "_",
    "__",
    "~~",
    "`",
    "```",
    "\n",
    " ",
    "# ",
    "|",
    "---",
    "[",
    "](",
    ")",
    "a",
    "b.co",
    "\0",
    "\\",
    "😀",
]
NOISE = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)
MARKUPS = st.sampled_from(["whatsapp", "plain"])


@given(NOISE, MARKUPS, st.booleans())
def test_rewriting_leaves_a_text_that_is_no_longer(text, markup, by_person):
    text = f"x {text}".strip()
    assert 0 < len(Rewriter(markup, by_person=by_person).rewritten(text)) <= len(text) + MENDING_CHARS * ("```" in text)


@given(NOISE, st.sampled_from(["{}", "**{}**", "`{}`", "_{} a_", "\n# {}", "\n| {} |\n"]), NOISE, MARKUPS)
def test_links_addresses_and_pix_codes_never_change(before, form, after, markup):
    for literal in LITERALS:
        assert literal in Rewriter(markup).rewritten(f"{before} {form.format(literal)} {after}")


@given(NOISE, st.sampled_from([("sms", 1_600), ("instagram", 1_000), ("whatsapp", 4_096)]))
def test_both_texts_of_every_part_fit(noise, limit):
    channel, most = limit
    text = f"{noise}a" * (5_000 // (len(noise) + 1))
    replies = asyncio.run(replies_of(text, channel))
    assert all(
        0 < len(one.encode("utf-16-le")) <= 2 * most for reply in replies for one in (reply.text, reply.channel_text)
    )
    assert "".join("".join(reply.text for reply in replies).split()) == "".join(text.split())


async def test_a_block_of_code_that_is_split_is_code_in_each_part():
    replies = await replies_of("```sh\n" + "# a **b**\n" * 1_000 + "```", "whatsapp")
    assert [(reply.channel_text[:3], reply.channel_text[-3:]) for reply in replies] == [("```", "```")] * 3
    assert sum(reply.channel_text.count("# a **b**") for reply in replies) == 1_000


async def test_other_work_runs_between_the_parts_of_a_long_reply():
    working, pauses = asyncio.ensure_future(replies_of("**a** " * 7_000, "whatsapp")), 0
    while not working.done():
        await asyncio.sleep(0)
        pauses += 1
    assert pauses >= len(working.result()) > 10
