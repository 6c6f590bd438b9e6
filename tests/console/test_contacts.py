"""Finding, editing, importing, exporting and erasing contacts."""

import json
import re

import pytest

from repasse.client.files import load_text
from repasse.console.contacts.details import details_of, edited, label_of
from repasse.console.contacts.skips import REASONS
from repasse.console.sales import Money
from repasse.translation import PORTUGUESE, speaking
from repasse.v1 import crm_pb2 as pb
from repasse.v1.router_pb2 import UploadMediaRequest
from repasse.v1.sales_pb2 import GetFunnelReportRequest, ImportReason
from repasse.v1.workspace_pb2 import ContactField, WorkspaceFile
from tests.console.office import PHONE, team

DECLARED = load_text("""
workspace: office
default_region: BR
contact_fields:
  - {key: cpf, type: cpf}
  - {key: renda, type: number}
  - {key: nascimento, type: date}
  - {key: recado, type: phone}
  - {key: origem, type: choice, choices: [anúncio, indicação]}
  - {key: certidao, type: file, description: A certidão de nascimento}
""").file
SHEET = """Nome;Celular;CPF;Cidade;Etapa
Ana;(31) 98888-0001;529.982.247-25;Betim;Closer
Bruno;5,53198E+12;;;
Carla;(31) 98888-0003;111;;
;(31) 99999-0001;;Contagem;
""".encode("cp1252")


@pytest.fixture
async def office(empty_office):
    file = team()
    file.MergeFrom(DECLARED)
    await empty_office.publish(file)
    await empty_office.move("Triage")
    return empty_office


def form_of(contact, **typed):
    shown = {detail.name: detail.shown for detail in details_of(contact, DECLARED)}
    return shown | {f"was.{name}": value for name, value in shown.items()} | typed


@pytest.mark.parametrize("language", ["en", PORTUGUESE])
def test_a_form_that_is_saved_untouched_changes_nothing(language):
    fields = {"cpf": "52998224725", "renda": "1.234", "nascimento": "em maio", "origem": "feira", "obs": " a\r\nb"}
    contact = pb.Contact(name="Ana\nMaria", email="nao tenho", fields=fields | {"recado": "+5531988887777"})
    with speaking(language):
        edit = edited(contact, DECLARED, form_of(contact))
        controls = [detail.control for detail in details_of(contact, DECLARED)]
    assert (edit.contact, edit.faults) == (contact, {})
    assert controls == ["textarea", "text", "text", "text", "text", "text", "select", "text", "textarea"]


def test_an_edit_keeps_others_changes_and_asks_only_where_both_changed_a_field():
    read = pb.Contact(name="Ana", fields={"gone": "1", "renda": "10"})
    now = pb.Contact(name="Ana Lima", fields={"cpf": "52998224725", "renda": "20"})
    edit = edited(now, DECLARED, form_of(read, email="Ana@Example.com", **{"field.renda": "20,00"}))
    assert (edit.contact.name, edit.contact.email, edit.faults) == ("Ana Lima", "ana@example.com", {})
    assert (edit.contact.fields["cpf"], "gone" in edit.contact.fields) == ("52998224725", False)
    edit = edited(now, DECLARED, form_of(read, name="Aninha", **{"field.gone": "2"}))
    assert (edit.has_conflict, list(edit.faults)) == (True, ["name", "field.gone"])


def test_a_fields_label_has_the_accents_that_its_description_gives():
    assert label_of(ContactField(key="tipo_de_acao", description="Que AÇÃO quer mover")) == "Tipo de ação"


@pytest.mark.parametrize("language", ["en", PORTUGUESE])
def test_a_value_is_read_as_people_type_it_and_as_it_is_shown(language):
    with speaking(language):
        money = Money(WorkspaceFile(currency={"code": "BRL"}))
        for typed in ("1500", "1.500", "1,500", "r$ 1.500,00", "1,500.00", "1 500 reais", "BRL 1500,0"):
            assert money.read(typed) == 150_000, typed
        for cents in (0, 5, 150, 123_456_789):
            assert money.read(money.typed(cents)) == money.read(money.shown(cents)) == cents
        for wrong in (
            "US$ 10",
            "-1",
            "10%",
            "1,5 mil",
            "1.2345",
            "1.50.0",
            "R$",
            "9" * 12,
            "5$50",
            "0,004",
            "1.500,005",
        ):
            with pytest.raises(ValueError):
                money.read(wrong)


