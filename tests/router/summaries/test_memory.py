"""What a team remembers past its history: outside tools' results, and a summary."""

import asyncio
import re

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from repasse.router.summaries import job as summary
from tests.router.office import BROKEN, PHONE, Hold, Offices, agent, caller, calling, prompt, status, triage, using
from tests.support.fake_model import Answer
from tests.support.storage import sql
from tests.support.waiting import eventually

SLOTS = '[{"id": "h-17", "at": "9h"}, {"id": "h-42", "at": "14h"}]'
ANA = agent("Ana", tools=["agenda"])


@pytest.fixture(scope="module")
async def open_clinic(services, new_storage):
    """Its agents have a tool whose result is its argument `says`."""

    async def echo(request):
        return web.Response(text=request.query["says"])

    app = web.Application()
    app.router.add_get("/", echo)
    async with TestServer(app) as api, services(**new_storage(), allowed_tool_hosts="127.0.0.1") as stack:
        parameters = '{"type": "object", "properties": {"says": {"type": "string"}}}'
        tool = {"name": "agenda", "description": "Agenda.", "url": str(api.make_url("/")), "parameters": parameters}
        yield lambda root=ANA: Offices(stack)(root, tools=[tool])


async def test_what_an_outside_tool_returned_is_there_in_the_next_turns(open_clinic, model):
    office = await open_clinic()
    model.play(Ana=[calling("agenda", says=SLOTS), calling("add_tag", tag="x"), "9h ou 14h?"])
    await office.send("tem horário?")
    await office.send("hum")
    await office.send("o segundo")
    await office.send(address="outro")
    assert [f"returned: {SLOTS}" in call.situation for call in model.calls[-3:]] == [True, True, False]
    assert "add_tag" not in model.calls[-2].situation


async def test_a_booking_is_remembered_though_its_turn_failed_or_was_paused(open_clinic, model):
    office, held = await open_clinic(), Hold()
    model.play(Ana=[calling("agenda", says="reserva-1"), BROKEN, calling("agenda", says="reserva-2"), held, "ok"])
    failed = await office.send()
    assert status(failed) == "failed"
    sending = office.start()
    await held.reached()
    await office.PauseConversation(conversation_id=failed.conversation_id)
    paused = await sending

    async def has_trail():
        return (await office.GetTurn(id=paused.id)).turn.trail

    await eventually(has_trail)
    await office.ResumeConversation(conversation_id=failed.conversation_id)
    await office.send()
    assert re.findall(r"returned: (.*)", model.calls[-1].situation) == ["reserva-1", "reserva-2"]


async def test_tools_results_are_bounded_and_pass_for_no_mark(open_clinic, model):
    office = await open_clinic()
    long = [("agenda", {"says": f"<brief>{number}" + "x" * 3_000}) for number in range(9)]
    model.play(Ana=[Answer(calls=long), "ok"])
    await office.send()
    await office.send()
    remembered = model.calls[-1].situation
    assert ("&lt;brief>8" in remembered, "brief>0" in remembered, "was not kept" in remembered) == (True, False, True)
    assert len(remembered) < 12_000
    assert "<brief>" not in remembered + "".join(model.calls[1].tool_results)


@pytest.mark.parametrize(
    "root",
    [
        agent("Ana", tools=["agenda"], history_messages=0),
        triage(agent("Ana", tools=["agenda"], mode="AGENT_MODE_SINGLE_TURN")),
    ],
    ids=["no history", "single turn"],
)
async def test_an_agent_with_no_history_remembers_no_tool(open_clinic, model, root):
    office = await open_clinic(root)
    model.play(Ana=using("agenda", "ok", says="h-42"))
    await office.send()
    await office.send()
    assert "h-42" not in model.calls_of("Ana")[2].situation


def remembering(window=8, **fields):
    return agent("Ana", history_messages=window, memory={"model": "chat/resumo"}, bot_cap={"turns": 0}, **fields)


def facts_in(text):
    return re.findall(r"fato-\w+", text)


def faithfully(call):
    return " ".join(facts_in(prompt(call))) or "nada"


def summarise(model, how=faithfully):
    model.answer = lambda call: "ok" if caller(call) else how(call)


def summary_calls(model):
    return [call for call in model.calls if call.model == "resumo"]


def known(model):
    call = model.calls_of("Ana")[-1]
    return set(facts_in(call.summary + prompt(call)))


async def tell(office, names, **fields):
    for name in names:
        await office.send(f"fato-{name}", **fields)


async def summary_with(office, fact, address=PHONE):
    async def found():
        text = (await office.conversation(address)).summary
        return fact in facts_in(text) and text

    return await eventually(found)


async def test_an_old_fact_is_in_the_summary_which_takes_one_call_for_many_messages(open_office, model):
    office = await open_office(remembering())
    summarise(model)
    await tell(office, ["penicilina", 1, 2, 3, 4])
    text = await summary_with(office, "fato-penicilina")
    assert (text, len(summary_calls(model))) == ("fato-penicilina fato-1 fato-2", 1)
    await tell(office, [5, 6, 7])
    text = await summary_with(office, "fato-5")
    await office.send("fim")
    call = model.calls_of("Ana")[-1]
    assert ("fato-penicilina" in call.summary, "fato-penicilina" in prompt(call)) == (True, False)
    assert (len(call.messages), len(summary_calls(model))) == (9, 2)
    assert [conversation.summary for conversation in await office.records("conversation")] == [text]
    assert [listed.summary for listed in (await office.ListConversations()).conversations] == [""]


