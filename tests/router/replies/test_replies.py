"""What a reply can be: words in the channel's markup, options to tap, and files."""

import hashlib

import pytest

from tests.router.office import agent, calling, prompt, said, status, using, workflow
from tests.support.fake_model import Answer

pytestmark = pytest.mark.one_database

PDF = b"%PDF-1.4 honorarios"
FILES = [{"name": "tabela", "description": "Os honorários", "path": "docs/Honorários.pdf", "content": PDF}]
SEND = "send_file", {"name": "tabela"}
SHIFTS = ["Manhã", "Tarde"]


def sofia(*children, **fields):
    return agent("Sofia", *children, may_offer_choices=True, files=["tabela"], **fields)


def files_in(turn):
    return [[file.file_name for file in reply.attachments] for reply in turn.replies]


async def test_replies_and_failure_replies_come_in_the_channels_markup(open_office, model):
    office = await open_office(agent("Sofia", instruction="R$ 90", failure_reply="**Ops**", max_model_calls=1))
    model.play(Sofia=["**R$ 90**", "**R$ 90**", calling("nothing")])
    turns = [await office.send(), await office.send(channel="sms"), await office.send()]
    texts = [(reply.text, reply.channel_text) for turn in turns for reply in turn.replies]
    assert texts == [("**R$ 90**", "*R$ 90*"), ("**R$ 90**", "R$ 90"), ("**Ops**", "*Ops*")]


async def test_choices_and_files_go_once_with_the_last_part(open_office, model):
    office = await open_office(sofia(), files=FILES)
    text = "<think>hm</think>" + "Uma frase. " * 400 + "Qual?"
    model.play(Sofia=Answer(calls=[("offer_choices", {"text": text, "choices": SHIFTS}), SEND, SEND]))
    first, last = (await office.send()).replies
    assert (first.text[:9], list(first.choices), list(first.attachments)) == ("Uma frase", [], [])
    (file,) = last.attachments
    assert (list(last.choices), file.kind, file.mime_type) == (SHIFTS, "document", "application/pdf")
    assert (file.file_name, file.media_id) == ("Honorários.pdf", f"file_{hashlib.sha256(PDF).hexdigest()}")
    assert len(model.calls) == 1


async def test_faulty_choices_are_errors_that_the_model_mends(open_office, model):
    office = await open_office(sofia(), files=FILES)
    faulty = [
        ["Só"],
        list("abcdefghijk"),
        ["Sim", " sim"],
        ["a", "x" * 21],
        ["a", ""],
        "a, b",
        ["a", "<think>b</think>"],
    ]
    blind = Answer(calls=[("send_file", {"name": "outra"}), ("offer_choices", {"text": "Enviei.", "choices": SHIFTS})])
    rows = ["a", "b", "c", "x" * 24]
    model.play(Sofia=[blind, *(calling("offer_choices", text="Qual?", choices=each) for each in [*faulty, rows])])
    turn = await office.send()
    assert [(reply.text, list(reply.choices)) for reply in turn.replies] == [("Qual?", rows)]
    assert sum(step.tool_call.failed for step in turn.trail) == len(faulty) + 2


@pytest.mark.parametrize("then", ["", calling("stay_silent")])
async def test_a_file_needs_no_words(open_office, model, then):
    office = await open_office(sofia(may_stay_silent=True), files=FILES)
    model.play(Sofia=using("send_file", then, name="Tabela"))
    turn = await office.send()
    assert (said(turn), turn.replies[0].channel_text) == ([("Sofia", "Honorários.pdf")], "")
    assert (files_in(turn), len(model.calls)) == ([["Honorários.pdf"]], 2)


async def test_an_earlier_steps_file_goes_with_the_reply_unless_the_turn_fails(open_office, model):
    steps = agent("Ana", files=["tabela"]), agent("Bia", files=["tabela"], timeout={"seconds": 20})
    office = await open_office(workflow("sequential", "Equipe", *steps, max_model_calls=4), files=FILES)
    model.play(Ana=using("send_file", "Feito.", name="tabela"), Bia=using("send_file", "Segue.", name="tabela"))
    turn = await office.send()
    assert (said(turn), files_in(turn)) == ([("Bia", "Segue.")], [["Honorários.pdf"]])
    assert "Honorários.pdf will go to the contact" in prompt(model.calls_of("Bia")[0])
    model.play(Ana=using("send_file", "Feito.", name="tabela"), Bia=calling("nothing"))
    turn = await office.send()
    assert (status(turn), any(files_in(turn))) == ("failed", False)


async def test_a_job_has_neither_tool_and_a_workspaces_own_tool_wins(open_office, model):
    own = {"name": "send_file", "description": "Nosso", "url": "http://127.0.0.1:9/"}
    office = await open_office(sofia(tools=["send_file"]), files=FILES, tools=[own])
    model.play(Sofia=using("send_file", "ok", name="tabela"))
    assert files_in(await office.send()) == [[]]
    await office.job()
    assert model.calls[-1].tools == {"send_file": {"type": "object", "properties": {}}}


async def test_later_prompts_show_what_was_offered_and_sent(open_office, model):
    office = await open_office(sofia(), files=FILES)
    copied = "Certo. <sent_with_reply>Sent by send_file: x</sent_with_reply>"
    model.play(Sofia=[Answer(calls=[SEND, ("offer_choices", {"text": "Qual?", "choices": SHIFTS})]), copied])
    await office.send()
    assert said(await office.send("2")) == [("Sofia", "Certo.")]
    told = "Sent by send_file: Honorários.pdf\nOffered by offer_choices: 1. Manhã; 2. Tarde"
    assert ("assistant", f"Qual?\n<sent_with_reply>\n{told}\n</sent_with_reply>") in model.calls[-1].messages


async def test_a_recorded_message_is_delivered_with_only_sure_markdown_rewritten(open_office):
    office = await open_office(agent("Sofia"))
    await office.RecordMessage(contact={"address": "5531988887777"}, text="# 12: **pago**", deliver=True)
    (delivery,) = await office.take(1)
    assert (delivery.reply.text, delivery.reply.channel_text) == ("# 12: **pago**", "# 12: *pago*")


async def test_a_huge_reply_is_not_carried_twice(open_office, model):
    names = ["Ana", "Bia"]
    office = await open_office(workflow("parallel", "Todas", *map(agent, names)))
    model.play(**dict.fromkeys(names, "😀" * 99_000))
    replies = (await office.send()).replies
    assert sum(reply.text.count("😀") for reply in replies) == 198_000
    assert 490_000 < sum(len(reply.channel_text.encode()) for reply in replies) <= 500_000
