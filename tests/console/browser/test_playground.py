"""The playground in a browser."""

import asyncio
import re

from playwright.async_api import expect

from repasse.cli.demo_month.files import payslip
from tests.console.browser.steps import field, holding, idle


async def test_a_chat_survives_a_second_message_a_reload_and_the_editor_during_a_turn(office, sit, model):
    may_answer = asyncio.Event()

    async def answer(call):
        await may_answer.wait()
        return "It is <b>free</b>."

    model.answer = answer
    page = await sit("/playground", role="builder")
    texts, trail = page.locator("#messages .text"), page.get_by_role("complementary", name="Trail")
    async with holding(page, "POST") as stored:
        await field(page, "Write as the contact").fill("How much?")
        await page.keyboard.press("Enter")
        await stored.wait()
        await page.keyboard.type("Really?\nAnd th")
    await expect(texts).to_have_text(["How much?", "Really?"])
    await expect(trail).to_contain_text("Desk → Sofia Owns the stage Triage")
    await idle(page)

    await page.reload()
    await expect(field(page, "Write as the contact")).to_have_value("And th")
    await page.get_by_role("link", name="Team").click()
    await page.get_by_role("link", name="Try it").click()
    await expect(trail).to_contain_text("Desk → Sofia Owns the stage Triage")
    may_answer.set()
    reply = "It is <b>free</b>."
    await expect(texts).to_have_text(["How much?", reply, "Really?", reply])
    await expect(trail).to_contain_text(re.compile(r"1 model call · \d+ tokens"))
    assert len(model.calls) == 2

    await field(page, "Attach files").set_input_files({"name": "a.png", "mimeType": "image/png", "buffer": payslip()})
    await page.get_by_role("button", name="Send").click()
    await expect(page.locator("#messages img")).to_have_js_property("naturalWidth", 480)
