"""Two people in one draft."""

import pytest

from repasse.console.editor.drafts import packed
from tests.console.editing import choose, save_row
from tests.console.office import AURORA, ROOT, SOFIA, team


@pytest.fixture
async def other(new_person, office):
    return await new_person(office.key)


async def test_only_a_field_that_both_changed_is_asked_about(person, other, office):
    mine = await person.open(SOFIA)
    await (await other.open(SOFIA)).save({"role": "Their role", "description": "Theirs"})
    page = await mine.save({"role": "My role", "icon": "M"})
    assert (page.status, page.value("role"), page.value("icon")) == (409, ["My role"], ["M"])
    assert page.texts("section//fieldset") == ["Desk › Sofia › Speciality YoursMy role The other person'sTheir role"]
    assert (await page.save()).status == 409
    await choose(page, "theirs")
    sofia = await office.agent(0)
    assert (sofia.role, sofia.description, sofia.icon) == ("Their role", "Theirs", "M")


async def test_an_edit_and_the_next_page_follow_an_agent_that_was_moved_and_renamed(person, other, office):
    mine = await person.open(SOFIA)
    await (await other.open(SOFIA)).save({"name": "Sonia"})
    await (await other.open(f"{ROOT}?tab=sub_agents")).submit("Move Aurora up")
    page = await mine.save({"role": "Mine"}, next=f"{mine.url.path}?tab=behaviour")
    agents = (await office.draft()).agents[0].sub_agents
    assert [(agent.name, agent.role) for agent in agents] == [("Aurora", "Closer"), ("Sonia", "Mine")]
    assert (page.texts("h1"), page.value("instruction")) == (["Sonia"], ["Qualify."])


async def test_a_reference_follows_a_name_that_changed_meanwhile(person, other, office):
    mine = await person.open(f"{SOFIA}?tab=tools")
    await save_row(await other.open("/team/funnels.0"), "stages", 2, name="Signed")
    await mine.save({"crm.move_to": ["Won"]})
    assert (await office.agent(0)).crm.move_to == ["Signed"]


async def test_an_agent_that_someone_deleted_can_be_brought_back_with_the_edit(person, other, office):
    mine = await person.open(f"{AURORA}?tab=behaviour")
    await (await other.open(AURORA)).submit("Delete")
    page = await mine.save({"instruction": "An hour's work"})
    assert (page.status, page.value("instruction")) == (409, ["An hour's work"])
    await choose(page, "mine")
    assert ((await office.agent(1)).role, (await office.agent(1)).instruction) == ("Closer", "An hour's work")


async def test_a_delete_asks_about_unseen_changes_and_sent_again_removes_nobody_else(person, other, office):
    mine = await person.open(SOFIA)
    await (await other.open(SOFIA)).save({"role": "Theirs"})
    page = await mine.submit("Delete")
    assert (page.status, (await office.agent(0)).name) == (409, "Sofia")
    for _ in range(2):
        await choose(page, "mine")
        assert [agent.name for agent in (await office.draft()).agents[0].sub_agents] == ["Aurora"]


async def test_a_form_that_is_sent_twice_adds_once(person, office):
    page = await person.open(ROOT)
    for _ in range(2):
        await page.submit("New funnel")
    assert [len(funnel.stages) for funnel in (await office.draft()).funnels] == [3, 3]


async def test_a_form_whose_rows_have_no_ids_is_not_merged(person, office):
    before = await office.draft()
    page = await (await person.open("/team/settings")).save({"default_region": "BR"}, base=packed(before))
    assert (page.status, await office.draft()) == (400, before)


async def test_an_edit_finds_its_agent_by_name_in_a_file_that_replaced_the_draft(person, office):
    sofia, aurora = await person.open(SOFIA), await person.open(AURORA)
    file = team()
    file.agents[0].sub_agents[1].name = "Another"
    file.agents[0].sub_agents.reverse()
    await office.publish(file)
    assert (await sofia.save({"role": "Mine"})).status == 200
    assert "Bring it back" in (await aurora.save({"role": "Mine too"})).text
    assert [agent.role for agent in (await office.draft()).agents[0].sub_agents] == ["Closer", "Mine"]


async def test_a_page_stays_on_its_agent_through_a_discard_and_a_rollback(person, other, office):
    await (await other.open(SOFIA)).save({"name": "Sonia"})
    mine = await person.open(SOFIA)
    await (await other.open("/review")).submit("Discard the changes")
    mine = await mine.save({"role": "First"})
    assert mine.texts("h1") == ["Sofia"]
    mine = await mine.save({"name": "Selma"})
    await (await other.open("/review")).submit("Publish")
    await (await other.open("/versions/1/rollback")).submit("Roll back")
    await mine.save({"description": "Second"})
    sofia = await office.agent(0)
    assert (sofia.name, sofia.role, sofia.description) == ("Sofia", "SDR", "Second")


async def test_a_save_that_has_lost_its_document_is_refused(person, other, office):
    mine = await (await person.open(ROOT)).submit("New knowledge base")
    await (await other.open("/team/knowledge.0")).save(upload=("a.txt", b"Theirs"))
    page = await choose(await mine.save(upload=("a.txt", b"Mine")), "mine")
    assert (page.status, "Choose it again" in page.text) == (400, True)
    page = await choose(await page.save(upload=("a.txt", b"Mine")), "mine", upload=("a.txt", b"Mine"))
    assert (await page.follow("a.txt")).body == b"Mine"
