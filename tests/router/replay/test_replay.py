"""`ReplayTurn`, `ExplainTurn` and `SearchKnowledge`."""

import asyncio
import json
import re
from collections import Counter
from contextlib import suppress
from datetime import timedelta

import pytest

from repasse.client import ResourceExhausted
from repasse.router.replay.rules import summary_of
from repasse.v1 import config_pb2
from repasse.v1.replay_pb2 import ReplayStatus
from repasse.v1.turn_pb2 import Turn
from tests.executor import mcp_servers
from tests.router import shop as shops
from tests.router.office import (
    BROKEN,
    PHONE,
    Hold,
    Offices,
    agent,
    calling,
    remarks,
    sales,
    seconds,
    status,
    triage,
    using,
    workflow,
)
from tests.router.sale import CONTACT, days, open_twin
from tests.support.fake_model import Answer
from tests.support.media import attached, picture, voice_note
from tests.support.refusals import refused
from tests.support.storage import sql
from tests.support.waiting import eventually

PRICES = {"any": {"models": ["chat/any"], "input_price": 1_000, "output_price": 1_000}}
TABLES = ["conversations", "messages", "turns", "deliveries", "flags", "events", "examples"]


@pytest.fixture(scope="module")
async def stack(services, new_storage):
    async with services(**new_storage(), allowed_tool_hosts="127.0.0.1", profiles=PRICES) as stack:
        yield stack


@pytest.fixture
async def shop():
    async with shops.serving() as shop:
        yield shop


def manual(text):
    return {"knowledge": [{"name": "manual", "documents": [{"path": "m.md", "content": text.encode()}]}]}


def ending(replay):
    return ReplayStatus.Name(replay.status).removeprefix("REPLAY_STATUS_").lower()


def as_sent(calls):
    """But for the ids that the model gave its own calls."""
    return [re.sub(r"call_\w+", "", json.dumps(call.body)) for call in calls]


async def stored(office):
    """Every row that a turn can write. The search index's own mark is background work."""
    await office.SearchMessages()
    await office.ListEvents()
    rows = [sorted(await sql(office.stack, "router", f"SELECT * FROM router_{table}"), key=repr) for table in TABLES]
    contacts = [(await office.ListContacts(page_size=500)).contacts, (await office.ListDealMoves(page_size=500)).moves]
    draft = await office.stack.config.GetDraft(config_pb2.GetDraftRequest(workspace=office.workspace))
    return rows, contacts, draft


