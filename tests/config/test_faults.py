"""What stops a file from being published. Each case has one fault, and must get that one alone."""

import pytest

from repasse.config.rules.validation import validate
from repasse.runtime.errors import InvalidArgument
from repasse.v1.workspace_pb2 import WorkspaceFile
from tests.config.teams import (
    FUNNEL,
    MODEL,
    Tenant,
    chain,
    falls_to,
    fields_of,
    llm,
    loop,
    owner,
    parallel,
    router,
    saying,
    seconds,
    sequential,
    team,
    with_documents,
    with_rule,
    with_server,
    with_tool,
)
from tests.support.refusals import refused

pytestmark = pytest.mark.one_database

A, B = llm("A"), llm("B")
FIRST, SECOND = "sub_agents[0]", "sub_agents[1]"
TASK = "AGENT_MODE_TASK"
SKILL = {"name": "remarcar", "description": "Para remarcar.", "body": "Peça dois horários."}
ARGUMENTS = '{"type": "object", "properties": {"cep": {"type": "string"}}}'


def following_up(*rules):
    return llm(follow_ups=[{"stages": ["SDR"], "after": seconds(60), "instruction": "Oi", **rule} for rule in rules])


def with_stages(*stages, **fields):
    return team(funnels=[{"name": "Comercial", "stages": stages, **fields}])


