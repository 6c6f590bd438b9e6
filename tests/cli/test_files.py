"""`validate` and `review`, which need no server."""

import subprocess
import sys
from pathlib import Path

import pytest

FAULTY = """\
workspace: loja
agents:
  - id: loja
    name: Loja
    model: openai/gpt-6-luna
    temprature: 0.5
    top_p: 7
    routing_only: {fallback: Zé}
    sub_agents:
      - {name: Ana, timeout: logo}
"""


async def test_a_valid_file_passes_and_says_what_was_not_checked(offline):
    offline.write(
        "team.yaml", "workspace: loja\nagents: [{id: loja, name: Loja, model: nowhere/x, instruction: Venda.}]"
    )
    result = await offline("validate", "team.yaml")
    assert result.out.startswith("team.yaml is valid.\nProvider names")
    assert result.err == ""


async def test_every_fault_comes_at_once_with_its_line(offline):
    result = await offline("validate", offline.write("team.yaml", FAULTY), status=1)
    *faults, total = result.err.splitlines()
    assert [fault.split(": ")[0] for fault in faults] == [f"team.yaml:{line}" for line in (6, 7, 8, 10)]
    assert "temperature" in faults[0] and "agents[0].sub_agents[0].timeout" in faults[3]
    assert (total, result.out) == ("4 faults.", "")


async def test_a_warning_does_not_fail_the_file(offline, team):
    result = await offline("validate", "team.yaml")
    assert result.err.startswith("team.yaml:12: warning: agents[0].sub_agents: no sub-agent owns Novo")
    assert "valid, with 1 warning." in result.out


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "No such file"), ("agents: [", "team.yaml:"), ("name: Recepção".encode("mac_roman"), "UTF-8")],
)
async def test_an_unreadable_file_is_one_fault_that_names_the_cause(offline, content, cause):
    if content:
        offline.write("team.yaml", content)
    result = await offline("validate", "team.yaml", status=1)
    assert cause in result.err and result.err.endswith("1 fault.\n")


async def test_review_draws_the_team_with_its_costs_in_either_language(offline, team):
    english = (await offline("review", team)).out
    assert english.startswith("Loja  scripted/loja · 1 to ")
    assert "├── José  scripted/loja · 1 model call\n" in english and "never speaks" in english
    portuguese = (await offline("review", team, "--language", "PT-br")).out
    assert "├── José  scripted/loja · 1 chamada ao modelo\n" in portuguese and "never speaks" not in portuguese


async def test_review_refuses_a_file_with_faults(offline):
    result = await offline("review", offline.write("team.yaml", FAULTY), status=1)
    assert result.out == "" and result.err.endswith("4 faults.\n")


def test_accents_in_names_and_output_survive_an_ascii_locale(tmp_path):
    (tmp_path / "preços.md").write_text("![](a.png) Avaliação", "utf-8")
    agents = "agents: [{id: a, name: A, model: openai/a, knowledge: [a]}]"
    text = f"workspace: loja\nknowledge: [{{name: a, documents: [preços.md]}}]\n{agents}"
    (tmp_path / "clínica.yaml").write_text(text, "utf-8")
    command = [Path(sys.executable).with_name("repasse"), "validate", "clínica.yaml"]
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    said = subprocess.run(command, cwd=tmp_path, env=locale, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
    assert "clínica.yaml:2" in said.decode()
    assert "'preços.md' is read without the images" in said.decode()
