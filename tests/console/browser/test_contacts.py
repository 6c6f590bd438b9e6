"""Contacts in a browser."""

from playwright.async_api import expect

from repasse.v1.crm_pb2 import UpdateContactRequest
from tests.console.browser.steps import field, holding, idle, live
from tests.console.office import PHONE


async def test_an_edit_survives_others_changes_and_overwrites_none_unasked(office, sit):
    await office.move("Triage")
    await office.move("Triage", "other")
    page = await sit("/contacts", role="attendant")
    await page.get_by_role("searchbox").press_sequentially("99990")
    await expect(page.locator("tbody tr")).to_have_count(1)
    await page.locator("tbody a").click()
    await live(page)
    await field(page, "Name").fill("Mine")
    theirs = {"name": "Theirs", "email": "their@example.com"}
    await office.stack.crm.UpdateContact(
        UpdateContactRequest(workspace=office.workspace, address=PHONE, contact=theirs)
    )
    await expect(field(page, "Email")).to_have_value("their@example.com")
    await field(page, "Name").press("Enter")
    await expect(field(page, "Name")).to_have_accessible_description(
        "Someone changed this to “Theirs” meanwhile. Save again to replace it."
    )
    await idle(page)
    await field(page, "Name").press("Enter")
    await expect(page.get_by_role("status")).to_have_text("Contact saved")
    saved = await office.contact()
    assert (saved.name, saved.email) == ("Mine", "their@example.com")
    await page.go_back()
    await expect(page.get_by_role("searchbox")).to_have_value("99990")


async def test_a_file_is_chosen_once_for_its_previews_and_for_an_import_whose_answer_is_lost(office, sit, axe):
    page = await sit("/contacts/import", language="pt-BR", width=360)
    content = b"nome;celular;cidade\nAna;31 99999-0001;Betim\nBia;sem telefone;"
    await page.locator("#file").set_input_files({"name": "lista.csv", "mimeType": "text/csv", "buffer": content})
    await expect(page.locator("#skipped")).to_contain_text("Telefone inválido")
    assert await axe(page) == []
    await page.locator("[name='column.cidade']").select_option("field:cidade")
    await expect(page.locator("#created")).to_contain_text("Betim")
    await idle(page)
    for language, heading in (("en", "Preview"), ("pt-BR", "Prévia")):
        await page.locator(f"#language[value={language}]").dispatch_event("click")
        await expect(page.locator("#outcome h2")).to_contain_text(heading)
        await idle(page)
    await expect(page.locator("#created")).to_contain_text("Betim")
    async with holding(page, "POST", lose=True) as answered:
        await page.get_by_role("button", name="Importar 1 linha").click()
        await expect(page.get_by_role("progressbar")).to_be_visible()
        await answered.wait()
    await idle(page)
    await page.get_by_role("button", name="Importar 1 linha").click()
    await expect(page.locator("#outcome h2")).to_have_text("Importação concluída")
    assert dict((await office.contact()).fields) == {"cidade": "Betim"}
