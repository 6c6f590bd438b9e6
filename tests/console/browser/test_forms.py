"""What any page gets from the shell, tried on a page made for it."""

import pytest
from jinja2 import ChoiceLoader, DictLoader
from playwright.async_api import expect

from repasse.console import shell
from repasse.console.endpoints import Undo, get, post
from repasse.console.rendering import TEMPLATES
from repasse.runtime import errors
from tests.console.browser.steps import field, holding, idle, live

PAGE = """{% extends "base.html" %}{% block main %}
<form action="/trial" hx-get="/trial" hx-trigger="input, submit">
  <input name="q" aria-label="Search" value="{{ context.text('q') }}">
</form>
<p id="found">{{ context.text("q") }}</p>
<section{{ kit.live("region", "message.*") }}>
  <p id="count">{{ count }}</p>
  <details><summary>More</summary>Detail</details>
  <form id="trial" method="post" action="/trial" enctype="multipart/form-data">
    {{ kit.action() }}
    <input name="text" aria-label="Text">
    <input name="secret" type="password" aria-label="Secret">
    <input name="tick" type="checkbox" aria-label="Tick">
    <select name="pick" aria-label="Pick"><option>a</option><option>b</option></select>
    <input name="file" type="file" aria-label="File">
    <button>Save</button>
  </form>
</section>
{% endblock %}"""


@pytest.fixture
async def trial(serve, monkeypatch):
    """The address of a console that has the page, and the forms that it has taken."""
    taken, drawn = [], []

    async def show(context):
        drawn.append(context)
        return context.page("trial.html", count=len(drawn))

    async def save(context):
        if context.text("text") == "refuse":
            raise errors.Aborted("", reason="ALREADY_DECIDED")
        file = context.form.get("file")
        taken.append([*map(context.text, ("text", "secret", "tick", "pick")), file and await file.read()])
        return context.done("<b>Saved", "/trial", Undo("/trial", {"text": "undone"}))

    monkeypatch.setattr(shell, "ROUTES", [*shell.ROUTES, get("/trial", show), post("/trial", save)])
    monkeypatch.setattr(TEMPLATES, "loader", ChoiceLoader([TEMPLATES.loader, DictLoader({"trial.html": PAGE})]))
    async with serve() as url:
        yield url, taken


async def test_a_form_outlasts_updates_and_a_refusal_is_sent_once_and_can_be_undone(office, trial, sit):
    url, taken = trial
    page = await sit("/trial", url=url)
    await live(page)
    await page.get_by_text("More").click()
    await field(page, "Text").fill("refuse")
    await field(page, "Secret").fill("hush")
    await field(page, "Tick").check()
    await field(page, "Pick").select_option("b")
    await field(page, "File").set_input_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"abc"})
    count = await page.locator("#count").inner_text()
    await office.receive("Oi")
    await expect(page.locator("#count")).not_to_have_text(count)

    await field(page, "Search").focus()
    async with holding(page, "GET", "/trial") as answered:
        await page.keyboard.type("Ma")
        await answered.wait()
        await page.keyboard.type("ri")
    await expect(page.locator("#found")).to_have_text("Mari")
    await expect(field(page, "Search")).to_have_value("Mari")
    await expect(page).to_have_url(f"{url}/trial?q=Mari")

    await page.get_by_role("button", name="Save").click()
    await expect(page.locator("#problem")).to_have_text("Someone else has already decided this request.")
    await field(page, "Text").fill("mine")
    async with holding(page, "POST"):
        await page.keyboard.type("\n\n")
        await field(page, "Secret").fill("typed since")
    await idle(page)
    assert taken == [["mine", "hush", "on", "b", b"abc"]]
    await expect(page.locator("#problem")).to_be_hidden()
    await expect(page.locator("details")).to_have_attribute("open", "")
    values = [await field(page, name).input_value() for name in ("Text", "Secret", "Pick", "File")]
    assert (values, await field(page, "Tick").is_checked()) == (["", "typed since", "a", ""], False)

    await expect(page.get_by_role("status")).to_contain_text("<b>Saved")
    await page.get_by_role("button", name="Undo").click()
    await idle(page)
    assert taken[1:] == [["undone", "", "", "", None]]
