"""The inbox, over plain HTTP."""

import asyncio
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from zoneinfo import ZoneInfo

from repasse.console import messages
from repasse.console.endpoints import RequestContext
from repasse.console.inbox import history, media
from repasse.team.agents import TIME_ZONE
from repasse.translation import PORTUGUESE, speaking
from repasse.v1 import turn_pb2
from repasse.v1.config_pb2 import RevokeApiKeyRequest
from repasse.v1.crm_pb2 import AddNoteRequest
from repasse.v1.router_pb2 import RecordMessageRequest, ReportDeliveriesRequest, Sender
from tests.console.office import PHONE
from tests.support.media import picture


def names(page):
    return page.texts("*[@id='conversations']//b")


async def waiting(person, office, address, name):
    """A conversation in which the contact wrote while the AI was paused."""
    conversation = (await office.receive("Oi", address, name)).conversation_id
    page = await person.open(f"/inbox/{conversation}")
    await page.submit("Take over", action="pause")
    await office.receive("Alguém?", address, name)
    return conversation


async def test_the_views_count_and_order_the_queue_through_a_claim_an_assignment_and_done(person, new_person, office):
    first = await waiting(person, office, "5531999990002", "Caio")
    second = await waiting(person, office, "5531999990003", "Duda")
    await office.receive("Oi")
    await office.receive("Ainda aqui", "5531999990003")
    ana = await new_person((await office.key_of("Ana", "attendant")).key)
    page = await person.open("/inbox")
    assert page.texts("*[@id='views']/div[@class='tabs']/a") == ["All", "Waiting 2", "Mine", "Unassigned 2"]
    assert (names(page), names(await page.follow("Waiting"))) == (["Duda", "Marina", "Caio"], ["Caio", "Duda"])
    assert names(await page.follow("Unread only")) == ["Duda", "Caio"]

    forms = [await each.open(f"/inbox/{first}") for each in (person, ana)]
    answers = await asyncio.gather(*(form.submit("Take over") for form in forms))
    winner = (await office.conversation(first)).assignee
    lost = answers[winner == "Bia"]
    assert sorted(each.status for each in answers) == [200, 409]
    assert lost.texts("*[@id='problem']") == [f"{winner} has just got this conversation, so nothing was done."]

    for conversation in (first, second):
        await (await person.open(f"/inbox/{conversation}")).submit("Assign", assignee="Ana")
    await (await (await ana.open("/inbox")).follow("Marina")).submit("Send", text="Olá")
    page = await ana.open("/inbox?view=mine")
    assert page.texts("*[@id='views']/div[@class='tabs']/a") == ["All", "Waiting 2", "Mine 2", "Unassigned"]
    assert names(page) == ["Caio", "Duda", "Marina"]
    assert names(await (await page.follow("Caio")).submit("Done")) == ["Duda", "Marina"]


async def test_nothing_is_assigned_to_someone_who_has_just_been_revoked(person, office, stack):
    ana, conversation = await office.key_of("Ana", "attendant"), (await office.receive("Oi")).conversation_id
    page = await person.open(f"/inbox/{conversation}")
    await stack.config.RevokeApiKey(RevokeApiKeyRequest(workspace=office.workspace, id=ana.api_key.id))
    assert "Ana no longer has access" in (await page.submit("Assign", assignee="Ana")).text
    assert (await office.conversation(conversation)).assignee == ""


async def test_a_search_takes_part_of_a_name_or_a_number(person, office):
    await office.receive("Oi", name="Marina Conceição")
    await office.receive("Oi", "5531988880002@s.whatsapp.net", "")
    await office.receive("Oi", "site-7", "Caio")
    for words, found in {
        "conceicao": ["Marina Conceição"],
        "8888-00": ["+55 31 98888-0002"],
        "site-7": ["Caio"],
        "nobody": [],
    }.items():
        assert names(await person.open("/inbox", params={"q": words, "view": "waiting"})) == found


