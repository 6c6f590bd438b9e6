"""A number from Meta's values to its first answer, and a campaign through it, against Meta's stand-in."""

import aiohttp
import pytest
from playwright.async_api import expect

from repasse.client.files import load_text
from repasse.v1.sales_pb2 import ImportContactsRequest
from tests.channels.stand_ins.whatsapp import PHONE, WhatsApp
from tests.console.browser.steps import click, field, holding, live
from tests.console.channels import stack as stack
from tests.router.sale import OFFER

_SHOP = """
workspace: shop
funnels: [{name: Sales, stages: [New, Cold]}, {name: Support, stages: [Asked]}]
agents:
  - {id: help, name: Help, model: scripted/help, funnel: Support}
  - {id: sales, name: Téo, model: scripted/sales, funnel: Sales, debounce: 0s}
scripts: [{name: help, rules: [{say: Suporte.}]}, {name: sales, rules: [{say: Olá!}]}]
"""


@pytest.fixture
async def meta():
    async with WhatsApp() as stand_in:
        yield stand_in
    assert stand_in.violations == []


async def test_one_form_takes_a_number_from_metas_values_to_its_first_answer(empty_office, sit, meta, axe):
    await empty_office.publish(load_text(_SHOP).file)
    page = await sit("/settings/connections", width=320)
    await click(page, "Connect WhatsApp", "link")
    await field(page, "Phone number ID").fill(PHONE)
    await field(page, "Access token").fill(meta.access_token)
    await field(page, "App secret").fill(f" {meta.app_secret} ")
    await field(page, "Who answers").select_option("Téo")
    await page.get_by_text("More options").click()
    await field(page, "API address").fill(f"{meta.origin}/v26.0")
    await click(page, "Connect")
    await expect(field(page, "Phone number ID")).to_have_attribute("aria-invalid", "true")
    assert await axe(page) == []
    await field(page, "Phone number ID").fill(meta.number_id)
    await click(page, "Connect")

    await page.reload()
    steps = page.locator(".setup .pill")
    await expect(steps).to_have_text(["Done", "Not yet", "Not yet", "Not yet"])
    await expect(page.get_by_text("Meta cannot reach this address")).to_be_visible()
    assert await axe(page) == []
    meta.webhook_url, token = [await page.locator(each).inner_text() for each in ("#address", "#token")]
    challenge = {"hub.mode": "subscribe", "hub.verify_token": token, "hub.challenge": "42"}
    await live(page)
    async with aiohttp.request("GET", meta.webhook_url, params=challenge) as response:
        assert await response.text() == "42"
    await expect(steps).to_have_text(["Done", "Done", "Not yet", "Not yet"])
    await meta.tell(meta.text("Oi"))
    assert (await meta.next_sent())["text"]["body"] == "Olá!"
    await expect(steps).to_have_text(["Done"] * 4)
    assert token not in str((await empty_office.live()).file)


async def test_a_campaign_is_previewed_started_once_and_watched_as_it_goes(empty_office, sit, meta, axe):
    office, file = empty_office, load_text(_SHOP).file
    meta.templates = {("oferta", "pt_BR"): 1}
    file.connections.add(name="vendas", agent="sales", whatsapp=meta.connection["whatsapp"] | {"templates": [OFFER]})
    await office.publish(file)
    meta.webhook_url = f"{office.stack.settings.channels_url}/channels/{office.workspace}/vendas"
    rows = [{"address": f"+{PHONE}", "name": "Ana", "stage": "Cold"}, {"address": "+5531988880000", "stage": "New"}]
    await office.stack.crm.ImportContacts(ImportContactsRequest(workspace=office.workspace, funnel="Sales", rows=rows))

    page = await sit("/campaigns/new?funnel=Support", role="builder", width=320)
    page.on("dialog", lambda dialog: dialog.accept())
    await live(page)
    await page.locator("#funnel").select_option("Sales")
    await field(page, "Cold").check()
    assert await axe(page) == []
    await click(page, "See who gets it")
    await expect(page.locator("#sample p")).to_have_text(["Oi, Ana! Sai por R$ 340."])
    assert (meta.sent, await axe(page)) == ([], [])
    async with holding(page, "POST", lose=True) as answered:
        await page.get_by_role("button", name="Start the campaign").dblclick()
        await answered.wait()
    await expect(page.locator("#problem")).to_contain_text("not confirmed")
    await click(page, "Start the campaign")

    sent = await meta.next_sent()
    await meta.tell(meta.status(sent, "read"), meta.text("Quero"))
    await expect(page.locator("#progress b")).to_have_text(["1", "1", "1", "0", "0", "0"])
    await expect(page.locator("#results b").first).to_have_text("1")
    assert await axe(page) == []
    await click(page, "Campaigns", "link")
    await expect(page.locator("#campaigns .pill")).to_have_text(["Finished"])
