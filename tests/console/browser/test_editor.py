"""The editor in a browser."""

import asyncio

import pytest
from playwright.async_api import expect

from repasse.v1.workspace_pb2 import WorkspaceFile
from tests.console.browser.steps import click, field, holding, idle, press, tab_to
from tests.console.office import ROOT, SOFIA
from tests.console.test_editor import filled


@pytest.mark.timeout(300)
async def test_a_team_is_built_from_nothing_and_published(page, empty_office):
    office = empty_office
    await click(page, "New funnel")
    await click(page, "New agent")
    await field(page, "Name").fill("Desk")
    await click(page, "Behaviour", "link")
    await field(page, "Model").fill("chat/small")
    await click(page, "Routing", "link")
    await field(page, "Funnel").select_option("Sales")
    await click(page, "Sub-agents", "link")
    await expect(field(page, "Routing only")).to_be_disabled()
    for name in ("Billing", "Support"):
        await click(page, "Add a sub-agent")
        await page.keyboard.insert_text(name)
        await field(page, "Description").fill(f"Answers on {name}.")
        await click(page, "Behaviour", "link")
        await field(page, "Instruction").fill(f"You are {name}.")
        await click(page, "Desk", "link")
        await click(page, "Sub-agents", "link")

    await field(page, "Routing only").check()
    await click(page, "Review and publish", "link")
    await expect(page.get_by_role("button", name="Publish")).to_be_disabled()
    await click(page, "Desk › Fallback sub-agent", "link")
    fallback = field(page, "Fallback sub-agent")
    await expect(fallback).to_be_focused()
    await expect(fallback).to_have_attribute("aria-invalid", "true")
    await fallback.select_option("Support")
    await click(page, "Review and publish", "link")
    await click(page, "Publish")
    root = (await office.live()).file.agents[0]
    assert (root.routing_only.fallback, [agent.name for agent in root.sub_agents]) == (
        "Support",
        ["Billing", "Support"],
    )


async def test_editing_needs_only_the_keyboard(office, page):
    await page.goto(f"{ROOT}?tab=sub_agents")
    await tab_to(page, page.get_by_role("button", name="Move Sofia down"))
    await press(page, "Enter")
    await expect(page.get_by_role("button", name="Move Sofia down")).to_be_focused()
    await tab_to(page, page.get_by_text("More options"))
    await press(page, "Enter")
    await tab_to(page, field(page, "Corrections before the fallback"))
    await page.keyboard.type("2")
    await press(page, "Enter")
    file = await office.draft()
    assert [agent.name for agent in file.agents[0].sub_agents] == ["Aurora", "Sofia"]
    assert (file.agents[0].routing_only.corrections, len(file.agents)) == (2, 1)


async def test_undoing_and_a_declined_question_change_nothing(office, page):
    before = await office.draft()
    await page.goto(SOFIA)
    await field(page, "Speciality").fill("Typed by mistake")
    await click(page, "Undo", "link")
    async with page.expect_event("dialog") as asked:
        clicking = asyncio.create_task(page.get_by_role("button", name="Delete").click())
    await (await asked.value).dismiss()
    await clicking
    await click(page, "Save")
    assert await office.draft() == before


async def test_the_back_button_brings_no_old_text_over_a_newer_draft(office, page, person):
    await page.goto(SOFIA)
    await field(page, "Description").fill("Mine")
    await click(page, "Aurora", "link")
    await (await person.open(SOFIA)).save({"description": "Theirs, later"})
    await page.go_back()
    await expect(field(page, "Description")).to_have_value("Theirs, later")
    await click(page, "Save")
    assert (await office.agent(0)).description == "Theirs, later"


async def test_going_back_or_changing_the_language_saves_first(office, page):
    await click(page, "Behaviour", "link")
    await field(page, "Instruction").fill("Before going back")
    await page.go_back()
    await field(page, "Speciality").wait_for()
    await idle(page)
    await field(page, "Speciality").fill("Before Portuguese")
    await page.get_by_text("Português").dispatch_event("click")
    await expect(page.locator("html")).to_have_attribute("lang", "pt-BR")
    root = (await office.draft()).agents[0]
    assert (root.instruction, root.role) == ("Before going back", "Before Portuguese")


