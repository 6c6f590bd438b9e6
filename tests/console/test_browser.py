"""The console in Chromium, with its scripts and styles."""

import asyncio
import re
import shutil

import pytest
from playwright.async_api import async_playwright, expect

from repasse.v1.turn_pb2 import TURN_STATUS_COMPLETED, TURN_STATUS_PAUSED
from tests.console.office import ROOT, SOFIA
from tests.support.fake_model import Answer

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
async def browser(need):
    path = need(shutil.which("chromium"), "Chromium")
    async with async_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield await playwright.chromium.launch(executable_path=path, args=[only_loopback])


@pytest.fixture
async def page(browser, console, empty_office):
    """Signed in. The test fails on a script's error, a broken content policy, or a request to another host."""
    context = await browser.new_context(base_url=console, locale="en-US")
    page, faults = await context.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(console) or faults.append(request.url))
    await page.goto("/")
    await page.keyboard.insert_text(empty_office.key)
    await press(page, "Enter")
    yield page
    await context.close()
    assert faults == []


async def press(page, key):
    async with page.expect_navigation():
        await page.keyboard.press(key)


async def click(page, name, role="button"):
    async with page.expect_navigation():
        await page.get_by_role(role, name=re.compile(rf"^{name}( Has a \w+)?$")).first.click()


async def tab_to(page, target):
    for _ in range(60):
        await page.keyboard.press("Tab")
        if await target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"Tab never reaches {target}")


def field(page, label):
    return page.get_by_label(label, exact=True)


@pytest.mark.timeout(300)
async def test_a_team_is_built_from_nothing_published_tried_and_taken_over(page, empty_office, model):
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

    may_answer = asyncio.Event()

    async def answer(call):
        if "transfer_to_agent" in call.tools:
            return Answer(calls=[("transfer_to_agent", {"agent_name": "Billing"})])
        await may_answer.wait()
        return "It is <b>R$ 100</b>."

    model.answer = answer
    await click(page, "Playground", "link")
    await field(page, "Write as the contact").fill("How much?")
    await page.keyboard.press("Enter")
    trail, messages = page.get_by_role("complementary", name="Trail"), page.locator("#messages")
    await expect(trail).to_contain_text("Desk → Billing Chosen by the model")
    may_answer.set()
    await expect(messages).to_contain_text("Billing It is <b>R$ 100</b>.")
    await expect(trail).to_contain_text(re.compile(r"2 model calls · \d+ tokens"))

    await click(page, "Inbox", "link")
    await office.receive("Hello")
    await click(page, "Marina.*", "link")
    await field(page, "Reply (this pauses the AI)").fill("A person here.")
    await click(page, "Take over")
    assert (await office.receive("Anyone?")).status == TURN_STATUS_PAUSED
    await click(page, "Send")
    assert (await office.next_delivery()).reply.text == "A person here."
    await click(page, "Hand back to the AI")
    assert (await office.receive("Thanks")).status == TURN_STATUS_COMPLETED

    await click(page, "Funnel", "link")
    won = page.get_by_role("region", name="Won")
    async with page.expect_navigation():
        await page.locator(".deal").drag_to(won)
    await expect(won).to_contain_text("Marina")
    assert (await office.contact()).deals[0].stage == "Won"


async def test_editing_and_moving_a_deal_need_only_the_keyboard(office, page):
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

    await office.move("Triage", "another")
    await office.move("Closer")
    await page.goto("/funnel")
    await tab_to(page, page.get_by_role("link", name="another"))
    for key in ("ArrowRight", "Tab", "Enter", "ArrowDown", "Tab"):
        await page.keyboard.press(key)
    await press(page, "Enter")
    await expect(page.get_by_role("region", name="Won").get_by_role("link")).to_be_focused()
    assert (await office.contact()).deals[0].stage == "Won"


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
    async with page.expect_popup() as opening:
        await page.get_by_role("alert").get_by_role("link").click()
    tab = await opening.value
    await tab.get_by_label("Workspace key").fill(office.key)
    await press(tab, "Enter")
    await click(page, "Move Sofia down")
    root = (await office.draft()).agents[0]
    assert (root.routing_only.corrections, root.sub_agents[1].name) == (2, "Sofia")


async def test_a_reply_is_kept_until_it_has_been_sent(office, page):
    await page.goto(f"/inbox/{(await office.receive('Hello')).conversation_id}")
    address, reply = page.url, field(page, "Reply (this pauses the AI)")
    await reply.fill("A long answer")
    cookies = await page.context.cookies()
    await page.context.clear_cookies()
    await press(page, "Enter")
    await page.context.add_cookies(cookies)
    await page.goto(address)
    await expect(reply).to_have_value("A long answer")
    await click(page, "Send")
    await page.reload()
    await expect(page.locator("#messages")).to_contain_text("A long answer")
    await expect(reply).to_have_value("")


async def test_documents_too_large_to_send_are_refused_with_the_form_kept(page, tmp_path):
    await click(page, "New knowledge base")
    with (tmp_path / "large.pdf").open("wb") as large:
        large.truncate(40 * 2**20)
    await field(page, "Add documents").set_input_files(large.name)
    await page.get_by_role("button", name="Save").click()
    await expect(field(page, "Add documents")).to_have_js_property("validationMessage", "Add up to 30 MB at a time.")


async def test_pages_fit_a_phone_and_every_control_has_a_name(office, page):
    turn = await office.receive("x" * 300, name="N" * 200)
    await page.set_viewport_size({"width": 360, "height": 740})
    paths = [ROOT, f"{SOFIA}?tab=routing", "/team/funnels.0", "/review", "/versions", "/playground", "/funnel"]
    for path in [*paths, f"/inbox/{turn.conversation_id}", f"/contacts/{(await office.contact()).id}"]:
        await page.goto(path)
        assert await page.evaluate("document.documentElement.scrollWidth") == 360, path
        outline = await page.locator("body").aria_snapshot()
        assert not re.findall(r'- (?:button|link|textbox|combobox|checkbox|radio|switch)(?! ").*', outline), path
