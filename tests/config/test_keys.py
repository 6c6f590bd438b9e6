"""Workspace keys."""

import asyncio

import pytest

from repasse.internal.v1.config_pb2 import CheckKeyRequest
from repasse.runtime.auth import hash_key
from repasse.runtime.errors import Unauthenticated
from tests.config.teams import Tenant, seconds
from tests.support.refusals import refused
from tests.support.storage import sql
from tests.support.waiting import eventually


@pytest.fixture
def stack(stack, transport):
    return stack.over(transport)


async def reach(stack, key):
    return (await stack.peers.config_internal.CheckKey(CheckKeyRequest(key_hash=hash_key(key)))).workspace


async def test_a_key_is_shown_once_and_stored_only_as_a_hash(stack, tenant):
    created = await tenant.CreateApiKey(name="backend")
    assert (created.api_key.name, created.api_key.hint) == ("backend", created.key[-4:])
    assert (await reach(stack, created.key), await reach(stack, created.key + "a")) == (tenant.workspace, "")
    stored = str(await sql(stack, "config", "SELECT * FROM config_api_keys"))
    assert hash_key(created.key) in stored
    assert created.key[-20:] not in stored + str(await tenant.ListApiKeys())


async def test_a_revoked_key_stops_working_and_revoking_again_changes_nothing(stack, tenant):
    created = await tenant.CreateApiKey()
    holder = Tenant(stack, tenant.workspace, created.key)
    revoked = (await holder.RevokeApiKey(id=created.api_key.id)).api_key
    assert (revoked.HasField("revoke_time"), await reach(stack, created.key)) == (True, "")
    assert (await tenant.RevokeApiKey(id=revoked.id)).api_key == revoked

    async def is_refused():
        (outcome,) = await asyncio.gather(holder.GetDraft(), return_exceptions=True)
        return isinstance(outcome, Unauthenticated)

    await eventually(is_refused)


async def test_rotating_with_no_grace_ends_the_old_key_at_once(stack, tenant):
    old = await tenant.CreateApiKey(name="backend")
    new = await tenant.RotateApiKey(id=old.api_key.id)
    assert (new.api_key.name, await reach(stack, old.key), await reach(stack, new.key)) == (
        "backend",
        "",
        tenant.workspace,
    )


async def test_a_rotated_key_works_through_its_grace_unless_it_is_revoked(stack, tenant):
    old = await tenant.CreateApiKey()
    await tenant.RotateApiKey(id=old.api_key.id, grace=seconds(3_600))
    retired, new = (await tenant.ListApiKeys()).api_keys
    assert round((retired.revoke_time.seconds - new.create_time.seconds) / 60) == 60
    assert await reach(stack, old.key) == tenant.workspace
    await tenant.RevokeApiKey(id=old.api_key.id)
    assert await reach(stack, old.key) == ""


async def test_of_rotations_at_once_just_one_makes_a_key(tenant):
    key_id = (await tenant.CreateApiKey()).api_key.id
    rotations = (tenant.RotateApiKey(id=key_id, grace=seconds(60)) for _ in range(6))
    outcomes = await asyncio.gather(*rotations, return_exceptions=True)
    assert [outcome.reason for outcome in outcomes if isinstance(outcome, Exception)] == ["KEY_NOT_FOUND"] * 5
    assert len((await tenant.ListApiKeys()).api_keys) == 2


async def test_another_workspaces_key_can_be_neither_rotated_nor_revoked(stack, tenant, neighbour):
    created = await neighbour.CreateApiKey()
    for rpc in (tenant.RotateApiKey, tenant.RevokeApiKey):
        with refused("KEY_NOT_FOUND"):
            await rpc(id=created.api_key.id)
    assert await reach(stack, created.key) == neighbour.workspace


async def test_keys_are_listed_oldest_first_with_the_revoked_ones(tenant, neighbour):
    await neighbour.CreateApiKey(name="theirs")
    ids = [(await tenant.CreateApiKey(name=name)).api_key.id for name in "cab"]
    await tenant.RevokeApiKey(id=ids[1])
    pages = await tenant.pages("ListApiKeys", "api_keys", page_size=2)
    listed = [[(key.name, key.HasField("revoke_time")) for key in page] for page in pages]
    assert listed == [[("c", False), ("a", True)], [("b", False)]]