@pytest.mark.one_database
async def test_500_turns_of_an_unchanged_team_show_no_difference_and_leave_no_trace(stack, shop):
    def does(word, *calls):
        listed = [{"tool": tool, "arguments": json.dumps(arguments)} for tool, arguments in calls]
        return {"contains": [word], "calls": listed, "say": f"Sobre {word}."}

    rules = [
        {"agent": "Triagem", "contains": ["troca"], "transfer_to": "Bia"},
        {"agent": "Triagem", "transfer_to": "Sofia"},
        does("estoque", ("estoque", {"n": 1}), ("quebrada", {}), ("add_tag", {"tag": "olhou"})),
        does(
            "reserva", ("reservar", {"n": 2}), ("schedule_follow_up", {"at": "{{days.3}} 10:00", "instruction": "Vem"})
        ),
        does("fechar", ("cancel_follow_up", {"key": "x"}), ("move_deal", {"stage": "Closer"})),
        does("sumir", ("opt_out", {})),
        {"contains": ["desconto"], "say": "Faço por R$ 987."},
        {"stages": ["SDR*"], "say": "Ainda por aí?"},
        {"say": "Olá!"},
    ]
    tools = {"tools": ["estoque", "quebrada", "reservar"], "may_schedule": True}
    root = triage(
        *(agent("Sofia", **tools), agent("Bia"), agent("Aurora", act_when={"stages": ["Closer"]})),
        funnel="Comercial",
        debounce=seconds(0.2),
        follow_ups=[{"stages": ["Triagem"], "after": seconds(1), "instruction": "Retome.", "move_to": "SDR"}],
    )
    shop.answers["quebrada"] = 503, "fora do ar"
    file = {"scripts": [{"name": "s", "rules": rules}], "tools": [*map(shop.tool, tools["tools"])]}
    office = await Offices(stack, "scripted/s")(root, **file)

    # One pair at a time, so that the test's own load does not pull the bursts apart.
    bursts = {}
    for address in (f"contact-{number}" for number in range(50)):
        await office.enqueue("oi", address)
        bursts[address] = await office.enqueue("uma troca", address)

    async def converse(address):
        await office.outcome(bursts[address])
        await office.send("tem estoque?", address)

        async def was_followed_up():
            return await office.stage(address) == "SDR"

        await eventually(was_followed_up)
        for text in ("e o estoque?", "desconto", "reserva", "outra troca", "fechar", "obrigado", "sumir"):
            await office.send(text, address)

    await asyncio.gather(*map(converse, bursts))
    first = await office.ListTurns(page_size=499)
    turns = [*first.turns, *(await office.ListTurns(page_token=first.next_page_token)).turns]
    assert len({turn.id for turn in turns}) == len(turns) >= 500
    before, called = await stored(office), len(shop.requests)

    replays = await asyncio.gather(*(office.ReplayTurn(turn_id=turn.id) for turn in turns))
    assert Counter((ending(one), one.approximate) for one in replays) == {("same", False): len(turns)}
    assert (await stored(office), len(shop.requests)) == (before, called)
    assert {one.after.agent for one in replays} == {"Triagem/Sofia", "Triagem/Bia", "Triagem/Aurora"}
    assert {"oi\numa troca", ""} <= {one.question for one in replays}
    assert sum('reservar({"n": 2})' in one.after.tools for one in replays) == 50
    assert sum("The reply was held." in one.after.checks for one in replays) == 50


async def test_the_model_is_sent_what_it_was_whatever_has_happened_since(open_office, model, shop):
    nudge = {"stages": ["Proposta"], "after": seconds(7_200), "instruction": "Retome."}
    root = {"tools": ["estoque"], "follow_ups": [nudge], "history_messages": 4, "read_staff_notes": True}
    twin = await open_twin(open_office, file={"tools": [shop.tool("estoque", "GET")]}, variables={"v": "a"}, **root)
    shop.answers["estoque"] = 200, "peças " * 1_000
    model.play(Sofia=using("estoque", "ok", n=1))
    await twin.send(attachments=[await attached(twin, picture(), "image")])
    await twin.wait(days(3))
    await twin.AddNote(address=PHONE, text="Pediu pressa")
    await twin.move("Proposta")
    await twin.send("e aí?", variables={"v": "b"})
    assert await twin.wait(timedelta(hours=3)) == ["ok"]
    await twin.remind(3.25, instruction="Lembre da visita.")
    await twin.RecordMessage(contact=CONTACT, text="Aqui é o Rui.")
    await twin.send("oi, Rui")
    assert await twin.wait(timedelta(hours=4)) == ["ok"]
    sent, turns = as_sent(model.calls), (await twin.ListTurns()).turns[::-1]

    await twin.UpdateContact(address=PHONE, contact={"name": "Outro"})
    await twin.move("Perdido")
    await twin.wait(days(40))
    await twin.send("voltei", variables={"v": "c"})
    model.calls.clear()
    for turn in turns:
        assert ending(await twin.ReplayTurn(turn_id=turn.id)) == "same"
    assert (len(turns), as_sent(model.calls)) == (5, sent)