# A root agent, the faulty field's path from that root, and some words of the message.
IN_AN_AGENT = [
    # The number of children, and of levels.
    (sequential(), "sub_agents", "needs 1 or more"),
    (parallel(A), "sub_agents", "needs 2 or more"),
    (loop(), "sub_agents", "exactly 1"),
    (loop(A, B), "sub_agents", "exactly 1"),
    (llm("Ana", *(llm(f"n{n}") for n in range(101))), "sub_agents", "the limit is 100"),
    (chain(9), ".".join([FIRST] * 8), "at most 8"),
    # Values out of range, or of the wrong form.
    (llm(temperature=2.01), "temperature", "from 0 to 2"),
    (llm(temperature=float("nan")), "temperature", "from 0 to 2"),
    (llm(top_p=-0.1), "top_p", "from 0 to 1"),
    (llm(max_tokens=0), "max_tokens", "from 1 to"),
    (llm(timeout={}), "timeout", "from 1ms to 1h"),
    (llm(timeout=seconds(3601)), "timeout", "from 1ms to 1h"),
    (llm(timeout={"seconds": 5, "nanos": -1}), "timeout", "out of range"),
    (llm(retry={"attempts": 0}), "retry.attempts", "from 1 to 10"),
    (llm(retry={"attempts": 11}), "retry.attempts", "from 1 to 10"),
    (llm(retry={"initial_delay": seconds(61)}), "retry.initial_delay", "to 1m"),
    (llm(max_model_calls=0), "max_model_calls", "from 1 to 1,000"),
    (llm(max_model_calls=1001), "max_model_calls", "from 1 to 1,000"),
    (llm(history_messages=501), "history_messages", "from 0 to 500"),
    (llm(debounce=seconds(301)), "debounce", "to 5m"),
    (llm(debounce=seconds(5), max_debounce=seconds(4)), "max_debounce", "shorter than `debounce`"),
    (llm(bot_cap={"turns": -1}), "bot_cap.turns", "from 0 to"),
    (llm(bot_cap={"per": {}}), "bot_cap.per", "from 1ms"),
    (loop(A, rounds=None), "max_iterations", "is required"),
    (loop(A, rounds=0), "max_iterations", "from 1 to 50"),
    (loop(A, rounds=51), "max_iterations", "from 1 to 50"),
    (router(A, corrections=6), "routing_only.corrections", "from 0 to 5"),
    (llm(id=""), "id", "is required"),
    (llm(id="Atendimento"), "id", "lower-case"),
    (llm(" \u200b"), "name", "is required"),
    (llm("Ana\nMaria"), "name", "line break"),
    (llm(color="blue"), "color", "#rrggbb"),
    (llm(on_error=9), "on_error", "fail, continue, fallback"),
    (llm(crm={"tools": [0]}), "crm.tools[0]", "is not one of"),
    (llm(input_schema="{type: object}"), "input_schema", "not a JSON object"),
    (llm(output_schema='{"type": "text"}'), "output_schema", "not a valid JSON Schema"),
    (llm(output_schema='{"$schema": "http://json-schema.org/draft-03/schema#"}'), "output_schema", "draft 4 or later"),
    (llm(output_schema='{"patternProperties": {"(?<n>a)": {}}}'), "output_schema", "`patternProperties`"),
    (llm(output_schema='{"pattern": "(a{400}){400}"}'), "output_schema", "more than 100,000 repeats"),
    (llm(output_schema='{"pattern": "("}'), "output_schema", "not a valid JSON Schema"),
    (llm(output_schema='{"properties": {"\\ud800": 1}}'), "output_schema", "not a valid JSON Schema"),
    (llm(output_schema='{"not":' * 5000 + "{}" + "}" * 5000), "output_schema", "is not a JSON object"),
    # Models.
    (llm(model=""), "model", "to inherit"),
    (sequential(llm(model="")), f"{FIRST}.model", "to inherit"),
    (llm(fallback_models=["gpt-4.1"]), "fallback_models[0]", "PROVIDER/MODEL"),
    (llm(fallback_models=["scripted/ana"]), "fallback_models[0]", "no script"),
    (llm(fallback_models=[f"openai/m{n}" for n in range(6)]), "fallback_models", "the limit is 5"),
    (llm(fallback_models=["openai/a", "openai/a"]), "fallback_models[1]", "already at"),
    (llm("Ana", llm(model="", fallback_models=[MODEL])), f"{FIRST}.fallback_models[0]", "already at"),
    (sequential(A, fallback_models=[MODEL]), "fallback_models", "this is a workflow"),
    (llm(answer_within=seconds(86_401)), "answer_within", "from 0s to 1d"),
    (llm("Ana", llm(answer_within={})), f"{FIRST}.answer_within", "root agents only"),
    (llm(model="gpt-4.1"), "model", "PROVIDER/MODEL"),
    (llm(model="OpenAI/gpt-4.1"), "model", "lower case"),
    (sequential(A, model=MODEL), "model", "this is a workflow"),
    (sequential(A, instruction="Faça."), "instruction", "this is a workflow"),
    # Routing.
    (llm(routing_only={"fallback": "A"}), "routing_only", "needs a sub-agent"),
    (llm("Ana", A, routing_only={}), "routing_only.fallback", "is required"),
    (router(llm("Sofia"), fallback="Sofya"), "routing_only.fallback", "did you mean 'Sofia'?"),
    (router(llm("A", B), fallback="B"), "routing_only.fallback", "no sub-agent 'B'"),
    (router(llm("Revisão"), llm("Revisao")), f"{SECOND}.name", "as 'Revisão'"),
    (router(llm("1º Passo"), llm("1°  passo")), f"{SECOND}.name", "is already at"),
    (router(owner("A", "SDR*"), owner("B", "sdr *")), f"{SECOND}.act_when.stages[0]", "is already at"),
    (router(owner("A", "Closr")), f"{FIRST}.act_when.stages[0]", "did you mean 'Closer'?"),
    (router(owner("A", "SDR", "Venda*")), f"{FIRST}.act_when.stages[1]", "matches no stage"),
    (router(owner("A", "SDR"), funnel=""), f"{FIRST}.act_when.stages", "needs a funnel"),
    (router(llm(act_when={"keywords": ["!?"]})), f"{FIRST}.act_when.keywords[0]", "matches nothing"),
    (llm("Ana", llm("A", B, mode=TASK)), f"{FIRST}.mode", "with sub-agents"),
    (llm("Ana", sequential(A, mode=TASK)), f"{FIRST}.mode", "on a workflow"),
    (sequential(llm(mode=TASK)), f"{FIRST}.mode", "under a workflow"),
    # Failure.
    (sequential(falls_to("A", "B"), falls_to("B", "a")), f"{FIRST}.fallback_agent", "A → B → A"),
    (
        sequential(falls_to("A", "B"), falls_to("B", "C"), falls_to("C", "B")),
        f"{SECOND}.fallback_agent",
        "B → C → B",
    ),
    (sequential(falls_to("A", "A"), B), f"{FIRST}.fallback_agent", "no sibling 'A'"),
    (sequential(falls_to("A", ""), B), f"{FIRST}.fallback_agent", "is required"),
    (sequential(falls_to("A", "B")), f"{FIRST}.on_error", "no sibling"),
    (falls_to("A", "B"), "on_error", "no sibling"),
    (llm("Ana", llm(on_error="ON_ERROR_CONTINUE")), f"{FIRST}.on_error", "only for a workflow's"),
    # Template keys.
    (llm(instruction="{{contact.nome}}"), "instruction", "did you mean 'contact.name'?"),
    (llm(user_message_template="{{resumo}}"), "user_message_template", "supplies {{resumo}}"),
    (llm(instruction="{{secret.TOKEN}}"), "instruction", "secrets go only"),
    (llm(instruction="{{deal.stage}}", funnel=""), "instruction", "needs a funnel"),
    (following_up({"instruction": "{{x}}"}), "follow_ups[0].instruction", "supplies {{x}}"),
    (llm(output_key="today"), "output_key", "built-in"),
    (llm(output_key="{{a}}"), "output_key", "no braces"),
    (llm(variables={"contact.cpf": ""}), "variables.contact.cpf", "built-in"),
    (parallel(llm("A", output_key="k"), llm("B", output_key="k")), f"{SECOND}.output_key", "also written"),
    (
        parallel(llm("A", output_key="k"), sequential(llm("B", instruction="{{k}}"))),
        f"{SECOND}.{FIRST}.instruction",
        "at the same time",
    ),
    # The budget.
    (loop(sequential(A, B, llm("C")), rounds=34), "max_model_calls", "is 100, but the team needs 102"),
    (router(A, max_model_calls=1), "max_model_calls", "needs 2"),
    (llm("Ana", llm(mode=TASK), max_model_calls=2), "max_model_calls", "needs 3"),
    # References to nothing.
    (router(owner("A", "SDR"), funnel="Comercal"), "funnel", "did you mean 'Comercial'?"),
    (llm(tools=["cep"]), "tools[0]", "no tool 'cep'"),
    (llm(mcp_servers=[{"name": "agenda"}]), "mcp_servers[0]", "no MCP server"),
    (llm(skills=["remarcar"]), "skills[0]", "no skill"),
    (llm(knowledge=["manual"]), "knowledge[0]", "no knowledge base"),
    (llm(model="scripted/ana"), "model", "no script"),
    (llm(crm={"move_to": ["Fechamento"]}), "crm.move_to[0]", "matches no stage"),
    (llm(output_schema='{"items": {"$ref": "#/$defs/item"}}'), "output_schema", "does not hold"),
    (llm(output_schema='{"$ref": "http://127.0.0.1:9/a.json"}'), "output_schema", "does not hold"),
    (llm(output_schema='{"minimum": 1, "$ref": "#/minimum/x"}'), "output_schema", "cannot be followed"),
    # Follow-ups.
    (following_up({"stages": []}), "follow_ups[0].stages", "is required"),
    (following_up({"after": None}), "follow_ups[0].after", "is required"),
    (following_up({"instruction": " "}), "follow_ups[0]", "does nothing"),
    (following_up({"move_to": "SDR*"}), "follow_ups[0].move_to", "no stage"),
    (following_up({}, {}), "follow_ups[1].stages[0]", "is already at"),
    (following_up({"allowed_hours": {"start": "08:00", "end": "24:00"}}), "follow_ups[0].allowed_hours.end", "HH:MM"),
    (following_up({"move_to": "Closer"}, {"stages": ["Clo*"], "move_to": "SDR"}), "follow_ups[1].move_to", "for ever"),
    ({**following_up({}), "funnel": ""}, "follow_ups", "needs a funnel"),
    # Fields that would be accepted and then ignored.
    (llm(mode=TASK), "mode", "a root has no parent"),
    (llm(act_when={"always": True}), "act_when", "a root has no parent"),
    (sequential(llm(act_when={"always": True})), f"{FIRST}.act_when", "under a workflow"),
    (router(llm(act_when={"stages": ["SDR"], "intents": ["x"]})), f"{FIRST}.act_when.intents", "beside `stages`"),
    (llm(max_iterations=2), "max_iterations", "loops only"),
    (sequential(A, allow_exit=True), "allow_exit", "loops only"),
    (loop(loop(A), allow_exit=True), "allow_exit", "only the inner loop"),
    (llm(fallback_agent="B"), "fallback_agent", "needs `on_error: fallback`"),
    (llm("Ana", A, shortcuts={"speculate": True}), "shortcuts", "needs `routing_only`"),
    (router(*(llm(n, mode="AGENT_MODE_TASK") for n in "AB"), shortcuts={"learn": True}), "shortcuts.learn", "brief"),
    (router(A, shortcuts={"learn": True}), "shortcuts.learn", "two sub-agents"),
    (router(A, B, shortcuts={"learn_agreement": 0.9}), "shortcuts.learn_agreement", "without `learn`"),
    (router(A, B, shortcuts={"learn": True, "learn_agreement": 98}), "shortcuts.learn_agreement", "0.8 to 0.995"),
    (router(A, shortcuts={"keywords": True}), "shortcuts.keywords", "no effect"),
    (router(owner("A", "*"), shortcuts={"speculate": True}), "shortcuts.speculate", "no effect"),
    (router(A, hand_to_human=True), "hand_to_human", "only routes"),
    (router(A, crm={}), "crm", "only routes"),
    (sequential(A, temperature=0), "temperature", "this is a workflow"),
    (sequential(A, failure_reply=""), "failure_reply", "this is a workflow"),
    (llm(max_debounce=seconds(5)), "max_debounce", "without `debounce`"),
    (llm("Ana", llm("A", B), llm("A/B")), "sub_agents[1].name", "the path 'Ana/A/B'"),
    (llm(crm={"tools": ["CRM_TOOL_NONE", "CRM_TOOL_ADD_TAG"]}), "crm.tools", "stands alone"),
    (llm(crm={"tools": ["CRM_TOOL_MOVE_DEAL"]}, funnel=""), "crm.tools", "needs a funnel"),
    (llm(crm={"tools": ["CRM_TOOL_ADD_TAG"], "move_to": ["SDR"]}), "crm.move_to", "without move_deal"),
    *(
        (llm("Ana", llm(**{name: value})), f"{FIRST}.{name}", "root agents only")
        for name, value in {
            "id": "a",
            "funnel": "Comercial",
            "variables": {"a": "b"},
            "failure_reply": "",
            "max_model_calls": 5,
            "history_messages": 0,
            "debounce": {},
            "max_debounce": {},
            "follow_ups": [{}],
            "bot_cap": {},
        }.items()
    ),
]

