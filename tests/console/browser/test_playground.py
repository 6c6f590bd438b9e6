"""The playground in a browser."""

import asyncio
import re

from playwright.async_api import expect

from repasse.cli.demo_month.files import payslip
from tests.console.browser.steps import click, field, holding, idle, press
from tests.console.office import team
from tests.support.fake_model import Answer


async def write(page, text):
    await field(page, "Write as the contact").fill(text)
    await press(page, "Enter")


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


async def test_a_stage_that_is_chosen_and_not_applied_is_used_once(office, sit, model):
    file = team()
    file.agents[0].sub_agents[1].crm.move_to.append("Triage")
    await office.put_in_draft(file)
    model.replay(Answer(calls=[("move_deal", {"stage": "Triage"})]), "ok")
    page = await sit("/playground", role="builder")
    await page.get_by_role("combobox", name="Stage").select_option("Closer")
    await page.get_by_label("Tags").fill("vip")
    await write(page, "Hello")
    await expect(page.locator("#messages .owner")).to_contain_text(["Aurora"])
    await expect(page.locator(".who .pill")).to_have_text(["Triage", "vip"])
    await write(page, "Again")
    await expect(page.locator("#messages .owner")).to_contain_text(["Aurora", "Sofia"])


async def test_a_discarded_guess_is_no_fault(office, sit, model):
    file = team()
    file.agents[0].shortcuts.speculate = True
    for agent in file.agents[0].sub_agents:
        agent.ClearField("act_when")
        agent.description = agent.instruction
    await office.put_in_draft(file)
    guessing = asyncio.Event()

    async def guess_wrongly(call):
        if "transfer_to_agent" in call.tools:
            await guessing.wait()
            return Answer(calls=[("transfer_to_agent", {"agent_name": "Aurora"})])
        if "Qualify." in call.system:
            guessing.set()
            await asyncio.Event().wait()
        return "Signed."

    model.replay(Answer(calls=[("transfer_to_agent", {"agent_name": "Sofia"})]), "Welcome.")
    page = await sit("/playground", role="builder")
    await write(page, "Hello")
    await expect(page.locator("#messages .text")).to_have_text(["Hello", "Welcome."])
    model.answer = guess_wrongly
    await write(page, "Where do I sign?")
    await expect(page.locator("#messages .text").last).to_have_text("Signed.")
    await expect(page.locator("#turns")).to_contain_text("stopped, as it was no longer needed")
    await expect(page.locator("#turns .fault")).to_have_count(0)


async def test_each_reply_names_its_version(office, sit):
    file = team()
    file.agents[0].sub_agents[0].instruction = "Greet."
    await office.publish(file)
    page = await sit("/playground", role="builder")
    # The draft is the same as version 2.
    for count, version in enumerate(["Draft", "Version 2 · Live", "Version 1"], 1):
        await field(page, "What to try").select_option(label=version)
        await idle(page)
        await write(page, "Hello")
        await expect(page.locator(".AUTHOR_AGENT")).to_have_count(count)
    await page.reload()
    await expect(page.locator(".AUTHOR_AGENT > small")).to_contain_text(["· Draft", "· Version 2", "· Version 1"])


async def test_a_held_reply_shows_and_an_approval_is_decided_in_the_chat(office, sit, model, axe):
    file = team()
    tool = file.tools.add(name="refund", description="Refunds.", method="HTTP_METHOD_POST", url="https://shop.invalid")
    tool.approval.SetInParent()
    file.agents[0].sub_agents[0].tools.append("refund")
    await office.put_in_draft(file)
    model.replay("It is $90.", "It is $90.", Answer(calls=[("refund", {})]), "I have asked.", "I cannot.")
    page = await sit("/playground", role="builder", width=320)
    await write(page, "How much?")
    await expect(page.locator("#messages")).to_contain_text("It is $90. The amount “$90” has no source.")
    await write(page, "Refund me")
    await expect(page.locator("#messages")).to_contain_text("Sofia waits for a person to approve this call")
    await page.get_by_role("switch").click()
    await expect(page.get_by_role("switch")).to_be_checked()
    assert await axe(page) == []
    await click(page, "Refuse")
    await expect(page.locator("#messages .text").last).to_have_text("I cannot.")
    assert "A person refused it" in str(model.calls[-1].body)
