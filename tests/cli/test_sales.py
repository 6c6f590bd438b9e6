"""`contact import`, `contact list`, `report` and `deals move`."""

import re

from repasse.v1.config_pb2 import GetVersionRequest
from repasse.v1.crm_pb2 import CreateContactRequest, ListContactsRequest, MoveDealRequest, UpdateContactRequest

SHEET = """\
Clientes de março;;;;
Nome;Telefone;Etiquetas;Etapa;Cidade
=João;(31) 98888-7777;"vip, ""a, b\"\"";proposta;Belém
Maria;sem telefone;;;
José;5,53198E+12;;;
Bia;21 97777-6666;;Novo;
João de novo;553188887777;;;
"""


async def test_a_sheet_is_imported_exported_imported_back_and_reported_on(repasse, stack, team, published, tmp_path):
    (tmp_path / "lista.csv").write_bytes(SHEET.encode("cp1252"))
    command = "contact", "import", published, "lista.csv", "--region", "BR", "--tag", "feira"
    dry, real = (await repasse(*command, "--dry-run")).out, (await repasse(*command)).out
    assert dry == real.rstrip() + " This was a dry run, so nothing was stored.\n"
    assert "Not imported: Cidade." in real
    assert "Row 4: skipped: phone 'sem telefone' is not a phone number" in real
    assert "Row 5: skipped: phone '5,53198E+12' was rounded by a spreadsheet" in real
    assert "5 rows: 2 created, 0 updated, 1 unchanged, 2 skipped." in real

    await stack.crm.CreateContact(CreateContactRequest(workspace=published, address="web:1"))
    details = {"opted_out": True, "email": "ana@example.com", "fields": {"phone": "007", "nota": "a;=b\n- c"}}
    await stack.crm.UpdateContact(UpdateContactRequest(workspace=published, address="web:1", contact=details))
    exported = (await repasse("contact", "list", published, "--separator", ";")).out
    assert "\n'=João;'+5531988887777;" in exported
    (tmp_path / "all.csv").write_text(exported, "utf-8")
    assert "0 created, 0 updated, 3 unchanged" in (await repasse("contact", "import", published, "all.csv")).out
    twin = await stack.publish((await stack.config.GetVersion(GetVersionRequest(workspace=published))).version.file)
    await repasse("contact", "import", twin, "all.csv")
    assert await everyone(stack, twin) == await everyone(stack, published)

    team.write_text(team.read_text().replace("Proposta", "Orçamento"))
    team.write_text(team.read_text().replace("{name: Orçamento}]", "{name: Orçamento}, {name: Ganho, kind: won}]"))
    for command in (("review", "--live"), ("apply",)):
        assert f"run: repasse deals move {published} Vendas Proposta NEW_STAGE" in (await repasse(*command, team)).err
    assert (await repasse("deals", "move", published, "Vendas", "Proposta", "orcamento")).out.startswith(
        "Moved 1 deal "
    )
    period = "report", published, "--from", "2020-01-01"
    assert "Vendas: 0 opened, 0 won, 0 lost" in (await repasse(*period)).out
    sale = MoveDealRequest(workspace=published, address="web:1", funnel="Vendas", stage="Ganho", value_cents=150_050)
    await stack.crm.MoveDeal(sale)
    shown = (await repasse(*period)).out
    assert re.search(
        r"Vendas: 1 opened, 1 won, 0 lost\nRevenue: 1,500.50\..*Orçamento +0 .*Ganho +1 ", shown, re.DOTALL
    )
    assert "Vendas,total,,,,,1,1,0,1500.50" in (await repasse(*period, "--csv")).out


async def test_rows_that_name_no_stage_take_the_one_given(repasse, stack, published, tmp_path):
    (tmp_path / "lista.csv").write_text("Celular;Etapa\n+5531988880001;\n+5531988880002;Novo")
    await repasse("contact", "import", published, "lista.csv", "--stage", "proposta")
    contacts = (await stack.crm.ListContacts(ListContactsRequest(workspace=published))).contacts
    assert [contact.deals[0].stage for contact in contacts] == ["Novo", "Proposta"]


async def everyone(stack, workspace):
    contacts = (await stack.crm.ListContacts(ListContactsRequest(workspace=workspace))).contacts
    return [
        (
            one.name,
            one.addresses,
            one.email,
            one.tags,
            dict(one.fields),
            one.opted_out,
            [deal.stage for deal in one.deals],
        )
        for one in contacts
    ]