IN_A_FILE = [
    (team(workspace=""), "workspace", "is required"),
    (team(time_zone="America/São Paulo"), "time_zone", "did you mean 'America/Sao_Paulo'?"),
    (team(trail_retention={}), "trail_retention", "out of range"),
    (team(agents=[]), "agents", "is required"),
    (team(agents=[llm(id="a"), llm(id="a")]), "agents[1].id", "is already at agents[0].id"),
    (
        team(agents=[llm(id="a", output_key="k"), llm(id="b", instruction="{{k}}")]),
        "agents[1].instruction",
        "supplies {{k}}",
    ),
    (team(funnels=[FUNNEL, {**FUNNEL, "name": "COMERCIAL"}]), "funnels[1].name", "is already at"),
    (with_stages(), "funnels[0].stages", "is required"),
    (with_stages({"name": "Ganho", "kind": "STAGE_KIND_WON"}), "funnels[0].stages[0].kind", "must be open"),
    (with_stages({"name": "SDR"}, vocabulary=[{"name": "sdr"}]), "funnels[0].vocabulary[0].name", "is already at"),
    (with_stages({"name": "SDR*"}), "funnels[0].stages[0].name", "marks a pattern"),
    (with_tool(name="buscar cep"), "tools[0].name", "1-64 letters"),
    (with_tool(name="move_deal"), "tools[0].name", "built-in tool"),
    (with_tool(llm(tools=["cep", "cep"])), "agents[0].tools[1]", "is already at"),
    (with_tool(description=""), "tools[0].description", "is required"),
    (with_tool(url=""), "tools[0].url", "is required"),
    (with_tool(url="example.com/cep"), "tools[0].url", "is not a URL"),
    (with_tool(url="ftp://example.com"), "tools[0].url", "is not a URL"),
    (with_tool(url="https://example.com:99999"), "tools[0].url", "is not a URL"),
    (with_tool(url="https://{{args.cep}}.example.com", parameters=ARGUMENTS), "tools[0].url", "scheme or host"),
    (with_tool(url="https://example.com/{{args.cpe}}", parameters=ARGUMENTS), "tools[0].url", "did you mean 'cep'?"),
    (with_tool(url="https://example.com/{{contact.tags}}"), "tools[0].url", "agents[0].variables"),
    (with_tool(headers={"X Token": "a"}), "tools[0].headers.X Token", "header's name"),
    (with_tool(headers={"Host": "a"}), "tools[0].headers.Host", "set by Repasse"),
    (with_tool(headers={"X-A": "a", "x-a": "b"}), "tools[0].headers.x-a", "is already at"),
    (with_tool(headers={"X-A": "a\r\nX-B: b"}), "tools[0].headers.X-A", "line break"),
    (with_tool(headers={"X-A": "{{secret.a-b}}"}), "tools[0].headers.X-A", "a secret's name"),
    (with_tool(body="{}"), "tools[0].body", "not sent with get"),
    (with_tool(body='{"a": {{contact.id}}}', method="HTTP_METHOD_POST"), "tools[0].body", "is not JSON"),
    (with_tool(parameters='{"type": "string"}'), "tools[0].parameters", "`type: object`"),
    (with_tool(timeout=seconds(601)), "tools[0].timeout", "to 10m"),
    (with_server(), "mcp_servers[0]", "exactly one"),
    (with_server(url="https://example.com", stdio="files"), "mcp_servers[0]", "exactly one"),
    (with_server(stdio="files", headers={"A": "b"}), "mcp_servers[0].headers", "without `url`"),
    (with_server(url="https://example.com/{{contact.id}}"), "mcp_servers[0].url", "only secrets"),
    (team(skills=[{**SKILL, "name": "Remarcar"}]), "skills[0].name", "lower-case"),
    (team(skills=[{**SKILL, "description": ""}]), "skills[0].description", "is required"),
    (team(skills=[{**SKILL, "body": ""}]), "skills[0].body", "is required"),
    (team(skills=[SKILL, SKILL]), "skills[1].name", "is already at"),
    (with_documents(), "knowledge[0].documents", "is required"),
    (with_rule(agent="Bia", say="Oi"), "scripts[0].rules[0].agent", "no agent 'Bia'"),
    (with_rule(stages=["Venda"], say="Oi"), "scripts[0].rules[0].stages[0]", "matches no stage"),
    (with_rule(transfer_to="Ana", say="Oi"), "scripts[0].rules[0].say", "is dropped"),
    (with_rule(calls=[{}]), "scripts[0].rules[0].calls[0].tool", "is required"),
    (with_rule(calls=[{"tool": "a", "arguments": "[]"}]), "scripts[0].rules[0].calls[0].arguments", "JSON object"),
]
CASES = [(team(root), f"agents[0].{field}", words) for root, field, words in IN_AN_AGENT] + IN_A_FILE

