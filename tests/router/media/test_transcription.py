import pytest

from tests.router.office import PHONE, Hold, agent, prompt, remarks, said, seconds, status, transfers, triage
from tests.support.fake_model import Answer
from tests.support.media import attached, voice_note
from tests.support.waiting import eventually

HEARS = {"transcription_model": "chat/gpt-transcribe"}


async def spoken(office, words, **fields):
    return {"text": "", "attachments": [await attached(office, voice_note(words, **fields), "audio")]}


async def transcripts(office):
    return [one.text for message in await office.records("message") for one in message.attachments]


async def test_a_voice_note_is_heard_once_before_routing_and_stays_in_the_history(open_team, model):
    office = await open_team(
        triage(agent("Ana"), agent("Bia", act_when={"keywords": ["BPC"]}), shortcuts={"keywords": True}), **HEARS
    )
    turn = await office.send(**await spoken(office, "quero o BPC"))
    assert transfers(turn) == [("Bia", "keyword")]
    assert (turn.trail[0].model_call.model, turn.trail[0].model_call.input_tokens) == ("chat/gpt-transcribe", 7)
    await office.send("e o BPC?")
    assert [prompt(call).count("[audio] quero o BPC") for call in model.calls] == [1, 1]
    assert [audio.name for audio in model.heard] == ["audio.ogg"]
    assert await transcripts(office) == ["quero o BPC"]
    assert [event.type for event in (await office.ListEvents()).events].count("message.updated") == 1


async def test_a_backends_own_transcript_is_left_alone(open_team, model):
    office = await open_team(agent("Ana"), **HEARS)
    await office.send("", attachments=[await attached(office, voice_note(), "audio", text="já escrito")])
    assert (model.heard, prompt(model.calls[0])) == ([], "[audio] já escrito")


@pytest.mark.parametrize("paused", [False, True])
async def test_a_spoken_stop_word_opts_out_even_while_the_ai_is_paused(open_team, paused):
    office = await open_team(agent("Ana"), **HEARS)
    await office.RecordMessage(contact={"address": PHONE}, pause=paused, **await spoken(office, "Pare"))
    await eventually(lambda: is_heard(office))
    assert not (await office.contact()).opted_out
    assert status(await office.send(**await spoken(office, "Pare."))) == ("paused" if paused else "completed")
    await eventually(lambda: is_heard(office))
    assert (await office.contact()).opted_out


async def is_heard(office):
    return all(await transcripts(office))


@pytest.mark.parametrize(
    ("answer", "tries", "why"),
    [
        (Answer(status=503), 4, "could not be transcribed"),
        (Answer(status=400), 1, "could not be transcribed"),
        (" ", 1, "no words"),
    ],
)
async def test_with_no_transcript_the_agent_asks_for_the_words(open_team, model, answer, tries, why):
    office = await open_team(agent("Ana"), **HEARS)
    model.hear = lambda audio: answer
    turn = await office.send(**await spoken(office, "oi"))
    assert (said(turn), len(model.heard), turn.usage.model_calls) == ([("Ana", "ok")], tries, tries + 1)
    assert why in remarks(turn, "file_unread")[0]
    assert why in prompt(model.calls[0]) and "Ask them to write it" in prompt(model.calls[0])
    await office.EraseContact(address=PHONE)


@pytest.mark.parametrize(
    ("file", "length", "why"), [({}, 2, "no way to hear"), (HEARS, 3_700, "longer than 60 minutes")]
)
async def test_audio_that_is_not_sent_to_be_heard(open_team, model, file, length, why):
    office = await open_team(agent("Ana"), **file)
    await office.send(**await spoken(office, "oi", seconds=length))
    assert model.heard == [] and why in prompt(model.calls[0])


async def test_an_outbox_turn_waits_for_the_provider_and_then_gives_up(open_team, model):
    office = await open_team(agent("Ana"), **HEARS)
    model.hear = lambda audio: Answer(status=503) if len(model.heard) <= 2 else "voltei"
    turn = await office.outcome(await office.enqueue(**await spoken(office, "oi")))
    assert remarks(turn, "waited") and turn.usage.model_calls == 4
    assert [prompt(call) for call in model.calls] == ["[audio] voltei"]

    office = await open_team(agent("Ana", answer_within=seconds(1)), **HEARS)
    model.hear = lambda audio: Answer(status=503)
    turn = await office.outcome(await office.enqueue(**await spoken(office, "oi")))
    assert said(turn) == [("Ana", "ok")] and "Ask them to write it" in prompt(model.calls[-1])
    await office.EraseContact(address=PHONE)


async def test_audio_whose_turn_a_person_takes_over_is_still_transcribed(open_team, model):
    office = await open_team(agent("Ana"), **HEARS)
    model.hear = hold = Hold("socorro")
    accepted = await office.enqueue(**await spoken(office, "socorro"))
    await hold.reached()
    await office.PauseConversation(conversation_id=accepted.conversation_id)
    hold.release()
    await eventually(lambda: is_heard(office))
    assert model.calls == []
