"""What the inbox asks of a person besides a reply: held replies, approvals, templates, flags and searches."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.async_api import expect

from repasse.v1.flags_pb2 import ListFlagsRequest
from repasse.v1.router_pb2 import ListMessagesRequest, RecordMessageRequest, SearchMessagesRequest
from tests.console.browser.steps import answering, click, field, holding, live
from tests.console.office import team
from tests.router.sale import whatsapp
from tests.router.shop import serving
from tests.support.fake_model import Answer
from tests.support.stack import running
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
async def stack(model_server, tmp_path_factory):
    settings = {"providers": model_server.providers, "allowed_tool_hosts": "127.0.0.1"}
    async with running(data_dir=tmp_path_factory.mktemp("data"), **settings) as services:
        yield services


async def test_a_held_reply_says_why_and_is_edited_and_sent_or_discarded(office, sit, model, axe):
    model.replay(*["Custa R$ 900."] * 6)
    first = (await office.receive("Quanto custa?")).conversation_id
    second = (await office.receive("E o preço?", "5531999990002", "Caio")).conversation_id
    page = await sit(f"/inbox/{first}", role="attendant", language="pt-BR", width=390)
    await expect(page.locator("#pending .warning")).to_contain_text("R$ 900")
    await expect(page.locator("#draft")).to_have_value("Custa R$ 900.")
    assert await axe(page) == []
    await page.locator("#draft").fill("Um instante")
    await office.receive("Quanto?")
    await expect(page.locator("#text")).to_have_value("Um instante")
    await expect(page.locator("#problem")).to_contain_text("outra mais nova tomou o lugar")
    await page.reload()
    await page.locator("#draft").fill("Custa R$ 750.")
    await click(page, "Enviar esta resposta")
    now = await office.conversation(first)
    assert (now.preview, now.paused, now.assignee, now.waiting_reason) == ("Custa R$ 750.", False, "", 0)

    await page.goto(f"/inbox/{second}")
    other = await sit(f"/inbox/{second}", role="attendant", name="Ana")
    asked = answering(page, True)
    await other.locator("#draft").fill("Custa R$ 700.")
    async with holding(other, "GET"):
        await click(page, "Descartar")
        await click(other, "Send this reply")
        await expect(other.locator("#problem")).to_contain_text("nothing was done")
    await expect(other.locator("#text")).to_have_value("Custa R$ 700.")
    assert (len(asked), "Custa R$ 700." in await office.messages(second)) == (1, False)


async def test_an_approval_shows_its_call_and_is_decided_once(empty_office, sit, model, axe):
    office, file = empty_office, team()
    async with serving() as shop:
        file.tools.add(**shop.tool("desconto", approval={}))
        file.agents[0].sub_agents[0].tools.append("desconto")
        await office.publish(file)
        model.replay(Answer(calls=[("desconto", {"n": 20})]), "Pedi.", "Aprovado.")
        conversation = (await office.receive("Desconto?")).conversation_id
        ana, caio = [await sit(f"/inbox/{conversation}", role="attendant", name=name) for name in ("Ana", "Caio")]
        await expect(ana.locator("#pending")).to_contain_text("Sofia asks to use desconto")
        await expect(ana.locator("#pending dd")).to_have_text(["20"])
        assert await axe(ana) == []
        await field(ana, "A note, which the agent may pass on").fill("Só hoje")
        async with holding(caio, "GET"):
            await click(ana, "Approve")
            await click(caio, "Refuse")
            await expect(caio.locator("#problem")).to_contain_text("Ana decided first: approved")
        await expect(caio.locator("#care")).to_contain_text("Approved and done · Ana")
        await expect(caio.locator(".bubble").last).to_have_text("Aprovado.")
        assert shop.called == ["desconto"]
        assert (await office.conversation(conversation)).approvals[0].note == "Só hoje"

        model.replay(Answer(calls=[("desconto", {"n": 30})]), "Pedi.")
        await office.receive("Mais desconto?")
        await ana.reload()
        await click(ana, "Take over")
        await expect(caio.locator("#pending")).to_contain_text("a person must tell the contact")
        await click(caio, "Refuse")
        await expect(ana.locator(".bubble").last).to_contain_text("has not been told the outcome")


async def test_once_the_window_has_closed_an_attendant_reads_a_template_and_sends_it(empty_office, sit, stack, axe):
    office, file = empty_office, team()
    back = {"name": "retomar", "parameters": ["{{contact.name}}"], "text": "Oi {{1}}, podemos continuar?"}
    file.connections.add(
        **whatsapp(back, {"name": "lembrete", "only_by_name": True, "parameters": ["{{contact.fields.dia}}"]})
    )
    file.agents[0].debounce.SetInParent()
    await office.publish(file)
    long_ago = datetime.now(UTC) - timedelta(days=2)
    turn = await office.receive("Oi", sent_at=long_ago, connection=file.connections[0].name)
    page = await sit(f"/inbox/{turn.conversation_id}", role="attendant", width=390)
    asked = answering(page)
    await page.locator("#text").fill("Ainda quer?")
    await click(page, "Send")
    assert "this will not arrive" in asked[0]
    await page.get_by_text("Choose a template").click()
    await expect(page.get_by_role("radio", name="lembrete The contact lacks a value")).to_be_disabled()
    await page.get_by_role("radio", name="Oi Marina, podemos continuar?").check()
    assert await axe(page) == []
    file.connections[0].whatsapp.templates[0].text = "Oi {{1}}, vamos fechar?"
    await office.publish(file)
    await click(page, "Send the template")
    await expect(page.locator("#problem")).to_contain_text("This template has changed")
    await expect(page.get_by_role("radio", name="Oi Marina, vamos fechar?")).to_be_checked()
    await click(page, "Send the template")
    request = ListMessagesRequest(workspace=office.workspace, conversation_id=turn.conversation_id)
    sent = (await stack.router.ListMessages(request)).messages[-1]
    assert (sent.template, sent.text, sent.agent) == ("retomar", "Oi Marina, vamos fechar?", "Bia")


async def test_a_search_leads_to_an_old_reply_which_is_flagged(office, sit, stack, model, axe):
    model.replay("Bom dia! " * 20 + "Não fazemos <b>clareamento</b> aqui.")
    conversation = (await office.receive("Oi")).conversation_id
    for number in range(60):
        request = RecordMessageRequest(workspace=office.workspace, conversation_id=conversation, text=f"Line {number}")
        await stack.router.RecordMessage(request)

    async def is_indexed():
        request = SearchMessagesRequest(workspace=office.workspace, query="clareamento")
        return (await stack.router.SearchMessages(request)).results

    await eventually(is_indexed)
    page = await sit("/inbox", role="attendant")
    await live(page)
    await page.locator("#q").fill("CLAREAMENTO nao")
    await expect(page.locator(".found mark")).to_have_text(["Não", "clareamento"])
    await expect(page.locator(".found")).to_contain_text("Não fazemos <b>clareamento</b> aqui.")
    await page.locator(".found").click()
    await expect(page.locator(".message:focus")).to_contain_text("clareamento")
    await expect(page.locator(".message:focus")).to_be_in_viewport()
    await click(page, "flag", "link")
    await page.keyboard.type("Fazemos, sim")
    await field(page, "What it should have said").fill("Fazemos clareamento.")
    assert await axe(page) == []
    await click(page, "Flag it")
    await expect(page.get_by_role("link", name="flagged")).to_be_in_viewport()
    (flag,) = (await stack.router.ListFlags(ListFlagsRequest(workspace=office.workspace))).flags
    assert (flag.note, flag.better_reply, flag.author) == ("Fazemos, sim", "Fazemos clareamento.", "Bia")
