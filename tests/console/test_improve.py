"""Flags, the knowledge that mends them, and trying the draft on past turns."""

import asyncio

import pytest

from repasse.console.improve import flags as flag_pages
from repasse.v1 import config_pb2, router_pb2
from tests.config.office_files import pdf
from tests.console.clinic import BASE, DOCUMENT, PRICES, ask, clinic, documents, flag_reply, flags, from_the_documents
from tests.console.office import AURORA, SOFIA, team
from tests.support.fake_model import Answer
from tests.support.stack import running

LATEST = "/improve/replay?turns=latest"


@pytest.fixture(scope="module")
async def stack(model_server, tmp_path_factory):
    prices = {"small": {"models": ["chat/small"], "input_price": 1, "output_price": 1}}
    async with running(
        data_dir=tmp_path_factory.mktemp("data"), providers=model_server.providers, profiles=prices
    ) as up:
        yield up


@pytest.fixture
async def office(empty_office, model):
    await empty_office.publish(clinic())
    model.answer = from_the_documents
    return empty_office


def outcomes(page):
    groups = page.find("details[@class='outcome']")
    return {group.get("id").partition(".")[2]: count for group in groups if (count := len(group.findall("article")))}


async def test_the_most_asked_come_first_page_by_page(person, office, model, monkeypatch):
    assert "Nothing to improve for now" in (await person.open("/improve")).text
    *_, priced = await ask(office, "Parking?", "parking", "<b>Sundays</b>?", "Cleaning?")
    await flag_reply(office, priced, note="Old price.")
    model.answer = lambda call: "It is R$ 987."
    await ask(office, "Braces?")
    monkeypatch.setattr(flag_pages, "_PAGE_SIZE", 3)
    page = await person.open("/improve")
    assert page.texts("article//h2") == ["parking", "Braces?", "Cleaning?"]
    assert ("Asked 2 times" in page.text, "Old price." in page.text) == (True, True)
    assert (await page.follow("Next page")).texts("article//h2") == ["<b>Sundays</b>?"]
    assert (await page.follow("Held")).texts("article//h2") == ["Braces?"]

    flag = await page.follow("Cleaning?")
    assert "It costs R$ 200." in (await flag.follow("prices.md")).text
    assert "Answer." in (await flag.follow("Open the instruction")).texts("textarea")
    assert priced.conversation_id in (await flag.follow("Open the conversation")).url.path


async def test_an_attendant_reaches_none_of_it(new_person, office):
    attendant = await new_person((await office.key_of("Lia", "attendant")).key)
    for path in ("/improve", "/improve/flags/1", BASE, DOCUMENT, LATEST):
        assert (await attendant.open(path)).status == 403, path


async def test_resolving_covers_only_what_was_seen(person, office):
    *_, priced = await ask(office, "Parking?", "parking", "Cleaning?")
    await flag_reply(office, priced, note="Dry.")
    listed = await person.open("/improve")
    parking, cleaning = await listed.follow("parking"), await listed.follow("Cleaning?")
    await ask(office, "Is there parking")
    await flag_reply(office, priced, note="And wrong.")
    assert (await cleaning.submit("Resolve")).status == 409
    for _ in range(2):
        await parking.submit("Resolve")
        assert [(one.question, one.times) for one in await flags(office)] == [("Cleaning?", 1), ("Is there parking", 1)]
    assert (await listed.follow("Resolved")).texts("article//h2") == ["parking"]


