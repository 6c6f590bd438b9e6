"""The funnel board in a browser."""

from playwright.async_api import expect

from repasse.v1.sales_pb2 import GetFunnelReportRequest, ImportContactsRequest
from tests.console.browser.steps import holding, idle, live, tab_to


def columns(page):
    return (page.get_by_role("region", name=name) for name in ("Triage", "Closer", "Won"))


async def deals(office):
    return [deal.stage for deal in (await office.contact()).deals]


async def test_no_quick_drag_is_lost_and_the_keyboard_moves_a_deal_too(office, sit):
    await office.move("Triage", "Rui")
    await office.move("Triage", "Eva")
    page = await sit("/funnel", role="attendant")
    triage, closer, won = columns(page)
    async with holding(page, "POST"):
        for name, column in (("Rui", won), ("Eva", closer), ("Rui", closer)):
            await page.locator(".deal", has_text=name).drag_to(column)
    await idle(page)
    await expect(closer.locator(".deal:not(.pending) a")).to_have_text(["Rui", "Eva"])
    await expect(page.get_by_role("status")).to_contain_text("Rui is now in Closer")

    await page.locator("main").focus()
    await tab_to(page, page.get_by_role("link", name="Rui"))
    for key in ("ArrowDown", "Tab", "Enter"):
        await page.keyboard.press(key)
    await expect(page.get_by_role("dialog").get_by_role("button", name="Closer")).to_be_disabled()
    await page.keyboard.press("Enter")
    await idle(page)
    await expect(triage.get_by_role("link", name="Eva")).to_be_focused()

    await live(page)
    await office.move("Triage", "Rui")
    await expect(triage.get_by_role("link")).to_have_text(["Rui", "Eva"])
    await expect(triage.get_by_role("link", name="Eva")).to_be_focused()


async def test_an_update_leaves_in_place_the_card_that_was_just_dropped_in_an_empty_column(office, sit):
    await office.move("Triage", "Rui")
    page = await sit("/funnel")
    triage, _, won = columns(page)
    await live(page)
    card = await triage.locator(".deal").element_handle()
    async with holding(page, "POST"):
        async with holding(page, "GET"):
            await triage.locator(".deal").drag_to(won)
            # A morph spares a card that has the focus, whatever stands beside it.
            await page.locator("main").focus()
        await expect(won.locator(".pill")).to_have_text("1")
        assert await card.evaluate("card => card.isConnected")
    await idle(page)


async def test_a_move_is_of_its_very_deal_can_be_undone_and_is_never_lost_in_silence(office, sit, network):
    async def wins():
        return (await office.stack.crm.GetFunnelReport(GetFunnelReportRequest(workspace=office.workspace))).won

    await office.move("Triage")
    page = await sit("/funnel", url=f"http://{network.address}")
    triage, closer, won = columns(page)
    await triage.locator(".deal").drag_to(won)
    await page.get_by_role("button", name="Undo").click()
    await expect(page.get_by_role("status")).to_contain_text("is back in Triage")
    assert (await deals(office), await wins()) == (["Triage"], 0)

    await live(page)
    with network.cut():
        await expect(page.locator("#banner")).to_be_visible()
        await triage.locator(".deal").drag_to(won)
        await expect(page.locator("#problem")).to_contain_text("not confirmed")
        await expect(triage.locator(".deal")).to_have_count(1)
    await live(page)
    await triage.locator(".deal").drag_to(won)
    await expect(won.locator(".deal:not(.pending)")).to_have_count(1)
    await idle(page)

    await office.move("Triage")
    await expect(page.locator(".deal")).to_have_count(2)
    await won.locator(".deal").drag_to(closer)
    await expect(page.locator("#problem")).to_contain_text("was not reopened")
    await expect(won.locator(".deal")).to_have_count(1)
    assert (await deals(office), await wins()) == (["Triage", "Won"], 1)

    await triage.get_by_role("link").click()
    await page.wait_for_url("**/contacts/*")
    await page.get_by_role("button", name="Move", exact=True).click()
    await expect(page.get_by_role("status")).to_contain_text("Nothing was moved")


async def test_a_filter_a_grown_column_and_its_scroll_are_there_after_a_visit_to_a_contact(office, sit):
    rows = [{"channel_ids": [f"lead-{n}"], "name": f"Lead {n}", "stage": "Triage"} for n in range(25)]
    await office.stack.crm.ImportContacts(ImportContactsRequest(workspace=office.workspace, rows=rows))
    await office.move("Triage")
    page = await sit("/funnel")
    await page.get_by_role("searchbox").fill("lead")
    await expect(page.locator("#total")).to_have_text("25 deals")
    await page.get_by_role("link", name="Show more").click()
    await expect(page.locator(".deal")).to_have_count(25)
    last = page.locator(".deal a").last
    await last.click()
    await expect(page.get_by_role("heading", name="Details")).to_be_visible()
    await page.go_back()
    await expect(page.locator(".deal")).to_have_count(25)
    await expect(last).to_be_in_viewport()
    await expect(page.get_by_role("searchbox")).to_have_value("lead")
