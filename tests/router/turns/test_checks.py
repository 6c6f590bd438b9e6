"""A reply that fails its checks is mended once, and then held. A tool that fails moves nothing."""

from collections import Counter

import pytest
from prometheus_client import REGISTRY

from repasse.runtime.errors import InvalidArgument
from repasse.team.agents import FAREWELL, HOLDING_REPLY
from repasse.v1 import router_pb2 as pb
from repasse.v1.config_pb2 import PublishSandboxRequest
from repasse.v1.turn_pb2 import FAILURE_REASON_CHECK
from tests.router.office import (
    BROKEN,
    PHONE,
    Office,
    agent,
    calling,
    prompt,
    remarks,
    said,
    seconds,
    status,
    transfer,
    triage,
    using,
    workflow,
)
from tests.router.shop import with_offices
from tests.support.fake_model import Answer
from tests.support.ports import free_port
from tests.support.waiting import eventually

PRICE = "A limpeza custa R$ 220."
WRONG = "Custa R$ 250."
LATER = {"at": "2099-01-01 10:00", "instruction": "Lembre."}


@pytest.fixture(scope="module")
async def served(services, tmp_path_factory):
    async with with_offices(services, data_dir=tmp_path_factory.mktemp("data")) as shop:
        yield shop


@pytest.fixture
def shop(served, model):
    return served.reset()


def sofia(**fields):
    return agent("Sofia", **{"instruction": PRICE, "funnel": "Comercial", **fields})


def texts(turn):
    return [text for _, text in said(turn)]


def faulty_replies():
    return Counter(
        {one: REGISTRY.get_sample_value("repasse_faulty_replies_total", {"outcome": one}) for one in ("mended", "held")}
    )


async def test_a_reply_that_passes_costs_one_call(open_team, model):
    model.play(Sofia="São 220 reais.")
    turn = await (await open_team(sofia())).send()
    assert (texts(turn), turn.usage.model_calls) == (["São 220 reais."], 1)


@pytest.mark.parametrize(
    "first",
    [WRONG, calling("offer_choices", text="Qual?", choices=["R$ 250", "Outro"])],
    ids=["text", "choices"],
)
async def test_the_same_agent_is_told_the_fault_and_mends_it(open_team_on_each_api, model, first):
    model.play(Sofia=[first, PRICE])
    before = faulty_replies()
    turn = await (await open_team_on_each_api(sofia(may_offer_choices=True))).send()
    assert (status(turn), texts(turn)) == ("completed", [PRICE])
    assert remarks(turn, "check") == ["The amount “R$ 250” has no source."]
    assert "“R$ 250” has no source" in prompt(model.calls[1])
    assert faulty_replies() - before == {"mended": 1}


async def test_a_held_reply_waits_for_staff_while_the_ai_goes_on(open_office, model):
    office = await open_office(sofia())
    model.play(Sofia=[calling("move_deal", stage="SDR"), WRONG])
    before = faulty_replies()
    turn = await office.send()
    assert (status(turn), turn.error.reason, texts(turn)) == ("failed", FAILURE_REASON_CHECK, [HOLDING_REPLY])
    assert (turn.held_reply.draft.text, await office.stage()) == (WRONG, "Triagem")
    # The draft has not become a source.
    assert status(await office.send()) == "failed"
    model.play(Sofia=PRICE)
    assert status(await office.send()) == "completed"
    waiting = await office.conversation()
    assert (waiting.waiting_reason, waiting.held_reply.draft.text) == (pb.WAITING_REASON_HELD, WRONG)
    assert faulty_replies() - before == {"held": 2}
    assert "reply.held" in [event.type for event in (await office.ListEvents(page_size=100)).events]

    await office.RecordMessage(conversation_id=waiting.id, text=WRONG, deliver=True)
    after = await office.conversation()
    assert not (after.paused or after.waiting_reason or after.HasField("held_reply"))
    model.play(Sofia=WRONG)
    assert status(await office.send()) == "completed"


