"""What open models write through real servers, and what of it may reach a contact."""

import json
import random

import pytest

from repasse.executor.tools.output_filter import OutputFilter, WrittenCall
from repasse.internal.v1.executor_pb2 import RunRequest
from tests.executor.runs import CRM, calling, http_tool
from tests.support.fake_model import Answer

PRICE = "Custa R$ 90."
AGENT = CRM | {"hand_to_human": True}
CALL = '{"name": "hand_to_human", "arguments": {"reason": "desconto"}}'
BAR = "\uff5c"

REASONED = [
    f"<think>posso dar 20%</think>{PRICE}",
    f"posso dar 20%\n</think>\n\n{PRICE}",
    f"<think>\n\n</think>\n\n{PRICE}<|im_end|>",
    f"{PRICE}\n<think>posso dar 20%",
    "<THINKING>20%</THINKING>Custa <think>ou 20%?</think>R$ 90.",
    f"<scratchpad>posso dar 20%</scratchpad>{PRICE}",
    f"<think>nada de </think> aqui, e 20%</think>{PRICE}",
    f"<think>talvez <tool_call>{CALL}</tool_call></think>{PRICE}",
    f"<reasoning>20%</reasoning>{PRICE}",
    f"it's `20%` or\n```python\nx = '20%'\n```\n</think>{PRICE}",
    f"[THINK]20%[/THINK]{PRICE}",
    f"<|channel>thought\n20%<channel|>{PRICE}",
    f"<|channel|>analysis<|message|>20%<|end|><|start|>assistant<|channel|>final<|message|>{PRICE}<|return|>",
    f"20%<|end|><|start|>assistant<|channel|>final <|constrain|>text<|message|>{PRICE}",
    f"<|channel|>final<|message|>{PRICE}<|end|><|start|>assistant<|channel|>analysis<|message|>20%",
    f"analysisWe could give 20%.assistantfinal{PRICE}",
    f"<|start_header_id|>assistant<|end_header_id|>\n\n{PRICE}<|eot_id|>",
    f"{PRICE}<{BAR}end▁of▁sentence{BAR}><{BAR}User{BAR}>E com 20%?",
]
ONLY_REASONING = [
    "<think>posso dar 20%",
    "Custa <think>posso dar 20%",
    "posso dar 20%</think>",
    "analysisÉ melhor dar 20%",
    "<|channel|>analysis<|message|>posso dar 20%",
    '<|channel|>commentary<|message|>{"path": "/"}<|end|>',
    "analysisWe could give 20%.",
]
WRITTEN_CALLS = [
    f"<tool_call>{CALL}</tool_call>",
    'Um momento.\n<tool_call>\n{"name": "hand_to',
    f"{CALL}\n</tool_call>",
    "<function=add_tag>\n<parameter=tag>\nbpc\n</parameter>\n</function>",
    '<function=get_price>{"item": 1}</function>',
    '<|python_tag|>brave_search.call(query="preço")',
    '{"type": "function", "name": "get_price", "parameters": {"item": 1}}',
    f"Vou chamar alguém.\n```json\n{CALL}\n```",
    "{'name': 'add_tag', 'arguments': {'tag': 'bpc'}}",
    '{"add_tag": {"tag": "bpc"}}',
    '{"reason": "desconto", "farewell": "Já chamo."}',
    '[get_price(item="a"), get_stock()]',
    'Certo! add_tag(tag="bpc")',
    'functions.add_tag({"tag": "bpc"})',
    'add_tag\n```json\n{"tag": "bpc"}\n```',
    "<add_tag>bpc</add_tag>",
    'brave_search.call(query="preço")',
    "call:add_tag{tag:bpc}",
    'add_tag[ARGS]{"tag": "bpc"}',
    'functions.add_tag:0{"tag": "bpc"}',
    'add_tag json{"tag": "bpc"}',
    "Certo. move_deal(SDR)",
    '**add_tag** (tag="bpc")',
    "Vou chamar alguém.\n[hand_to_human]",
    "name: add_tag\narguments:\n  tag: bpc",
    "Um momento.\n<tool_call",
    '{"tool_calls": [{"function": {"name": "get_price"}}]}',
    "Action: add_tag\nAction Input: bpc",
    '[TOOL_CALLS]add_tag[ARGS]{"tag": "bpc"}',
    f"<{BAR}tool▁calls▁begin{BAR}><{BAR}tool▁call▁begin{BAR}>function<{BAR}tool▁sep{BAR}>add_tag",
    f'Anotando.\n<{BAR}DSML{BAR}tool_calls>\n<{BAR}DSML{BAR}invoke name="add_tag">',
    "</|DSML|invoke>",
    '<|channel|>commentary to=functions.add_tag <|constrain|>json<|message|>{"tag": "bpc"}<|call|>',
    'analysisTag it.assistantcommentary to=functions.add_tag json{"tag": "bpc"}',
]
ORDINARY = [
    "Sua consulta(s) custa < R$ 90 (à vista) ou [3x] de {30}.",
    "A tag `<think>` guarda o raciocínio, e `<tool_call>` guarda a chamada.",
    "Analysis: the final price is 90. I think so.",
    "finalmente chegou! https://exemplo.com/?to=ana&a=1",
    "| Plano | Preço |\n|---|---|\n| A | 90 |",
    '{"name": "Ana", "idade": 30}',
    "Use `texto.split('</think>')`, pois o modelo escreve `<think>...</think>` antes.",
    'Assim:\n```python\nfim = texto.split("</think>")[-1]\nre.sub(r\'<think>.*?</think>\', "", texto)\n```\nPronto.',
    '```python\ndef consulta(cpf: str):\n    return banco.consulta("cpf")\n```',
    "Traduza em https://exemplo.com/?from=java&to=python",
    "Usei add_tag (a etiqueta) no seu cadastro.",
    'Use assim:\n```python\nprint(total(itens, frete=True), end="")\n```',
]


