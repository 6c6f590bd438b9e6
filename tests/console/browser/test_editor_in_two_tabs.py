"""Two tabs of the editor, and what it asks before anything is lost."""

import asyncio

import pytest
from playwright.async_api import expect

from tests.console.browser.steps import click, field, holding, idle
from tests.console.office import AURORA, ROOT, SOFIA


@pytest.fixture
def tabs(office, sit):
    async def both(first, second=None):
        page = await sit(first)
        other = await page.context.new_page()
        await other.goto(second or first)
        return page, other

    return both


async def choose(page, answer):
    await page.get_by_role("radio", name=answer).check()
    await click(page, "Save with these choices")


async def answer(page, button, *, accept):
    """Presses a button that asks first, and gives the question."""
    async with page.expect_event("dialog") as asked:
        clicking = asyncio.create_task(page.get_by_role("button", name=button).click())
    dialog = await asked.value
    await (dialog.accept() if accept else dialog.dismiss())
    await clicking
    await idle(page)
    return dialog.message


async def test_typing_on_during_a_save_asks_before_it_replaces_the_other_tabs_text(office, tabs):
    page, other = await tabs(SOFIA)
    await field(page, "Speciality").fill("Mine ")
    async with holding(page, "POST") as answered:
        await page.keyboard.press("Enter")
        await answered.wait()
        await field(other, "Description").fill("Theirs")
        await field(other, "Icon").fill("T")
        await click(other, "Save")
        await field(page, "Speciality").fill("Mine and more")
        await field(page, "Description").fill("Typed on")
    await idle(page)
    await click(page, "Save")
    await expect(page.locator(".questions legend")).to_have_text(["Desk › Sofia › Description"])
    await choose(page, "The other person's Theirs")
    sofia = await office.agent(0)
    assert (sofia.role, sofia.description, sofia.icon) == ("Mine and more", "Theirs", "T")


async def test_typing_on_in_a_row_that_the_other_tab_removed_can_bring_it_back(office, tabs):
    page, other = await tabs("/team/funnels.0")
    await answer(other, "Remove Closer", accept=True)
    await field(page, "Stage").first.fill("Intake")
    async with holding(page, "POST") as answered:
        await page.keyboard.press("Enter")
        await answered.wait()
        await field(page, "Stage").nth(1).fill("Closing")
    await idle(page)
    await click(page, "Save")
    await choose(page, "Bring it back")
    assert [stage.name for stage in (await office.draft()).funnels[0].stages] == ["Intake", "Closing", "Won"]


@pytest.mark.parametrize("button", ["New HTTP tool", "Add a sub-agent"])
async def test_both_tabs_add_one_and_each_keeps_its_own(office, tabs, button):
    pages = dict(zip(("first", "second"), await tabs(f"{ROOT}?tab=sub_agents"), strict=True))
    for page in pages.values():
        await click(page, button)
    for name, page in pages.items():
        await field(page, "Name").first.fill(name)
        await field(page, "Description").fill(f"The {name}")
        await click(page, "Save")
    file = await office.draft()
    added = [*file.tools, *file.agents[0].sub_agents[2:]]
    assert [(row.name, row.description) for row in added] == [("first", "The first"), ("second", "The second")]


async def test_an_instruction_drafted_in_the_older_tab_asks_before_it_replaces_the_newer_one(office, tabs, model):
    older, newer = await tabs(f"{SOFIA}?tab=behaviour")
    await field(newer, "Instruction").fill("An hour's work")
    await click(newer, "Save")
    model.replay("The model's")
    await click(older, "Draft with AI")
    await expect(field(older, "Instruction")).to_have_value("The model's")
    await click(older, "Save")
    await choose(older, "The other person's An hour's work")
    assert (await office.agent(0)).instruction == "An hour's work"


async def test_an_agent_that_was_renamed_and_rewritten_is_still_the_other_tabs_agent(office, tabs):
    page, other = await tabs(f"{SOFIA}?tab=behaviour", SOFIA)
    for label, text in (("Name", "Sonia"), ("Speciality", "Intake"), ("Description", "All new"), ("Icon", "S")):
        await field(other, label).fill(text)
    await click(other, "Save")
    await field(page, "Instruction").fill("Mine")
    await click(page, "Save")
    await expect(page.locator("h1")).to_have_text("Sonia")
    agents = (await office.draft()).agents[0].sub_agents
    assert [(agent.name, agent.instruction) for agent in agents] == [("Sonia", "Mine"), ("Aurora", "Close.")]


async def test_deleting_a_sibling_leaves_the_other_tab_on_its_agent(office, tabs):
    page, other = await tabs(AURORA, f"{ROOT}?tab=sub_agents")
    await click(other, "Add a sub-agent")
    await other.goto(SOFIA)
    await answer(other, "Delete", accept=True)
    await click(page, "Behaviour", "link")
    await expect(field(page, "Instruction")).to_have_value("Close.")
    await page.reload()
    await expect(page.locator("h1")).to_have_text("Aurora")


async def test_a_second_copy_of_a_document_and_each_removal_ask_first(office, page, axe):
    async def upload(name, text):
        await field(page, "Add documents").set_input_files({"name": name, "mimeType": "text/plain", "buffer": text})
        await click(page, "Save")

    await click(page, "New knowledge base")
    await upload("precos.md", b"R$ 100")
    await upload("precos (1).md", b"R$ 120")
    assert await axe(page) == []
    await choose(page, "Replace precos.md")
    link = await page.get_by_role("link", name="precos.md", exact=True).get_attribute("href")
    assert await (await page.request.get(link)).body() == b"R$ 120"

    before = await office.draft()
    assert await answer(page, "Remove precos.md", accept=False) == "Remove precos.md from Documents?"
    await click(page, "Sales", "link")
    assert await answer(page, "Remove Won", accept=False) == "Remove Won from Stages?"
    assert await office.draft() == before
    await answer(page, "Remove Won", accept=True)
    await page.goto("/team/knowledge.0")
    await answer(page, "Remove precos.md", accept=True)
    file = await office.draft()
    assert (len(file.funnels[0].stages), len(before.knowledge[0].documents), file.knowledge[0].documents) == (2, 1, [])
