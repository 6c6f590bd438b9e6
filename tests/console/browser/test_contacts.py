"""Contacts in a browser."""

import re

from playwright.async_api import expect

from repasse.v1.crm_pb2 import AddNoteRequest, MoveDealRequest, UpdateContactRequest, UpdateNoteRequest
from repasse.v1.sales_pb2 import GetFunnelReportRequest
from tests.console.browser.steps import click, field, holding, idle, live, notice, too_quick_to_notice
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


async def choose_file(page, content):
    await page.locator("#file").set_input_files({"name": "lista.csv", "mimeType": "text/csv", "buffer": content})
    await expect(page.locator("#outcome")).to_be_visible()
    await idle(page)


async def test_an_import_takes_a_stage_and_a_tap_straight_after_a_tag_and_its_wins_are_not_todays(office, sit):
    page = await sit("/contacts/import")
    await choose_file(page, b"Nome;Celular;Pago\nAna;+55 31 99999-0001;1.500")
    for label, choice in (("Put them in the stage", "Won"), ("Pago", "value")):
        await page.get_by_label(label).select_option(choice)
        await idle(page)
    await page.get_by_text("Options", exact=True).click()
    await field(page, "Give every contact this tag").press_sequentially("old")
    # The press takes the focus from the tag, which starts a preview before the button is let go.
    async with holding(page, "POST") as previewed:
        await page.locator("#store").hover()
        await page.mouse.down()
        await previewed.wait()
        await page.mouse.up()
    await expect(page.locator("#outcome h2")).to_have_text("The import is done")
    await click(page, "See the board", "link")
    await expect(page.get_by_role("region", name="Won").locator(".deal")).to_have_text(
        re.compile(r"Ana.*1,500\.00.*old", re.DOTALL)
    )
    report = await office.stack.crm.GetFunnelReport(GetFunnelReportRequest(workspace=office.workspace))
    assert (report.won, report.revenue_cents, [stage.arrivals for stage in report.stages]) == (0, 0, [0, 0, 0])


async def test_the_list_is_exported_in_portuguese_for_excel_and_imports_back(office, sit):
    await office.move("Triage")
    details = {"name": "João Conceição", "opted_out": True, "fields": {"região": "São Paulo"}}
    await office.stack.crm.UpdateContact(
        UpdateContactRequest(workspace=office.workspace, address=PHONE, contact=details)
    )
    value = MoveDealRequest(workspace=office.workspace, address=PHONE, funnel="Sales", stage="Won", value_cents=150_050)
    await office.stack.crm.MoveDeal(value)
    await office.move("Triage", "lead-2")
    page = await sit("/contacts", language="pt-BR")
    async with page.expect_download() as download:
        await page.get_by_role("link", name="Exportar").click()
    content = (await (await download.value).path()).read_bytes()
    # Excel takes a file for UTF-8 only if it starts with the mark.
    assert content.decode().splitlines() == [
        "\ufeffnome;telefone;outros endereços;e-mail;etiquetas;descadastrado;etapa;valor;campo:região",
        "João Conceição;'+5531999990001;;;;sim;Won;1500,50;São Paulo",
        ";;lead-2;;;não;Triage;;",
    ]
    await click(page, "Importar", "link")
    await choose_file(page, content)
    await expect(page.locator(".tally dd")).to_have_text(["0", "0", "2", "0"])
    await expect(page.locator(".unused, #left-out")).to_have_count(0)


async def test_a_contact_that_is_merged_away_or_erased_leaves_a_colleagues_page_list_and_board(office, sit):
    await office.receive("Oi", "older", "Marina")
    await office.receive("Oi", PHONE, "Mari Souza")
    path = f"/contacts/{(await office.contact()).id}"
    own = await sit(path, name="Rui", role="attendant")
    pages = [own, *[await own.context.new_page() for _ in range(2)]]
    for page, address in zip(pages[1:], ("/contacts", "/funnel"), strict=True):
        await page.goto(address)
    for page in pages:
        await live(page)
        await expect(page.locator("main")).to_contain_text("Mari Souza")
    await field(own, "A new note").fill("Unsent")

    owner = await sit(f"{path}/merge?q=marina")
    await owner.locator("#candidates a").click()
    await click(owner, "Merge for good")
    for page in pages[1:]:
        await expect(page.locator("main")).not_to_contain_text("Mari Souza")
        await expect(page.locator("main")).to_contain_text("Marina")
    await expect(own.locator("main")).to_contain_text("name: Mari Souza")
    await expect(own).to_have_title(re.compile("Marina"))
    await expect(field(own, "A new note")).to_have_value("Unsent")

    await click(owner, "Erase the contact", "link")
    await owner.get_by_role("checkbox").check()
    await click(owner, "Erase for good")
    for page, said in zip(pages, ("no such contact", "No contacts yet", "0 deals"), strict=True):
        await expect(page.locator("main")).to_contain_text(said)
        assert not re.search("Marina|99999", await page.content())


