"""The draft, versions, rolling back and the sandbox."""

import asyncio

import pytest

from repasse.v1 import config_pb2 as pb
from tests.config.teams import Tenant, fields_of, llm, saying, seconds, team
from tests.support.refusals import refused
from tests.support.stack import running

ONE, TWO, THREE = saying("um"), saying("dois"), saying("três")


def said(holder):
    return holder.file.agents[0].instruction


async def test_a_draft_is_kept_with_its_faults_but_not_published(tenant):
    file = team(llm(model="anthropic/claude-haiku-5-5", temperature=1, color="azul"))
    blank = await tenant.draft()
    saved = await tenant.UpdateDraft(file=file, etag=blank.etag)
    assert (fields_of(saved.faults), fields_of(saved.warnings)) == (["agents[0].color"], ["agents[0].temperature"])
    assert await tenant.draft() == saved.draft
    assert (saved.draft.file, saved.draft.etag != blank.etag) == (tenant.own(file), True)
    with refused("INVALID_FILE", "agents[0].color"):
        await tenant.Publish(draft_etag=saved.draft.etag)
    with refused("INVALID_FILE", "agents[0].color"):
        await tenant.PublishSandbox()


async def test_an_old_etag_neither_saves_nor_publishes(tenant):
    old = (await tenant.edit(ONE)).etag
    await tenant.edit(TWO)
    with refused("ETAG_MISMATCH"):
        await tenant.UpdateDraft(file=THREE, etag=old)
    with refused("ETAG_MISMATCH"):
        await tenant.Publish(draft_etag=old)
    assert (said(await tenant.draft()), (await tenant.GetWorkspace()).workspace.current_version) == ("dois", 0)


async def test_saving_the_same_draft_keeps_its_etag(tenant):
    assert await tenant.edit(ONE) == await tenant.edit(ONE)


async def test_of_edits_at_once_just_one_is_saved(tenant):
    etag = (await tenant.draft()).etag
    edits = (tenant.UpdateDraft(file=saying(str(n)), etag=etag) for n in range(8))
    outcomes = await asyncio.gather(*edits, return_exceptions=True)
    assert [outcome.reason for outcome in outcomes if isinstance(outcome, Exception)] == ["ETAG_MISMATCH"] * 7
    assert [outcome.draft for outcome in outcomes if not isinstance(outcome, Exception)] == [await tenant.draft()]


async def test_each_publication_is_a_new_version_and_earlier_ones_stay(tenant):
    first = (await tenant.Publish(file=ONE, comment="Início")).version
    second = (await tenant.Publish(draft_etag=(await tenant.edit(TWO)).etag)).version
    assert (first.number, first.source, first.comment, said(first)) == (1, pb.VERSION_SOURCE_FILE, "Início", "um")
    assert (second.number, second.source, said(second)) == (2, pb.VERSION_SOURCE_DRAFT, "dois")
    assert ((await tenant.GetVersion(version=1)).version, await tenant.current()) == (first, second)
    assert (await tenant.GetWorkspace()).workspace.current_version == 2


async def test_publishing_the_same_file_adds_no_version_whatever_the_order_of_its_maps(tenant):
    variables = {f"v{n}": str(n) for n in range(30)}
    first = await tenant.Publish(file=team(llm(variables=variables)))
    again = await tenant.Publish(file=team(llm(variables=dict(reversed(variables.items())))), comment="De novo")
    from_draft = await tenant.Publish(draft_etag=(await tenant.draft()).etag)
    assert (first.created, again.created, from_draft.created) == (True, False, False)
    assert first.version == again.version == from_draft.version


async def test_publications_at_once_are_numbered_without_a_gap(tenant):
    published = await asyncio.gather(*(tenant.Publish(file=saying(str(n))) for n in range(8)))
    assert sorted(response.version.number for response in published) == list(range(1, 9))
    for n, response in enumerate(published):
        assert said((await tenant.GetVersion(version=response.version.number)).version) == str(n)
    assert (await tenant.draft()).file == (await tenant.current()).file


async def test_one_file_published_at_once_makes_one_version(tenant):
    published = await asyncio.gather(*(tenant.Publish(file=ONE) for _ in range(8)))
    assert sorted((each.version.number, each.created) for each in published) == [(1, False)] * 7 + [(1, True)]


async def test_the_draft_follows_a_file_unless_it_has_edits(tenant):
    await tenant.Publish(file=ONE)
    assert said(await tenant.draft()) == "um"
    edited = await tenant.edit(TWO)
    await tenant.Publish(file=THREE)
    assert await tenant.draft() == edited
    await tenant.Publish(file=THREE, force=True)
    assert said(await tenant.draft()) == "três"


