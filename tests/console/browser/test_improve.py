"""From a question that went unanswered to the proof of its answer."""

import pytest
from playwright.async_api import expect

from repasse.v1.router_pb2 import EraseContactRequest
from tests.console.browser.steps import click, field, holding, idle, live
from tests.console.clinic import DOCUMENT, PRICES, ask, clinic, documents, flag_reply, from_the_documents

pytestmark = pytest.mark.slow


@pytest.fixture
async def office(empty_office, model):
    await empty_office.publish(clinic())
    model.answer = from_the_documents
    return empty_office


async def test_an_unanswered_question_gets_its_answer_which_is_tried_and_replayed(office, sit, axe):
    page = await sit("/improve", role="builder")
    await live(page)
    await ask(office, "Parking?")
    await click(page, r"Parking\?", "link")
    await field(page, "Answer").fill("Behind the building.")
    await click(page, "Add to the draft")
    await expect(page.locator("[id='found.draft']")).to_contain_text("Behind the building.")
    await field(page, "Try a question").fill("cleaning")
    await click(page, "Try")
    await expect(page.locator("[id='found.live']")).to_contain_text("R$ 200")
    await click(page, "Try it on the draft", "link")
    await click(page, "Try the draft")
    before, after = page.locator(".before"), page.locator(".after")
    await expect(before).to_contain_text("I do not know.")
    await expect(after).to_contain_text("Behind the building.")
    assert (await before.bounding_box())["y"] == (await after.bounding_box())["y"]
    await page.set_viewport_size({"width": 320, "height": 720})
    assert (await before.bounding_box())["x"] == (await after.bounding_box())["x"]
    assert await axe(page) == []
    await click(page, "Back to the flag", "link")
    await click(page, "Resolve")
    await expect(page.get_by_text("Nothing to improve for now")).to_be_visible()


async def test_a_replay_stops_with_what_was_paid_for_and_goes_on_to_its_end(office, sit, model):
    await ask(office, "Cleaning?", *["Parking?"] * 6)
    await office.put_in_draft(clinic(PRICES.replace("200", "250")))
    page, calls = await sit("/improve/replay?turns=latest"), len(model.calls)
    await field(page, "How many").fill("7")
    await expect(page.get_by_role("button", name="Try the draft")).to_be_disabled()
    await click(page, "Estimate")
    async with holding(page, "POST") as answered:
        await page.get_by_role("button", name="Try the draft").dblclick()
        await answered.wait()
        await page.get_by_role("button", name="Stop").click()
    await expect(page.locator("#status")).to_contain_text("3 of 7 tried")
    await idle(page)
    assert len(model.calls) == calls + 6
    await click(page, "Go on")
    await expect(page.locator("#status")).to_contain_text("7 of 7 tried")
    await expect(page.locator(".outcome summary:visible")).to_have_text(["Changed in text only 1", "The same 6"])
    await page.reload()
    await live(page)
    await expect(page.get_by_role("button", name="Try the draft")).to_be_visible()
    assert len(model.calls) == calls + 14


async def test_an_edit_that_outlasts_a_reload_still_asks_before_it_replaces_a_colleagues(office, sit):
    bia, rui = await sit(DOCUMENT), await sit(DOCUMENT, name="Rui")
    await field(bia, "Text").fill("By Bia.")
    await field(rui, "Text").fill("By Rui.")
    await click(rui, "Save")
    await bia.reload()
    await expect(field(bia, "Text")).to_have_value("By Bia.")
    await click(bia, "Save")
    await expect(field(bia, "Only in theirs")).to_have_text("By Rui.")
    assert await documents(office) == {"prices.md": "By Rui."}
    await click(bia, "Replace it with mine")
    await field(bia, "Text").fill("By Bia, again.")
    await click(bia, "Save")
    assert await documents(office) == {"prices.md": "By Bia, again."}


async def test_flags_come_and_go_while_their_pages_are_open(office, sit):
    (turn,) = await ask(office, "Cleaning?")
    page = await sit("/improve")
    await live(page)
    await flag_reply(office, turn)
    await click(page, r"Cleaning\?", "link")
    trial = await sit("/improve/replay")
    await live(trial)
    await click(trial, "Try the draft")
    await expect(trial.locator("article")).to_contain_text("Cleaning?")
    await office.stack.router.EraseContact(EraseContactRequest(workspace=office.workspace, address="Cleaning? 0"))
    await expect(trial.locator("article")).to_have_count(0)
    await expect(page.get_by_text("This flag is no longer kept.")).to_be_visible()
    assert "Cleaning" not in await page.content()


async def test_a_phone_shows_every_tab(office, sit):
    page = await sit(language="pt-BR")
    await page.set_viewport_size({"width": 320, "height": 720})
    for path in ("/improve", "/team"):
        await page.goto(path)
        assert await page.locator(".tabs").evaluate("(tabs) => tabs.scrollWidth <= tabs.clientWidth"), path
