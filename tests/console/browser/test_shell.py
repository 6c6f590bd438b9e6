"""What every page does in a browser: losing the network, the services or the sign-in, and the top bar."""

from playwright.async_api import expect

from repasse.v1.router_pb2 import PauseConversationRequest, RecordMessageRequest
from tests.console.browser.steps import holding, idle, live


async def test_a_lost_network_or_answer_is_shown_and_the_reply_is_kept_and_sent_once(office, sit, network):
    conversation = (await office.receive("Hello")).conversation_id
    page = await sit(f"/inbox/{conversation}", url=f"http://{network.address}")
    banner, problem, box = page.locator("#banner"), page.locator("#problem"), page.locator("#text")
    await live(page)
    with network.cut():
        await expect(banner).to_contain_text("No connection")
        await office.receive("Anyone?")
        await box.fill("Yes")
        await page.keyboard.press("Enter")
        await expect(problem).to_contain_text("not confirmed")
        await expect(box).to_have_value("Yes")
    await expect(banner).to_be_hidden()
    await expect(page.locator(".messages")).to_contain_text("Anyone?")

    async with holding(page, "POST", lose=True) as answered:
        await page.keyboard.press("Enter")
        await answered.wait()
    await expect(box).to_have_value("Yes")
    await page.reload()
    await expect(box).to_have_value("Yes")
    await box.press("Enter")
    await idle(page)
    await expect(box).to_have_value("")
    assert await office.messages(conversation) == ["Hello", "ok", "Anyone?", "ok", "Yes"]


async def test_lost_services_are_shown_and_a_move_says_that_it_failed(office, services, sit):
    await office.receive("Oi")
    page = await sit("/funnel", url=services.console, language="pt-BR")
    closer = page.get_by_role("region", name="Closer")
    await live(page)
    with services.cut():
        await expect(page.locator("#banner")).to_contain_text("O Repasse não está respondendo")
        await page.locator(".deal").drag_to(page.get_by_role("region", name="Won"))
        await expect(page.locator("#problem")).to_contain_text("não foi confirmada")
        await office.move("Closer")
    await expect(closer).to_contain_text("Marina")
    await expect(page.locator("#banner")).to_be_hidden()


async def test_after_signing_in_again_the_page_goes_on_with_its_text(office, sit):
    conversation = (await office.receive("Hello")).conversation_id
    page = await sit(f"/inbox/{conversation}")
    await live(page)
    await page.locator("#text").fill("A long answer")
    await page.context.clear_cookies()
    await page.keyboard.press("Enter")
    await page.get_by_role("button", name="Sign in again").click()
    for key in ("wrong", office.key):
        await page.get_by_label("Workspace key").fill(key)
        await page.keyboard.press("Enter")
        await expect(page.get_by_text("This key is unknown")).to_be_visible(visible=key == "wrong")
    await expect(page.locator("#banner")).to_be_hidden()
    await page.get_by_role("button", name="Send").click()
    await idle(page)
    assert await office.messages(conversation) == ["Hello", "ok", "A long answer"]

    await page.locator("#text").fill("Not for the next person")
    await page.locator("#account").click()
    await page.get_by_role("button", name="Sign out").click()
    await expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    await page.wait_for_load_state()
    assert await page.evaluate("sessionStorage.length") == 0


async def test_hidden_tabs_share_one_stream_and_keep_the_count_in_their_titles(office, sit, stack):
    conversation = (await office.receive("Hello")).conversation_id
    page = await sit("/funnel", role="attendant")
    # A browser with no screen never hides a tab.
    await page.context.add_init_script("Object.defineProperty(document, 'hidden', {value: true})")
    hidden = [await page.context.new_page() for _ in range(5)]
    for tab in hidden:
        await tab.goto("/funnel")
    await live(hidden[0])
    await stack.router.PauseConversation(
        PauseConversationRequest(workspace=office.workspace, conversation_id=conversation)
    )
    await office.receive("Anyone?")
    await expect(page.get_by_role("img", name="1 conversation needs a person")).to_have_text("1")
    for tab in (page, *hidden):
        await expect(tab).to_have_title("(1) Funnel · Repasse")
    await stack.router.RecordMessage(
        RecordMessageRequest(workspace=office.workspace, conversation_id=conversation, text="Yes", deliver=True)
    )
    await expect(page).to_have_title("Funnel · Repasse")
