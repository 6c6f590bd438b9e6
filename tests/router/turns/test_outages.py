"""A turn that nobody waits for outlasts its provider's outage."""

import asyncio

import pytest

from repasse.router.turns import outages
from repasse.v1.router_pb2 import NOTICE_KIND_TURN_FAILED, WAITING_REASON_FAILED
from tests.router.office import (
    BROKEN,
    Hold,
    Offices,
    agent,
    remarks,
    said,
    sales,
    seconds,
    status,
    transfer,
    triage,
    workflow,
)
from tests.support.fake_model import Answer
from tests.support.storage import sql
from tests.support.waiting import eventually

DOWN = Answer(status=503)


@pytest.fixture(autouse=True)
def quick_probes(monkeypatch):
    monkeypatch.setattr(outages, "_PROBE_SECONDS", (0.01, 0.01))


@pytest.fixture
def own_model(request):
    """The executor remembers which models are down, so no two tests share one."""
    return f"chat/{abs(hash(request.node.nodeid))}"


@pytest.fixture
def open_office(stack, model, own_model):
    return Offices(stack, own_model)


@pytest.fixture
def open_team(sqlite_stack, model, own_model):
    return Offices(sqlite_stack, own_model)


async def waiting(office, count=1):
    async def check():
        where = f"workspace = '{office.workspace}' AND awaited_model IS NOT NULL"
        return await sql(office.stack, "router", f"SELECT count(*) FROM router_conversations WHERE {where}") == [
            (count,)
        ]

    await eventually(check)


async def called(model, name, times):
    async def check():
        return len(model.calls_of(name)) >= times

    await eventually(check)


async def test_the_stages_agent_answers_after_the_outage_with_no_apology(open_office, model):
    office = await open_office(sales(max_model_calls=3, bot_cap={"turns": 1}))
    await office.CreateContact(address="5531988887777")
    await office.move("Closer")
    model.play(Aurora=DOWN)
    accepted = await office.enqueue()
    await called(model, "Aurora", 5)
    model.play(Aurora="Voltei.")

    turn = await office.outcome(accepted)
    assert (status(turn), said(turn), set(model.callers)) == ("completed", [("Aurora", "Voltei.")], {"Aurora"})
    assert (len(remarks(turn, "waited")), remarks(turn, "restart")) == (1, [])
    assert turn.usage.model_calls == len(model.calls)
    assert [delivery.reply.text for delivery in await office.records("delivery")] == ["Voltei."]


async def test_runs_that_the_outage_did_not_touch_are_paid_for_once(open_team, model, own_model):
    steps = workflow("sequential", "Equipe", agent("A", model="chat/healthy"), agent("B", model=own_model))
    office = await open_team(triage(steps, agent("Outra"), model="chat/healthy"))
    model.play(Triagem=transfer("Equipe"), A="alfa", B=DOWN)
    accepted = await office.enqueue()
    await called(model, "B", 4)
    model.play(B="beta")

    turn = await office.outcome(accepted)
    assert said(turn) == [("B", "beta")]
    assert (model.callers.count("Triagem"), model.callers.count("A")) == (1, 1)
    assert turn.usage.model_calls == len(model.calls)


async def test_a_chosen_child_gets_its_timeout_before_the_fallback_speaks(open_team, model):
    office = await open_team(triage(agent("Sofia"), agent("Aurora", timeout=seconds(3))))
    model.play(Triagem=transfer("Aurora"), Aurora=[DOWN, DOWN, "Sou a Aurora."])
    assert said(await office.outcome(await office.enqueue())) == [("Aurora", "Sou a Aurora.")]


async def test_the_stages_agent_below_a_chosen_child_is_waited_for(open_team, model):
    aurora = agent("Aurora", act_when={"stages": ["Triagem"]})
    inner = agent("Vendas", agent("Bia"), aurora, routing_only={"fallback": "Bia"})
    office = await open_team(triage(agent("Sofia"), inner, funnel="Comercial"))
    model.play(Triagem=transfer("Vendas"), Aurora=[DOWN, DOWN, "Voltei."])
    turn = await office.outcome(await office.enqueue())
    assert (said(turn), len(remarks(turn, "waited"))) == ([("Aurora", "Voltei.")], 1)


async def test_a_recovery_starts_with_one_turn_and_widens(open_office, model):
    office = await open_office(agent("Sofia"))
    model.play(Sofia=DOWN)
    accepted = [await office.enqueue(address=f"contact-{number}") for number in range(8)]
    await waiting(office, 8)
    model.play(Sofia=(first := Hold()))
    await first.reached()
    model.play(Sofia=(second := Hold()))
    # Another workspace's turn waits and comes back meanwhile, which takes several rounds of resuming.
    other = await open_office(agent("Outra"))
    model.play(Sofia=second, Outra=[DOWN] * 4 + ["ok"])
    await other.outcome(await other.enqueue())
    assert (first.calls.qsize(), second.calls.qsize()) == (0, 0)

    first.release()
    await asyncio.gather(second.reached(), second.reached())
    second.release()
    assert {status(await office.outcome(each)) for each in accepted} == {"completed"}


async def test_a_waiting_turn_holds_no_place(services, model, own_model, tmp_path):
    async with services(data_dir=tmp_path, max_turns_in_flight=1) as stack:
        office = await Offices(stack, own_model)(agent("Sofia"))
        model.play(Sofia=DOWN)
        for number in range(3):
            await office.enqueue(address=f"contact-{number}")
        await waiting(office, 3)
        healthy = await Offices(stack)(agent("Aurora"))
        assert status(await healthy.send()) == "completed"


