"""The reports in a browser."""

from playwright.async_api import expect

from repasse.v1.crm_pb2 import MoveDealRequest


async def test_two_ads_with_one_headline_are_told_apart_by_their_ids(office, sit):
    for ad, title, cents in (("111", "Promo", 10_000), ("222", "Promo", 25_050), ("333", "Other", 500)):
        await office.receive("Oi", f"lead-{ad}", source={"kind": "ad", "id": ad, "title": title})
        won = MoveDealRequest(address=f"lead-{ad}", funnel="Sales", stage="Won", value_cents=cents)
        won.workspace = office.workspace
        await office.stack.crm.MoveDeal(won)
    page = await sit("/reports", role="attendant")
    await expect(page.locator("#sources tbody th")).to_have_text(["Promo (111)", "Promo (222)", "Other"])
    await expect(page.locator("#revenue tbody th")).to_have_text(["Promo (222)", "Promo (111)", "Other"])
    async with page.expect_download() as download:
        await page.get_by_role("link", name="CSV: Revenue by source").click()
    lines = (await (await download.value).path()).read_text("utf-8-sig").splitlines()
    assert lines[:2] == ["Source,Deals won,Revenue (USD)", "Promo (222),1,250.50"]
