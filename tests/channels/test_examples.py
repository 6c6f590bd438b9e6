"""The clinic, the law office and the shop, as their files are, from WhatsApp's webhooks to its sends."""

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from repasse.client.files import load_file
from repasse.internal.v1.router_pb2 import Schedule
from repasse.runtime.times import SECOND
from repasse.v1.workspace_pb2 import Connection
from tests.channels.desk import url_of
from tests.channels.stand_ins.whatsapp import PHONE, WhatsApp
from tests.support.commands import EXAMPLES
from tests.support.storage import sql
from tests.support.waiting import eventually


@pytest.fixture
async def open_example(stand_in, desk):
    """Only the addresses change, and the wait for a burst."""
    calls = []

    async def shop(request):
        calls.append(request.path)
        return web.json_response({"preco_final": 360} if "desconto" in request.path else {"pedido": "A1"})

    async def open_one(name):
        file, whatsapp = load_file(EXAMPLES / f"{name}.yaml").file, await stand_in(WhatsApp())
        file.connections[0].MergeFrom(Connection(**whatsapp.connection))
        file.agents[0].debounce.SetInParent()
        for tool in file.tools:
            tool.url = tool.url.replace("https://loja.example", f"http://127.0.0.1:{server.port}")
        await desk.stack.publish(file, desk.workspace)
        desk.name, desk.url = file.connections[0].name, url_of(desk.stack.settings.channels_port, desk.workspace)
        whatsapp.webhook_url, whatsapp.calls = f"{desk.url}/{desk.name}", calls
        return whatsapp

    app = web.Application()
    app.router.add_post("/{path:.+}", shop)
    async with TestServer(app, host="127.0.0.1") as server:
        yield open_one


async def talk(whatsapp, *messages, phone=PHONE):
    """Gives the last reply."""
    for message in messages:
        await whatsapp.tell(whatsapp.text(message, phone) if isinstance(message, str) else message)
        sent = await whatsapp.next_sent()
    return sent["text"]["body"]


async def let_pass(desk, days):
    """Only a sandbox skips time, and it sends nothing. So here what is stored is made older."""
    span, own = days * 86_400, f"workspace = '{desk.workspace}' AND scheduled_at IS NOT NULL"
    for id_, stored in await sql(desk.stack, "router", f"SELECT id, schedule FROM router_conversations WHERE {own}"):
        for reminder in (schedule := Schedule.FromString(stored)).waiting:
            reminder.due_time.seconds -= span
        times = ", ".join(
            f"{name} = {name} - {span * SECOND}" for name in ("contact_sent_at", "scheduled_at", "due_at")
        )
        change = f"SET schedule = X'{schedule.SerializeToString().hex()}', {times} WHERE id = '{id_}'"
        await sql(desk.stack, "router", f"UPDATE router_conversations {change}")


async def test_the_clinic_sends_only_the_reminder_that_holds(open_example, desk):
    whatsapp, cancels = await open_example("clinic"), "5531977776666"
    whatsapp.templates["lembrete_consulta", "pt_BR"] = {"quando"}
    await talk(whatsapp, "Pode marcar", "Vou cancelar", phone=cancels)
    await talk(whatsapp, "Pode marcar", "Pode ser semana que vem?")
    assert not (await desk.conversation(cancels)).scheduled_follow_ups
    await let_pass(desk, 10)
    reminder = await whatsapp.next_sent()
    (parameter,) = reminder["template"]["components"][0]["parameters"]
    assert (reminder["to"], reminder["template"]["name"]) == (f"+{PHONE}", "lembrete_consulta")
    assert parameter["text"].endswith("às 9h") and parameter["text"] in (await desk.reaches("sent")).text
    assert (len(whatsapp.sent), list((await desk.conversation()).scheduled_follow_ups)) == (5, [])


async def test_the_law_office_collects_each_cases_files(open_example, desk):
    whatsapp = await open_example("law-office")

    def pdf(content, caption):
        return whatsapp.file("document", b"%PDF " + content, "application/pdf", caption=caption)

    await talk(whatsapp, "Fui demitido", "Segue tudo")
    assert await desk.stage() == "Documentos"
    await talk(whatsapp, pdf(b"rg", "Minha identidade"), pdf(b"termo", "Segue o termo"))
    await desk.MoveDeal(address=PHONE, funnel="Casos", stage="Contratado", from_stage="Análise")
    await talk(whatsapp, "Tenho outro caso")
    assert "prova" not in (await desk.contact()).fields
    await talk(whatsapp, pdf(b"fatura", "Segue a fatura"))
    cases = [
        (deal.stage, deal.fields["assunto"], (await desk.GetMedia(media_id=deal.fields["prova"])).content)
        for deal in (await desk.contact()).deals
    ]
    assert cases == [
        ("Análise", "Cobrança indevida", b"%PDF fatura"),
        ("Contratado", "Verbas rescisórias", b"%PDF termo"),
    ]


async def test_the_shop_has_a_discount_approved_and_wins_a_lost_lead_back(open_example, desk):
    whatsapp, lead = await open_example("shop"), "5531977776666"
    whatsapp.templates["sentimos_falta", "pt_BR"] = 1
    await talk(whatsapp, "Quanto custa?", "Tem desconto?")
    (approval,) = (await desk.ListApprovals()).approvals
    assert whatsapp.calls == []
    await desk.DecideApproval(id=approval.id, approve=True)
    assert "R$ 360,00" in (await whatsapp.next_sent())["text"]["body"]
    await talk(whatsapp, "Fechado!")

    await desk.ImportContacts(rows=[{"address": f"+{lead}", "name": "Marina", "stage": "Perdido"}])
    await desk.CreateCampaign(name="volta", audience={"stages": ["Perdido"]}, template="sentimos_falta")
    offer = await whatsapp.next_sent()
    assert (offer["to"], offer["template"]["name"]) == (f"+{lead}", "sentimos_falta")
    await desk.reaches("sent", lead)
    await whatsapp.tell(whatsapp.status(offer, "read"))
    assert "R$ 340,00" in await talk(whatsapp, "Quero a oferta", phone=lead)

    async def was_read():
        return (campaign := (await desk.GetCampaign(id="volta")).campaign).progress.read and campaign

    results = (await eventually(was_read)).results
    assert (results.replied, results.won, results.revenue_cents) == (1, 1, 34_000)
    report = await desk.GetFunnelReport(start_time={"seconds": 0})
    assert (report.won, report.revenue_cents, report.currency.code) == (2, 70_000, "BRL")
