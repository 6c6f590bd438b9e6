"""What is allowed but probably not meant."""

import pytest

from repasse.config.rules.validation import validate
from tests.config.teams import fields_of, llm, owner, router, seconds, team, with_rule, with_tool

CLAUDE = "anthropic/claude-haiku-5-5"
TAKES_UF = '{"type": "object", "properties": {"uf": {}}}'


@pytest.mark.parametrize(
    ("file", "field", "words"),
    [
        (
            team(router(owner("Sofia", "SDR*", "Tri*"))),
            "agents[0].sub_agents",
            "owns Perdido, Closer, so there the fall",
        ),
        (team(router(owner("Sofia", "SDR"), llm())), "agents[0].sub_agents", "the model decides"),
        (team(router(owner("Sofia", "*"), llm())), "agents[0].sub_agents[1]", "never speaks"),
        (team(router(llm(role=""))), "agents[0].sub_agents[0].description", "only a name"),
        (team(llm(model=CLAUDE, temperature=0.7)), "agents[0].temperature", "is not sent"),
        (team(llm("Ana", llm(model="", top_p=1), model=CLAUDE)), "agents[0].sub_agents[0].top_p", CLAUDE),
        (team(llm(failure_reply="Desculpe, {{contact.name}}")), "agents[0].failure_reply", "no template"),
        (team(llm(instruction="./prompts/bia.md")), "agents[0].instruction", "looks like a file's path"),
        (with_tool(llm()), "tools[0]", "no agent lists 'cep'"),
        (with_tool(timeout=seconds(60)), "agents[0].timeout", "is 30s, which ends a call to 'cep'"),
        (with_tool(parameters=TAKES_UF, method="HTTP_METHOD_POST", body="{}"), "tools[0].parameters", "never sent"),
        (with_tool(parameters=TAKES_UF, url="https://example.com/?uf=MG"), "tools[0].parameters", "never sent"),
        (team(scripts=[{"name": "ana"}]), "scripts[0]", "never runs"),
        (with_rule(transfer_to="Bia"), "scripts[0].rules[0].transfer_to", "no agent 'Bia'"),
    ],
)
async def test_a_warning_names_its_field_and_stops_nothing(tenant, file, field, words):
    published = await tenant.Publish(file=file)
    assert (published.created, fields_of(published.warnings)) == (True, [field])
    assert words in published.warnings[0].message


@pytest.mark.parametrize(
    "file",
    [
        team(llm(model=CLAUDE)),
        team(llm(fallback_models=["scripted/reserva"]), scripts=[{"name": "Reserva"}]),
        team(llm(temperature=0.2)),
        team(llm(instruction="Envie o link example.com/tabela.pdf")),
        team(router(owner("Sofia", "*"), owner("Aurora", "Closer"))),
        team(router(owner("Sofia", "*"), llm(), fallback="Ana")),
        team(router(owner("A", "*"), llm("B", owner("C", "Closer"), act_when={"stages": ["Closer"]}))),
        with_tool(llm(tools=["cep"], timeout=seconds(90)), timeout=seconds(60)),
    ],
)
def test_a_file_that_means_what_it_says_draws_none(file):
    report = validate(file)
    assert (report.faults, report.warnings) == ([], [])


async def test_a_missing_secret_draws_a_warning_until_it_is_set(tenant):
    file = with_tool(headers={"Authorization": "Bearer {{secret.TOKEN}}"})
    assert fields_of((await tenant.ValidateFile(file=file)).warnings) == ["tools[0].headers.Authorization"]
    await tenant.SetSecret(name="TOKEN", value="x")
    assert fields_of((await tenant.ValidateFile(file=file)).warnings) == []


@pytest.mark.parametrize("path", ["bia.md", "prompts\\Bia nova.TXT\n", "@prompts/bia.md", "../prompts/bia"])
def test_a_path_is_known_in_its_other_forms(path):
    assert fields_of(validate(team(llm(instruction=path))).warnings) == ["agents[0].instruction"]
