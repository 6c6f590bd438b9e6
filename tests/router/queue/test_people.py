"""People taking a conversation over, and the engine handing it to them."""

from repasse.v1 import router_pb2 as pb
from tests.router.office import PHONE, Hold, agent, calling, prompt, said, sales, seconds, status

CONTACT = {"address": PHONE}


async def test_an_operator_writing_discards_the_draft_and_cancels_follow_ups(open_office, model):
    office = await open_office(sales(follow_ups=[{"stages": ["Triagem"], "after": seconds(3600), "move_to": "SDR"}]))
    await office.send("m1")
    assert (await office.conversation()).HasField("follow_up_time")
    model.play(Sofia=[calling("add_tag", tag="x"), working := Hold("rascunho")])
    sending = office.start("m2")
    call = await working.reached()
    await office.RecordMessage(contact=CONTACT, text="Aqui é a advogada.", pause=True)
    await call.cancelled.wait()
    assert (status(await sending), said(await sending)) == ("paused", [])
    conversation = await office.conversation()
    assert (conversation.pause_reason, conversation.HasField("follow_up_time")) == (pb.PAUSE_REASON_OPERATOR, False)
    assert await office.history() == ["m1", "ok", "m2", "Aqui é a advogada."]
    assert (await office.contact()).tags == []


async def test_messages_while_paused_join_the_history_and_resuming_answers_only_new_ones(open_office, model):
    office = await open_office(agent("Ana"))
    conversation_id = (await office.send("m1")).conversation_id
    assert (await office.PauseConversation(conversation_id=conversation_id)).conversation.paused
    assert status(await office.send("m2", request_id="r2")) == "paused"
    assert [listed.id for listed in (await office.ListConversations(paused_only=True)).conversations] == [
        conversation_id
    ]
    await office.RecordMessage(conversation_id=conversation_id, text="resposta humana", author="Plantão")
    assert not (await office.ResumeConversation(conversation_id=conversation_id)).conversation.paused
    assert status(await office.send("m2", request_id="r2")) == "paused"
    await office.send("m3")
    assert len(model.calls) == 2
    assert model.calls[1].messages[2:] == [
        ("user", "m2"),
        ("assistant", "<staff_message>resposta humana</staff_message>"),
        ("user", "m3"),
    ]


async def test_a_pause_withdraws_replies_that_no_backend_has_seen(open_office, model):
    office = await open_office(agent("Ana"))
    model.play(Ana=["vista", "retirada", "nova"])
    conversation_id = (await office.enqueue("m1")).conversation_id
    await office.take(1, ack=False)
    await office.outcome(await office.enqueue("m2"))
    await office.RecordMessage(conversation_id=conversation_id, text="humana", pause=True, deliver=True)
    assert [delivery.reply.text for delivery in await office.records("delivery")] == ["vista", "humana"]
    assert [message.text for message in await office.records("message") if message.withdrawn] == ["retirada"]
    await office.ResumeConversation(conversation_id=conversation_id)
    await office.send("m3")
    assert "retirada" not in prompt(model.calls[-1])


async def test_a_recorded_message_is_stored_and_delivered_once_and_a_repeat_pauses_nothing(open_office):
    office = await open_office(agent("Ana"))
    request = {"contact": CONTACT, "text": "Bom dia!", "request_id": "r1", "deliver": True, "pause": True}
    first = await office.RecordMessage(**request)
    await office.ResumeConversation(conversation_id=first.conversation_id)
    assert await office.RecordMessage(**request) == first
    assert [(one.id, one.address) for one in await office.records("delivery")] == [(first.message.id, PHONE)]
    assert not (await office.conversation()).paused


async def test_a_conversation_that_the_business_opened_keeps_its_opening_in_the_prompt(open_office, model):
    office = await open_office(agent("Ana"))
    await office.RecordMessage(contact=CONTACT, text="Posso ajudar com o BPC?")
    await office.send("pode")
    assert model.calls[0].messages[1:] == [
        ("assistant", "<staff_message>Posso ajudar com o BPC?</staff_message>"),
        ("user", "pode"),
    ]


async def test_hand_to_human_pauses_and_tells_the_backend_until_someone_resumes(open_office, model):
    office = await open_office(agent("Ana", hand_to_human=True))
    model.play(Ana=[calling("hand_to_human", reason="pediu advogado", farewell="Já chamo."), "Claro."])
    turn = await office.outcome(await office.enqueue("quero falar com alguém"))
    farewell, notice = await office.take(2)
    assert (turn.handed_to_human, farewell.reply.text) == (True, "Já chamo.")
    assert (notice.notice.kind, notice.notice.detail) == (pb.NOTICE_KIND_HANDED_TO_HUMAN, "pediu advogado")
    assert (await office.conversation()).pause_reason == pb.PAUSE_REASON_HANDED_TO_HUMAN
    assert status(await office.send("alô?")) == "paused"
    await office.ResumeConversation(conversation_id=turn.conversation_id)
    assert said(await office.send("outra dúvida")) == [("Ana", "Claro.")]


async def test_a_bot_on_the_other_side_is_capped(open_office, model):
    office = await open_office(agent("Ana", bot_cap={"turns": 3, "per": seconds(600)}))
    statuses = [status(await office.send()) for _ in range(5)]
    assert (statuses, len(model.calls)) == (["completed"] * 3 + ["paused"] * 2, 3)
    assert [delivery.notice.kind for delivery in await office.records("delivery")] == [pb.NOTICE_KIND_BOT_CAP]
    await office.ResumeConversation(conversation_id=(await office.conversation()).id)
    assert status(await office.send()) == "completed"


async def test_the_bot_cap_counts_only_within_its_span(open_office):
    office = await open_office(agent("Ana", bot_cap={"turns": 1, "per": seconds(1)}, debounce=seconds(1.1)))
    assert [status(await office.send()) for _ in range(2)] == ["completed"] * 2