def test_every_reason_to_skip_a_row_has_words():
    assert set(REASONS) == set(ImportReason.values())


async def test_a_contact_is_created_found_and_edited_in_portuguese(person, office):
    page = await (await person.open("/contacts/new")).submit("Português")
    assert "Telefone inválido" in (await page.submit("Criar contato", name="Zé", phone="(31) 9888")).text
    page = await page.submit("Criar contato", name="José Lima", phone="(31) 98888-7777")
    refused = await page.submit("Salvar", email="nao tenho", **{"field.cpf": "111", "field.renda": "1.500"})
    faults = [text.split()[0] for text in refused.texts("small[@class='fault']")]
    assert (refused.status, faults) == (400, ["E-mail", "CPF", "Número"])
    typed = {"field.cpf": "52998224725", "field.renda": "1,2340", "new_key": "plano", "new_value": "ouro"}
    page = await page.submit("Salvar", **typed)
    assert [page.value(key) for key in ("cpf", "renda", "plano")] == [["529.982.247-25"], ["1,234"], ["ouro"]]
    page = await page.submit("Adicionar", tag="vip")
    for _ in range(2):
        await page.submit("Adicionar nota", text="Ligar amanhã")
        latest = await page.submit("Parar follow-ups e lembretes")
    assert (latest.texts("p[@class='text']"), "Descadastrado" in latest.text) == (["Ligar amanhã"], True)
    for query in ("q=jose", "q=8888-77", "tag=vip"):
        assert (await person.open(f"/contacts?{query}")).texts("td/a") == ["José Lima"]
    await latest.submit("Remover a tag vip")
    assert "Nenhum contato encontrado" in (await person.open("/contacts?tag=vip")).text


async def test_an_import_is_previewed_and_safe_to_repeat_and_its_export_changes_nothing(person, office):
    page = await (await person.open("/contacts/import")).submit("Português")
    assert "Não foi possível importar" in (await page.submit("Prévia", file=("a.csv", b"a;b\n1;2"))).text
    file = ("lista.csv", SHEET)
    page = await page.submit("Prévia", file=file)
    assert page.texts("dd") == ["1", "0", "1", "2"]
    rounded, cpf = page.texts("table[@id='skipped']/tr")
    assert re.match(r"35,53198E\+12.*arredondou", rounded)
    assert re.match("4111.*CPF inválido", cpf)
    page = await page.submit("Prévia", file=file, **{"column.Cidade": "field:Cidade"})
    other = await page.submit("Importar 2 linhas", file=("other.csv", b"fone\n31988880009"))
    assert "nada foi gravado" in other.text
    assert len((await person.open("/contacts")).find("td/a")) == 1

    done = await page.submit("Importar 2 linhas", file=file)
    assert (done.texts("dd"), b"<!--progress 4 4-->" in done.body) == (["1", "1", "0", "2"], True)
    assert dict((await office.contact()).fields) == {"Cidade": "Contagem"}
    assert (await page.submit("Importar 2 linhas", file=file)).texts("dd") == ["0", "0", "2", "2"]
    exported = (await person.open("/contacts/export")).body
    assert b"Ana;'+5531988880001;" in exported
    assert (await page.submit("Prévia", file=("all.csv", exported))).texts("dd") == ["0", "0", "2", "0"]


async def test_an_unknown_phone_column_is_chosen_and_what_is_left_out_is_shown(person):
    file = ("a.csv", '"Nome","Linha","Email"\n"Ana","+55 31 98888-0001","não tem"'.encode())
    page = await (await person.open("/contacts/import")).submit("Preview", file=file)
    page = await page.submit("Preview", file=file, phone_column="Linha")
    assert page.texts("table[@id='left-out']/tr") == ["2Ananão tem Email"]
    assert (await page.submit("Import 1 row", file=file)).texts("dd") == ["1", "0", "0", "0"]


async def test_the_stage_of_an_import_is_of_the_chosen_funnel_and_a_rows_own_wins(person, office):
    file = team()
    file.funnels.add(name="Care", stages=[{"name": "New"}, {"name": "Due"}])
    await office.publish(file)
    sheet = ("a.csv", b"Name,Phone,Stage\nAna,+5531988880001,\nRui,+5531988880002,Due")
    page = await (await person.open("/contacts/import")).submit("Preview", file=sheet, funnel="Care", stage="Closer")
    assert (page.texts("dd"), page.find("select[@id='stage']/option[@selected]")) == (["2", "0", "0", "0"], [])
    board = await (await page.submit("Import 2 rows", file=sheet, stage="New")).follow("See the board")
    assert [board.texts(f"section[@data-stage='{stage}']//a") for stage in ("New", "Due")] == [["Ana"], ["Rui"]]