SOUND = {
    "eight levels": team(chain(8)),
    "a root that says that it chats": team(llm("Ana", A, mode="AGENT_MODE_CHAT")),
    "a schema for each message of a burst": team(llm(debounce=seconds(5), input_schema="{}")),
    "a name with a slash": team(router(A, llm("A/B"))),
    "fallback models, and no wait": team(llm(fallback_models=[f"openai/m{n}" for n in range(5)], answer_within={})),
    "an inherited model": team(llm("Ana", sequential(llm(model="")))),
    "the edges of ranges": team(router(llm(temperature=0, top_p=1), corrections=0, history_messages=0)),
    "a budget that is just enough": team(loop(sequential(A, B), rounds=50)),
    "a long loop that may exit": team(loop(sequential(A, B, llm("C")), rounds=50, allow_exit=True)),
    "one name under two parents": team(router(llm("A", llm("Ana")), llm("B", llm("Ana")))),
    "names written another way": team(router(owner("Revisão", "sdr-1° follow up"), fallback="REVISAO")),
    "an exact stage beside a prefix": team(router(owner("A", "SDR*"), owner("B", "SDR"))),
    "a chain of stand-ins": team(sequential(falls_to("A", "B"), falls_to("B", "C"), llm("C"))),
    "single braces": saying('Responda {"a":{"b":1}} {nome}'),
    "a key of a later step": team(loop(sequential(llm("A", instruction="{{k}}"), llm("B", output_key="k")))),
    "a branch that reads its own key": team(parallel(llm("A", instruction="{{k}}", output_key="k"), B)),
    "a follow-up that ends in a stage of its own": team(
        following_up({"stages": ["SDR*"], "move_to": "SDR - 1º Follow Up"})
    ),
    "a follow-up on a workflow": team(sequential(A, follow_ups=following_up({})["follow_ups"])),
    "a schema over a router's children": team(router(A, output_schema="{}")),
    "a schema that refers to its own parts": team(
        llm(output_schema='{"$defs": {"a": {"items": {"$ref": "#"}}}, "properties": {"$ref": {"$ref": "#/$defs/a"}}}')
    ),
    "every key of a tool": with_tool(
        llm(tools=["cep"], variables={"loja": "1"}),
        url="https://example.com/{{args.cep}}?{{loja}}&{{contact.id}}&{{contact.address}}&{{secret.TOKEN}}",
        parameters=ARGUMENTS,
    ),
}


