"""A new operator's way from an empty server to a team that answers, and a first person."""

from playwright.async_api import expect

from tests.console.browser.steps import field, holding, live
from tests.support.stack import ADMIN_KEY


async def test_the_operator_starts_on_an_empty_server(browser, console, axe):
    async with await browser.new_context(base_url=console, locale="pt-BR") as context:
        page = await context.new_page()
        await page.goto("/inbox")
        await page.keyboard.type(f"{ADMIN_KEY}\n")
        await expect(page.get_by_role("heading", level=1)).to_have_text("Boas-vindas ao Repasse")
        name = page.get_by_label("Nome do workspace")
        await name.fill("Minha Loja")
        await page.get_by_role("button", name="Criar o workspace").dblclick()
        # Enter sends only once the page's scripts have run.
        await live(page)
        await page.locator("#text").fill("Oi")
        await page.keyboard.press("Enter")
        await expect(page.locator("#messages")).to_contain_text("Sou a Sofia")

        await page.goto("/settings")
        await field(page, "Nome").fill("Helena")
        async with holding(page, "POST") as made:
            await page.get_by_role("button", name="Criar a chave").dblclick()
            await made.wait()
        await expect(page.locator("#made code")).to_contain_text("rpk.minha-loja.")
        await expect(page.locator(".person p b")).to_have_text(["Helena"])
        assert await axe(page) == []
        await page.reload()
        await expect(page.locator("#made")).to_have_count(0)