@pytest.mark.parametrize("second", [WRONG, BROKEN])
async def test_no_other_agent_or_attempt_steps_in(open_team, model, second):
    closer = agent("Aurora", act_when={"keywords": ["preço"]}, retry={"attempts": 3})
    office = await open_team(triage(agent("Sofia"), closer, checks={"holding_reply": "Um momento."}))
    model.play(Triagem=transfer("Aurora"), Aurora=[WRONG, second])
    assert texts(await office.send()) == ["Um momento."]
    assert model.callers == ["Triagem", "Aurora", "Aurora"]


async def test_a_hand_over_stands_and_always_says_something(open_team, model):
    office = await open_team(sofia(hand_to_human=True, checks={"never_say": ["vai te ligar"]}))
    promise = calling("hand_to_human", reason="pediu", farewell="O doutor VAI TE LIGAR")
    for address, answers, heard in (
        ("a", [promise], HOLDING_REPLY),
        ("b", [promise, "Já chamei."], "Já chamei."),
        ("c", [calling("hand_to_human", reason="pediu")], FAREWELL),
    ):
        model.play(Sofia=answers)
        turn = await office.send(address=address)
        assert (texts(turn), turn.handed_to_human, (await office.conversation(address)).paused) == ([heard], True, True)


async def test_a_result_is_no_source_and_only_the_last_word_is_checked(open_team, model):
    office = await open_team(workflow("sequential", "Time", agent("Ana", instruction=PRICE), agent("Bia")))
    model.play(Ana=WRONG, Bia=WRONG)
    assert status(await office.send()) == "failed"
    assert model.callers == ["Ana", "Bia", "Bia"]
    model.play(Ana=WRONG, Bia=PRICE)
    assert texts(await office.send()) == [PRICE]


async def test_what_is_checked_is_what_would_be_sent(open_team, model):
    steps = workflow("sequential", "Passos", agent("Ana"), agent("Bia"))
    office = await open_team(workflow("loop", "Time", steps, max_iterations=2, allow_exit=True))
    for result in ("<result></result>", "R$ <time_mark></time_mark>250"):
        model.play(Ana=WRONG, Bia=calling("exit_loop", result=result))
        assert texts(await office.send()) == [HOLDING_REPLY]


async def test_a_one_off_job_is_not_checked(open_team, model):
    model.play(Sofia=WRONG)
    assert texts(await (await open_team(sofia())).job()) == [WRONG]


async def test_a_held_follow_up_sends_nothing(open_team, model):
    office = await open_team(sofia(follow_ups=[{"stages": ["Triagem"], "after": seconds(1), "instruction": "Retome."}]))
    model.play(Sofia=["Olá", WRONG])
    await office.send()

    async def is_held():
        return (await office.conversation()).waiting_reason == pb.WAITING_REASON_HELD

    await eventually(is_held)
    assert await office.history() == ["oi", "Olá"]


async def test_a_model_judges_the_rules(open_team, model):
    office = await open_team(sofia(checks={"rules": ["Não prometa prazo."]}))
    replies = ["Sai amanhã.", "Vou ver."]
    model.answer = lambda call: (
        replies.pop(0) if "[Sofia]" in call.system else f'{{"broken": [{"1" * ("amanhã" in prompt(call))}]}}'
    )
    turn = await office.send()
    assert (texts(turn), turn.usage.model_calls) == (["Vou ver."], 4)
    assert remarks(turn, "check") == ["It breaks the rule “Não prometa prazo.”"]


@pytest.mark.parametrize(("may", "heard"), [(True, []), (False, ["Olá"])])
async def test_a_mark_of_silence_is_silence_or_is_corrected(open_team, model, may, heard):
    model.play(Sofia=["[[SKIP]]", "Olá"])
    assert texts(await (await open_team(sofia(may_stay_silent=may))).send()) == heard


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("Olá!\n\nOlá!", "Olá!"),
        ("```markdown\n## Preços\n```", "*Preços*"),
        ("**https://loja.example/p/77**", "https://loja.example/p/77"),
    ],
)
async def test_a_models_slips_of_form_are_put_right(open_team, model, written, sent):
    model.play(Sofia=written)
    turn = await (await open_team(sofia(instruction="https://loja.example/p/77"))).send()
    assert turn.replies[0].channel_text == sent


