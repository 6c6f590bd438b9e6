"""Bad requests are refused by field, odd text survives, and lists page."""

import pytest

from repasse.runtime.errors import FailedPrecondition, InvalidArgument, NotFound
from tests.router.office import PHONE, Office, agent, prompt, said

pytestmark = pytest.mark.one_database

CONTACT = {"address": PHONE}


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"text": " \n"}, "text"),
        ({"text": "a" * 500_001}, "text"),
        ({"text": "a\0b"}, "text"),
        ({"contact": {"name": "Sem endereço"}}, "contact.address"),
        ({"contact": {"address": PHONE, "aliases": ["a"] * 11}}, "contact.aliases"),
        ({"request_id": "r" * 257}, "request_id"),
        ({"variables": {"desconhecida": "x"}}, "variables"),
        ({"attachments": [{"ref": "x"}]}, "attachments[0].kind"),
        ({"sent_at": {"seconds": 1_800_000_000_000}}, "sent_at"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_message_is_refused_by_field_and_stores_nothing(open_team, fields, field):
    office = await open_team(agent("Ana"))
    with pytest.raises(InvalidArgument) as refusal:
        await office.send(**fields)
    assert [name for name, _ in refusal.value.violations] == [field]
    assert not (await office.ListContacts()).contacts


async def test_the_agent_must_be_named_when_there_are_several(open_team):
    office = await open_team(agent("Ana", id="vendas"), agent("Bia", id="suporte"))
    with pytest.raises(InvalidArgument, match="vendas, suporte"):
        await office.send()
    with pytest.raises(NotFound, match="vendas, suporte"):
        await office.send(agent_id="outro")


async def test_a_workspace_must_exist_and_be_published(sqlite_stack):
    with pytest.raises(NotFound):
        await Office(sqlite_stack, "nenhum", "").send()
    with pytest.raises(FailedPrecondition, match="repasse apply"):
        await Office(sqlite_stack, await sqlite_stack.new_workspace(), "").send()


async def test_any_unicode_text_comes_back_as_it_went_in(open_office, model):
    office = await open_office(agent("Ana", output_key="saida", checks={"facts": "FACT_CHECK_OFF"}))
    odd = "👩‍👩‍👧 \u202eabc \ufeff\uffff e\u0301 '; DROP TABLE x; -- {{message}} %s $1 \\u0000"
    model.play(Ana=f"{odd}\0\ud800")
    turn = await office.send(odd, contact={"address": odd, "name": odd}, request_id=odd, channel=odd)
    assert prompt(model.calls[0]) == odd
    assert turn.replies[0].text.startswith(odd)
    assert await office.history(odd) == [odd, turn.replies[0].text]


async def test_a_long_contract_fits(open_office, model):
    office = await open_office(agent("Ana"))
    assert said(await office.job("cláusula " * 55_000)) == [("Ana", "ok")]
    assert len(prompt(model.calls[0])) >= 494_999


async def test_ids_of_another_workspace_are_not_found(open_office):
    office, other = await open_office(agent("Ana")), await open_office(agent("Bia"))
    turn = await office.send(request_id="r1")
    by_id = {"conversation_id": turn.conversation_id}
    for rpc, fields in (
        ("GetTurn", {"id": turn.id}),
        ("GetTurn", {"request_id": "r1"}),
        ("GetConversation", by_id),
        ("ListMessages", by_id),
        ("PauseConversation", by_id),
        ("ResumeConversation", by_id),
        ("RecordMessage", {"text": "oi", **by_id}),
    ):
        with pytest.raises(NotFound):
            await getattr(other, rpc)(**fields)
    assert not (await other.EraseContact(contact_id=(await office.contact()).id)).erased
    assert not (await other.ListConversations(address=PHONE)).conversations


async def pages(call, field, **fields):
    found, token = [], ""
    while True:
        page = await call(page_token=token, **fields)
        found.append(list(getattr(page, field)))
        if not (token := page.next_page_token):
            return found


async def test_conversations_page_from_the_last_active(open_office):
    office = await open_office(agent("Ana"))
    for address in "abcda":
        await office.send(address=address)
    found = await pages(office.ListConversations, "conversations", page_size=3)
    assert [[listed.address for listed in page] for page in found] == [["a", "d", "c"], ["b"]]


@pytest.mark.parametrize("newest_first", [False, True])
async def test_messages_page_both_ways_and_a_page_fits_a_default_client(open_office, newest_first):
    office = await open_office(agent("Ana"))
    texts = [letter * 500_000 for letter in "áéíóú"]
    for text in texts:
        recorded = await office.RecordMessage(contact=CONTACT, text=text)
    fields = {"conversation_id": recorded.conversation_id, "newest_first": newest_first}
    found = await pages(office.ListMessages, "messages", **fields)
    assert [len(page) for page in found] == [2, 2, 1]
    assert [message.text for page in found for message in page] == (texts[::-1] if newest_first else texts)
    with pytest.raises(InvalidArgument, match="page_token"):
        await office.ListMessages(page_token="lixo", **fields)