async def test_an_edit_outlasts_the_end_of_a_sign_in_and_a_lost_answer(office, page, person):
    await page.goto(SOFIA)
    await field(page, "Speciality").fill("Mine")
    await page.context.clear_cookies()
    await click(page, "Behaviour", "link")
    await (await person.open(SOFIA)).save({"role": "Theirs"})
    await page.get_by_role("button", name="Sign in again").click()
    await page.get_by_label("Workspace key").fill(office.key)
    await page.keyboard.press("Enter")
    await expect(page.locator("#banner")).to_be_hidden()
    await idle(page)
    await click(page, "Save")
    await page.get_by_role("radio", name="Yours").check()
    async with holding(page, "POST", lose=True) as answered:
        await page.get_by_role("button", name="Save with these choices").click()
        await answered.wait()
    await expect(page.locator("#problem")).to_contain_text("not confirmed")
    await click(page, "Save")
    await expect(page.locator(".questions, [data-edited]")).to_have_count(0)
    assert (await office.agent(0)).role == "Mine"


async def test_a_double_click_on_a_tab_loses_no_edit(office, sit, person):
    page = await sit(f"{SOFIA}?tab=behaviour", language="pt-BR")
    await field(page, "Instrução").fill("Minha")
    await page.get_by_text("Mais opções").click()
    await field(page, "Máximo de tokens").fill("mil")
    await (await person.open(SOFIA)).save({"role": "Theirs"})
    await page.get_by_role("link", name="Identidade").dblclick()
    await expect(field(page, "Máximo de tokens")).to_have_attribute("aria-invalid", "true")
    await idle(page)
    await field(page, "Máximo de tokens").fill("1.000")
    async with holding(page, "POST") as answered:
        await page.get_by_role("link", name="Identidade").dblclick()
        await answered.wait()
    await expect(field(page, "Especialidade")).to_have_value("Theirs")
    sofia = await office.agent(0)
    assert (sofia.instruction, sofia.max_tokens) == ("Minha", 1000)


async def test_what_is_typed_during_a_save_stays_and_is_saved_next(office, page):
    await field(page, "Speciality").fill("First")
    async with holding(page, "POST") as answered:
        await page.keyboard.press("Enter")
        await answered.wait()
        await page.keyboard.type(", then more")
    await idle(page)
    await expect(field(page, "Speciality")).to_be_focused()
    await click(page, "Behaviour", "link")
    assert (await office.draft()).agents[0].role == "First, then more"


async def test_an_edit_lands_on_its_row_after_someone_reorders_the_rows(office, sit, person):
    file = await office.draft()
    for stage in ("Triage", "Closer"):
        file.agents[0].follow_ups.add(stages=[stage], after={"seconds": 60}, instruction="Hello")
    await office.put_in_draft(file)
    page = await sit(f"{ROOT}?tab=follow_ups")
    await field(page, "What to write").first.fill("Mine")
    await (await person.open(f"{ROOT}?tab=follow_ups")).submit("Move 1 down")
    async with holding(page, "POST") as answered:
        await page.evaluate("document.activeElement.form.requestSubmit()")
        await answered.wait()
        await page.keyboard.type(", and")
    await idle(page)
    await page.keyboard.type(" more")
    await expect(field(page, "What to write").last).to_have_value("Mine, and more")
    for _ in range(2):
        await click(page, "Save")
    rules = (await office.draft()).agents[0].follow_ups
    assert [(*rule.stages, rule.instruction) for rule in rules] == [("Closer", "Hello"), ("Triage", "Mine, and more")]


async def test_a_chosen_document_outlasts_a_conflict(office, page, person, axe):
    await click(page, "New knowledge base")
    await field(page, "Description").fill("Mine")
    await field(page, "Add documents").set_input_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"Text"})
    await (await person.open("/team/knowledge.0")).save({"description": "Theirs"})
    await click(page, "Save")
    await expect(page.locator("#problem")).to_contain_text("Nothing is saved until you choose.")
    assert await axe(page) == []
    await page.get_by_role("radio", name="The other person's").check()
    await click(page, "Save with these choices")
    await expect(field(page, "Description")).to_have_value("Theirs")
    assert [document.path for document in (await office.draft()).knowledge[0].documents] == ["a.txt"]