async def test_a_summary_is_the_one_of_its_time(open_office, model):
    office = await open_office(agent("Ana", memory={}, history_messages=2))
    model.answer = lambda call: "ok" if call.situation else f"resumo {len(model.calls)}"

    async def reads_a_summary(other_than):
        turn = await office.send()
        call = next(call for call in reversed(model.calls) if call.situation)
        return "resumo" in call.summary and call.summary != other_than and (turn, call)

    turn, call = await eventually(lambda: reads_a_summary(""))
    await eventually(lambda: reads_a_summary(call.summary))
    model.calls.clear()
    await office.ReplayTurn(turn_id=turn.id)
    assert [one.body for one in model.calls if one.situation] == [call.body]


async def test_a_call_with_no_recording_diverges_and_no_fallback_hides_it(open_office, model, shop):
    sofia = agent("Sofia", tools=["reservar"], on_error="ON_ERROR_FALLBACK", fallback_agent="Bia")
    office = await open_office(triage(sofia, agent("Bia")), tools=[shop.tool("reservar")])
    model.play(Triagem=calling("transfer_to_agent", agent_name="Sofia"), Sofia=using("reservar", "ok"))
    turn = await office.send()
    model.play(Triagem=calling("transfer_to_agent", agent_name="Sofia"), Sofia=using("reservar", "ok", n=3))
    replay = await office.ReplayTurn(turn_id=turn.id)
    assert (ending(replay), replay.reason) == ("diverged", 'the turn recorded no call reservar({"n": 3})')
    assert (shop.called, model.calls_of("Bia"), replay.usage.model_calls) == (["reservar"], [], 2)


@pytest.mark.one_database
async def test_an_mcp_server_is_asked_only_for_its_list(open_office, model):
    async with mcp_servers.over_http(mcp_servers.office()) as served:
        servers = [{"name": "erp", "url": f"http://127.0.0.1:{served.port}/mcp"}]
        office = await open_office(agent("Ana", mcp_servers=[{"name": "erp"}]), mcp_servers=servers)
        model.play(Ana=lambda call: str(call.tool_results) if call.tool_results else calling("erp__search", query="a"))
        replay = await office.ReplayTurn(turn_id=(await office.send()).id)
    assert (ending(replay), "found a" in replay.after.text, served.count("tools/call")) == ("same", True, 1)


async def test_the_draft_shows_who_answers_the_tools_the_stage_the_checks_and_the_text(open_office, model):
    office = await open_office(agent("Ana", funnel="Comercial"))
    turn, config = await office.send(), office.stack.config
    file = office.file(triage(agent("Bia"), funnel="Comercial", id="nova", renamed_from="team"))
    draft = (await config.GetDraft(config_pb2.GetDraftRequest(workspace=office.workspace))).draft
    await config.UpdateDraft(config_pb2.UpdateDraftRequest(workspace=office.workspace, file=file, etag=draft.etag))
    model.play(Bia=[calling("move_deal", stage="SDR"), "Sai por R$ 7.", "Vou ver."])
    replay = await office.ReplayTurn(turn_id=turn.id)
    assert (ending(replay), replay.differences) == ("changed", ["agent", "tools", "stage", "checks", "text"])
    assert (replay.before.stage, replay.after.stage, replay.after.text) == ("Triagem", "SDR", "Vou ver.")
    assert await office.stage() == "Triagem"
    with refused("INVALID_FILE", "agents[0].tools[0]"):
        await office.ReplayTurn(turn_id=turn.id, file=office.file(agent("Ana", tools=["nenhuma"])))


