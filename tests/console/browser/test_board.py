"""The funnel board in a browser."""

from playwright.async_api import expect

from repasse.v1.sales_pb2 import GetFunnelReportRequest, ImportContactsRequest
from repasse.v1.workspace_pb2 import Stage
from tests.console.browser.steps import click, holding, idle, live, tab_to
from tests.console.office import team
from tests.support.storage import sql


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


async def test_show_older_goes_on_from_the_next_deal_and_back_returns_to_the_last(office, sit):
    rows = [{"channel_ids": [f"lead-{n}"], "stage": "Triage"} for n in range(140)]
    await office.stack.crm.ImportContacts(ImportContactsRequest(workspace=office.workspace, rows=rows))
    page = await sit("/funnel?only=Triage", width=390)
    await click(page, "Show older", "link")
    await expect(page.locator(".deal")).to_have_count(40)
    await expect(page.locator(".deal").first).to_be_in_viewport()
    await page.go_back()
    await expect(page.locator(".deal")).to_have_count(100)
    await expect(page.locator(".deal").last).to_be_in_viewport()


async def test_dragging_a_deal_that_was_won_last_month_and_undoing_it_leaves_the_reports_as_they_were(office, sit):
    async def reports():
        periods = {"start_time": {"seconds": 0}}, {}
        asked = (GetFunnelReportRequest(workspace=office.workspace, **period) for period in periods)
        found = [await office.stack.crm.GetFunnelReport(request) for request in asked]
        return [(each.won, list(each.stages)) for each in found]

    await office.move("Triage")
    await office.move("Won")
    for table, times in (("deals", ("create_time", "move_time", "close_time")), ("moves", ("move_time",))):
        earlier = ", ".join(f"{time} = {time} - {32 * 86_400 * 10**6}" for time in times)
        await sql(office.stack, "crm", f"UPDATE crm_{table} SET {earlier} WHERE workspace = '{office.workspace}'")
    before = await reports()
    assert [won for won, _stages in before] == [1, 0]
    page = await sit("/funnel")
    _, closer, won = columns(page)
    await won.locator(".deal").drag_to(closer)
    await expect(page.get_by_role("status")).to_contain_text("is now in Closer")
    assert await reports() != before
    await click(page, "Undo")
    await expect(won.locator(".deal")).to_contain_text("1 month ago")
    assert await reports() == before


async def test_a_search_by_name_or_email_brings_a_match_in_a_late_stage_into_sight(office, sit):
    file = team()
    for number in range(5):
        file.funnels[0].stages.insert(1, Stage(name=f"Step {number}"))
    await office.publish(file)
    rows = [{"channel_ids": ["a"], "name": "Zélia", "email": "zl@example.com", "stage": "Won"}]
    await office.stack.crm.ImportContacts(ImportContactsRequest(workspace=office.workspace, rows=rows))
    await office.move("Triage")
    page = await sit("/funnel")
    match = page.get_by_role("link", name="Zélia")
    await expect(match).not_to_be_in_viewport()
    await page.get_by_role("searchbox").fill("zelia")
    await expect(match).to_be_in_viewport()
    await expect(page.get_by_role("searchbox")).to_be_focused()
    await page.goto("/funnel?q=zl@")
    await expect(match).to_be_in_viewport()
    await page.goto("/contacts")
    await page.get_by_role("searchbox").fill("ZL@example.com")
    await expect(page.locator("tbody a")).to_have_text(["Zélia"])