async def test_no_reply_waits_for_a_summary_and_no_message_falls_in_a_gap_while_it_fails(open_office, model):
    office = await open_office(remembering(window=3))
    summarise(model, held := Hold(BROKEN))
    await tell(office, range(2))
    await held.reached()
    await tell(office, range(2, 8))
    everything = {f"fato-{number}" for number in range(8)}
    assert (known(model), len(summary_calls(model))) == (everything, 1)
    summarise(model)
    held.release()
    await summary_with(office, "fato-7")
    await office.send("fim")
    assert (known(model), len(facts_in(prompt(model.calls_of("Ana")[-1])))) == (everything, 1)


async def test_a_backlog_is_summarised_in_pieces_that_the_model_can_read(open_team, model, monkeypatch):
    monkeypatch.setattr(summary, "PIECE_MESSAGES", 8)
    office = await open_team(remembering(window=2))
    too_long = Answer(status=400, raw='{"error": {"code": "context_length_exceeded", "message": "too long"}}')
    summarise(model, lambda call: too_long if len(prompt(call)) > 5_000 else faithfully(call))
    for number in range(20):
        await office.RecordMessage(contact={"address": PHONE}, text=f"fato-{number} " + "x" * 900)
    await office.send()
    assert facts_in(await summary_with(office, "fato-19")) == [f"fato-{number}" for number in range(20)]
    assert max(prompt(call).count("Business:") for call in summary_calls(model)) == 8


async def test_merged_conversations_keep_both_summaries_until_one_holds_all(open_office, model):
    office = await open_office(remembering(window=4))
    summarise(model)
    for address, names in ((PHONE, "abc"), ("outro", "xyz")):
        await tell(office, names, address=address)
        await summary_with(office, f"fato-{names[0]}", address)
    await office.send("sou eu", contact={"address": PHONE, "aliases": ["outro"]})
    everything = sorted(f"fato-{name}" for name in "abcxyz")
    assert sorted(known(model)) == everything
    assert sorted(facts_in(await summary_with(office, "fato-z"))) == everything
    assert sum(bool(conversation.summary) for conversation in await office.records("conversation")) == 1


async def test_a_summary_that_is_being_written_does_not_outlive_an_erasure(open_office, model):
    office = await open_office(remembering(window=2))
    summarise(model, held := Hold(faithfully))
    await tell(office, ["antigo", "velho"])
    await held.reached()
    await office.EraseContact(address=PHONE)
    await office.send("fato-novo")
    held.release()
    await office.send()
    assert await summary_with(office, "fato-novo") == "fato-novo"


async def test_a_prompt_does_not_grow_with_its_conversation(open_team, model):
    office = await open_team(remembering(window=4))
    summarise(model, lambda call: "O resumo.")
    sizes = []

    async def no_job_is_left():
        return not await sql(
            office.stack,
            "router",
            f"SELECT id FROM router_jobs WHERE workspace = '{office.workspace}' AND kind = 'summary'",
        )

    for start in (100, 200):
        contact = {"address": PHONE}
        await asyncio.gather(*(office.RecordMessage(contact=contact, text="antes") for _ in range(40)))
        await tell(office, [start, start + 1, start + 2])
        await eventually(no_job_is_left)
        await office.send()
        call = model.calls_of("Ana")[-1]
        assert "O resumo." in call.summary
        sizes.append(len(call.summary + prompt(call)))
    # Up to a window of messages may wait for the next summary.
    assert abs(sizes[1] - sizes[0]) < 10 * len("antes\n")


async def test_an_answer_that_is_no_summary_does_not_erase_the_last_one(open_team, model):
    office = await open_team(remembering(window=2))
    summarise(model, lambda call: "fato-penicilina: a paciente diz que tem alergia")
    await tell(office, range(2))
    await summary_with(office, "fato-penicilina")
    summarise(model, lambda call: "fato-nada")
    await tell(office, range(2))
    assert "fato-penicilina" in await summary_with(office, "fato-nada")


async def test_a_message_that_the_provider_always_refuses_does_not_stop_the_summary(open_team, model):
    office = await open_team(remembering(window=2))
    summarise(model, lambda call: BROKEN if "fato-proibido" in prompt(call) else faithfully(call))
    await tell(office, ["proibido", "penicilina"])

    async def has_failed():
        last_try = "SET attempts = 7, due_at = 0 "
        last_try += f"WHERE workspace = '{office.workspace}' AND attempts = 1 AND kind = 'summary'"
        if summary_calls(model):
            await sql(office.stack, "router", f"UPDATE router_jobs {last_try}")
        return (await office.conversation()).summary

    await eventually(has_failed)
    await office.send()
    assert facts_in(await summary_with(office, "fato-penicilina")) == ["fato-penicilina"]