async def test_a_renamed_stage_takes_its_deals_along_with_one_click(office, sit):
    await office.move("Closer")
    page = await sit("/team/funnels.0")
    await field(page, "Name").first.fill("Vendas")
    await field(page, "Stage").nth(1).fill("Fechamento")
    await click(page, "Review and publish", "link")
    await expect(page.get_by_text("1 deal is in Sales › Closer")).to_be_visible()
    await click(page, "Publish")
    await expect(page.locator(".toast")).to_contain_text("1 deal was moved.")
    assert [(deal.funnel, deal.stage) for deal in (await office.contact()).deals] == [("Vendas", "Fechamento")]
    assert (await office.live()).file.agents[0].sub_agents[1].act_when.stages == ["Contract", "Fechamento"]


async def test_a_rollback_and_a_secret_in_use_warn_first(office, page, person):
    file = await office.draft()
    file.agents[0].sub_agents[0].instruction = "Bad"
    await office.publish(file)
    file.tools.add(name="orders", url="https://erp.example/{{secret.ERP}}")
    await office.put_in_draft(file)
    await (await person.open("/secrets")).submit("Save", name="ERP", value="token")
    await page.goto("/versions/1")
    await click(page, "Roll back to this", "link")
    await expect(page.get_by_text("The draft has unpublished changes.")).to_be_visible()
    await click(page, "Roll back")
    assert ((await office.agent(0)).instruction, len((await office.draft()).tools)) == ("Qualify.", 1)

    await page.goto("/secrets")
    async with page.expect_event("dialog") as asked:
        clicking = asyncio.create_task(page.get_by_role("button", name="Delete").click())
    assert "HTTP tools › orders will fail without ERP" in (await asked.value).message
    await (await asked.value).accept()
    await clicking
    await expect(page.get_by_text("Not set.")).to_be_visible()


async def test_documents_too_large_to_send_are_refused_with_the_form_kept(page, tmp_path):
    await click(page, "New knowledge base")
    with (tmp_path / "large.pdf").open("wb") as large:
        large.truncate(40 * 2**20)
    await field(page, "Add documents").set_input_files(large.name)
    await page.get_by_role("button", name="Save").click()
    await expect(field(page, "Add documents")).to_have_js_property("validationMessage", "Add up to 30 MB at a time.")


_BROKEN_WORDS = r"""() => [...document.querySelectorAll("main :is(label, legend, dt, button, summary, h1, h2)")]
    .flatMap((element) => [...element.childNodes].filter((node) => node instanceof Text))
    .flatMap((text) => [...text.data.matchAll(/\p{L}+/gu)].filter(({ 0: word, index }) => {
        const range = new Range();
        range.setStart(text, index), range.setEnd(text, index + word.length);
        return range.getClientRects().length > 1;
    })).map(String)"""
_CUT = """[...document.querySelectorAll("main, main .segments")].some((each) => each.scrollWidth > each.clientWidth)"""


async def test_in_portuguese_no_label_breaks_mid_word_on_a_phone_or_in_large_text(office, sit):
    await office.put_in_draft(WorkspaceFile(**filled(WorkspaceFile.DESCRIPTOR)))
    page, faults = await sit(language="pt-BR"), []
    for path in ("/team/scripts.0", f"{ROOT}?tab=follow_ups", "/team/settings?tab=contacts", "/review"):
        await page.goto(path)
        await page.evaluate("document.querySelectorAll('main details').forEach((each) => (each.open = true))")
        for width, size in ((320, ""), (900, ""), (1280, "24px")):
            await page.set_viewport_size({"width": width, "height": 720})
            await page.evaluate("(size) => (document.documentElement.style.fontSize = size)", size)
            faults += [(path, width, word) for word in await page.evaluate(_BROKEN_WORDS)]
            faults += [(path, width, "cut")] if await page.evaluate(_CUT) else []
    assert faults == []
