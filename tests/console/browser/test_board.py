"""The funnel board in a browser."""

from playwright.async_api import expect

from tests.console.browser.steps import holding, idle, live, tab_to


async def test_deals_are_moved_by_two_quick_drags_by_the_keyboard_and_by_someone_else(office, sit):
    await office.move("Triage", "first")
    await office.move("Triage", "second")
    page = await sit("/funnel", role="attendant")
    closer, won = (page.get_by_role("region", name=name) for name in ("Closer", "Won"))
    async with holding(page, "POST"):
        for name in ("first", "second"):
            await page.locator(".deal", has_text=name).drag_to(closer)
    await idle(page)
    await expect(closer.get_by_role("link")).to_have_text(["second", "first"])
    await expect(page.get_by_role("status")).to_have_text("Deal moved")

    await page.locator("main").focus()
    await tab_to(page, page.get_by_role("link", name="second"))
    for key in ("ArrowDown", "Tab", "Enter", "ArrowDown", "Tab", "Enter"):
        await page.keyboard.press(key)
    await expect(won.get_by_role("link", name="first")).to_be_focused()

    await live(page)
    await office.move("Won", "second")
    await expect(won.get_by_role("link")).to_have_text(["second", "first"])
    await expect(won.get_by_role("link", name="first")).to_be_focused()