async def test_only_an_owner_exports_and_erases(person, new_person, office):
    await office.receive("Oi")
    path = f"/contacts/{(await office.contact()).id}"
    attendant = await new_person((await office.key_of("Rui", "attendant")).key)
    assert not re.search("Export|Erase", (await attendant.open(path)).text + (await attendant.open("/contacts")).text)
    for refused in ("/contacts/export", f"{path}/export", f"{path}/erase"):
        assert (await attendant.open(refused)).status == 403
    records = json.loads((await person.open(f"{path}/export")).body)
    assert records[0]["contact"]["addresses"] == [PHONE]
    assert "Oi" in [record["message"]["text"] for record in records if "message" in record]
    page = await (await person.open(path)).follow("Erase the contact")
    assert (await page.submit("Erase for good")).status == 400
    assert "No contacts yet" in (await page.submit("Erase for good", confirmed="true")).text


async def test_a_number_is_added_and_removed_and_another_contacts_leads_to_a_merge_as_previewed(person, office):
    crm, workspace, second = office.stack.crm, office.workspace, "5531988880002"
    await office.move("Closer", second)
    for address, details in (
        (PHONE, {"name": "Ana", "fields": {"renda": "10"}}),
        (second, {"name": "Ana Lima", "email": "ana@example.com", "fields": {"renda": "20", "plano": "ouro"}}),
    ):
        await crm.UpdateContact(pb.UpdateContactRequest(workspace=workspace, address=address, contact=details))
    page = await person.open(f"/contacts/{(await office.contact()).id}")
    assert "not a phone number" in (await page.submit("Add the number", phone="31 9888")).text
    more = await page.submit("Add the number", phone="(31) 97777-0003")
    assert (await office.contact()).addresses == [PHONE, "+5531977770003"]
    await more.submit("Remove (31) 97777-0003")
    assert (await more.submit("Remove (31) 99999-0001")).status == 409

    found = await page.follow("Merge with another contact")
    assert "Merge these two" in (await found.follow("Ana Lima")).text
    stale = await page.submit("Add the number", phone="31 98888-0002")
    assert "Another contact has this number" in stale.text
    await crm.AddTag(pb.AddTagRequest(workspace=workspace, address=second, tag="vip"))
    preview = await stale.submit("Merge for good")
    assert (preview.status, (await office.contact()).merged_ids) == (409, [])
    assert preview.texts("section[@id='result']//dd") == [
        *("Ana", "ana@example.com", "10", "ouro", "(31) 99999-0001 (31) 98888-0002", "vip")
    ]
    assert preview.texts("section[@id='noted']//dd") == ["Ana Lima", "20"]
    assert preview.texts("input[@checked]/../span") == ["Closer The deal in Triage closes as lost."]
    for _ in range(2):
        assert (await preview.submit("Merge for good")).status == 200
    merged = await office.contact()
    assert (merged.name, merged.email, merged.tags) == ("Ana", "ana@example.com", ["vip"])
    assert dict(merged.fields) == {"renda": "10", "plano": "ouro"}
    assert "name: Ana Lima renda: 20 A merge of contacts" in (await person.open(f"/contacts/{merged.id}")).text
    assert [(deal.stage, deal.kind) for deal in merged.deals] == [("Closer", 1), ("Triage", 3)]


@pytest.mark.parametrize(("stage", "has_moved"), [("Won", False), ("Contract", False), ("Won", True)])
async def test_a_merge_drops_a_duplicates_deal_so_that_the_client_stands_as_before(person, office, stage, has_moved):
    await office.move(stage)
    before, asked = await office.contact(), GetFunnelReportRequest(workspace=office.workspace)
    report = await office.stack.crm.GetFunnelReport(asked)
    await office.receive("Oi", "second", "Duplicate")
    if has_moved:
        await office.move("Closer", "second")
    preview = await (await person.open(f"/contacts/{before.id}/merge?q=duplicate")).follow("Duplicate")
    drop = preview.find("input[@type='radio']")[0]
    assert ("checked" in drop.attrib) != has_moved
    for _ in range(2):
        page = await preview.submit("Merge for good", **{drop.get("name"): drop.get("value")})
        assert (page.status, "Deal removed" in page.text) == (200, True)
    merged, after = await office.contact(), await office.stack.crm.GetFunnelReport(asked)
    assert (list(merged.deals), len(merged.addresses)) == (list(before.deals), 2)
    assert (after.opened, after.won, after.lost, after.stages) == (1, report.won, 0, report.stages)


