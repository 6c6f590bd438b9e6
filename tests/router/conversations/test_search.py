"""`SearchMessages`."""

import asyncio
import random
from datetime import UTC, datetime

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from repasse.router.search import index, rules, storage
from repasse.v1.router_pb2 import Message, SearchMessagesRequest
from tests.load.copies import connected
from tests.router.office import PHONE, Hold, Offices, agent
from tests.support.media import attached, voice_note
from tests.support.refusals import refused
from tests.support.storage import sql
from tests.support.waiting import eventually


async def found(office, query, **fields):
    texts, token = [], ""
    while True:
        page = await office.SearchMessages(query=query, page_token=token, **fields)
        texts += [one.message.text for one in page.results]
        if not (token := page.next_page_token):
            return texts


async def write(office, *texts, address=PHONE):
    for text in texts:
        await office.RecordMessage(contact={"address": address}, text=text)


async def test_words_are_found_whatever_their_case_accents_order_or_marks(open_office, model):
    office, other = await open_office(agent("Ana")), await open_office(agent("Ana"))
    model.play(Ana="A avaliação custa pouco.")
    turn = await office.send("Quanto é a AVALIAÇÃO? Meu CPF: 123.456.789-09, pago R$ 1.500,00 😡")
    await other.send("avaliação alheia")
    await office.job("avaliação avulsa")
    newest, oldest = (await office.SearchMessages(query="Avaliacao")).results
    assert (newest.message.id, newest.conversation_id) == (turn.replies[0].id, turn.conversation_id)
    assert (oldest.address, oldest.contact_id) == (PHONE, (await office.contact()).id)
    for query in ("cpf quanto", "12345678909", "123.456.789-09", "1500", "R$ 1.500", "😡", "'meu' & \"cpf*"):
        assert await found(office, query) == [oldest.message.text], query
    for query in ("", " ", "%", "_", "avalia", "cpf custa", "cpf OR custa", "') DROP TABLE --", "\\", "ﷺ" * 500_000):
        assert await found(office, query) == [], query[:20]
    with refused("WORKSPACE_NOT_FOUND"):
        await office.stack.router.SearchMessages(SearchMessagesRequest(workspace="nenhum", query="a"))


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("12/05", "dia 12/05/2027"),
        ("05/2027", "dia 12/05/2027"),
        ("2024-0012", "processo 2024-0012/3"),
        ("31988887777", "(31) 98888-7777"),
        ("(31) 98888-7777", "31 98888-7777"),
        ("988887777", "(31)98888-7777"),
        ("⭐", "nota⭐⭐"),
        ("👍", "👍🏽"),
    ],
)
def test_a_part_of_a_number_or_an_emoji_is_found(query, text):
    assert set() < set(rules.words_to_find("w", query)) <= rules.words_of("w", text)


@example("a1.2b-3/4 (31) 9 1.2.3.4.5.6.7.8")
@given(st.text(min_size=1) | st.text("12 ()./-a", min_size=9))
def test_any_text_is_a_query_that_finds_itself(text):
    assert set(rules.words_to_find("w", text)) <= rules.words_of("w", rules.text_of(Message(text=text)))


async def test_pages_and_periods_give_what_a_scan_would(open_office, monkeypatch):
    # So that batches are cut, and a search takes several strides and stops short.
    monkeypatch.setattr(index, "_CHARS", 30)
    monkeypatch.setattr(storage, "_END_OF_STRIDE", storage._END_OF_STRIDE.offset(1))
    monkeypatch.setattr(storage, "_MAX_STRIDES", 2)
    office, chance, texts = await open_office(agent("Ana")), random.Random(1), []
    for number in range(40):
        if number == 15:
            middle = datetime.now(UTC)
        texts.append(" ".join([f"n{number}", *chance.sample("abcde", 3)]))
        await write(office, texts[-1], address=f"contact-{number % 3}")
    for query in ("a", "a b", "c d e", "a b c d", "n7 n8"):
        matching = [
            [text for text in part if set(query.split()) <= set(text.split())] for part in (texts[:15], texts[15:])
        ]
        before, after = (part[::-1] for part in matching)
        assert await found(office, query, page_size=3) == after + before
        assert await found(office, query, start_time=middle) == after
        assert await found(office, query, end_time=middle, page_size=2) == before
    with refused("INVALID_ARGUMENT", "end_time"):
        await found(office, "a", start_time=middle, end_time=middle)


async def test_messages_of_the_same_microsecond_are_both_found(open_office):
    office = await open_office(agent("Ana"))
    for address in "abc":
        await write(office, "gêmea", address=address)
    own = f"SELECT id FROM router_conversations WHERE workspace = '{office.workspace}'"
    await sql(office.stack, "router", f"UPDATE router_messages SET sequence = 77 WHERE conversation_id IN ({own})")
    assert await found(office, "gemea", page_size=1) == ["gêmea"] * 3


async def test_a_transcript_that_comes_after_its_message_was_indexed_is_found(open_office, model):
    office = await open_office(agent("Ana"), transcription_model="chat/gpt-transcribe")
    model.hear = hold = Hold("quero o BPC")
    turn = office.start("ouça", attachments=[await attached(office, voice_note(), "audio")])
    await hold.reached()
    assert (await found(office, "ouça"), await found(office, "bpc")) == (["ouça"], [])
    hold.release()
    await turn
    assert await found(office, "bpc ouça") == ["ouça"]


async def test_the_job_fills_the_index_with_no_search_and_erasure_empties_it(open_office, monkeypatch):
    monkeypatch.setattr(index, "_CHARS", 1)
    office = await open_office(agent("Ana"))
    before = await sql(office.stack, "router", "SELECT count(*) FROM router_search_postings")
    await write(office, "um dois", "três", "quatro")
    own = f"SELECT 1 FROM router_search_entries WHERE conversation_id = '{(await office.conversation()).id}'"
    await sql(office.stack, "router", "UPDATE router_jobs SET due_at = 0 WHERE kind = 'maintenance' AND attempts = 0")

    async def is_full():
        return len(await sql(office.stack, "router", own)) == 3

    await eventually(is_full)
    await office.EraseContact(address=PHONE)
    assert await sql(office.stack, "router", "SELECT count(*) FROM router_search_postings") == before
    assert await found(office, "três") == []


async def test_indexing_passes_over_a_locked_conversation_and_holds_up_no_other(services, postgres):
    async with services(database_url=(url := postgres.new_database())) as stack:
        office = await Offices(stack)(agent("Ana"))
        _, locked = await office.send("oi"), await office.send("oi", "outro")
        async with connected(url) as connection, connection.transaction():
            await connection.execute(
                "SELECT FROM router_conversations WHERE id = $1 FOR UPDATE", locked.conversation_id
            )
            page, _ = await asyncio.gather(office.SearchMessages(query="oi"), office.send("mais"))
        assert (len(page.results), page.incomplete, await found(office, "oi")) == (1, True, ["oi"] * 2)
