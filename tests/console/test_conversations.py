"""The playground, the board and a contact's page."""

import json

from repasse.v1.crm_pb2 import ListContactsRequest
from tests.console.office import PHONE, SOFIA
from tests.console.person import text_of
from tests.support.fake_model import Answer


def columns(page):
    return {column.get("data-stage"): column for column in page.find("section[@data-stage]")}


async def chat(page, text):
    last = json.loads((await page.submit("Send", text=text)).body.splitlines()[-1])
    return last, await page.person.open(page.url.path_qs)


async def test_the_playground_runs_the_draft_or_a_version_away_from_real_contacts(person, office, stack, model):
    model.answer = lambda call: "drafted" if "Unpublished" in call.system else "published"
    await (await person.open(f"{SOFIA}?tab=behaviour")).save({"instruction": "Unpublished"})
    draft, version = await person.open("/playground"), await person.open("/playground?version=1")
    for page, reply in ((draft, "drafted"), (version, "published"), (draft, "drafted")):
        _, after = await chat(page, "Oi")
        assert after.texts("div[@class='messages']//p[@class='text']")[-1] == reply
    assert "Owns the stage Triage" in after.text
    assert "The exact prompt" in after.text and "<current_time>It is now" in after.text
    assert not (await stack.crm.ListContacts(ListContactsRequest(workspace=office.workspace))).contacts
    assert "No conversations yet" in (await person.open("/inbox")).text


async def test_the_playground_shows_a_replys_file_and_choices(person, office, model):
    file = await office.draft()
    file.files.add(name="tabela", description="Preços", path="tabela.txt", content=b"90")
    file.agents[0].sub_agents[0].files.append("tabela")
    file.agents[0].sub_agents[0].may_offer_choices = True
    await office.put_in_draft(file)
    offer = "offer_choices", {"text": "Qual?", "choices": ["<b>Pix", "Boleto"]}
    model.replay(Answer(calls=[("send_file", {"name": "tabela"}), offer]))
    _, page = await chat(await person.open("/playground"), "Oi")
    shown = page.texts("div[@class='messages']//div[@class='bubble']")[-1]
    assert [text for text in ("Qual?", "tabela.txt", "1. <b>Pix", "2. Boleto") if text not in shown] == []


async def test_the_playground_says_why_a_turn_failed(person, model):
    model.replay(Answer(status=401))
    _, page = await chat(await person.open("/playground"), "Oi")
    assert "No agent could answer" in page.text


async def test_the_playground_lists_the_faults_of_a_draft_that_cannot_run(person):
    opened = await person.open("/playground")
    await (await person.open(f"{SOFIA}?tab=behaviour")).save({"temperature": "3"})
    last, page = await chat(opened, "Oi")
    assert "temperature" in last["problem"]
    assert ("Desk › Sofia › Temperature" in page.text, page.find("textarea")) == (True, [])


async def test_each_stage_shows_who_answers_in_it(person):
    found = columns(await person.open("/funnel"))
    owners = {stage: text_of(column.find(".//p[@class='owner']/span")) for stage, column in found.items()}
    assert owners == {"Triage": "Sofia", "Closer": "Aurora", "Won": "Sofia"}


async def test_a_long_column_is_cut_and_its_own_pages_hold_every_deal(person, office):
    for number in range(105):
        await office.move("Triage", f"lead-{number}")
    page = await person.open("/funnel")
    assert len(page.find("li[@data-contact]")) == 20
    first = await page.follow("Show all 105")
    names = [name for each in (first, await first.follow("Show older")) for name in each.texts("li[@data-contact]/a")]
    assert names == [f"lead-{number}" for number in reversed(range(105))]


async def test_a_move_enters_the_history_under_the_persons_name(person, office):
    await office.receive("Oi")
    page = await (await (await person.open("/funnel")).follow("Marina")).submit("Move", stage="Contract")
    assert page.texts("ol/li")[0].startswith("Triage → Contract Bia")
    assert "Marina" in text_of(columns(await person.open("/funnel"))["Contract"])


async def test_a_deal_that_moved_meanwhile_stays_where_it_is(person, office):
    await office.receive("Oi")
    page = await (await person.open("/funnel")).follow("Marina")
    await office.move("Closer", PHONE)
    assert "The deal was not moved" in (await page.submit("Move", stage="Won")).text
    assert (await office.contact()).deals[0].stage == "Closer"