async def test_a_file_undoes_a_version_from_the_console_only_by_force(tenant):
    await tenant.Publish(draft_etag=(await tenant.edit(ONE)).etag)
    assert not (await tenant.Publish(file=ONE)).created
    with refused("VERSION_NOT_FROM_FILE"):
        await tenant.Publish(file=TWO)
    assert said(await tenant.current()) == "um"
    await tenant.Publish(file=TWO, force=True)
    assert (await tenant.Publish(file=THREE)).version.number == 3


async def test_a_rollback_is_a_new_version_that_the_bad_file_cannot_undo(tenant):
    await tenant.Publish(file=ONE)
    await tenant.Publish(file=TWO)
    back = (await tenant.Rollback(version=1)).version
    assert (back.number, back.source, said(back)) == (3, pb.VERSION_SOURCE_ROLLBACK, "um")
    assert (await tenant.Rollback(version=1)).version == await tenant.current() == back
    assert said(await tenant.draft()) == "um"
    with refused("VERSION_NOT_FROM_FILE"):
        await tenant.Publish(file=TWO)


async def test_a_rollback_keeps_the_drafts_edits(tenant):
    await tenant.Publish(file=ONE)
    await tenant.Publish(file=TWO)
    edited = await tenant.edit(THREE)
    await tenant.Rollback(version=1)
    assert await tenant.draft() == edited


async def test_a_version_whose_provider_was_withdrawn_cannot_come_back(new_storage):
    storage = new_storage()
    async with running(["config"], providers={"old": {"api": "chat"}}, **storage) as stack:
        workspace = await stack.publish(team(llm(model="old/smol")))
        await stack.publish(ONE, workspace)
    async with running(["config"], **storage) as stack:
        with refused("INVALID_FILE", "agents[0].model"):
            await Tenant(stack, workspace).Rollback(version=1)


@pytest.mark.parametrize(
    ("rpc", "number"), [("GetVersion", 2), ("GetVersion", -1), ("Rollback", 0), ("Rollback", 2), ("PublishSandbox", 2)]
)
async def test_a_version_that_does_not_exist_is_not_found(tenant, rpc, number):
    await tenant.Publish(file=ONE)
    with refused("VERSION_NOT_FOUND"):
        await getattr(tenant, rpc)(version=number)


async def test_versions_are_listed_newest_first_without_their_files(tenant, neighbour):
    await neighbour.Publish(file=ONE)
    for file in (ONE, TWO, THREE):
        await tenant.Publish(file=file)
    pages = await tenant.pages("ListVersions", "versions", page_size=2)
    assert [[version.number for version in page] for page in pages] == [[3, 2], [1]]
    assert not any(version.HasField("file") for page in pages for version in page)


async def test_a_sandbox_keeps_only_its_latest_versions_and_a_turn_on_an_older_one_goes_on(tenant, monkeypatch):
    monkeypatch.setattr("repasse.config.api.publishing.SANDBOX_VERSIONS", 2)
    for number in range(4):
        await tenant.Publish(file=team(llm(instruction=f"v{number}")))
        await tenant.PublishSandbox()
    assert [version.number for version in (await tenant.sandbox.ListVersions()).versions] == [4, 3]
    assert len((await tenant.ListVersions()).versions) == 4
    assert said(await tenant.stack.peers.versions.numbered(tenant.sandbox.workspace, 1)) == "v3"


async def test_the_sandbox_gets_the_draft_or_a_version_without_follow_ups(tenant):
    await tenant.Publish(file=ONE)
    rule = {"stages": ["SDR"], "after": seconds(60), "instruction": "Oi"}
    edited = await tenant.edit(team(llm(instruction="dois", follow_ups=[rule])))
    tried = await tenant.PublishSandbox()
    assert (tried.sandbox, tried.version.file) == (tenant.sandbox.workspace, tenant.sandbox.own(TWO))
    assert (await tenant.PublishSandbox()).version == await tenant.sandbox.current() == tried.version
    older = (await tenant.PublishSandbox(version=1)).version
    assert (older.number, said(older)) == (2, "um")
    assert ((await tenant.current()).number, await tenant.draft()) == (1, edited)


@pytest.mark.parametrize(
    ("rpc", "fields"),
    [
        ("Publish", {"file": ONE}),
        ("UpdateDraft", {"file": ONE, "etag": "a"}),
        ("SetSecret", {"name": "a", "value": "a"}),
        *((rpc, {}) for rpc in ("GetDraft", "Rollback", "PublishSandbox", "CreateApiKey", "DeleteSecret")),
    ],
)
async def test_a_sandbox_changes_in_no_other_way(tenant, rpc, fields):
    with refused("SANDBOX_READ_ONLY"):
        await getattr(tenant.sandbox, rpc)(**fields)
