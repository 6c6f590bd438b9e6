"""`keys` and `secrets`, and what any command says of a wrong key."""

import re

from repasse.internal.v1.config_pb2 import ReadSecretsRequest


async def create_key(repasse, workspace):
    created = await repasse("keys", "create", workspace, "--name", "[bold]backend")
    return re.search(r"Created (\S+)\.", created.err)[1], {"REPASSE_API_KEY": created.out.removesuffix("\n")}


async def test_a_key_is_printed_alone_and_works_until_it_is_revoked(repasse, published):
    assert (await repasse("keys", "list", published)).out == f"{published} has no keys.\n"
    key_id, key = await create_key(repasse, published)
    await repasse("keys", "revoke", published, key_id)
    assert "revoked; check REPASSE_API_KEY" in (await repasse("versions", published, env=key, status=1)).err
    listing = (await repasse("keys", "list", published)).out
    assert re.search(rf"{key_id} +\[bold\]backend +…{re.escape(key['REPASSE_API_KEY'][-4:])} .* revoked", listing)


async def test_a_rotated_key_works_through_its_grace(repasse, published):
    key_id, old = await create_key(repasse, published)
    assert "not a duration" in (await repasse("keys", "rotate", published, key_id, "--grace", "logo", status=2)).err
    new = (await repasse("keys", "rotate", published, key_id, "--grace", "1h")).out.strip()
    await repasse("versions", published, env=old)
    listing = (await repasse("keys", "list", published, env={"REPASSE_API_KEY": new})).out.splitlines()
    assert " ends " in listing[2] and " active" in listing[3]


async def test_a_workspaces_key_publishes_there_and_nowhere_else(repasse, published, write_team):
    _, key = await create_key(repasse, published)
    assert "version 2" in (await repasse("apply", write_team("Oi!"), env=key)).out
    assert f"only the workspace {published!r}" in (await repasse("versions", "outra", env=key, status=1)).err


async def test_a_missing_key_is_answered_with_the_variables_to_set(repasse, published):
    result = await repasse("versions", published, env={"REPASSE_ADMIN_KEY": ""}, status=1)
    assert result.err.startswith("error: no key; set REPASSE_API_KEY")


async def test_a_secret_comes_from_a_pipe_and_is_never_shown(repasse, stack, published):
    await repasse("secrets", "set", published, "ERP", stdin="\ufeffsenha ç 1\r\n")
    stored = await stack.peers.config_internal.ReadSecrets(ReadSecretsRequest(workspace=published, names=["ERP"]))
    assert stored.secrets == {"ERP": "senha ç 1"}
    listing = (await repasse("secrets", "list", published)).out
    assert "ERP" in listing and "senha" not in listing
    await repasse("secrets", "delete", published, "ERP")
    assert (await repasse("secrets", "list", published)).out == f"{published} has no secrets.\n"


async def test_a_bad_secret_is_refused_with_the_cause(repasse, published):
    assert (await repasse("secrets", "set", published, "ERP", status=1)).err.startswith("error: value: ")
    assert "UTF-8" in (await repasse("secrets", "set", published, "ERP", stdin=b"\xe7", status=1)).err


async def test_a_key_is_made_with_a_role_and_its_holder_is_told_what_it_lacks(repasse, published):
    key = (await repasse("keys", "create", published, "--name", "Ana", "--role", "attendant")).out.strip()
    assert (await repasse("keys", "list", published)).out.split()[-1] == "attendant"
    refusal = (await repasse("versions", published, env={"REPASSE_API_KEY": key}, status=1)).err
    assert "needs the role builder, and this key's is attendant" in refusal