async def test_a_colleagues_edit_of_a_note_is_not_overwritten_unseen_and_their_deletion_loses_no_text(office, sit):
    await office.move("Triage")
    await office.stack.crm.AddNote(AddNoteRequest(workspace=office.workspace, address=PHONE, text="Call"))
    path = f"/contacts/{(await office.contact()).id}"
    bia, rui = await sit(path), await sit(path, name="Rui", role="attendant")
    for page, text in ((bia, "Mine"), (rui, "Theirs")):
        await live(page)
        await page.get_by_text("Edit or delete").click()
        await field(page, "The note").fill(text)
    await click(rui, "Save the note")
    await expect(field(rui, "The note")).to_be_hidden()
    await expect(bia.locator(".notes .text")).to_have_text("Theirs")
    await click(bia, "Save the note")
    await expect(bia.locator("#problem")).to_contain_text("changed this note")
    note = await bia.locator(".notes li").get_attribute("id")
    await office.stack.crm.UpdateNote(UpdateNoteRequest(workspace=office.workspace, note_id=note, text="Again"))
    await expect(bia.locator(".notes .text")).to_have_text("Again")
    await click(bia, "Save the note")
    await expect(bia.locator("#problem")).to_contain_text("changed this note")
    await expect(field(bia, "The note")).to_have_value("Mine")
    await click(bia, "Save the note")
    await expect(rui.locator(".notes .text")).to_have_text("Mine")

    for page in (bia, rui):
        await page.get_by_text("Edit or delete").click()
    await field(bia, "The note").fill("Mine, and more")
    await notice(rui)
    rui.once("dialog", lambda question: question.accept())
    await click(rui, "Delete the note")
    await expect(field(bia, "A new note")).to_have_value("Mine, and more")
    await expect(bia.locator("#problem")).to_contain_text("deleted the note")


async def test_a_change_that_came_under_an_open_editor_or_a_moment_before_typing_is_not_overwritten(office, sit):
    await office.move("Triage")
    await office.stack.crm.AddNote(AddNoteRequest(workspace=office.workspace, address=PHONE, text="Call"))
    path = f"/contacts/{(await office.contact()).id}"
    bia, rui = await sit(path), await sit(path, name="Rui", role="attendant")
    for page in (bia, rui):
        await live(page)
        await page.get_by_text("Edit or delete").click()
    await too_quick_to_notice(rui)

    async def save(page, label, text):
        await field(page, label).fill(text)
        form = page.locator("form", has=field(page, label))
        await form.get_by_role("button", name="Save").click()
        await idle(page)

    await field(rui, "Email").focus()
    theirs = {"The note": "Hers", "Email": "bia@example.com", "Name": "Ana", "Value: Sales": "5.00"}
    for label, text in theirs.items():
        await save(bia, label, text)
        await expect(field(rui, label)).to_have_value(text)
    await save(rui, "Value: Sales", "7")
    await expect(rui.locator("#problem")).to_contain_text("changed this to “$5.00”")

    await notice(rui)
    await save(rui, "The note", "His")
    await expect(rui.locator("#problem")).to_contain_text("changed this note")
    await field(rui, "Name").fill("Ana Lima")
    await save(rui, "Email", "rui@example.com")
    await expect(rui.locator("[aria-invalid]")).to_have_accessible_description(re.compile("“bia@example.com”"))
    # Neither what he has now read nor his own save stands in his way.
    for email in ("rui@example.com", "rui@example.org"):
        await save(rui, "Email", email)
        saved = await office.contact()
        assert (saved.name, saved.email, saved.deals[0].value_cents) == ("Ana Lima", email, 500)
