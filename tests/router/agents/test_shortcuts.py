"""Keywords and speculation save a model call or its wait, and change no decision."""

import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.router.office import Hold, Offices, agent, remarks, said, transfer, transfers, triage, using
from tests.router.rules_alone import called, hands_to, walk

pytestmark = pytest.mark.one_database


def subjects(**shortcuts):
    return triage(
        agent("Geral"),
        agent("Assistencial", act_when={"keywords": ["BPC", "benefício assistencial"]}),
        agent("Família", act_when={"keywords": ["pensão"]}),
        shortcuts=shortcuts,
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("quero o bpc!", ("Assistencial", "keyword")),
        ("BENEFICIO-assistencial, como pedir?", ("Assistencial", "keyword")),
        ("e a PENSAO?", ("Família", "keyword")),
        ("bpc ou pensão?", ("Geral", "model")),
        ("minha suspensão", ("Geral", "model")),
    ],
)
async def test_keywords_decide_only_when_exactly_one_childs_match_as_whole_words(text, expected):
    turn = await walk(subjects(keywords=True), text, Triagem=hands_to("Geral"))
    assert transfers(turn) == [expected]
    assert ("Triagem" in called(turn)) == (expected[1] == "model")


async def test_keywords_are_only_advice_until_switched_on():
    team = triage(agent("Geral"), agent("Assistencial", act_when={"keywords": ["BPC"]}))
    assert transfers(await walk(team, "BPC", Triagem=hands_to("Geral"))) == [("Geral", "model")]


async def test_a_right_guess_runs_beside_the_decision(open_team, model):
    office = await open_team(subjects(speculate=True))
    model.play(Triagem=transfer("Família"))
    await office.send()
    model.play(Triagem=(deciding := Hold(transfer("Família"))), Família=(guessed := Hold("Segue.")))
    sending = office.start()
    await deciding.reached()
    await guessed.reached()
    deciding.release()
    guessed.release()
    turn = await sending
    assert (said(turn), turn.usage.model_calls) == ([("Família", "Segue.")], 2)
    assert len(remarks(turn, "guess_kept")) == 1


@pytest.fixture
async def guessing_office(services, model, tmp_path):
    """Família spoke last, and has an outside tool whose calls are listed."""
    calls = []

    async def charge(request):
        calls.append(request.headers["Idempotency-Key"])
        return web.Response(text="cobrado")

    app = web.Application()
    app.router.add_post("/", charge)
    async with TestServer(app) as api, services(data_dir=tmp_path, allowed_tool_hosts="127.0.0.1") as stack:
        team = subjects(speculate=True)
        team.sub_agents[2].tools.append("cobrar")
        tool = {"name": "cobrar", "description": "Cobra.", "method": "HTTP_METHOD_POST", "url": str(api.make_url("/"))}
        office = await Offices(stack)(team, tools=[tool])
        model.play(Triagem=transfer("Família"))
        await office.send()
        yield office, calls


async def test_a_wrong_guess_runs_no_tool_changes_nothing_and_leaks_no_text(guessing_office, model):
    office, calls = guessing_office
    for guess in (using("cobrar", "SEGREDO"), using("add_tag", "SEGREDO", tag="SEGREDO")):
        deciding, guessed = Hold(transfer("Geral")), Hold(guess)
        model.play(Triagem=deciding, Família=guessed)
        guessed.release()
        stream = office.StreamMessage(text="oi", contact={"address": "5531988887777"})
        reading = asyncio.ensure_future(collect(stream))
        await guessed.reached()
        await asyncio.sleep(0.2)  # Time enough for a tool that is wrongly run to be seen.
        deciding.release()
        events = await reading
        assert said(events[-1].turn) == [("Geral", "ok")]
        assert len(remarks(events[-1].turn, "guess_dropped")) == 1
        assert "SEGREDO" not in str(events) + str(await office.history()) + str(await office.contact())
        model.play(Triagem=transfer("Família"))
        await office.send()
    assert calls == []


async def test_a_right_guess_calls_its_outside_tool_once_and_only_after_the_decision(guessing_office, model):
    office, calls = guessing_office
    deciding, guessed = Hold(transfer("Família")), Hold(using("cobrar", "Pago."))
    model.play(Triagem=deciding, Família=guessed)
    guessed.release()
    sending = office.start()
    await guessed.reached()
    assert calls == []
    deciding.release()
    assert (said(await sending), len(calls)) == ([("Família", "Pago.")], 1)


async def test_a_wrong_guess_still_working_is_cancelled(open_team, model):
    office = await open_team(subjects(speculate=True))
    model.play(Triagem=transfer("Família"))
    await office.send()
    model.play(Triagem=(deciding := Hold(transfer("Geral"))), Família=(guessed := Hold()))
    sending = office.start()
    call = await guessed.reached()
    deciding.release()
    assert said(await sending) == [("Geral", "ok")]
    await call.cancelled.wait()


async def collect(stream):
    return [event async for event in stream]