@pytest.fixture(scope="module")
async def unpublished(stack):
    return Tenant(stack, await stack.new_workspace())


@pytest.mark.parametrize(("file", "field", "words"), CASES, ids=[f"{field}: {words}" for _, field, words in CASES])
async def test_a_fault_is_refused_at_its_field_and_is_found_offline_too(unpublished, file, field, words):
    with refused("INVALID_FILE", field) as caught:
        await unpublished.Publish(file=file)
    assert words in caught.value.violations[0][1]
    assert [(fault.field, fault.message) for fault in validate(file).faults] == caught.value.violations


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_file_has_no_fault(name):
    assert validate(SOUND[name]).faults == []


async def test_every_fault_comes_at_once_and_nothing_is_stored(tenant):
    file = team(router(llm("Revisão", temperature=3), llm("Revisao", tools=["cep"]), fallback="X"), time_zone="Marte")
    root = "agents[0]"
    fields = ["time_zone", f"{root}.{SECOND}.name", f"{root}.routing_only.fallback"]
    fields += [f"{root}.{FIRST}.temperature", f"{root}.{SECOND}.tools[0]"]
    before = await tenant.draft()
    with refused("INVALID_FILE", *fields) as caught:
        await tenant.Publish(file=file)
    assert isinstance(caught.value, InvalidArgument)
    assert "5 faults" in caught.value.message
    assert fields_of((await tenant.ValidateFile(file=file)).faults) == fields
    assert (await tenant.draft(), list((await tenant.ListVersions()).versions)) == (before, [])


