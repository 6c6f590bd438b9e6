"""What happens between a turn's commit and its release, and to a turn that a person cuts short."""

import asyncio

import pytest

from repasse.router.turns import commit
from repasse.router.turns.waiters import Waiters
from repasse.runtime.errors import InvalidArgument
from repasse.v1.router_pb2 import NOTICE_KIND_CHANGES_REFUSED, WAITING_REASON_CHANGES_REFUSED
from tests.router.office import Hold, agent, calling, remarks, said, status, using
from tests.support.waiting import eventually


@pytest.fixture
def slow_crm(monkeypatch):
    hold, ask = Hold(), commit._ask_crm

    async def held(*arguments):
        await hold(None)
        return await ask(*arguments)

    monkeypatch.setattr(commit, "_ask_crm", held)
    return hold


@pytest.mark.parametrize("hands_back", [False, True])
@pytest.mark.parametrize("way", ["send", "enqueue"])
async def test_a_pause_withdraws_a_committed_reply_and_keeps_its_usage(open_office, model, slow_crm, way, hands_back):
    office = await open_office(agent("Sofia"))
    model.play(Sofia=using("add_tag", "Resposta.", tag="VIP"))
    sending = asyncio.ensure_future(getattr(office, way)(request_id="r"))
    await slow_crm.reached()
    conversation = await office.conversation()
    await office.PauseConversation(conversation_id=conversation.id)
    if hands_back:
        await office.ResumeConversation(conversation_id=conversation.id)
    slow_crm.release()

    turn = await sending if way == "send" else await office.outcome(await sending)
    assert (status(turn), said(turn), turn.usage.model_calls) == ("paused", [], 2)
    assert (await office.GetTurn(request_id="r")).turn == turn
    assert [(message.text, message.withdrawn) for message in await office.records("message")] == [
        ("oi", False),
        ("Resposta.", True),
    ]
    assert (await office.records("delivery"), list((await office.contact()).tags)) == ([], ["VIP"])
    assert (await office.CountQueue()).waiting == (not hands_back)


async def test_a_message_is_pending_and_not_erased_while_the_crm_applies_its_turn(
    open_team, model, slow_crm, monkeypatch
):
    office, looks, look = await open_team(agent("Sofia")), asyncio.Queue(), Waiters._next

    async def watched(*arguments):
        looks.put_nowait(news := await look(*arguments))
        return news

    monkeypatch.setattr(Waiters, "_next", watched)
    model.play(Sofia=using("add_tag", "Resposta.", tag="VIP"))
    sending = office.start(request_id="r")
    await slow_crm.reached()
    # The poll finds the message answered, and has the waiting call look for its outcome.
    assert await looks.get() is None
    assert status((await office.GetTurn(request_id="r")).turn) == "pending"
    slow_crm.release()
    assert said(await sending) == [("Sofia", "Resposta.")]


async def test_a_turn_that_a_pause_cuts_short_keeps_its_trail_and_usage(open_office, model):
    office = await open_office(agent("Sofia"))
    model.play(Sofia=[calling("add_tag", tag="VIP"), hold := Hold()])
    accepted = await office.enqueue()
    await hold.reached()
    await office.PauseConversation(conversation_id=accepted.conversation_id)

    async def costed():
        turn = await office.outcome(accepted)
        return turn.usage.input_tokens and turn

    turn = await eventually(costed)
    assert (status(turn), turn.usage.model_calls) == ("paused", 2)
    assert [step.tool_call.tool for step in turn.trail if step.HasField("tool_call")] == ["add_tag"]


@pytest.mark.parametrize("fault", [InvalidArgument("no"), RuntimeError("a fault of the CRM's own")])
async def test_changes_that_the_crm_refuses_for_good_do_not_hang_the_conversation(open_team, model, monkeypatch, fault):
    async def refuse(*arguments):
        raise fault

    monkeypatch.setattr(commit, "_WAITS_BEFORE_EACH_TRY", (0, 0))
    monkeypatch.setattr("repasse.crm.api.internal_rpcs.transactions.apply", refuse)
    office = await open_team(agent("Sofia"))
    model.play(Sofia=using("add_tag", "Resposta.", tag="VIP"))
    turn = await office.send()
    assert (said(turn), len(remarks(turn, "change_skipped"))) == ([("Sofia", "Resposta.")], 1)
    (delivery,) = await office.take(1)
    assert (delivery.notice.kind, "add_tag" in delivery.notice.detail) == (NOTICE_KIND_CHANGES_REFUSED, True)
    assert (await office.conversation()).waiting_reason == WAITING_REASON_CHANGES_REFUSED
    model.play(Sofia="Seguinte.")
    assert said(await office.send()) == [("Sofia", "Seguinte.")]
