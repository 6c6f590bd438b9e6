"""The ids that the draft and each version keep beside their file."""

import pytest

from repasse.team.rows import ids_in, with_ids
from tests.config.teams import llm, router, team
from tests.support.refusals import refused
from tests.support.storage import sql

ANA, BIA = "agents[0].sub_agents[0]", "agents[0].sub_agents[1]"


def agents(*names):
    return team(router(*map(llm, names)))


def ids_of(holder):
    ids = ids_in(with_ids(holder))
    children = enumerate(holder.file.agents[0].sub_agents)
    return {agent.name: ids[f"agents[0].sub_agents[{index}]"] for index, agent in children}


async def rename(tenant, *names):
    draft = await tenant.draft()
    return (await tenant.UpdateDraft(file=agents(*names), etag=draft.etag, row_ids=ids_in(with_ids(draft)))).draft


async def test_an_id_outlasts_a_renaming_a_plain_save_publishing_and_a_rollback(tenant):
    first = ids_of((await tenant.Publish(file=agents("Ana", "Bia"))).version)
    assert ids_of(await rename(tenant, "Ana", "Eva")) == {"Ana": first["Ana"], "Eva": first["Bia"]}
    draft = await tenant.edit(agents("Bia", "Eva", "Ana"))
    ids = ids_of(draft)
    assert (ids["Ana"], ids["Eva"], len(set(ids.values()))) == (first["Ana"], first["Bia"], 3)
    assert ids_of((await tenant.Publish(draft_etag=draft.etag)).version) == ids
    applied = (await tenant.Publish(file=agents("Ana", "Eva"), force=True)).version
    assert ids_of(applied) == ids_of(await tenant.draft()) == {"Ana": first["Ana"], "Eva": first["Bia"]}
    assert ids_of((await tenant.Rollback(version=2)).version) == ids_of(await tenant.draft()) == ids


async def test_a_row_under_another_name_is_another_row_however_alike(tenant):
    before = ids_of(await tenant.edit(agents("Ana", "Bia")))
    assert ids_of(await tenant.edit(agents("Ana", "Eva")))["Eva"] not in before.values()


async def test_what_was_stored_with_no_ids_gets_lasting_ones(stack, tenant):
    await tenant.Publish(file=agents("Ana", "Bia"))
    await tenant.edit(agents("Bia", "Eva", "Ana"))
    for table in ("config_drafts", "config_versions"):
        await sql(stack, "config", f"UPDATE {table} SET row_ids = NULL WHERE workspace = '{tenant.workspace}'")
    draft, version = await tenant.draft(), await tenant.current()
    assert not draft.row_ids and not version.row_ids
    assert ids_of(version).items() < ids_of(draft).items()
    assert ids_of(await tenant.edit(agents("Eva", "Ana"))).items() < ids_of(draft).items()


@pytest.mark.parametrize("row_ids", [{ANA: "settings"}, {"agents[7]": "0" * 12}])
async def test_an_id_of_another_form_or_of_no_row_is_refused(tenant, row_ids):
    with refused("INVALID_ARGUMENT", "row_ids"):
        await tenant.UpdateDraft(file=agents("Ana", "Bia"), etag=(await tenant.draft()).etag, row_ids=row_ids)


async def test_no_two_rows_get_one_id(tenant):
    row_ids, etag = dict.fromkeys((ANA, BIA), "0" * 12), (await tenant.draft()).etag
    ids = ids_of((await tenant.UpdateDraft(file=agents("Ana", "Bia"), etag=etag, row_ids=row_ids)).draft)
    assert list(ids.values()).count("0" * 12) == 1