async def test_beside_the_chat_are_the_latest_notes_and_the_dated_follow_ups(person, office, stack):
    conversation = (await office.receive("Oi")).conversation_id
    for number in range(4):
        await stack.crm.AddNote(AddNoteRequest(workspace=office.workspace, address=PHONE, text=f"Note {number}"))
    page = await person.open(f"/inbox/{conversation}")
    assert page.texts("*[@id='standing']//p[@class='text']") == ["Note 3", "Note 2", "Note 1"]

    for refused in ("", "2020-01-01T09:00", "9999-12-31T23:59", "amanhã"):
        assert "next two years" in (await page.submit("Schedule", due=refused, instruction="Lembrar")).text
    due = (datetime.now(ZoneInfo(TIME_ZONE)) + timedelta(days=3)).replace(second=0, microsecond=0)
    for _ in range(2):
        after = await page.submit("Schedule", due=f"{due:%Y-%m-%dT%H:%M}", instruction="Lembrar")
    (scheduled,) = (await office.conversation(conversation)).scheduled_follow_ups
    assert (scheduled.instruction, scheduled.due_time.ToDatetime(UTC)) == ("Lembrar", due)
    assert "Lembrar" not in (await after.submit("Cancel the follow-up")).text


async def test_a_replys_file_is_sent_once_and_within_the_limits(person, office, monkeypatch):
    conversation = (await office.receive("Oi")).conversation_id
    page = await person.open(f"/inbox/{conversation}")
    assert "The file a.txt is empty" in (await page.submit("Send", files=("a.txt", b""))).text
    for _ in range(2):
        after = await page.submit("Send", files=("planta.png", picture(kind="PNG")))
    (sent,) = (await office.next_delivery()).reply.attachments
    assert (sent.kind, sent.mime_type, sent.file_name) == ("image", "image/png", "planta.png")
    assert [image.get("alt") for image in after.find("div[@class='bubble']//img")] == ["planta.png"]
    monkeypatch.setattr(media, "MAX_MEGABYTES", 1)
    assert (await after.submit("Send", files=("a.txt", b"a" * (2**20 + 1)))).status == 400


async def test_a_region_makes_only_its_own_calls(person, office, monkeypatch):
    turn, made = await office.receive("Oi"), []

    class Noting:
        def __init__(self, service):
            self.service = service

        def __getattr__(self, rpc):
            made.append(rpc)
            return getattr(self.service, rpc)

    def noting(context):
        client = context.client_with(context.session.key)
        return SimpleNamespace(**{name: Noting(getattr(client, name)) for name in ("config", "router", "crm")})

    monkeypatch.setattr(RequestContext, "api", property(noting))
    for region, calls in {
        "conversations": ["GetWorkspace", "ListContacts", "ListConversations"],
        "views": ["CountQueue", "GetWorkspace"],
        "messages": ["GetConversation", "GetVersion", "GetWorkspace", "ListFlags", "ListMessages"],
    }.items():
        made.clear()
        page = await person.open(f"/inbox/{turn.conversation_id}?turn={turn.id}", headers={"x-regions": region})
        assert (page.status, sorted(made)) == (200, calls)
    made.clear()
    assert (await person.open(f"/inbox/{turn.conversation_id}")).status == 200
    assert made.count("ListMessages") == 1


def test_the_services_own_words_are_put_in_portuguese():
    with speaking(PORTUGUESE):
        assert [*map(messages.untagged, ("[audio]", "[image] a planta", "[urgente] oi"))] == [
            "Áudio",
            "Foto: a planta",
            "[urgente] oi",
        ]
        assert messages.notice("[template] retomar; Ana") == "Template do WhatsApp: retomar; Ana"
        assert messages.notice("[window closed] a follow-up is due").startswith("Um follow-up venceu")
        assert messages.failure("the 24-hour window is closed, and so on").startswith("A janela de 24 horas")
        assert messages.failure("error 1310490") == "O canal não entregou a mensagem."


async def test_each_reply_has_its_agents_badge_and_trail(person, office):
    await office.receive("Oi")
    await office.move("Closer")
    await office.receive("Quanto custa?")
    page = await (await person.open("/inbox")).follow("Marina")
    assert page.texts("ol//p[@class='owner']") == ["👋Sofia", "AAurora"]
    assert "Desk → Sofia Owns the stage Triage" in (await page.follow("trail")).text