async def test_a_replay_follows_a_renamed_field_and_leaves_out_a_deleted_note(open_office, model):
    office = await open_office(agent("Ana", funnel="Comercial"), contact_fields=[{"key": "plano"}])
    model.play(Ana=[calling("add_note", text="Senha: abacaxi"), "Anotei.", "Oi", "Oi"])
    await office.send()
    await office.UpdateContact(address=PHONE, contact={"fields": {"plano": "ouro"}})
    turn, config = await office.send(), office.stack.config
    assert "abacaxi" in str(model.calls[-1].body)
    await office.DeleteNote(note_id=(await office.ListNotes(address=PHONE)).notes[0].id)
    draft = (await config.GetDraft(config_pb2.GetDraftRequest(workspace=office.workspace))).draft
    draft.file.contact_fields[0].key = "pacote"
    edit = {"file": draft.file, "etag": draft.etag, "row_ids": draft.row_ids}
    await config.UpdateDraft(config_pb2.UpdateDraftRequest(workspace=office.workspace, **edit))
    replay = await office.ReplayTurn(turn_id=turn.id)
    assert ("ouro" in (told := str(model.calls[-1].body)), "abacaxi" in told) == (True, False)
    assert "note" in replay.caveats[0]


async def test_a_turn_says_why_it_is_approximate_or_cannot_be_replayed(open_office, model, shop):
    office = await open_office(agent("Ana", funnel="Comercial", tools=["ver"]), tools=[shop.tool("ver")])
    model.play(Ana=lambda call: call.situation.count("SDR") * "SDR" + "ok" if call.tool_results else calling("ver"))
    first = await office.send()
    await office.move("SDR")
    second, third = await office.send(), await office.send()
    await office.move("Closer")
    await sql(office.stack, "router", f"UPDATE router_turns SET recording = NULL WHERE id = '{second.id}'")
    old = await office.ReplayTurn(turn_id=second.id)
    assert (ending(old), old.approximate, old.after.text, old.after.stage) == ("same", True, "SDRok", "SDR")
    assert not (await office.ReplayTurn(turn_id=third.id)).approximate
    await sql(office.stack, "router", f"UPDATE router_messages SET withdrawn = true WHERE id = '{first.replies[0].id}'")
    assert "withdrawn" in (await office.ReplayTurn(turn_id=third.id)).caveats[0]

    await sql(office.stack, "router", f"UPDATE router_turns SET trail = NULL WHERE id = '{first.id}'")
    await office.PauseConversation(conversation_id=first.conversation_id)
    other_root = office.file(agent("Ana", id="outra"))
    for asked, why in (
        ({"turn_id": first.id}, "no trail"),
        ({"turn_id": (await office.send()).id}, "paused"),
        ({"turn_id": third.id, "file": other_root}, "no root agent"),
    ):
        replay = await office.ReplayTurn(**asked)
        assert (ending(replay), why in replay.reason) == ("not_replayable", True)


async def test_it_says_its_cost_first_and_counts_against_the_cap(open_office, model):
    office = await open_office(agent("Ana"))
    turn = await office.job()
    planned = await office.ReplayTurn(turn_id=turn.id, dry_run=True)
    assert (ending(planned), len(model.calls)) == ("ready", 1)
    unpriced = await office.ReplayTurn(turn_id=turn.id, dry_run=True, file=office.file(agent("Ana", model="chat/x")))
    assert (unpriced.unpriced_models, unpriced.usage.cost_micros) == (["chat/x"], 0)
    cost = (await office.ReplayTurn(turn_id=turn.id)).usage.cost_micros
    assert 0 < cost <= planned.usage.cost_micros
    usage = await office.GetUsage()
    assert [(row.sandbox, row.cost_micros) for row in usage.rows] == [(False, cost), (True, cost)]
    limits = {"monthly_cost_micros": usage.month_cost_micros}
    await office.stack.config.SetWorkspaceLimits(
        config_pb2.SetWorkspaceLimitsRequest(workspace=office.workspace, limits=limits)
    )
    await office.GetUsage()
    with refused("CAP_REACHED"):
        await office.ReplayTurn(turn_id=turn.id)


