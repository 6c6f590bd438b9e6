"""`repasse console --demo`, as its first visitor sees it."""

import re

import pytest
from playwright.async_api import expect

from tests.console.browser.steps import click, field, idle
from tests.support.commands import Shell

pytestmark = pytest.mark.timeout(400)


@pytest.fixture(scope="module")
def shell(forker, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return Shell(forker, folder, {"TMPDIR": str(folder)})


@pytest.fixture(scope="module")
async def printed(shell):
    async with shell.started("console", "--demo", "--port", "0", until="Playing") as console:
        await console.wait("The console is at", 300)
        yield console.out


@pytest.fixture
async def page(browser, printed):
    async with await browser.new_context(base_url=re.search(r"http://\S+", printed)[0], locale="en-US") as context:
        page = await context.new_page()
        await page.goto("/sign-in")
        await page.locator("[name=key]").fill(key_in(printed))
        await page.get_by_role("button", name="Sign in").click()
        await expect(page.locator("#queue")).to_be_visible()
        yield page


def key_in(printed):
    return re.search(r"rpk\.serafim\.\S+", printed)[0]


async def shows(page, *texts):
    for text in texts:
        await expect(page.locator("main")).to_contain_text(re.compile(text), use_inner_text=True)


async def follow(page, text):
    await page.locator("main a", has_text=text).first.click()
    await idle(page)


async def test_the_demo_has_a_last_month_and_prints_an_address_that_commands_can_use(page, printed, shell):
    await page.goto("/reports")
    await click(page, "Last month", "link")
    await expect(page).to_have_url(re.compile("last-month"))
    await shows(page, r"Deals won\s+[1-9]", r"Revenue\s+R\$[1-9]")
    env = {"REPASSE_ADDRESS": re.search(r"REPASSE_ADDRESS=([\d.:]+)", printed)[1], "REPASSE_API_KEY": key_in(printed)}
    assert "Primeira versão" in (await shell("versions", "serafim", env=env)).out


async def test_each_screen_of_the_demo_has_something_on_it(page):
    for address, *texts in (
        ("/inbox?q=videochamada", "Moro longe"),
        ("/improve", "Asked 4 times", "Agora abrimos aos sábados", "R\\$ 18.000,00"),
        ("/improve/knowledge/escritorio/document?path=perguntas.md", "perguntas.md"),
        ("/review", "aos sábados até o meio-dia"),
        ("/funnel", r"R\$[1-9]"),
        ("/reports", r"\(1001\)\s+\d+\s+R\$[1-9]", r"\(1003\)\s+\d+\s+R\$[1-9]", r"Cost of a win\s+R\$\d"),
        ("/reports/replies", r"Mended\s+[1-9]", r"Held\s+[1-9]"),
        ("/settings/connections", "Last sent"),
        ("/campaigns", "Scheduled", "Finished"),
    ):
        await page.goto(address)
        await shows(page, *texts)
    await follow(page, "Contratos sem assinatura")
    await shows(page, r"Read\s+[1-9]", r"Replied\s+[1-9]", r"Deals won\s+[1-9]")

    await page.goto("/improve/replay")
    await click(page, "Try the draft")
    await shows(page, r"Before\s+Atendemos.*18h\.\s+After\s+Atendemos.*sábados")

    await page.goto("/contacts?q=900000001")
    await page.locator("main a[href^='/contacts/contact_']").first.click()
    await shows(page, r"Documents\s+Holerite", "Saiu há dois meses")
    name = await field(page, "Name").input_value()
    await follow(page, "Merge with another contact")
    await expect(page.locator("main a", has_text="@example.com")).to_contain_text([name])

    await page.goto("/inbox?view=waiting")
    await follow(page, "Needs a person")
    await shows(page, "Choose a template")
    await follow(page, "Reply held")
    await shows(page, "The amount “R\\$ 18.000,00” has no source")
    await follow(page, "Needs approval")
    await click(page, "Approve")
    await expect(page.locator(".message", has_text="ficam em 25%").locator(".delivery")).to_have_text("sent")
