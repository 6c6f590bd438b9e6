"""Routers and executors that die or freeze at the worst moment."""

import asyncio

import pytest

from repasse.v1.router_pb2 import NOTICE_KIND_TURN_FAILED
from repasse.v1.turn_pb2 import FAILURE_REASON_ABANDONED
from tests.replicas.pair import freeze, frozen, thaw
from tests.router.office import PHONE, Hold, agent, calling, prompt, remarks, said, sales, seconds, status
from tests.support.fake_model import Answer
from tests.support.waiting import eventually

LEASE_SECONDS = 1


def moving(note):
    return Answer(calls=[("move_deal", {"stage": "Closer"}), ("add_note", {"text": note})])


async def changes(office, address=PHONE):
    """The stages that the deal was moved to, and the notes."""
    moves = [move.stage for move in await office.records("move", address) if move.from_stage]
    return moves, [note.text for note in await office.records("note", address)]


async def test_a_message_whose_router_is_killed_is_answered_once_with_no_redelivery(pair):
    here, there = await pair.open_office(agent("Ana"))
    pair.model.play(Ana=[hold := Hold("perdida"), "Olá!"])
    with frozen(pair.routers[1]):
        await here.enqueue("oi")
        await hold.reached()
        pair.routers[0].kill()

    (delivery,) = await there.take(1)
    assert delivery.reply.text == "Olá!"
    assert remarks((await there.GetTurn(id=delivery.turn_id)).turn, "restart")
    assert await there.history() == ["oi", "Olá!"]
    assert await there.records("delivery") == []


async def test_a_message_whose_router_is_killed_is_answered_once_however_often_it_is_redelivered(pair):
    here, there = await pair.open_office(agent("Ana"))
    pair.model.play(Ana=[hold := Hold("perdida"), "Olá!"])
    with frozen(pair.routers[1]):
        cut_off = here.start("oi", request_id="wamid.1")
        await hold.reached()
        pair.routers[0].kill()

    redelivered = await there.send("oi", request_id="wamid.1")
    assert said(redelivered) == [("Ana", "Olá!")]
    await pair.revive()
    assert await cut_off == redelivered
    assert await there.history() == ["oi", "Olá!"]
    assert len(pair.model.calls) == 2


async def test_an_executor_killed_just_after_move_deal_leaves_the_same_agent_to_finish_and_move_once(pair):
    here, _ = await pair.open_office(sales())
    pair.model.play(Sofia=[moving("perdida"), hold := Hold(), moving("vale"), "A Aurora segue."], Aurora="Olá!")
    with frozen(pair.routers[1]):
        waiting = here.start("quero fechar")
        assert (await hold.reached()).tool_results
        pair.executor.kill()
        assert await here.stage() == "Triagem"
        await pair.executor.start()
        assert said(await waiting) == [("Sofia", "A Aurora segue.")]

    assert await changes(here) == (["Closer"], ["vale"])
    assert said(await here.send("e agora?")) == [("Aurora", "Olá!")]
    assert prompt(pair.model.calls[-1]) == "quero fechar\nA Aurora segue.\ne agora?"


@pytest.mark.parametrize("reaches_crm", [False, True], ids=["before the CRM's call", "before the CRM's answer"])
async def test_a_router_killed_after_its_commit_has_its_reply_released_and_its_changes_applied_once(pair, reaches_crm):
    here, there = await pair.open_office(sales())
    pair.model.play(Sofia=[moving("vale"), "A Aurora segue.", "de novo"], Aurora="Olá!")
    held = pair.crm_proxy.swallow("ApplyChanges", forward=reaches_crm)
    with frozen(pair.routers[1]):
        accepted = await here.enqueue("quero fechar")
        await held.wait()
        assert status((await here.GetTurn(request_id=accepted.request_id)).turn) == "pending"
        await here.enqueue("e agora?")
        pair.routers[0].kill()
        assert await here.stage() == ("Closer" if reaches_crm else "Triagem")

    replies = [(delivery.reply.agent, delivery.reply.text) for delivery in await there.take(2)]
    assert replies == [("Sofia", "A Aurora segue."), ("Aurora", "Olá!")]
    assert await changes(there) == (["Closer"], ["vale"])
    assert remarks(await there.outcome(accepted), "change_skipped") == []
    assert pair.model.callers == ["Sofia", "Sofia", "Aurora"]
    assert prompt(pair.model.calls[-1]) == "quero fechar\nA Aurora segue.\ne agora?"