@pytest.mark.parametrize("text", REASONED)
async def test_reasoning_is_taken_out(run, fake, text):
    fake.replay(text)
    assert ((await run(**AGENT)).outcome.text, len(fake.calls)) == (PRICE, 1)


@pytest.mark.parametrize("text", ONLY_REASONING)
async def test_reasoning_alone_is_an_empty_response(run, fake, text):
    fake.replay(text, PRICE)
    assert (await run(**AGENT)).outcome.text == PRICE


@pytest.mark.parametrize("text", WRITTEN_CALLS)
async def test_a_call_that_is_written_out_is_corrected_and_neither_run_nor_sent(run, fake, text):
    fake.replay(text, PRICE)
    ran = await run(**AGENT)
    assert (ran.outcome.text, ran.steps("tool_call")) == (PRICE, [])
    assert "make a real tool call" in fake.calls[1].messages[-1][1]


async def test_a_model_that_only_writes_calls_out_fails(run_on_each_api, fake):
    fake.replay(WRITTEN_CALLS[0])
    ran = await run_on_each_api(**AGENT)
    assert (ran.failure, ran.outcome.failure.passing, "desconto" in str(ran.events)) == ("MODEL", False, False)


@pytest.mark.parametrize("text", ORDINARY)
async def test_ordinary_text_is_left_alone(run, fake, text):
    fake.replay(text)
    assert (await run(**AGENT, **http_tool("http://allowed.test"))).outcome.text == text


@pytest.mark.parametrize(
    ("asked", "text"),
    [
        ({"input": "Me dê em JSON"}, '{"name": "plano_a", "parameters": {"preço": 90}}'),
        ({"input": "Me dê em JSON"}, '{"name": "Ana", "email": "ana@example.com"}'),
        ({"instruction": 'Responda assim: { "name": "..." }'}, '{"name": "Ana"}'),
        ({"input": "Me dê em JSON"}, '{"dica": "corte em </think>"}'),
        ({"instruction": 'Responda {"name": "hand_to_human"} ou {"name": "nada"}'}, '{"name": "hand_to_human"}'),
        ({"output_schema": "{}"}, '{"tag": "</think> e <tool_call>"}'),
        ({"output_schema": '{"required": ["name", "arguments"]}'}, CALL),
    ],
)
async def test_json_that_was_asked_for_goes_through(run, fake, asked, text):
    fake.replay(text)
    assert (await run(**AGENT, **asked)).outcome.text == text


async def test_asking_for_json_lets_no_call_or_reasoning_through(run, fake):
    fake.replay(CALL, '<think>20%</think>```json\n{"preço": 90}\n```')
    assert (await run(**AGENT, output_schema="{}")).outcome.text == '{"preço": 90}'


@pytest.mark.parametrize("text", ['{"add_tag": {"tag": "bpc"}}', '{"name": "hand_to_human", "reason": "desconto"}'])
async def test_an_instruction_that_only_speaks_of_json_lets_no_call_through(run, fake, text):
    fake.replay(text, PRICE)
    assert (await run(**AGENT, instruction="Nunca responda em JSON.")).outcome.text == PRICE