async def test_an_answer_is_added_once_and_replaces_another_only_when_told(person, office):
    for turn in await ask(office, "Parking?", "Sundays?"):
        await flag_reply(office, turn, better_reply="Yes.\n# Free")
    listed = await person.open("/improve?view=reply")
    parking, sundays = await listed.follow("Parking?"), await listed.follow("Sundays?")
    assert (await parking.submit("Add to the draft", answer=" ")).status == 400
    await parking.submit("Add to the draft")
    await asyncio.gather(parking.submit("Add to the draft"), sundays.submit("Add to the draft", answer="No."))
    asked = await parking.submit("Add to the draft", question="parking", answer="Behind the building.")
    assert (asked.status, "already has an answer:Yes." in asked.text) == (409, True)
    assert (await documents(office))["answers.md"] == "## Parking?\n\nYes.\n\\# Free\n\n## Sundays?\n\nNo.\n"
    tried = await asked.submit("Replace it with mine")
    assert (await documents(office))["answers.md"] == "## parking\n\nBehind the building.\n\n## Sundays?\n\nNo.\n"
    assert "Behind the building." in tried.texts("*[@id='found.draft']")[0]
    assert "Nothing found" in tried.texts("*[@id='found.live']")[0]


async def test_an_answer_replaces_neither_a_like_questions_nor_a_line_of_a_code_block(person, office):
    file, before = await office.draft(), "## Curso de C++?\n\nSim.\n\n```\n# Curso de C#?\n```\n"
    file.knowledge[0].documents.add(path="answers.md", content=before.encode())
    await office.put_in_draft(file)
    flag = await flag_reply(office, *await ask(office, "Curso de C#?"), better_reply="Não.")
    await (await person.open(f"/improve/flags/{flag.id}")).submit("Add to the draft")
    assert (await documents(office))["answers.md"] == f"{before}\n## Curso de C#?\n\nNão.\n"


async def test_the_first_answer_makes_a_base_for_the_agent_that_spoke(new_person, empty_office):
    office, person, file = empty_office, await new_person(empty_office.key), team()
    file.agents.add(id="other", name="Sofia", model="chat/small", instruction="Help.")
    await office.publish(file)
    flag = await flag_reply(office, await office.receive("Parking?", agent_id="desk"), better_reply="Yes.")
    tried = await (await person.open(f"/improve/flags/{flag.id}")).submit("Add to the draft")
    assert "It does not have this knowledge base." in tried.texts("*[@id='found.live']")[0]
    assert ((await office.agent(0)).knowledge, (await office.draft()).agents[1].knowledge) == (["answers"], [])


async def test_a_flag_follows_its_renamed_agent_and_stays_in_sight_at_its_instruction(new_person, empty_office):
    office, person = empty_office, await new_person(empty_office.key)
    await office.publish(team())
    flag = await flag_reply(office, await office.receive("Parking?"), note="Too dry.", better_reply="Yes!")
    await (await person.open(SOFIA)).save({"name": "Clara"})
    await (await person.open(AURORA)).save({"name": "Sofia"})
    await (await person.open("/review")).submit("Publish")
    editor = await (await person.open(f"/improve/flags/{flag.id}")).follow("Open the instruction")
    assert "Qualify." in editor.texts("textarea")
    saved = await editor.save({"instruction": "Be warm."})
    assert saved.texts("*[@id='complaint']//dd")[-2:] == ["Too dry.", "Yes!"]
    await (await saved.follow("Back to the flag")).submit("Add to the draft")
    assert [agent.knowledge for agent in (await office.draft()).agents[0].sub_agents] == [["answers"], []]


async def test_a_flag_shows_its_answer_and_is_resolved_where_that_is_checked(person, office):
    await ask(office, "Parking?")
    page = await (await person.open("/improve")).follow("Parking?")
    assert "Answered in the draft" not in page.text
    page = await (await page.submit("Add to the draft", answer="Yes.")).follow("Back to the flag")
    assert ("Answered in the draft" in page.text, page.texts("textarea")) == (True, ["Yes."])
    tried = await page.submit("Change the answer", answer="Behind the building.")
    assert (await documents(office))["answers.md"] == "## Parking?\n\nBehind the building.\n"
    await (await tried.follow("Try it on the draft")).submit("Resolve")
    assert (await flags(office), (await tried.submit("Resolve")).status) == ([], 200)


