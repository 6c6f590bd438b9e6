"""A prompt starts as the one before it did, for as long as a provider's cache can hold it."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from repasse.v1.config_pb2 import PublishSandboxRequest
from tests.router.office import PHONE, Office, Offices, agent, sales
from tests.support.fake_model import Answer
from tests.support.media import picture
from tests.support.prompt_cache import AnthropicCache, OpenAiCache, blocks_of
from tests.support.waiting import eventually

MINUTE, DAY = 60, 86_400
WINDOW = 16
LONG = {"history_messages": WINDOW, "bot_cap": {"turns": 0}}


class Talk:
    """A conversation in a sandbox, whose clock skips the gaps."""

    def __init__(self, twin, model):
        self.twin, self.model, self.calls = twin, model, []
        self.now = datetime(2030, 3, 4, 15, tzinfo=UTC)

    async def write(self, *gaps, **fields):
        for gap in gaps:
            self.now += timedelta(seconds=gap)
            await self.twin.SkipTime(contact={"address": PHONE}, end_time=self.now)
            before = len(self.model.calls)
            await self.twin.send(**{"text": f"mensagem {len(self.calls)} " * 20, **fields})
            self.calls.append((self.now.timestamp(), self.model.calls[before]))

    def histories(self):
        return [len(call.messages) - 1 for _, call in self.calls]

    def marked(self):
        """Whether each prompt has a breakpoint past its system prompt."""
        return [any(block.marked and block.role == "user" for block in blocks_of(call.body)) for _, call in self.calls]

    def used(self, cache=None):
        cache = cache or AnthropicCache(least_tokens=0)
        return [cache.send(call.body, now) for now, call in self.calls]

    def misses(self):
        """The turns that read no message from the cache."""
        used = self.used()
        return [turn for turn, each in enumerate(used) if each["read"] <= used[0]["written"]]


@pytest.fixture
def open_talk(open_team, model):
    async def open_talk(root, opener=open_team):
        office = await opener(root)
        published = await office.stack.config.PublishSandbox(PublishSandboxRequest(workspace=office.workspace))
        return Talk(Office(office.stack, published.sandbox, ""), model)

    return open_talk


async def test_a_quick_conversation_grows_by_half_and_is_cut_in_blocks(open_talk, open_office):
    talk = await open_talk(agent("Ana", **LONG), open_office)
    await talk.write(*[MINUTE] * 20)
    assert talk.histories() == [*range(0, WINDOW, 2), *[16, 18, 20, 22] * 3]


@pytest.mark.parametrize(
    ("name", "cache"),
    [
        ("claude/claude-haiku-5-5", AnthropicCache),
        ("chat/gpt-6-luna", OpenAiCache),
        ("responses/gpt-6-luna", OpenAiCache),
    ],
)
async def test_each_turn_reads_all_that_the_last_one_sent_whatever_becomes_of_the_record(open_talk, name, cache):
    talk = await open_talk(agent("Ana", model=name, **LONG))
    for number in range(8):
        await talk.write(MINUTE, quoted_text="antes" * (number % 2))
        await talk.twin.UpdateContact(address=PHONE, contact={"fields": {"vez": str(number)}})
    for (before, after), (_, call) in zip(pairwise(talk.used(cache(least_tokens=0))[1:]), talk.calls[1:], strict=False):
        assert after["read"] == pytest.approx(before["input"] - len(call.situation) / 4, abs=5)


async def test_no_message_changes_as_time_passes(open_talk):
    talk = await open_talk(agent("Ana"))
    await talk.write(MINUTE, MINUTE, 7_200, MINUTE, 200 * DAY)
    assert all(now.messages[: len(then.messages)] == then.messages for (_, then), (_, now) in pairwise(talk.calls))
    assert "The first message above was written on Monday 2030-03-04 12:01" in talk.calls[-1][1].situation
    assert "first message" not in talk.calls[1][1].situation


async def test_after_a_gap_that_outlasts_the_cache_the_history_is_as_short_as_it_can_be(open_talk):
    talk = await open_talk(agent("Ana", **LONG))
    await talk.write(*[MINUTE] * 12, 6 * MINUTE, MINUTE, MINUTE, DAY, DAY)
    assert talk.histories()[11:] == [22, 16, 18, 20, 16, 16]
    assert talk.marked()[11:] == [True, False, True, True, False, False]


async def test_how_long_a_gap_that_takes_depends_on_the_model(open_talk):
    talk = await open_talk(agent("Ana", model="responses/gpt-6-luna", **LONG))
    await talk.write(*[MINUTE] * 9, 29 * MINUTE, 31 * MINUTE)
    assert talk.histories()[-2:] == [18, 16]


async def test_what_openai_writes_in_any_case_after_a_gap_is_read_by_the_next_turn(open_talk):
    talk = await open_talk(agent("Ana", model="responses/gpt-6-luna", **LONG))
    await talk.write(*[MINUTE] * 9, DAY, MINUTE)
    *_, slow, quick = talk.used(OpenAiCache(least_tokens=0))
    assert (slow["read"], quick["read"] > 0.9 * slow["input"]) == (0, True)


@pytest.mark.parametrize(("pace", "is_cached"), [(MINUTE, True), (3 * MINUTE, False)])
async def test_agents_who_take_turns_go_by_their_own_gaps(open_talk, pace, is_cached):
    talk = await open_talk(sales())
    await talk.write(pace)
    for stage in ("Closer", "SDR") * 3:
        await talk.twin.move(stage)
        await talk.write(pace)
    assert talk.marked()[2:] == [is_cached] * 5
    assert [used["read"] > 600 for used in talk.used()[-2:]] == [is_cached] * 2


@pytest.mark.parametrize(
    "fields", [{"instruction": "São {{now}}."}, {"instruction": "Responda a {{message}}."}, {"history_messages": 4}]
)
async def test_nothing_is_written_to_the_cache_that_no_turn_could_read(open_talk, fields):
    talk = await open_talk(agent("Ana", **fields))
    await talk.write(*[MINUTE] * 4)
    assert talk.marked() == [False] * 4


async def test_nor_is_a_history_that_its_characters_bound(open_talk):
    talk = await open_talk(agent("Ana"))
    await talk.write(*[MINUTE] * 5, text="x" * 60_000)
    assert talk.marked() == [False, True, True, True, False]


async def test_what_a_template_makes_of_a_message_is_not_cached_and_the_history_is(open_talk):
    talk = await open_talk(agent("Ana", user_message_template="Pergunta: {{message}}"))
    await talk.write(*[MINUTE] * 5)
    assert talk.misses() == [0, 1]


async def test_a_stream_of_pictures_does_not_write_the_history_anew_in_each_turn(open_talk):
    talk = await open_talk(agent("Ana", bot_cap={"turns": 0}))
    for number in range(12):
        media_id = (await talk.twin.UploadMedia(content=picture(color=(number * 20, 0, 0)))).media_id
        await talk.write(MINUTE, attachments=[{"kind": "image", "media_id": media_id}])
    late = sum(talk.used()[8:], Counter())
    assert late["bill"] < 0.9 * late["input"]


async def test_with_memory_the_history_is_cut_when_the_summary_changes(open_talk, model):
    talk = await open_talk(agent("Ana", memory={"model": "chat/resumo"}, **LONG))
    model.answer = lambda call: f"Resumo {len(model.calls)}." if call.model == "resumo" else "ok"

    async def is_summarised():
        return (await talk.twin.conversation()).summary == f"Resumo {len(model.calls)}."

    for turns in (9, 5, 5):
        await talk.write(*[MINUTE] * turns)
        await eventually(is_summarised)
    assert talk.histories()[9:] == [16, 18, 20, 22, 24] * 2
    assert talk.misses() == [0, 1, 9, 14]


async def test_an_operator_can_say_that_a_model_has_no_cache(open_talk, services, tmp_path):
    async with services(data_dir=tmp_path, profiles={"own": {"models": "chat/*", "cache_seconds": 0}}) as stack:
        talk = await open_talk(agent("Ana", **LONG), Offices(stack))
        await talk.write(*[MINUTE] * 11)
    assert max(talk.histories()) == WINDOW


async def test_a_prompt_that_is_shortened_says_so_and_dates_no_message_that_it_lost(open_talk, model):
    talk = await open_talk(agent("Ana"))
    await talk.twin.SkipTime(contact={"address": PHONE}, end_time=talk.now)
    await talk.twin.RecordMessage(contact={"address": PHONE}, text="Olá")
    await talk.write(30 * DAY, MINUTE, MINUTE, text="x" * 3_000)
    model.replay(Answer(status=400, raw='{"error": {"code": "context_length_exceeded", "message": "too long"}}'), "ok")
    await talk.write(MINUTE)
    told = [("first message" in call.situation, "left out" in call.summary) for call in model.calls[-2:]]
    assert told == [(True, False), (False, True)]