async def test_refused_choices_leave_no_words_in_the_trail(open_team, model):
    model.play(Sofia=[calling("offer_choices", text="segredo", choices=["segredo " * 9, "b"]), "Olá"])
    turn = await (await open_team(sofia(may_offer_choices=True))).send()
    assert [step.tool_call.failed for step in turn.trail].count(True) == 1
    assert "segredo" not in str(turn.trail)


async def test_a_tools_whole_answer_is_a_source_in_later_turns(shop, model):
    office = await shop.open(sofia(tools=["buscar"]), tools=[shop.tool("buscar", "GET")])
    shop.answers["buscar"] = 200, "palavra " * 1_000 + '"preco": 250.0'
    model.play(Sofia=using("buscar", "Achei."))
    await office.send()
    model.play(Sofia=WRONG)
    assert texts(await office.send()) == [WRONG]


async def test_a_failed_booking_moves_nothing_and_reminds_of_nothing(shop, model):
    tools = [shop.tool("marcar"), shop.tool("cobrar")]
    office = await shop.open(sofia(tools=["marcar", "cobrar"], may_schedule=True), tools=tools)
    shop.answers["marcar"] = 409, "ocupado"
    calls = [("move_deal", {"stage": "SDR"}), ("schedule_follow_up", LATER), ("marcar", {}), ("cobrar", {})]
    model.play(Sofia=[Answer(calls=calls), "Está ocupado."])
    await office.send()
    assert (await office.stage(), shop.called) == ("Triagem", ["marcar"])
    assert not (await office.conversation()).scheduled_follow_ups
    assert str(model.calls[1].tool_results).count("because marcar was not done") == 3


async def test_a_held_turn_that_wrote_keeps_its_changes_and_writes_no_more(shop, model):
    office = await shop.open(sofia(tools=["marcar", "cobrar"]), tools=[shop.tool("marcar"), shop.tool("cobrar")])
    calls = [("marcar", {}), ("cobrar", {}), ("move_deal", {"stage": "SDR"})]
    model.play(Sofia=[Answer(calls=calls), WRONG, calling("marcar"), WRONG])
    assert status(await office.send()) == "failed"
    assert (await office.stage(), shop.called) == ("SDR", ["marcar", "cobrar"])


async def test_a_model_that_loops_posts_once_and_is_made_to_answer(shop, model):
    office = await shop.open(sofia(tools=["marcar", "cobrar"]), tools=[shop.tool("marcar"), shop.tool("cobrar")])
    model.play(Sofia=lambda call: Answer(calls=[("marcar", {}), ("cobrar", {})]) if call.tools else "Pronto.")
    assert (texts(await office.send()), shop.called) == (["Pronto."], ["marcar", "cobrar"])


async def test_a_post_is_made_again_after_another_and_not_after_a_retry(shop, model):
    team = sofia(tools=["ver", "marcar"], retry={"attempts": 2, "initial_delay": seconds(0)})
    office = await shop.open(team, tools=[shop.tool("ver"), shop.tool("marcar")])
    model.play(Sofia=[calling("ver"), calling("marcar"), calling("ver"), BROKEN, calling("ver"), "Pronto."])
    assert (texts(await office.send()), shop.called) == (["Pronto."], ["ver", "marcar", "ver"])


