"""Secrets: written by anyone with a key, and read only by the other services."""

from repasse.internal.v1.config_pb2 import ReadSecretsRequest
from repasse.internal.v1.config_pb2_grpc import ConfigInternalServiceStub
from tests.config.teams import Tenant
from tests.support.refusals import refused
from tests.support.stack import running
from tests.support.storage import sql

VALUE = " segredo ção 🔑\n"


async def test_a_secret_is_read_back_exactly_by_its_workspace_and_twin_alone(tenant, neighbour):
    await tenant.SetSecret(name="TOKEN", value="antigo")
    await tenant.SetSecret(name="TOKEN", value=VALUE)
    await tenant.SetSecret(name="OTHER", value="a" * 16_384)
    read = [
        dict((await who.ReadSecrets(names=["TOKEN", "UNSET"])).secrets) for who in (tenant, tenant.sandbox, neighbour)
    ]
    assert read == [{"TOKEN": VALUE}, {"TOKEN": VALUE}, {}]


async def test_neither_the_operators_key_nor_the_database_shows_a_value(stack, tenant):
    written = await tenant.SetSecret(name="TOKEN", value=VALUE)
    stored = await sql(stack, "config", f"SELECT * FROM config_secrets WHERE workspace = '{tenant.workspace}'")
    assert "TOKEN" in str(stored)
    assert "segredo" not in f"{written} {await tenant.ListSecrets()} {stored}"
    with refused("KEY_INVALID"):
        await stack.stub(ConfigInternalServiceStub).ReadSecrets(ReadSecretsRequest(workspace=tenant.workspace))


async def test_secrets_are_listed_by_name_and_deleting_is_safe_to_repeat(tenant, neighbour):
    for name in ("b", "A_B", "AB", "gone"):
        await tenant.SetSecret(name=name, value="a")
    await tenant.DeleteSecret(name="gone")
    await tenant.DeleteSecret(name="gone")
    await neighbour.DeleteSecret(name="b")
    pages = await tenant.pages("ListSecrets", "secrets", page_size=2)
    assert [[secret.name for secret in page] for page in pages] == [["AB", "A_B"], ["b"]]


async def test_a_row_moved_to_another_workspace_does_not_open(stack, tenant, neighbour):
    await tenant.SetSecret(name="TOKEN", value=VALUE)
    move = f"UPDATE config_secrets SET workspace = '{neighbour.workspace}' WHERE workspace = '{tenant.workspace}'"
    await sql(stack, "config", move)
    with refused("SECRET_UNREADABLE"):
        await neighbour.ReadSecrets(names=["TOKEN"])


async def test_a_secret_outlives_a_restart_but_only_under_its_own_key(new_storage):
    storage = new_storage()
    async with running(["config"], **storage) as stack:
        workspace = await stack.new_workspace()
        await Tenant(stack, workspace).SetSecret(name="TOKEN", value=VALUE)
    async with running(["config"], secret_key="another-key-for-tests", **storage) as stack:
        with refused("SECRET_UNREADABLE") as caught:
            await Tenant(stack, workspace).ReadSecrets(names=["TOKEN"])
        assert "REPASSE_SECRET_KEY" in caught.value.message
    async with running(["config"], **storage) as stack:
        assert (await Tenant(stack, workspace).ReadSecrets(names=["TOKEN"])).secrets == {"TOKEN": VALUE}
