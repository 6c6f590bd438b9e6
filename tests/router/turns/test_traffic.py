"""Every accepted message gets exactly one outcome, in order."""

import asyncio

import pytest

from repasse.runtime.errors import AlreadyExists, DeadlineExceeded
from repasse.v1.router_pb2 import SendMessageRequest
from repasse.v1.turn_pb2 import FAILURE_REASON_CONFIGURATION
from tests.router.office import PHONE, Hold, agent, calling, prompt, said, seconds, status, transfer, triage, workflow
from tests.support.waiting import eventually


async def pending(office, count):
    async def reached():
        return (await office.conversation()).pending_messages == count

    await eventually(reached)


async def test_the_same_request_twice_at_once_is_one_turn(open_office, model):
    office = await open_office(agent("Ana"))
    turns = await asyncio.gather(*(office.send("sim", request_id="r1") for _ in range(5)))
    turns.append(await office.send("sim", request_id="r1"))
    assert all(turn == turns[0] for turn in turns)
    assert (await office.GetTurn(id=turns[0].id)).turn == turns[0]
    assert (len(model.calls), await office.history()) == (1, ["sim", "ok"])


async def test_the_same_job_twice_at_once_runs_once(open_office, model):
    office = await open_office(agent("Ana"))
    turns = await asyncio.gather(*(office.job(request_id="r1") for _ in range(3)))
    assert (len({turn.id for turn in turns}), len(model.calls)) == (1, 1)


async def test_the_same_text_under_two_ids_is_two_messages(open_office):
    office = await open_office(agent("Ana"))
    await office.send("sim", request_id="r1")
    await office.send("sim", request_id="r2")
    assert await office.history() == ["sim", "ok", "sim", "ok"]


@pytest.mark.parametrize("other", [{"text": "não"}, {"address": "5531911112222"}, {"agent_id": "b"}])
async def test_a_request_id_cannot_be_reused_for_another_message(open_office, other):
    office = await open_office(agent("Ana", id="a"), agent("Bia", id="b"))
    first = {"text": "sim", "request_id": "r1", "agent_id": "a"}
    await office.send(**first)
    with pytest.raises(AlreadyExists) as refusal:
        await office.send(**first | other)
    assert refusal.value.reason == "REQUEST_ID_REUSED"
    assert len((await office.ListContacts()).contacts) == len((await office.ListConversations()).conversations) == 1


async def test_request_ids_are_per_workspace(open_office):
    one, other = await open_office(agent("Ana")), await open_office(agent("Bia"))
    assert said(await one.send(request_id="r1")) + said(await other.send(request_id="r1")) == [
        ("Ana", "ok"),
        ("Bia", "ok"),
    ]


async def test_messages_that_arrive_during_a_turn_are_answered_together_by_the_next(open_office, model):
    office = await open_office(agent("Ana"))
    model.play(Ana=[working := Hold("r1"), "r2"])
    calls = [office.start("m1")]
    await working.reached()
    for count, text in ((2, "m2"), (3, "m3")):
        calls.append(office.start(text))
        await pending(office, count)
    working.release()
    first, merged, last = await asyncio.gather(*calls)
    assert (said(first), said(last)) == ([("Ana", "r1")], [("Ana", "r2")])
    assert (status(merged), merged.id, said(merged)) == ("merged", last.id, [])
    assert model.calls[1].messages == [("user", "m1"), ("assistant", "r1"), ("user", "m2\n\nm3")]
    assert await office.history() == ["m1", "r1", "m2", "m3", "r2"]


async def test_a_turn_takes_forty_messages_at_most(open_office, model):
    office = await open_office(agent("Ana"))
    model.play(Ana=[working := Hold(), "ok"])
    await office.enqueue("first")
    await working.reached()
    accepted = [await office.enqueue(f"m{number}") for number in range(45)]
    working.release()
    statuses = [status(await office.outcome(one)) for one in accepted]
    assert statuses == ["merged"] * 39 + ["completed"] + ["merged"] * 4 + ["completed"]
    assert model.calls[2].messages[-1] == ("user", "m40\n\nm41\n\nm42\n\nm43\n\nm44")


async def test_the_last_message_decides_the_address_and_the_way_out(open_office):
    office = await open_office(agent("Ana", debounce=seconds(2)))
    await office.CreateContact(address=PHONE)
    sending = office.start("manda o pix")
    await eventually(lambda: has_conversation(office))
    await office.enqueue("12.345.678/0001-90", f"{PHONE}@s.whatsapp.net")
    (delivery,) = await office.take(1)
    assert (status(await sending), delivery.address) == ("merged", f"{PHONE}@s.whatsapp.net")


async def has_conversation(office):
    return any(listed.pending_messages for listed in (await office.ListConversations()).conversations)