async def test_a_frozen_router_that_wakes_with_a_finished_draft_cannot_commit_it(pair):
    here, there = await pair.open_office(sales())
    pair.model.play(Sofia=[moving("atrasada"), stale := Hold("atrasada"), calling("add_note", text="vale"), "Olá!"])
    with frozen(pair.routers[1]):
        waiting = here.start("oi", request_id="wamid.1")
        await stale.reached()
        freeze(pair.routers[0])
    try:
        stale.release()
        answered = await there.send("oi", request_id="wamid.1")
    finally:
        thaw(pair.routers[0])

    assert said(answered) == [("Sofia", "Olá!")]
    assert await waiting == answered
    await eventually(pair.is_idle)
    assert await changes(here) == ([], ["vale"])
    assert said(await here.send("ainda aí?")) == [("Sofia", "Olá!")]
    assert await here.history() == ["oi", "Olá!", "ainda aí?", "Olá!"]


async def test_a_turn_fails_as_abandoned_after_ten_expired_leases_and_frees_its_conversation(pair):
    here, _ = await pair.open_office(agent("Ana", failure_reply="Desculpe."))
    pair.model.play(Ana=(hold := Hold()))
    working, resting = pair.routers
    freeze(resting)
    try:
        accepted = await here.enqueue("oi")
        for _ in range(10):
            await hold.reached()
            freeze(working)
            working, resting = resting, working
            thaw(working)
        turn = await here.outcome(accepted)
    finally:
        thaw(resting)

    assert (status(turn), turn.error.reason, len(pair.model.calls)) == ("failed", FAILURE_REASON_ABANDONED, 10)
    apology, notice = await here.take(2)
    assert (apology.reply.text, notice.notice.kind) == ("Desculpe.", NOTICE_KIND_TURN_FAILED)
    pair.model.play(Ana="Voltei.")
    assert said(await here.send("e agora?")) == [("Ana", "Voltei.")]


async def test_across_a_restart_a_follow_up_fires_once_and_never_for_a_silence_that_the_contact_broke(pair):
    silence, stage = seconds(3), "SDR - 1º Follow Up"
    rule = {"stages": ["Triagem"], "after": silence, "move_to": stage, "instruction": "Retome."}
    offices = here, there = await pair.open_office(sales(follow_ups=[rule]))
    # No follow-up can end before the last contact has written again, however slow the restart is.
    hold = Hold("Ainda tem interesse?")
    pair.model.play(Sofia=lambda call: hold(call) if "Retome." in prompt(call) else "Olá!")
    *quiet, talker = everyone = [f"55319888800{n:02}" for n in range(9)]
    await asyncio.gather(*(offices[n % 2].send("oi", address) for n, address in enumerate(everyone)))

    for router in pair.routers:
        router.kill()
    await pair.revive()
    await there.send("estou aqui", talker)
    hold.release()

    assert sorted(delivery.address for delivery in await there.take(len(everyone))) == everyone
    await eventually(pair.is_idle)
    for address in everyone:
        assert await changes(here, address) == ([stage], [])
        assert await here.records("delivery", address) == []
        assert not (await here.conversation(address)).HasField("follow_up_time")
    for address in quiet:
        assert await here.history(address) == ["oi", "Olá!", "Ainda tem interesse?"]
    # The one that the talker got belongs to the silence after their second message.
    assert await here.history(talker) == ["oi", "Olá!", "estou aqui", "Olá!", "Ainda tem interesse?"]
    *_, answer, follow_up = await here.records("message", talker)
    assert follow_up.create_time - answer.create_time >= silence