async def test_a_merge_can_keep_both_deals_and_the_page_shows_the_earlier_one(person, office):
    await office.move("Won")
    path = f"/contacts/{(await office.contact()).id}"
    await (await person.open(path)).submit("Save the value", value="2850")
    await office.receive("Oi", "second", "Duplicate")
    preview = await (await person.open(f"{path}/merge?q=duplicate")).follow("Duplicate")
    page = await preview.submit("Merge for good", **{preview.find("input[@type='radio']")[1].get("name"): ""})
    assert [deal.stage for deal in (await office.contact()).deals] == ["Triage", "Won"]
    assert page.texts("p[@class='earlier']")[0].startswith("Won · $2,850.00")


async def test_an_imports_row_that_differs_is_named_and_so_is_the_option_that_takes_it(person, office):
    await office.receive("Oi")
    file = ("a.csv", b"Name,Phone,Stage\nAna,+5531999990001,Closer")
    page = await (await person.open("/contacts/import")).submit("Preview", file=file)
    assert dict(zip(page.texts("dt"), page.texts("dd"), strict=True)).items() >= {
        ("Already up to date", "0"),
        ("Differ from the file", "1"),
    }
    assert page.texts("table[@id='kept']/tr") == ["2 Ana (31) 99999-0001 Name, Stage"]
    assert "turn on “Replace what contacts already have”" in page.text
    assert (await page.submit("Preview", file=file, overwrite="true")).texts("dd") == ["0", "1", "0", "0"]


async def test_the_inboxs_panel_writes_values_for_a_reader_and_says_who_edited_a_note(person, office):
    turn = await office.receive("Oi")
    page = await person.open(f"/contacts/{(await office.contact()).id}")
    page = await page.save({"renda": "2850", "nascimento": "1990-10-16"})
    await (await page.submit("Add the note", text="Call")).submit("Save the note", text="Call today")
    (panel,) = (await person.open(f"/inbox/{turn.conversation_id}")).texts("section[@id='standing']")
    assert re.search("2,850.*Oct 16, 1990.*Edited by Bia", panel)


async def test_a_note_and_a_value_are_changed_only_as_they_were_seen(person, office):
    page = await person.open(f"/contacts/{(await office.contact()).id}")
    stale = await page.submit("Add the note", text="Call")
    page = await (await stale.submit("Save the note", text="Call today")).submit("Save the value", value="1,500")
    assert (page.texts("p[@class='text']"), "Edited by Bia" in page.text) == (["Call today"], True)
    for button, typed, said in (
        ("Save the note", {"text": "Never call"}, "changed this note"),
        ("Delete the note", {}, "was not deleted"),
        ("Save the value", {"value": "7"}, "“$1,500.00”"),
    ):
        refused = await stale.submit(button, **typed)
        assert (refused.status, said in refused.text, "Call today" in refused.text) == (409, True, True), button
    assert "such as 1,500.50" in (await page.submit("Save the value", value="a lot")).text
    assert (await office.contact()).deals[0].value_cents == 150_000
    page = await (await page.submit("Delete the note")).submit("Save the value", value="")
    assert (page.texts("p[@class='text']"), (await office.contact()).deals[0].value_cents) == ([], 0)


async def test_a_document_that_was_collected_opens_outlasts_a_save_and_can_be_removed(person, office):
    path = f"/contacts/{(await office.contact()).id}"
    assert "Certidão: not sent yet" in (await person.open(path)).text
    upload = UploadMediaRequest(workspace=office.workspace, content=b"%PDF-1.4", file_name="c.pdf")
    fields = {"certidao": (await office.stack.router.UploadMedia(upload)).media_id}
    await office.stack.crm.UpdateContact(
        pb.UpdateContactRequest(workspace=office.workspace, address=PHONE, contact={"fields": fields})
    )
    page = await (await person.open(path)).submit("Save", name="Ana")
    assert (await page.follow("Certidão")).body == b"%PDF-1.4"
    await page.submit("Remove Certidão")
    assert ((await office.contact()).name, dict((await office.contact()).fields)) == ("Ana", {})