@pytest.mark.parametrize("wait", [0, 1])
async def test_after_answer_within_it_ends_with_the_apology(open_team, model, wait):
    office = await open_team(agent("Sofia", answer_within=seconds(wait), timeout=seconds(0.6), failure_reply="Perdão."))
    model.play(Sofia=DOWN)
    turn = await office.outcome(await office.enqueue())
    assert (status(turn), turn.error.passing, len(remarks(turn, "waited"))) == ("failed", True, wait)
    reply, notice = await office.records("delivery")
    assert (reply.reply.text, notice.notice.kind) == ("Perdão.", NOTICE_KIND_TURN_FAILED)


async def test_a_lasting_fault_is_not_waited_for(open_team, model):
    office = await open_team(agent("Sofia"))
    model.play(Sofia=BROKEN)
    turn = await office.outcome(await office.enqueue())
    assert (status(turn), turn.error.passing, len(model.calls)) == ("failed", False, 1)


async def test_on_error_applies_instead_of_waiting(open_team, model):
    first = agent("A", timeout=seconds(0.5), on_error="ON_ERROR_CONTINUE")
    office = await open_team(workflow("sequential", "Equipe", first, agent("B", model="chat/healthy")))
    model.play(A=DOWN, B="beta")
    turn = await office.outcome(await office.enqueue())
    assert (said(turn), remarks(turn, "waited")) == ([("B", "beta")], [])


async def test_a_call_behind_it_ends_the_wait(open_office, model):
    office = await open_office(agent("Sofia", timeout=seconds(0.6)))
    model.play(Sofia=DOWN)
    accepted = await office.enqueue("primeira")
    await waiting(office)
    behind = await office.send("segunda")
    first = await office.outcome(accepted)
    assert (status(first), status(behind)) == ("failed", "failed")
    assert first.end_time.ToMicroseconds() < behind.end_time.ToMicroseconds()


async def test_a_message_enqueued_behind_it_waits_too_and_keeps_its_order(open_team, model):
    office = await open_team(agent("Sofia"))
    model.play(Sofia=DOWN)
    await office.enqueue("primeira")
    await waiting(office)
    behind = await office.enqueue("segunda")
    model.play(Sofia=lambda call: f"sobre a {call.messages[-1][1]}")
    await office.outcome(behind)
    assert await office.history() == ["primeira", "sobre a primeira", "segunda", "sobre a segunda"]


async def test_a_pause_ends_the_wait_and_keeps_what_it_cost(open_office, model):
    office = await open_office(agent("Sofia"))
    model.play(Sofia=DOWN)
    accepted = await office.enqueue()
    await waiting(office)
    await office.PauseConversation(conversation_id=accepted.conversation_id)
    turn = await office.outcome(accepted)
    assert (status(turn), turn.usage.model_calls >= 2, await office.records("delivery")) == ("paused", True, [])
    await waiting(office, 0)


def following_up(**fields):
    rule = {"stages": ["Triagem"], "after": seconds(1), "move_to": "Closer", "instruction": "Retome."}
    return sales(follow_ups=[rule], **fields)


async def test_a_follow_up_that_falls_due_in_an_outage_is_sent_afterwards(open_team, model):
    office = await open_team(following_up())
    model.play(Aurora=DOWN)
    await office.send()
    await waiting(office)
    assert await office.stage() == "Triagem"
    model.play(Aurora="Ainda por aí?")
    (delivery,) = await office.take(1)
    assert (delivery.reply.text, await office.stage()) == ("Ainda por aí?", "Closer")


async def test_a_follow_up_that_waited_looks_at_the_window_again(open_team, model):
    office = await open_team(following_up())
    model.play(Aurora=DOWN)
    await office.send()
    await waiting(office)
    await sql(
        office.stack,
        "router",
        f"UPDATE router_conversations SET contact_sent_at = 1 WHERE workspace = '{office.workspace}'",
    )
    (delivery,) = await office.take(1)
    assert "24 hours" in delivery.notice.detail


async def test_fallback_models_are_inherited_with_the_model(open_team, model, own_model):
    children = agent("Herda"), agent("Própria", model=own_model, timeout=seconds(0.5))
    office = await open_team(agent("Raiz", *children, model=own_model, fallback_models=["chat/spare"]))
    for child, expected in (("Herda", "completed"), ("Própria", "failed")):
        model.play(Raiz=transfer(child))
        healthy = model.answer
        model.answer = lambda call, healthy=healthy: healthy(call) if call.model == "spare" else DOWN
        assert status(await office.job()) == expected


async def test_a_refused_account_is_waited_out_and_the_workspace_is_told_at_once(open_team, model, own_model):
    office = await open_team(agent("Ana"))
    model.play(
        Ana=Answer(status=400, raw='{"error": {"message": "You have reached your specified API usage limits."}}')
    )
    accepted = await office.enqueue()
    await called(model, "Ana", 2)
    assert (await office.conversation()).waiting_reason == WAITING_REASON_FAILED
    model.play(Ana="Voltei.")
    assert said(await office.outcome(accepted)) == [("Ana", "Voltei.")]
    assert not (await office.conversation()).waiting_reason
    assert await refusals(office) == [(own_model, "credit")]


async def test_a_refused_account_is_told_though_a_fallback_answers(open_team, model, own_model):
    office = await open_team(agent("Ana", fallback_models=["chat/spare"]))
    model.play(Ana=[Answer(status=401), "ok"])
    assert said(await office.send()) == [("Ana", "ok")]
    assert await refusals(office) == [(own_model, "key")]


async def refusals(office):
    events = (await office.ListEvents(page_size=100)).events
    return [(event.data["model"], event.data["reason"]) for event in events if event.type == "model.refused"]