async def test_a_trial_says_that_a_script_ignores_documents_and_names_no_cost(person, office):
    await ask(office, "Parking?")
    assert "test script" not in (await person.open(LATEST)).text
    call = {"tool": "note_unanswered", "arguments": '{"question": "Parking (free)?"}'}
    file = clinic(scripts=[{"name": "fixed", "rules": [{"say": "No idea.", "calls": [call]}]}])
    file.agents[0].model = "scripted/fixed"
    await office.put_in_draft(file)
    page = await person.open(LATEST)
    assert ("Ana runs on a test script" in page.text, "There is 1 reply to try." in page.text) == (True, True)
    assert "Notes a question that it could not answer: Parking (free)?" in (await page.submit("Try the draft")).text


async def test_only_a_post_pays_for_a_search_by_meaning(person, office, model):
    await office.put_in_draft(clinic(embedding_model="chat/vectors"))
    page = await person.open(f"{BASE}?q=cleaning")
    assert ("R$ 200" in page.text, model.embedded) == (False, [])
    assert "R$ 200" in (await page.submit("Try")).text


async def test_two_writers_of_a_document_are_asked_and_other_changes_do_not_matter(person, office):
    first, second = await person.open(DOCUMENT), await person.open(DOCUMENT)
    file = await office.draft()
    file.agents[0].instruction = "Be brief."
    await office.put_in_draft(file)
    for _ in range(2):
        assert (await first.submit("Save", text=f"\n{PRICES}First.")).status == 200
    asked = await second.submit("Save", text=f"{PRICES}Second.")
    assert (asked.status, asked.texts("p[@role='group']")) == (409, ["First.", "Second."])
    assert (await asked.submit("Save")).status == 409
    assert await documents(office) == {"prices.md": f"\n{PRICES}First."}
    await (await person.open(DOCUMENT)).submit("Save", text="Third.")
    again = await asked.submit("Replace it with mine")
    saved = await again.submit("Replace it with mine")
    assert (again.status, await documents(office)) == (409, {"prices.md": f"{PRICES}Second."})

    file = await office.draft()
    file.knowledge[0].name = "renamed"
    await office.put_in_draft(file)
    saved = await saved.submit("Save", text="Fourth.")
    del file.knowledge[0].documents[:]
    await office.put_in_draft(file)
    assert "Saving creates it" in (await person.open(saved.url.path_qs)).text
    await (await saved.submit("Save", text="Fifth.")).submit("Bring it back")
    assert await documents(office) == {"prices.md": "Fifth."}
    assert (await office.draft()).agents[0].instruction == "Be brief."


async def test_a_new_document_needs_a_free_name_and_a_text(person, office):
    page = await (await person.open(BASE)).follow("Write a document")
    for name, text in (("", "a"), ("a.pdf", "a"), ("a", " "), ("a", "a\0"), ("a", "a" * 500_001)):
        assert (await page.submit("Save", name=name, text=text)).status == 400, name
    assert "already a document of that name" in (await page.submit("Save", name="prices", text="Free.")).text
    await page.submit("Save", name="horários & mais", text="Até as 18h.")
    assert await documents(office) == {"prices.md": PRICES, "horários & mais.md": "Até as 18h."}


async def test_a_document_that_is_not_text_is_read_as_agents_get_it(person, office):
    file, content = clinic(), pdf("Open on Sundays")
    file.knowledge[0].documents.add(path="hours.pdf", content=content)
    await office.put_in_draft(file)
    page = await (await person.open(BASE)).follow("hours.pdf")
    assert ("Open on Sundays" in page.text, page.find("textarea")) == (True, [])
    assert (await page.follow("Download")).body == content


