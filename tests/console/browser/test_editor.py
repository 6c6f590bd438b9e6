"""The editor in a browser."""

import asyncio

import pytest
from playwright.async_api import expect

from tests.console.browser.steps import click, field, press, tab_to
from tests.console.office import ROOT, SOFIA


@pytest.mark.timeout(300)
async def test_a_team_is_built_from_nothing_and_published(page, empty_office):
    office = empty_office
    await click(page, "New funnel")
    await click(page, "New agent")
    await field(page, "Name").fill("Desk")
    await click(page, "Behaviour", "link")
    await field(page, "Model").fill("chat/small")
    await click(page, "Routing", "link")
    await field(page, "Funnel").select_option("Sales")
    await click(page, "Sub-agents", "link")
    await expect(field(page, "Routing only")).to_be_disabled()
    for name in ("Billing", "Support"):
        await click(page, "Add a sub-agent")
        await page.keyboard.insert_text(name)
        await field(page, "Description").fill(f"Answers on {name}.")
        await click(page, "Behaviour", "link")
        await field(page, "Instruction").fill(f"You are {name}.")
        await click(page, "Desk", "link")
        await click(page, "Sub-agents", "link")

    await field(page, "Routing only").check()
    await click(page, "Review and publish", "link")
    await expect(page.get_by_role("button", name="Publish")).to_be_disabled()
    await click(page, "Desk › Fallback sub-agent", "link")
    fallback = field(page, "Fallback sub-agent")
    await expect(fallback).to_be_focused()
    await expect(fallback).to_have_attribute("aria-invalid", "true")
    await fallback.select_option("Support")
    await click(page, "Review and publish", "link")
    await click(page, "Publish")
    root = (await office.live()).file.agents[0]
    assert (root.routing_only.fallback, [agent.name for agent in root.sub_agents]) == (
        "Support",
        ["Billing", "Support"],
    )


async def test_editing_needs_only_the_keyboard(office, page):
    await page.goto(f"{ROOT}?tab=sub_agents")
    await tab_to(page, page.get_by_role("button", name="Move Sofia down"))
    await press(page, "Enter")
    await expect(page.get_by_role("button", name="Move Sofia down")).to_be_focused()
    await tab_to(page, field(page, "Corrections before the fallback"))
    await page.keyboard.type("2")
    await press(page, "Enter")
    file = await office.draft()
    assert [agent.name for agent in file.agents[0].sub_agents] == ["Aurora", "Sofia"]
    assert (file.agents[0].routing_only.corrections, len(file.agents)) == (2, 1)


async def test_undoing_and_a_declined_question_change_nothing(office, page):
    before = await office.draft()
    await page.goto(SOFIA)
    await field(page, "Speciality").fill("Typed by mistake")
    await click(page, "Undo", "link")
    async with page.expect_event("dialog") as asked:
        clicking = asyncio.create_task(page.get_by_role("button", name="Delete").click())
    await (await asked.value).dismiss()
    await clicking
    await click(page, "Save")
    assert await office.draft() == before


async def test_the_back_button_brings_no_old_text_over_a_newer_draft(office, page, person):
    await page.goto(SOFIA)
    await field(page, "Description").fill("Mine")
    await click(page, "Behaviour", "link")
    await (await person.open(SOFIA)).save({"description": "Theirs, later"})
    await page.go_back()
    await click(page, "Save")
    assert (await office.agent(0)).description == "Theirs, later"


async def test_an_edit_outlasts_the_end_of_a_sign_in(office, page):
    await page.goto(f"{ROOT}?tab=sub_agents")
    await field(page, "Corrections before the fallback").fill("2")
    await page.context.clear_cookies()
    await page.get_by_role("button", name="Move Sofia down").click()
    await page.get_by_role("button", name="Sign in again").click()
    await page.get_by_label("Workspace key").fill(office.key)
    await page.keyboard.press("Enter")
    await expect(page.locator("#banner")).to_be_hidden()
    await click(page, "Move Sofia down")
    root = (await office.draft()).agents[0]
    assert (root.routing_only.corrections, root.sub_agents[1].name) == (2, "Sofia")


async def test_documents_too_large_to_send_are_refused_with_the_form_kept(page, tmp_path):
    await click(page, "New knowledge base")
    with (tmp_path / "large.pdf").open("wb") as large:
        large.truncate(40 * 2**20)
    await field(page, "Add documents").set_input_files(large.name)
    await page.get_by_role("button", name="Save").click()
    await expect(field(page, "Add documents")).to_have_js_property("validationMessage", "Add up to 30 MB at a time.")