@pytest.mark.parametrize(
    ("file", "field", "words"),
    [
        (team(llm(model="groq/llama")), "agents[0].model", "REPASSE_PROVIDERS__GROQ__API"),
        (team(llm(fallback_models=["groq/llama"])), "agents[0].fallback_models[0]", "no provider 'groq'"),
        (team(llm(model="local/smol")), "agents[0].model", "use one of anthropic, openai, scripted,"),
        (with_server(stdio="rm"), "mcp_servers[0].stdio", "REPASSE_MCP_COMMANDS"),
        (with_server(stdio="ledger"), "mcp_servers[0].stdio", "no command 'ledger'"),
        (team(workspace="pacheco"), "workspace", "but the request is for"),
    ],
)
async def test_some_faults_only_the_server_can_find(unpublished, file, field, words):
    assert validate(file).faults == []
    with refused("INVALID_FILE", field) as caught:
        await unpublished.Publish(file=file)
    assert words in caught.value.message


async def test_a_field_from_a_newer_release_is_not_ignored(unpublished):
    file = team()
    file.agents[0].MergeFromString(b"\xf8\x07\x01")
    with refused("INVALID_FILE", "agents[0]") as caught:
        await unpublished.Publish(file=file)
    assert "newer release" in caught.value.message


async def test_a_file_can_be_checked_and_reviewed_before_its_workspace_exists(stack):
    nobody = Tenant(stack, "not-yet")
    assert fields_of((await nobody.ValidateFile(file=team(llm(model="groq/llama")))).faults) == ["agents[0].model"]
    assert fields_of((await nobody.ValidateFile(file=team())).faults) == []
    assert (await nobody.ReviewFile(file=team())).agents[0].name == "Ana"
    with refused("WORKSPACE_NOT_FOUND"):
        await nobody.GetWorkspace()


async def test_with_no_file_the_draft_is_checked(tenant):
    assert fields_of((await tenant.ValidateFile()).faults) == ["agents"]
    assert fields_of((await tenant.ValidateFile(file=WorkspaceFile())).faults) == ["workspace", "agents"]