async def test_debounce_answers_a_burst_once(open_office, model):
    office = await open_office(agent("Ana", debounce=seconds(2)))
    await office.enqueue("manda o pix")
    await asyncio.sleep(0.3)
    await office.send("12.345.678/0001-90")
    assert [prompt(call) for call in model.calls] == ["manda o pix\n\n12.345.678/0001-90"]


async def test_an_endless_stream_is_answered_after_the_maximum_wait(open_office, model):
    office = await open_office(agent("Ana", debounce=seconds(1), max_debounce=seconds(1.5)))
    async with asyncio.timeout(3.9):  # Short of the default maximum, which is four times `debounce`.
        while not model.calls:
            await office.enqueue("mais")
            await asyncio.sleep(0.1)
    assert prompt(model.calls[0]).count("mais") > 1
    await office.PauseConversation(conversation_id=(await office.conversation()).id)


async def test_a_turn_outlives_its_call_and_its_first_lease(open_office, model):
    office = await open_office(agent("Ana"))
    model.play(Ana=(working := Hold()))
    request = SendMessageRequest(workspace=office.workspace, text="oi", request_id="r1", contact={"address": PHONE})
    with pytest.raises(DeadlineExceeded):
        await office.stack.router.SendMessage(request, timeout=office.stack.settings.lease_seconds + 1)
    assert status((await office.GetTurn(request_id="r1")).turn) == "pending"
    working.release()
    assert (said(await office.send(request_id="r1")), len(model.calls)) == ([("Ana", "ok")], 1)


async def test_a_turn_keeps_the_version_that_it_began_on(open_office, model):
    office = await open_office(triage(agent("Antiga")))
    model.play(Triagem=(deciding := Hold(transfer("Antiga"))))
    sending = office.start(request_id="r1")
    await deciding.reached()
    await office.publish(agent("Nova"))
    deciding.release()
    assert (said(await sending), (await sending).version) == ([("Antiga", "ok")], 1)

    async def new_version_answers():
        return said(await office.send()) == [("Nova", "ok")]

    await eventually(new_version_answers)


async def test_a_message_whose_agent_is_removed_fails_and_a_repeat_still_gets_that_result(open_office):
    office = await open_office(agent("Ana", id="a", debounce=seconds(2)))
    accepted = await office.enqueue(agent_id="a", request_id="r1")
    await office.publish(agent("Bia", id="b"), abandon=True)
    assert (await office.outcome(accepted)).error.reason == FAILURE_REASON_CONFIGURATION
    assert status(await office.send(agent_id="a", request_id="r1")) == "failed"


async def test_a_long_history_gives_a_bounded_prompt_that_starts_on_the_contact(open_office, model):
    office = await open_office(agent("Ana"))
    await office.RecordMessage(contact={"address": PHONE}, text="início", pause=True)
    for number in range(250):
        await office.enqueue(f"pergunta {number}")
        await office.RecordMessage(contact={"address": PHONE}, text=f"resposta {number}")
    await office.enqueue("ímpar")
    await office.ResumeConversation(conversation_id=(await office.conversation()).id)
    await office.send("fim")
    # Of 502 messages, the last 40, and the 2 that have come since the last cut. The first is the business's.
    assert model.calls[0].messages[0] == ("user", "pergunta 230")
    assert prompt(model.calls[0]).count("resposta") == 20


async def test_an_attachment_is_never_an_empty_message(open_office, model):
    office = await open_office(agent("Ana"))
    await office.send("", attachments=[{"kind": "audio", "ref": "media/1", "text": "quero o BPC"}, {"kind": "image"}])
    assert prompt(model.calls[0]) == "[audio] quero o BPC\n[image]"
    assert (await office.records("message"))[0].attachments[0].ref == "media/1"


async def test_each_channel_is_its_own_conversation(open_office, model):
    office = await open_office(agent("Ana"))
    turns = [await office.send(channel=channel) for channel in ("", " WhatsApp", "instagram")]
    assert turns[0].conversation_id == turns[1].conversation_id != turns[2].conversation_id
    assert len(model.calls[2].messages) == 1


async def test_a_stream_shows_steps_as_they_happen_and_text_only_once_committed(open_office, model):
    steps = workflow("loop", "Revisão", agent("Ana"), max_iterations=2, allow_exit=True)
    office = await open_office(triage(steps))
    model.play(Triagem=transfer("Revisão"), Ana=(working := Hold(calling("exit_loop", result="Resposta final."))))
    stream = office.StreamMessage(text="oi", request_id="r1", contact={"address": PHONE})
    events = [await anext(stream), await anext(stream)]
    assert events[1].step.transfer.to == "Revisão"
    working.release()
    *events, last = events + [event async for event in stream]
    assert [event.step for event in events] == list(last.turn.trail)
    assert "Resposta final" not in str(events)
    assert said(last.turn) == [("Ana", "Resposta final.")]
    repeated = [event async for event in office.StreamMessage(text="oi", request_id="r1", contact={"address": PHONE})]
    assert repeated == [*events, last]
