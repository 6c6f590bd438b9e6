"""`apply`, `versions` and `rollback`."""

import pytest

from repasse.client import NotFound
from repasse.client.files import load_file, load_text
from repasse.v1.config_pb2 import GetVersionRequest, GetWorkspaceRequest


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
