"""The inbox in a browser."""

from playwright.async_api import expect

from repasse.v1.router_pb2 import GetConversationRequest, RecordMessageRequest
from tests.console.browser.steps import field, holding, idle, live

REPLY = "Reply (this pauses the AI)"


async def test_a_double_click_takes_over_and_each_reply_is_sent_once(office, sit, stack):
    conversation = (await office.receive("Hello")).conversation_id
    page = await sit("/inbox", role="attendant")
    await page.get_by_role("link", name="Marina").click()

    # The second half of the click lands after the first was answered.
    await page.get_by_role("button", name="Take over").click()
    await expect(page.get_by_role("button", name="Hand back to the AI")).to_be_visible()
    await idle(page)
    await page.locator("#toggle").hover()
    await page.mouse.down(click_count=2)
    await page.mouse.up(click_count=2)
    await idle(page)
    request = GetConversationRequest(workspace=office.workspace, conversation_id=conversation)
    assert (await stack.router.GetConversation(request)).conversation.paused

    await field(page, REPLY).focus()
    async with holding(page, "POST"):
        await page.keyboard.type("One\nTwo\nThr")
    await idle(page)
    await page.keyboard.type("ee")
    await expect(field(page, REPLY)).to_have_value("Three")
    await page.keyboard.press("Enter")
    await idle(page)
    await page.go_back()
    await expect(field(page, REPLY)).to_have_count(0)
    await page.go_forward()
    await expect(field(page, REPLY)).to_have_value("")
    assert await office.messages(conversation) == ["Hello", "ok", "One", "Two", "Three"]


async def test_the_place_and_the_text_outlast_a_message_a_language_and_another_page(office, sit, stack):
    other = (await office.receive("Oi", "5531999990002", "Caio")).conversation_id
    conversation = (await office.receive("Hello")).conversation_id
    for number in range(20):
        request = RecordMessageRequest(workspace=office.workspace, conversation_id=conversation, text=f"Line {number}")
        await stack.router.RecordMessage(request)
    page = await sit(f"/inbox/{conversation}")
    await live(page)
    box, line = page.locator("#text"), page.locator(".messages").get_by_text("Line 5", exact=True)
    await line.scroll_into_view_if_needed()
    await box.fill("A long answer")
    await box.evaluate("box => box.setSelectionRange(2, 6)")

    async def place():
        selection = await box.evaluate("box => [box.value, box.selectionStart, box.selectionEnd]")
        return round((await line.bounding_box())["y"]), selection

    before = await place()
    await office.receive("Anyone?")
    await expect(page.locator(".messages")).to_contain_text("Anyone?")
    await expect(page.locator(".message").last).to_contain_text("ok")
    await expect(box).to_be_focused()
    assert await place() == before

    await page.locator("#account").click()
    await page.get_by_role("button", name="Português").click()
    await expect(page.locator("html")).to_have_attribute("lang", "pt-BR")
    await expect(page).to_have_title("Conversas · Repasse")
    await page.keyboard.press("Escape")
    assert await place() == before

    await page.locator(f"#{other}").click()
    await expect(box).to_have_value("")
    await page.go_back()
    await expect(box).to_have_value("A long answer")
    assert (await place())[0] == before[0]

    await page.locator("#contact").click()
    await expect(page.locator("h1")).to_have_text("Marina")
    await page.go_back()
    await expect(box).to_have_value("A long answer")
    assert (await place())[0] == before[0]