async def test_a_page_only_estimates_and_each_post_runs_the_next_few(person, office, model):
    await ask(office, "Cleaning?", "Parking?", "Sundays?", "Braces?")
    await office.put_in_draft(clinic(PRICES.replace("200", "250")))
    calls = len(model.calls)
    assert "Trying 3 replies costs about $0.0" in (await person.open("/improve/replay")).text
    page = await person.open(LATEST)
    assert ("Trying 4 replies" in page.text, "about 8 model calls" in page.text) == (True, True)
    assert len(model.calls) == calls
    page = await page.submit("Try the draft")
    assert ("3 of 4 tried" in page.text, outcomes(page)) == (True, {"same": 3})
    last = await page.submit("Go on")
    assert ("4 of 4 tried. Spent: $0.0" in last.text, outcomes(last)) == (True, {"text_only": 1})
    assert last.texts("dd[@class='sides']") == ["BeforeR$ 200. AfterR$ 250."]

    await office.put_in_draft(clinic())
    assert ((await page.submit("Go on")).status, len(model.calls)) == (409, calls + 8)


async def test_what_cannot_be_tried_says_why_in_the_readers_language(person, office):
    await office.stack.router.SendMessage(router_pb2.SendMessageRequest(workspace=office.workspace, text="A job"))
    await ask(office, "Cleaning?")
    file = clinic()
    file.agents[0].id = "other"
    await office.put_in_draft(file)
    page = await person.open(LATEST, headers={"accept-language": "pt-BR"})
    assert page.texts("article//h3") == ["A equipe não tem o agente principal 'desk'"] * 2
    assert [(await person.open(link.get("href"))).status for link in page.find("article//a")] == [200]
    file.agents[0].tools.append("missing")
    await office.put_in_draft(file)
    page = await person.open(LATEST)
    assert ("The draft has faults" in page.text, "Try the draft" in page.text) == (True, False)


async def test_a_held_replys_faults_are_in_the_readers_language(person, office, model):
    model.answer = lambda call: "It is R$ 987."
    await ask(office, "Braces?")
    person.http.headers["accept-language"] = "pt-BR"
    flag = await (await person.open("/improve")).follow("Braces?")
    replayed = await (await flag.follow("Testar no rascunho")).submit("Testar o rascunho")
    assert outcomes(replayed) == {"same": 1}
    for page in (flag, replayed):
        assert ("O valor “R$ 987”" in page.text, "The " in page.text) == (True, False)


async def test_a_replay_that_would_use_up_the_cap_is_not_offered(person, office):
    turns = await ask(office, "Cleaning?")
    limits = {"monthly_cost_micros": turns[0].usage.cost_micros}
    request = config_pb2.SetWorkspaceLimitsRequest(workspace=office.workspace, limits=limits)
    await office.stack.config.SetWorkspaceLimits(request)
    page = await person.open(LATEST)
    assert ("real contacts need it" in page.text, "Try the draft" in page.text) == (True, False)


async def test_failures_in_a_row_stop_the_rest(person, office, model):
    await ask(office, *["Cleaning?"] * 7)
    model.answer = lambda call: Answer(status=400)
    page = await (await (await person.open(LATEST)).submit("Try the draft")).submit("Go on")
    assert (outcomes(page), "Several in a row failed" in page.text) == ({"failed": 3}, True)
    assert page.find("form[@data-goes-on]") == []


async def test_a_replay_waits_for_new_documents_to_be_embedded(person, office, model, monkeypatch):
    await ask(office, "Cleaning?")
    embed, released = model.embed, asyncio.Event()

    async def held(texts):
        await released.wait()
        return embed(texts)

    model.embed = held
    await office.put_in_draft(clinic(PRICES.replace("200", "250"), embedding_model="chat/vectors"))
    page = await (await person.open(LATEST)).submit("Try the draft")
    assert "0 of 1 tried. The draft's new documents are still being prepared" in page.text
    released.set()
    while page.find("form[@data-goes-on]"):
        page = await page.submit("Go on")
    assert outcomes(page) == {"text_only": 1}