async def test_replays_take_no_slot_of_live_turns_and_wait_for_them(services, tmp_path, model):
    async with services(data_dir=tmp_path, max_turns_in_flight=1) as stack:
        office = await Offices(stack)(agent("Ana"))
        past, hold = await office.send("antiga"), Hold()
        model.play(Ana=lambda call: "ok" if call.messages[-1][1] == "nova" else hold(call))
        replays = [asyncio.ensure_future(office.ReplayTurn(turn_id=past.id)) for _ in range(3)]
        for _ in replays:
            await hold.reached()
        assert status(await office.send("nova")) == "completed"
        hold.release()
        await asyncio.gather(*replays)

        model.play(Ana=(hold := Hold()))
        live = office.start()
        await hold.reached()
        with pytest.raises(ResourceExhausted) as refusal:
            await office.ReplayTurn(turn_id=past.id)
        assert (refusal.value.reason, refusal.value.retry_after) == ("LIVE_TURNS_WAITING", 1)
        hold.release()
        await live


@pytest.mark.one_database
async def test_a_replays_faults_mark_no_model_as_down_for_live_turns(open_office, model):
    office = await open_office(agent("Ana", model="chat/first", fallback_models=["chat/second"]))
    turn = await office.send()
    model.answer = lambda call: Answer(status=429) if call.model == "first" else "ok"
    for _ in range(2):
        await office.ReplayTurn(turn_id=turn.id)
    model.play()
    assert (remarks(await office.send(), "model_down"), model.calls[-1].model) == ([], "first")


async def test_a_turn_is_explained_with_its_own_prompts_and_whole_passages(open_office, model):
    document = "".join(f"# Limpeza {number}\n{'Leva tempo. ' * 80}Fim {number}.\n" for number in range(4))
    office = await open_office(triage(agent("Ana"), agent("Bia", knowledge=["manual"])), **manual(document))
    model.play(
        Triagem=calling("transfer_to_agent", agent_name="Bia"), Bia=using("search_knowledge", "ok", query="limpeza")
    )
    await office.send("antes")
    turn = await office.send(show_prompts=True)
    await office.publish(agent("Outra"))
    await office.send("depois")
    calls, explained = len(model.calls), await office.ExplainTurn(turn_id=turn.id, show_prompts=True)
    sent = [(step.agent_path, step.model_call.prompt) for step in turn.trail if step.HasField("model_call")]
    assert [(one.agent_path, one.text) for one in explained.prompts] == sent[:2]
    (result,) = (step.tool_call.result for step in explained.turn.trail if step.tool_call.result)
    assert (result, explained.caveats, len(model.calls)) == (model.calls_of("Bia")[-1].tool_results[0], [], calls)
    assert len(result) > 3_000


async def test_a_question_is_tried_on_the_draft_a_version_or_a_file(open_office):
    office = await open_office(agent("Ana", knowledge=["manual"]), **manual("# Limpeza\nR$ 200"))
    await office.publish(agent("Ana", knowledge=["manual"]), **manual("# Limpeza\nR$ 250"))
    unfinished = office.file(agent("Ana", tools=["nenhuma"]), **manual("# Limpeza\nR$ 300"))
    for where, price in (({}, "250"), ({"version": 1}, "200"), ({"file": unfinished}, "300")):
        (passage,) = (await office.SearchKnowledge(query="limpezas", **where)).passages
        assert (passage.source.section, passage.text.endswith(price)) == ("Limpeza", True)
    assert not (await office.SearchKnowledge(query="implante")).passages
    with refused("KNOWLEDGE_NOT_FOUND"):
        await office.SearchKnowledge(query="a", knowledge=["outra"])


@pytest.mark.one_database
async def test_a_replay_waits_for_the_vectors_of_new_documents(open_office, model):
    office = await open_office(agent("Ana", knowledge=["manual"]), **manual("Antigo"))
    model.play(Ana=using("search_knowledge", "ok", query="novo"))
    asked = {"turn_id": (await office.send()).id}
    asked["file"] = office.file(agent("Ana", knowledge=["manual"]), embedding_model="chat/vectors", **manual("Novo"))
    with refused("EMBEDDING"):
        await office.ReplayTurn(**asked)

    async def replayed():
        with suppress(ResourceExhausted):
            return await office.ReplayTurn(**asked)

    assert not (await eventually(replayed)).approximate


