"""What `retention` deletes, and what it leaves."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from repasse.router.privacy import maintenance, retention
from repasse.runtime.errors import NotFound
from repasse.v1.config_pb2 import PublishSandboxRequest
from tests.router.office import PHONE, Office, Offices, agent, seconds, status, transfer, triage
from tests.support.media import attached, picture
from tests.support.storage import sql
from tests.support.waiting import eventually

DAY = 86_400


@pytest.fixture(scope="module")
async def stack(services, new_storage, tmp_path_factory):
    folder = tmp_path_factory.mktemp("media")
    async with services(**new_storage(), media_url=f"file://{folder}", lease_seconds=1.5) as stack:
        yield stack


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(maintenance, "_LONGEST_REST_SECONDS", 0)
    monkeypatch.setattr(retention, "_END_OF_BATCH", retention._END_OF_BATCH.offset(1))
    monkeypatch.setattr(retention, "_LAST_OF_NEXT", retention._last_of_next(2))


async def age(office, days):
    """Makes all that the workspace holds so much older."""
    own = f"SELECT id FROM router_conversations WHERE workspace = '{office.workspace}'"
    for table, columns, key in (
        ("conversations", ("clock", "last_message_at", "answered_through"), "id"),
        ("turns", ("after", "through"), "conversation_id"),
        ("messages", ("place", "sequence"), "conversation_id"),
        ("flags", ("place",), "conversation_id"),
        ("search_entries", ("place",), "conversation_id"),
    ):
        older = ", ".join(f'"{name}" = "{name}" - {days * DAY * 10**6}' for name in columns)
        await sql(office.stack, "router", f"UPDATE router_{table} SET {older} WHERE {key} IN ({own})")


async def keep_for(office, **days):
    """Comes after `age`, whose statements no pass may come between."""
    await office.publish(agent("Ana"), retention={name: seconds(count * DAY) for name, count in days.items()})
    await office.stack.peers.versions.current(office.workspace, fresh=True)

    async def is_planned():
        await sql(
            office.stack, "router", "UPDATE router_jobs SET due_at = 0 WHERE kind = 'maintenance' AND attempts = 0"
        )
        return await sql(
            office.stack,
            "router",
            f"SELECT 1 FROM router_jobs WHERE workspace = '{office.workspace}' AND kind = 'retention'",
        )

    await eventually(is_planned)


async def texts(office, address=PHONE):
    listed = await office.ListMessages(conversation_id=(await office.conversation(address)).id)
    return [message.text for message in listed.messages]


async def until_gone(call):
    async def is_gone():
        try:
            await call()
        except NotFound:
            return True

    await eventually(is_gone)


async def test_old_messages_go_with_their_turns_and_files_and_a_redelivery_is_still_known(stack, model):
    office, neighbour = await Offices(stack)(agent("Ana")), await Offices(stack)(agent("Ana"))
    model.answer = lambda call: "resposta"
    photo, reused = [await attached(office, picture(color=color), "image") for color in ("red", "blue")]
    old = await office.send("um", request_id="old", attachments=[photo, reused])
    for text in ("dois", "três"):
        await office.send(text)
    for address in "abcd":
        await office.send("segredo", address)
    await neighbour.send("fica")
    await sql(stack, "router", f"UPDATE router_conversations SET summary = 's' WHERE workspace = '{office.workspace}'")
    await age(office, 10)
    await age(neighbour, 10)
    await office.send("novo", attachments=[reused])
    await keep_for(office, messages=7)

    async def only_the_new_is_left():
        return [await texts(office, address) for address in (PHONE, *"abcd")] == [["novo", "resposta"], [], [], [], []]

    await eventually(only_the_new_is_left)
    await until_gone(lambda: office.GetMedia(media_id=photo["media_id"]))
    await until_gone(lambda: office.GetTurn(id=old.id))
    assert (await office.GetMedia(media_id=reused["media_id"])).content
    silent, active = [(await office.records("conversation", address))[0] for address in ("a", PHONE)]
    assert (silent.preview, silent.summary, active.summary) == ("", "", "s")
    assert await texts(neighbour) == ["fica", "resposta"]
    assert status(await office.send("um", request_id="old", attachments=[reused])) == "erased"
    assert status(await office.send("voltei", "a")) == "completed"


async def test_files_and_one_off_jobs_have_ages_of_their_own(stack, model):
    office = await Offices(stack)(agent("Ana"))
    photo, of_job = [await attached(office, picture(color=color), "image") for color in ("red", "blue")]
    oldest = (await office.SendMessage(text="antigo", request_id="oldest")).turn
    await age(office, 30)
    job = (await office.SendMessage(text="resuma", attachments=[of_job])).turn
    await office.send("foto", attachments=[photo])
    await age(office, 10)
    await keep_for(office, media=7, jobs=20)
    for file in (photo, of_job):
        await until_gone(lambda file=file: office.GetMedia(media_id=file["media_id"]))
    await until_gone(lambda: office.GetTurn(id=oldest.id))
    await until_gone(lambda: office.GetTurn(request_id="oldest"))
    assert (await office.GetTurn(id=job.id)).turn == job
    assert (await texts(office))[0] == "foto"
    assert status(await office.send("e a foto?")) == "completed"


async def test_words_and_turns_that_outlast_their_conversations_messages_go_too(stack, model):
    office = await Offices(stack)(agent("Ana"))
    merged_into, followed_up = [await office.send("segredo", address) for address in "ab"]
    await age(office, 10)
    both = merged_into.conversation_id, followed_up.conversation_id
    for statement in (
        f"DELETE FROM router_messages WHERE conversation_id IN {both}",
        f"DELETE FROM router_turns WHERE id = '{merged_into.id}'",
        f"UPDATE router_conversations SET summary = 's' WHERE id = '{merged_into.conversation_id}'",
        f"UPDATE router_conversations SET preview = '' WHERE id = '{followed_up.conversation_id}'",
    ):
        await sql(stack, "router", statement)
    await keep_for(office, messages=7)

    async def is_blank():
        (left,) = await office.records("conversation", "a")
        return not (left.preview or left.summary)

    await eventually(is_blank)
    await until_gone(lambda: office.GetTurn(id=followed_up.id))


async def test_a_sandbox_conversation_ages_by_its_own_clock(stack, model):
    office = await Offices(stack)(agent("Ana"))
    await office.publish(agent("Ana"), retention={"messages": seconds(7 * DAY)})
    published = await stack.config.PublishSandbox(PublishSandboxRequest(workspace=office.workspace))
    twin = Office(stack, published.sandbox, "")
    await twin.SkipTime(contact={"address": "past"}, end_time=datetime(2021, 3, 5, tzinfo=UTC))
    for address in ("past", "ahead"):
        await twin.send("oi", address)
    await twin.SkipTime(contact={"address": "ahead"}, duration=timedelta(days=10))

    async def only_the_skipped_is_gone():
        await sql(stack, "router", "UPDATE router_jobs SET due_at = 0 WHERE kind = 'maintenance' AND attempts = 0")
        return not await texts(twin, "ahead")

    await eventually(only_the_skipped_is_gone)
    assert (await texts(twin, "past"))[0] == "oi"


async def test_a_message_that_waits_for_its_outcome_is_kept(stack, model):
    office, go_on = await Offices(stack)(agent("Ana")), asyncio.Event()
    await office.send("respondida")

    async def late(call):
        await go_on.wait()
        return "enfim"

    model.answer = late
    await office.enqueue("espera")
    await office.publish(agent("Ana"), retention={"messages": seconds(0.001)})

    async def only_it_is_left():
        await sql(stack, "router", "UPDATE router_jobs SET due_at = 0 WHERE kind = 'maintenance' AND attempts = 0")
        return await texts(office) == ["espera"]

    await eventually(only_it_is_left)
    go_on.set()
    assert (await office.take(1))[0].reply.text == "enfim"


async def test_erasure_reaches_the_sandbox_by_any_of_the_contacts_addresses(open_office):
    office = await open_office(agent("Ana"))
    published = await office.stack.config.PublishSandbox(PublishSandboxRequest(workspace=office.workspace))
    twin = Office(office.stack, published.sandbox, "")
    await office.SendMessage(text="oi", contact={"address": PHONE, "aliases": ["77@lid"]})
    for address in ("77@lid", "only-there", "other"):
        await twin.send("oi", address)
    assert (await office.EraseContact(contact_id=(await office.GetContact(address=PHONE)).contact.id)).erased
    assert [(await office.EraseContact(address="only-there")).erased for _ in range(2)] == [True, False]
    assert [each.address for each in (await twin.ListConversations()).conversations] == ["other"]
    assert [each.addresses for each in (await twin.ListContacts()).contacts] == [["other"]]


async def test_an_example_goes_with_the_oldest_message_that_it_quotes(stack, model):
    model.play(Triagem=transfer("Ana"))
    office = await Offices(stack)(triage(agent("Ana"), agent("Bia"), shortcuts={"learn": True}))
    await office.send("um")
    await age(office, 10)
    for text in "dois", "três":
        await office.send(text)
    await keep_for(office, messages=5)

    async def keeps_only_the_last():
        return [example.text for example in await office.records("routing_example")] == ["três"]

    await eventually(keeps_only_the_last)


async def test_an_old_message_leaves_the_index_and_takes_its_flags(open_office):
    office = await open_office(agent("Ana"))

    async def flagged(text):
        reply = (await office.send(text)).replies[0]
        assert len((await office.SearchMessages(query=text)).results) == 1
        return (await office.FlagMessage(message_id=reply.id)).flag

    old = await flagged("antiga")
    await age(office, 40)
    new = await flagged("recente")
    await keep_for(office, messages=30)
    await until_gone(lambda: office.GetFlag(id=old.id))
    assert [flag.id for flag in (await office.ListFlags()).flags] == [new.id]
    own = f"SELECT id FROM router_search_entries WHERE conversation_id = '{new.conversation_id}'"
    assert (
        len(await sql(office.stack, "router", f"SELECT 1 FROM router_search_postings WHERE entry_id IN ({own})")) == 2
    )
    assert [len((await office.SearchMessages(query=text)).results) for text in ("antiga", "recente")] == [0, 1]
