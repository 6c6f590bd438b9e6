"""A contact's values follow a declared field whose key changes."""

import pytest

from repasse.runtime.errors import InvalidArgument
from repasse.v1 import config_pb2
from tests.crm.office import PHONE, file_with

A, B, C = "a" * 12, "b" * 12, "c" * 12


async def declare(office, **keys):
    """Publishes the draft, as the editor does, with each key in the row of that id. B is `per_deal`."""
    config, file, home = office.stack.config, file_with(), {"workspace": office.workspace}
    file.workspace = office.workspace
    for key, id_ in keys.items():
        file.contact_fields.add(key=key, per_deal=id_ == B, type="FIELD_TYPE_NUMBER")
    ids = {f"contact_fields[{index}]": id_ for index, id_ in enumerate(keys.values())}
    draft = (await config.GetDraft(config_pb2.GetDraftRequest(**home))).draft
    saved = await config.UpdateDraft(config_pb2.UpdateDraftRequest(**home, file=file, etag=draft.etag, row_ids=ids))
    await config.Publish(config_pb2.PublishRequest(**home, draft_etag=saved.draft.etag))
    await moved_on(office)


async def moved_on(office):
    office.version += 1
    await office.ListFunnels()


async def values(office):
    contact = await office.contact()
    assert (await office.record(contact.id)).fields == (await office.resolve()).fields == contact.fields
    return dict(contact.fields)


async def write(office, **fields):
    await office.UpdateContact(address=PHONE, contact={"fields": fields})


@pytest.fixture
async def office(office):
    await declare(office, renda=A, causa=B)
    await office.resolve()
    await write(office, renda="1", causa="2")
    return office


async def test_values_follow_a_renaming_and_its_rollback(office):
    await declare(office, salario=A, valor=B)
    assert await values(office) == {"salario": "1", "valor": "2"}
    assert (await office.ListDeals(funnel="Comercial")).deals[0].fields == {"valor": "2"}
    await office.apply(await office.resolve(), {"update_contact": {"fields": {"salario": "3", "valor": "4"}}})
    await office.stack.config.Rollback(config_pb2.RollbackRequest(workspace=office.workspace, version=2))
    await moved_on(office)
    assert await values(office) == {"renda": "3", "causa": "4"}


async def test_a_turn_a_backend_or_an_import_that_has_the_old_key_writes_the_same_field(office):
    record = await office.resolve()
    await declare(office, salario=A, valor=B)
    office.version -= 1
    assert (await office.apply(record, {"update_contact": {"fields": {"causa": "3"}}})).record.fields["causa"] == "3"
    office.version += 1
    await write(office, renda="R$ 4")
    assert await values(office) == {"salario": "4", "valor": "3"}
    with pytest.raises(InvalidArgument, match="salario"):
        await write(office, renda="muita")
    await write(office, renda="")
    await office.imported({"address": PHONE, "fields": {"renda": "R$ 5"}})
    assert await values(office) == {"salario": "5", "valor": "3"}


async def test_a_key_that_passes_to_another_field_takes_no_value_along(office):
    await declare(office, causa=A, renda=B)
    assert await values(office) == {"causa": "1", "renda": "2"}
    await declare(office, salario=A, renda=B, causa=C)
    await write(office, causa="3")
    assert await values(office) == {"salario": "1", "renda": "2", "causa": "3"}


async def test_a_value_that_the_new_key_had_is_not_lost(office):
    await declare(office, renda=A, causa=B, extra=C)
    await write(office, salario="3", bonus="4")
    await declare(office, salario=A, renda=B, bonus=C)
    await write(office, outro="5")
    assert await values(office) == {"salario": "1", "salario~old": "3", "renda": "2", "bonus": "4", "outro": "5"}
    await declare(office, salario=B)
    assert {"1", "2", "3"} < set((await values(office)).values())
