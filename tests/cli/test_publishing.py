"""`apply`, `versions` and `rollback`."""

import pytest

from repasse.cli.overrides import unasked_changes
from repasse.client import NotFound
from repasse.client.files import load_file, load_text
from repasse.v1.config_pb2 import GetVersionRequest, GetWorkspaceRequest
from repasse.v1.workspace_pb2 import WorkspaceFile


async def test_apply_creates_the_workspace_and_publishes_only_changes(repasse, write_team, workspace):
    assert f"{workspace}: published version 1." in (await repasse("apply", write_team())).out
    assert (await repasse("apply", write_team())).out == f"{workspace}: unchanged, at version 1.\n"
    assert "published version 2." in (await repasse("apply", write_team("Oi!"))).out


async def test_a_fault_that_only_the_server_knows_has_its_line_and_leaves_nothing(repasse, stack, team, workspace):
    result = await repasse("apply", "team.yaml", "--model", "nowhere/x", status=1)
    assert result.err.startswith("team.yaml:8: agents[0].model: ") and "nowhere" in result.err
    with pytest.raises(NotFound):
        await stack.config.GetWorkspace(GetWorkspaceRequest(workspace=workspace))


async def test_model_replaces_the_files_models_and_scripts(repasse, stack, team, workspace):
    assert "script" not in (await repasse("apply", "team.yaml", "--model", "chat/x")).err
    file = (await stack.config.GetVersion(GetVersionRequest(workspace=workspace))).version.file
    assert (file.agents[0].model, list(file.scripts)) == ("chat/x", [])
    assert "PROVIDER/MODEL" in (await repasse("apply", team, "--model", "gpt", status=1)).err


async def test_apply_undoes_a_rollback_only_by_force(repasse, published, write_team):
    await repasse("apply", write_team("Oi!"))
    assert "current version is 3, with the file of version 1" in (await repasse("rollback", published, "1")).out
    assert "--force" in (await repasse("apply", "team.yaml", status=1)).err
    await repasse("apply", "team.yaml", "--force")
    rows = [row.split() for row in (await repasse("versions", published)).out.splitlines()[2:]]
    assert [(row[0], row[3]) for row in rows] == [("4", "file"), ("3", "rollback"), ("2", "file"), ("1", "file")]


async def test_a_version_prints_as_the_file_that_was_published(repasse, published, team):
    assert load_text((await repasse("versions", published, "1")).out).file == load_file(team).file


async def test_an_unknown_version_or_workspace_is_named(repasse, published):
    assert "version 9" in (await repasse("rollback", published, "9", status=1)).err
    assert "'ninguem'" in (await repasse("versions", "ninguem", status=1)).err


async def test_apply_wakes_recent_silences_on_request(repasse, published):
    await repasse("chat", published, "-m", "Oi")
    assert "checked for a follow-up: " in (await repasse("apply", "team.yaml", "--wake", "24h")).out
    assert "90d" in (await repasse("apply", "team.yaml", "--wake", "91d", status=2)).err


async def test_one_file_serves_many_clients_and_a_forgotten_value_stops_it(repasse, stack, team, workspace):
    number = (
        '{phone_number_id: "1", access_token: "{{secret.A}}", app_secret: "{{secret.B}}", verify_token: "{{secret.C}}"}'
    )
    team.write_text(f"{team.read_text()}connections: [{{name: vendas, whatsapp: {number}}}]\n")
    apply, own = ("apply", team, "--workspace", f"{workspace}-b"), "connections.vendas.phone_number_id"

    async def live():
        file = (await stack.config.GetVersion(GetVersionRequest(workspace=f"{workspace}-b"))).version.file
        return file.agents[0].variables["cidade"], file.connections[0].whatsapp.phone_number_id

    await repasse(*apply, "--set", "cidade=São Luís = MA", "--set", f"{own}=77")
    assert await live() == ("São Luís = MA", "77")
    assert "it has: cidade" in (await repasse(*apply, "--set", "cidde=Natal", status=1)).err
    assert "phone_number_id" in (await repasse(*apply, "--set", f"{own}=+55 31", status=1)).err
    assert f"{own} from '77' to '1'" in (await repasse(*apply, "--set", "cidade=Natal", status=1)).err
    assert await live() == ("São Luís = MA", "77")
    await repasse("apply", team, "--workspace", "", status=2)
    assert "cidade from 'São Luís = MA' to 'Recife'" in (await repasse(*apply, "--force")).err
    assert await live() == ("Recife", "1")
    assert "no workspace" in (await repasse("versions", workspace, status=1)).err


def test_a_variable_that_two_roots_have_is_compared_in_each():
    def file(*prices):
        return WorkspaceFile(agents=[{"id": f"r{n}", "variables": {"preco": one}} for n, one in enumerate(prices)])

    assert list(unasked_changes(file("200", "200"), file("100", "200"), {})) == ["preco from '200' to '100'"]
