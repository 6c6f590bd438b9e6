"""The sound and the notification for a conversation that starts to wait."""

import pytest
from playwright.async_api import expect

from repasse.v1.router_pb2 import AssignConversationRequest
from tests.console.browser.steps import click, live
from tests.support.fake_model import Answer
from tests.support.waiting import eventually


@pytest.fixture
async def browser(launch):
    """The headless shell has no notifications."""
    async with await launch("chromium") as whole:
        yield whole


async def test_a_new_wait_rings_and_notifies_on_any_page_unless_it_is_a_colleagues(office, sit, model):
    file = await office.draft()
    file.agents[0].sub_agents[0].hand_to_human = True
    await office.publish(file)
    own = {"workspace": office.workspace, "conversation_id": (await office.receive("Oi")).conversation_id}
    await office.stack.router.AssignConversation(AssignConversationRequest(**own, assignee="Caio"))
    page = await sit("/inbox", role="attendant", permissions=["notifications"])
    await page.get_by_role("button", name="Alert me").click()
    await expect(page.locator(".toast")).to_contain_text("a notification and a sound")
    await click(page, "Contacts", "link")
    await page.locator("h1", has_text="Contacts").click()
    await live(page)
    await page.evaluate(
        "{ const { start } = OscillatorNode.prototype; window.tones = 0;"
        "OscillatorNode.prototype.start = function (at) { tones++; start.call(this, at) }; 0 }"
    )
    model.replay(*[Answer(calls=[("hand_to_human", {"reason": "Quer desconto", "farewell": "Um momento"})])] * 2)
    assert (await office.receive("Caio?")).handed_to_human
    other = (await office.receive("Desconto?", "5531999990002")).conversation_id

    async def shown():
        return await page.evaluate("""navigator.serviceWorker.getRegistration("/static/")
            .then((worker) => worker.getNotifications()).then((all) => all.map((each) => [each.title, each.data]))""")

    async def has_rung():
        return await page.evaluate("tones")

    assert await eventually(shown) == [["A conversation needs a person", f"/inbox/{other}"]]
    await eventually(has_rung)