@pytest.mark.one_database
async def test_calls_that_differ_only_in_spelling_keep_their_own_answers(open_office, model, shop):
    cidade = shop.tool("cidade", "GET", parameters='{"type": "object", "properties": {"q": {"type": "string"}}}')
    office, answers = await open_office(agent("Ana", tools=["cidade"]), tools=[cidade]), ["nada", "atendemos"]

    async def answer(_):
        return 200, answers.pop(0)

    tries = [calling("cidade", q="São Paulo"), calling("cidade", q="sao paulo")]
    shop.answers["cidade"] = answer
    model.answer = lambda call: [*tries, str(call.tool_results)][len(call.tool_results)]
    replay = await office.ReplayTurn(turn_id=(await office.send()).id)
    assert (ending(replay), replay.after.text) == ("same", "['nada', 'atendemos']")


@pytest.mark.one_database
async def test_prompts_are_built_past_a_schema_and_a_fallback(open_office, model):
    failing = agent("Sofia", on_error="ON_ERROR_FALLBACK", fallback_agent="Bia")
    steps = agent("Leitor", output_schema='{"type": "object"}'), triage(failing, agent("Bia"))
    office = await open_office(workflow("sequential", "Fluxo", *steps))
    model.play(Leitor="{}", Triagem=calling("transfer_to_agent", agent_name="Sofia"), Sofia=BROKEN)
    explained = await office.ExplainTurn(turn_id=(await office.send()).id, show_prompts=True)
    assert [one.agent_path.rpartition("/")[2] for one in explained.prompts] == ["Leitor", "Triagem", "Sofia", "Bia"]
    assert not explained.caveats


@pytest.mark.one_database
async def test_what_has_expired_since_makes_a_replay_approximate(open_office, model, shop):
    office = await open_office(agent("Ana", tools=["ver"]), tools=[shop.tool("ver")])
    first, photo = await office.send(), await attached(office, picture(), "image")
    second = await office.send(attachments=[photo])
    await sql(office.stack, "router", f"UPDATE router_turns SET trail = NULL WHERE id = '{first.id}'")
    await sql(office.stack, "router", f"UPDATE router_media SET gone = true WHERE id = '{photo['media_id']}'")
    trails, file = (await office.ReplayTurn(turn_id=second.id)).caveats
    assert ("trails" in trails, "file" in file) == (True, True)


@pytest.mark.one_database
async def test_a_voice_note_that_was_not_heard_is_told_of_as_it_was(open_office, model):
    office = await open_office(agent("Ana"), transcription_model="chat/gpt-transcribe")
    model.hear = lambda audio: ""
    await office.ReplayTurn(
        turn_id=(await office.send("", attachments=[await attached(office, voice_note(), "audio")])).id
    )
    assert (len(model.heard), model.calls[0].body) == (1, model.calls[1].body)


@pytest.mark.one_database
async def test_a_funnel_that_the_draft_adds_routes_from_its_first_stage(open_office):
    office = await open_office(agent("Ana"))
    replay = await office.ReplayTurn(
        turn_id=(await office.send()).id, file=office.file(sales(rule={"fallback": "Aurora"}))
    )
    assert (replay.before.stage, replay.after.stage, replay.after.agent) == ("", "Triagem", "Triagem/Sofia")
    assert replay.approximate


def test_the_calls_of_a_try_that_met_an_outage_are_not_compared():
    call = {"tool_call": {"tool": "ver", "arguments": "{}"}}
    assert summary_of(Turn(trail=[call, {"remark": {"kind": "REMARK_KIND_WAITED"}}, call]), "").tools == ["ver()"]


def test_a_calls_arguments_are_compared_whole():
    call = {"tool_call": {"tool": "ver", "arguments": '{"a": "f({})"}'}}
    assert summary_of(Turn(trail=[call]), "").tools == ['ver({"a": "f({})"})']