async def test_the_sandbox_calls_what_writes_only_if_asked_and_marks_each_call(shop, model):
    team = sofia(tools=["ver", "marcar"], checks={"claims": [{"says": ["marquei"], "needs": "marcar"}]})
    office = await shop.open(team, tools=[shop.tool("ver", writes=False), shop.tool("marcar")])
    model.play(
        Sofia=lambda call: "Marquei." if call.tool_results else Answer(calls=[("ver", {}), ("marcar", {"n": 9})])
    )
    for really, called in ((False, ["ver"]), (True, ["ver", "marcar"])):
        request = PublishSandboxRequest(workspace=office.workspace, version=1, call_writing_tools=really)
        twin = Office(office.stack, (await office.stack.config.PublishSandbox(request)).sandbox, "")
        shop.reset()
        turn = await twin.send()
        assert (texts(turn), shop.called) == (["Marquei."], called)
        assert remarks(turn, "not_called") == ([] if really else [f'POST {shop.url}/marcar {{"n":9}}'])
        assert {headers["Repasse-Sandbox"] for _, _, headers in shop.requests} == {"true"}
    await office.send()
    assert "Repasse-Sandbox" not in shop.requests[-1][2]


async def test_each_conversation_in_the_sandbox_has_its_own_say_on_what_writes(shop, model):
    nudge = {"stages": ["Triagem"], "after": {"seconds": 3_600}, "instruction": "Marque."}
    team = sofia(tools=["marcar"], funnel="Comercial", follow_ups=[nudge])
    office = await shop.open(team, tools=[shop.tool("marcar")])
    model.play(Sofia=lambda call: "Pronto." if call.tool_results else calling("marcar"))
    request = PublishSandboxRequest(workspace=office.workspace, keep_follow_ups=True, call_writing_tools=True)
    twin = Office(office.stack, (await office.stack.config.PublishSandbox(request)).sandbox, "")
    for asked, called in ((False, []), (None, ["marcar"] * 2)):
        turn = await twin.send(call_writing_tools=asked)
        skip = {"conversation_id": turn.conversation_id, "duration": {"seconds": 4_000}}
        assert (len((await twin.SkipTime(**skip, call_writing_tools=asked)).turns), shop.called) == (1, called)
    with pytest.raises(InvalidArgument, match="call_writing_tools"):
        await office.send(call_writing_tools=False)


async def test_the_model_and_the_workspace_are_told_of_a_server_that_is_away(shop, model):
    server = {"name": "agenda", "url": f"http://127.0.0.1:{free_port()}/mcp"}
    office = await shop.open(sofia(mcp_servers=[{"name": "agenda", "allow": ["book"]}]), mcp_servers=[server])
    await office.send()
    assert "unavailable now: agenda__book" in model.calls[0].system
    (event,) = (event for event in (await office.ListEvents(page_size=100)).events if event.type == "tool.unavailable")
    assert "MCP server agenda" in event.data["detail"]


async def test_a_file_field_takes_only_a_file_that_this_contact_sent(open_team, model):
    office = await open_team(sofia(), contact_fields=[{"key": "rg", "type": "FIELD_TYPE_FILE"}])
    sent = await office.UploadMedia(content=b"RG 123", mime_type="text/plain", file_name="rg.txt")
    model.play(Sofia=using("update_contact", "ok", fields={"rg": sent.media_id}))
    await office.send(attachments=[{"kind": "document", "media_id": sent.media_id}])
    assert sent.media_id in model.calls[0].situation
    await office.send(address="another")
    assert [dict((await office.contact(who)).fields) for who in (PHONE, "another")] == [{"rg": sent.media_id}, {}]


async def test_a_tool_takes_a_field_that_an_earlier_step_has_saved(shop, model):
    steps = agent("Ana"), agent("Sofia", tools=["ver"])
    tool = shop.tool("ver", body='{"cpf": "{{contact.fields.cpf}}"}')
    office = await shop.open(workflow("sequential", "Fluxo", *steps), tools=[tool])
    model.play(Ana=[calling("update_contact", fields={"cpf": "123"}), "ok"], Sofia=[calling("ver"), "ok"])
    await office.send()
    assert [body for _, body, _ in shop.requests] == ['{"cpf":"123"}']