async def test_replying_takes_over_until_the_conversation_is_handed_back(person, office):
    turn = await office.receive("Oi")
    form = await person.open(f"/inbox/{turn.conversation_id}")
    await form.submit("Send", text="Aqui é a Bia.")
    page = await form.submit("Send", text="Aqui é a Bia.")
    assert page.texts("div[@class='messages']//p[@class='text']") == ["Oi", "ok", "Aqui é a Bia."]
    assert (await office.next_delivery()).reply.text == "Aqui é a Bia."
    assert (await office.receive("Oi, Bia")).status == turn_pb2.TURN_STATUS_PAUSED
    assert "A message has just come" in (await page.submit("Hand back to the AI")).text
    await (await person.open(f"/inbox/{turn.conversation_id}")).submit("Hand back to the AI")
    assert (await office.receive("Voltei")).status == turn_pb2.TURN_STATUS_COMPLETED


async def test_a_reply_shows_what_became_of_it(person, office, stack):
    turn = await office.receive("Oi")
    page = await (await person.open(f"/inbox/{turn.conversation_id}")).submit("Send", text="Aqui é a Bia.")
    assert page.texts("span[@class='delivery DELIVERY_STATE_WAITING']") == ["waiting"]
    failure = {"id": (await office.next_delivery()).id, "state": "DELIVERY_STATE_FAILED", "detail": "<b>131049"}
    await stack.router.ReportDeliveries(ReportDeliveriesRequest(workspace=office.workspace, reports=[failure]))
    page = await person.open(f"/inbox/{turn.conversation_id}")
    assert page.texts("details[@class='failure']/summary")[0].startswith("Meta held it back")
    assert page.texts("details[@class='failure']/small") == ["<b>131049"]
    assert page.texts("p[@id='reason']")[0].startswith("Not delivered")


async def test_a_refused_reply_stays_in_its_box(person, office):
    turn, text = await office.receive("Oi"), "a" * 500_001
    page = await (await person.open(f"/inbox/{turn.conversation_id}")).submit("Send", text=text)
    assert (page.status, page.texts("textarea[@id='text']")) == (400, [text])


async def test_the_inbox_is_filtered_by_pause_and_by_phone(person, office):
    await office.receive("Oi")
    await office.receive("Oi", "5531999990002", "Caio")
    await (await (await person.open("/inbox")).follow("Caio")).submit("Take over")
    for query, names in (("paused=1", ["Caio"]), ("address=%2B55 31 99999-0001", ["Marina"]), ("address=nobody", [])):
        assert (await person.open(f"/inbox?{query}")).texts("*[@id='conversations']//b") == names


async def test_older_conversations_and_messages_are_a_link_away(person, office, stack, monkeypatch):
    for address, text in [(f"lead-{n}", "Oi") for n in range(50)] + [(PHONE, str(n)) for n in range(51)]:
        request = RecordMessageRequest(workspace=office.workspace, contact=Sender(address=address), text=text)
        recorded = await stack.router.RecordMessage(request)
    assert (await (await person.open("/inbox")).follow("Show more")).texts("*[@id='conversations']//b") == ["lead-0"]
    page = await person.open(f"/inbox/{recorded.conversation_id}?paused=1")
    assert page.texts("p[@class='text']") == [str(n) for n in range(1, 51)]
    assert (await page.follow("Show older")).texts("p[@class='text']") == [str(n) for n in range(51)]
    await stack.router.RecordMessage(
        RecordMessageRequest(workspace=office.workspace, contact=Sender(address=PHONE), text="New")
    )
    updated = await person.open(page.find("ol[@id='messages']")[0].get("data-source"))
    assert updated.texts("p[@class='text']") == [*map(str, range(1, 51)), "New"]

    monkeypatch.setattr(history, "_MAX_SHOWN", 50)
    earlier = await (await person.open(f"/inbox/{recorded.conversation_id}")).follow("Show older")
    assert earlier.texts("p[@class='text']") == ["0", "1"]
    assert (await earlier.follow("Show the latest")).texts("p[@class='text']")[-1] == "New"
