"""The playground in a browser."""

import asyncio
import re

from playwright.async_api import expect

from tests.console.browser.steps import field, idle


async def test_the_trail_fills_as_the_turn_runs_and_a_message_sent_meanwhile_waits_its_turn(office, sit, model):
    may_answer = asyncio.Event()

    async def answer(call):
        await may_answer.wait()
        return "It is <b>R$ 100</b>."

    model.answer = answer
    page = await sit("/playground", role="builder")
    await field(page, "Write as the contact").fill("How much?")
    await page.keyboard.press("Enter")
    trail = page.get_by_role("complementary", name="Trail")
    await expect(trail).to_contain_text("Desk → Sofia Owns the stage Triage")
    await page.keyboard.type("Really?\n")
    may_answer.set()
    await idle(page)
    reply = "It is <b>R$ 100</b>."
    await expect(page.locator("#messages .text")).to_have_text(["How much?", reply, "Really?", reply])
    await expect(trail).to_contain_text(re.compile(r"1 model call · \d+ tokens"))
