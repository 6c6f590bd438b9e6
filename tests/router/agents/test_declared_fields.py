"""Declared fields and a stage's `requires`, from a model's call to the stored contact."""

import pytest

from repasse.runtime.errors import InvalidArgument
from tests.router.office import PHONE, agent, calling, transfer, using, workflow
from tests.support.fake_model import Answer

CPF = "529 982 247 25"
FIELDS = [
    {"key": "cpf", "type": "FIELD_TYPE_CPF", "description": "Do titular."},
    {"key": "renda", "type": "FIELD_TYPE_NUMBER"},
    {"key": "plano", "type": "FIELD_TYPE_CHOICE", "choices": ["Básico", "Família"]},
    {"key": "origem", "agent_access": "AGENT_ACCESS_READ"},
    {"key": "risco", "agent_access": "AGENT_ACCESS_NONE"},
]
STAGES = [
    {"name": "Triagem"},
    {"name": "Closer", "description": "Lead qualificado", "requires": ["cpf", "name"]},
    {"name": "Pago", "kind": "STAGE_KIND_WON", "requires": ["origem"]},
]
FILE = {"contact_fields": FIELDS, "funnels": [{"name": "Comercial", "stages": STAGES}]}


@pytest.fixture
async def office(open_team):
    return await open_team(agent("Sofia", funnel="Comercial"), **FILE)


async def test_the_tools_describe_the_fields_that_may_be_written_and_each_stage(open_team_on_each_api, model):
    await (await open_team_on_each_api(agent("Sofia", funnel="Comercial"), **FILE)).send()
    fields = model.calls[0].tools["update_contact"]["properties"]["fields"]["properties"]
    assert (list(fields), fields["plano"]["enum"]) == (["cpf", "renda", "plano"], ["Básico", "Família"])
    sent = str(model.calls[0].body)
    assert "Do titular." in fields["cpf"]["description"] and "risco" not in sent
    assert sent.count("- Closer: Lead qualificado. Requires saved: cpf, name.") == 1
    assert "- Pago: Closes it as won." in sent


async def test_values_are_stored_in_one_spelling(office, model):
    fields = {"CPF": CPF, "renda": 1.125, "plano": "familia"}
    model.play(Sofia=using("update_contact", "ok", email="Ana@Example.com", fields=fields))
    await office.send()
    contact = await office.contact()
    assert (contact.email, contact.fields) == (
        "ana@example.com",
        {"cpf": "52998224725", "renda": "1.125", "plano": "Família"},
    )


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"fields": {"cpf": "111"}}, "`cpf` is not a valid CPF"),
        ({"email": "nao tenho"}, "`email` is not an email address"),
        *(({"fields": {key: "x"}}, "those are: cpf, renda, plano.") for key in ("erp_id", "origem", "risco")),
    ],
)
async def test_a_wrong_value_is_refused_and_a_backends_field_is_protected(office, model, arguments, told):
    own = {"erp_id": "7", "origem": "anúncio", "risco": "alto"}
    await office.CreateContact(address=PHONE)
    await office.UpdateContact(address=PHONE, contact={"fields": own})
    model.play(Sofia=using("update_contact", "ok", **arguments))
    await office.send()
    contact = await office.contact()
    assert (contact.email, contact.fields) == ("", own)
    assert told in model.calls[-1].tool_results[0]


async def test_an_email_is_checked_with_no_declared_field_too(open_team, model):
    office = await open_team(agent("Sofia"))
    model.play(Sofia=using("update_contact", "ok", email="nao tenho"))
    await office.send()
    assert (await office.contact()).email == ""


async def test_a_move_waits_for_what_its_stage_requires_even_if_that_is_saved_beside_it(office, model):
    both = Answer(calls=[("move_deal", {"stage": "Closer"}), ("update_contact", {"fields": {"cpf": CPF}})])
    model.play(Sofia=[calling("move_deal", stage="Closer"), "Seu CPF?", both, "ok"])
    await office.send(contact={"address": PHONE, "name": "Ana"})
    assert await office.stage() == "Triagem" and "Closer requires cpf. Ask" in model.calls[-1].tool_results[0]
    await office.send(CPF)
    assert await office.stage() == "Closer"


async def test_a_backend_may_move_where_an_agent_may_not(office, model):
    model.play(Sofia=using("move_deal", "ok", stage="Pago"))
    await office.send()
    assert await office.stage() == "Triagem" and "You cannot fill origem" in model.calls[-1].tool_results[0]
    await office.move("Pago")
    assert await office.stage() == "Pago"


async def test_a_backend_is_checked_too_but_an_old_value_blocks_no_other_edit(open_team):
    office = await open_team(agent("Sofia"))
    await office.CreateContact(address=PHONE)
    await office.UpdateContact(address=PHONE, contact={"fields": {"cpf": "111"}})
    await office.publish(agent("Sofia"), **FILE)
    await office.ListFunnels()
    whole = {"fields": {"cpf": "111", "renda": "1.500,00", "erp_id": "1.500,00"}}
    edited = await office.UpdateContact(address=PHONE, contact=whole, update_mask={"paths": ["fields"]})
    assert edited.contact.fields == {"cpf": "111", "renda": "1500", "erp_id": "1.500,00"}
    with pytest.raises(InvalidArgument, match=r"cpf.*not a valid CPF"):
        await office.UpdateContact(address=PHONE, contact={"fields": {"cpf": "222"}})
    assert "cpf" not in (await office.UpdateContact(address=PHONE, contact={"fields": {"cpf": ""}})).contact.fields


@pytest.mark.parametrize("in_sequence", [True, False])
async def test_what_an_earlier_agent_of_the_turn_saved_counts(open_team, model, in_sequence):
    steps = workflow("sequential", "Passos", agent("Sofia"), agent("Aurora"), funnel="Comercial")
    office = await open_team(steps if in_sequence else agent("Sofia", agent("Aurora"), funnel="Comercial"), **FILE)
    saving = using("update_contact", "ok" if in_sequence else transfer("Aurora"), name="Ana", fields={"cpf": CPF})
    model.play(Sofia=saving, Aurora=using("move_deal", "ok", stage="Closer"))
    await office.send()
    assert await office.stage() == "Closer"