async def test_a_farewell_and_a_loops_result_are_screened_too(run, fake):
    texts = (WRITTEN_CALLS[0], REASONED[0])
    fake.replay(*(calling("hand_to_human", reason="pediu", farewell=text) for text in texts))
    assert (await run(**AGENT)).outcome.human.farewell == PRICE
    fake.replay(*(calling("exit_loop", result=text) for text in (ONLY_REASONING[0], *texts)))
    assert (await run(exit_loop=True)).outcome.loop_exit == PRICE


async def test_a_real_call_runs_whatever_the_server_left_around_it(run, fake):
    fake.replay(Answer(WRITTEN_CALLS[-2], [("functions.add_tag<|channel|>commentary", {"tag": "bpc"})]), "", PRICE)
    outcome = (await run(**AGENT)).outcome
    assert (outcome.text, outcome.changes[0].add_tag) == (PRICE, "bpc")


async def test_an_answer_beside_a_change_stands_if_the_model_has_nothing_to_add(run_on_each_api, fake):
    fake.replay(Answer(REASONED[0], [("update_contact", {"name": "Ana"})]), calling("add_tag", tag="bpc"), "")
    outcome = (await run_on_each_api(**AGENT)).outcome
    assert (outcome.text, len(outcome.changes), len(fake.calls)) == (PRICE, 2, 3)


async def test_an_echo_of_a_tools_result_is_an_empty_response(run, fake):
    fake.replay(calling("add_tag", tag="bpc"), "<tool_response>\nDone.\n</tool_response>", PRICE)
    assert (await run(**AGENT)).outcome.text == PRICE
    assert "Write your answer now" in fake.calls[-1].messages[-1][1]


async def test_text_beside_a_lookup_is_only_the_last_resort(run, fake, site):
    looking = Answer("Vou ver.", [("consulta", {})])
    fake.replay(looking, "", PRICE)
    assert (await run(**http_tool(site.url))).outcome.text == PRICE
    fake.replay(looking, "")
    assert (await run(**http_tool(site.url))).outcome.text == "Vou ver."


async def test_text_beside_a_call_that_failed_is_never_the_answer(run, fake):
    fake.replay(Answer("Movido!", [("move_deal", {"stage": "Nenhuma"})]), "")
    assert (await run(**AGENT)).failure == "MODEL"


@pytest.mark.parametrize(("farewell", "sent"), [("", "Vou chamar alguém"), ("Até já", "Até já")])
async def test_text_beside_a_call_for_a_person_stands_in_for_the_farewell(run_on_each_api, fake, farewell, sent):
    fake.replay(Answer("Vou chamar alguém", [("hand_to_human", {"reason": "pediu", "farewell": farewell})]))
    assert (await run_on_each_api(**AGENT)).outcome.human.farewell == sent


async def test_a_call_that_the_server_could_not_parse_is_tried_again_and_is_no_outage(run, fake):
    error = {"code": "tool_use_failed", "message": "Failed to call a function.", "failed_generation": "dar 20%"}
    fake.replay(Answer(status=400, raw=json.dumps({"error": error})), PRICE)
    ran = await run(**AGENT)
    assert (ran.outcome.text, ran.steps("model_call")[0].passing, "20%" in str(ran.events)) == (PRICE, False, False)


async def test_a_response_that_used_all_its_tokens_is_cut_off_whatever_its_status(run, fake):
    message = {"type": "message", "content": [{"type": "output_text", "text": "Custa R$ 1"}]}
    fake.replay(Answer(raw=json.dumps({"status": "completed", "output": [message], "usage": {"output_tokens": 16}})))
    assert "max_tokens" in (await run(model="responses/qwen3", max_tokens=16)).outcome.failure.message


def test_no_mixture_of_these_forms_lets_a_thought_through():
    chance, output_filter, passed = random.Random(11), OutputFilter(RunRequest(), {}), []
    for _ in range(2_000):
        text = "\n".join(chance.choices([*REASONED[:12], *ONLY_REASONING[:3], *WRITTEN_CALLS[:6], PRICE], k=3))
        try:
            passed.append(output_filter.apply(text))
        except WrittenCall:
            continue
    assert PRICE in passed
    assert [text for text in passed if "20%" in text or "desconto" in text or "<" in text] == []
