"""What a file's text means, and the faults of its shape."""

import json

import pytest

from repasse.client.files import load_text
from repasse.v1 import workspace_pb2 as pb


def agent(fields):
    loaded = load_text(f"agents:\n  - {fields}\n")
    assert loaded.faults == []
    return loaded.file.agents[0]


def faults_in(text):
    loaded = load_text(text)
    return [(loaded.line_of(fault.field), fault.field, fault.message) for fault in loaded.faults]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("type: Loop", {"type": pb.AGENT_TYPE_LOOP}),
        ("type: agent_type_LLM", {"type": pb.AGENT_TYPE_LLM}),
        ("mode: Single-Turn", {"mode": pb.AGENT_MODE_SINGLE_TURN}),
        ("mode: single turn", {"mode": pb.AGENT_MODE_SINGLE_TURN}),
        ("maxModelCalls: '7'", {"max_model_calls": 7}),
        ("hand_to_human: Yes", {"hand_to_human": True}),
        ("timeout: 1.5s", {"timeout": {"seconds": 1, "nanos": 500_000_000}}),
        # Unset and zero differ.
        ("temperature: 0", {"temperature": 0}),
        ("temperature:", {}),
        ("routing_only: {corrections: 0}", {"routing_only": {"corrections": 0}}),
        ("routing_only: null", {}),
        ("failure_reply: ''", {"failure_reply": ""}),
        ("crm: {tools: []}", {"crm": {"tools": [pb.CRM_TOOL_NONE]}}),
        # Text stays as it was typed.
        ("name: 007", {"name": "007"}),
        ("name: no", {"name": "no"}),
        ('icon: "\\ud83e\\uddb7"', {"icon": "🦷"}),
        ("variables: {a: 1.10, b: 2026-01-02, c: ''}", {"variables": {"a": "1.10", "b": "2026-01-02", "c": ""}}),
        # Short forms.
        ("tools: cep", {"tools": ["cep"]}),
        ("act_when: {intents: 'sim, quero'}", {"act_when": {"intents": ["sim, quero"]}}),
        ("mcp_servers: [a, {name: b, allow: [c]}]", {"mcp_servers": [{"name": "a"}, {"name": "b", "allow": ["c"]}]}),
        (
            "follow_ups: [allowed_hours: 8:00 – 20:00]",
            {"follow_ups": [{"allowed_hours": {"start": "08:00", "end": "20:00"}}]},
        ),
        (
            "follow_ups: [allowed_hours: {start: 9:30, days: [Mon, SATURDAY]}]",
            {"follow_ups": [{"allowed_hours": {"start": "09:30", "days": [1, 6]}}]},
        ),
    ],
)
def test_what_a_value_means(fields, expected):
    assert agent(fields) == pb.Agent(**expected)


def test_a_schema_written_as_a_map_keeps_its_order_and_its_numbers():
    schema = agent("output_schema: {z: 10, a: [1.5, true, null, '10', 01310, ação]}").output_schema
    assert schema == '{"z": 10, "a": [1.5, true, null, "10", "01310", "ação"]}'
    assert agent(f"output_schema: {json.dumps(schema)}").output_schema == schema


def test_anchors_share_settings_and_a_maps_own_keys_win():
    loaded = load_text("agents:\n  - &ana {name: Ana, role: SDR}\n  - {name: Bia, <<: [*ana, {role: X, icon: B}]}")
    assert (loaded.faults, loaded.file.agents[1]) == ([], pb.Agent(name="Bia", role="SDR", icon="B"))


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ("instrution: Oi", "instrution", "did you mean `instruction`?"),
        ("Name: Ana", "Name", "did you mean `name`?"),
        ("sub-agents: []", "sub-agents", "did you mean `sub_agents`?"),
        ("retry: {xyz: 1}", "retry.xyz", "those here are attempts, initial_delay"),
        ("{top_p: 1, topP: 0}", "top_p", "also set on line 2"),
        ("type: sequencial", "type", "not one of: llm, sequential, parallel, loop"),
        ("timeout: 30", "timeout", "a number and a unit"),
        ("timeout: [30s]", "timeout", "a number and a unit"),
        ("temperature: 0,7", "temperature", "decimal point"),
        ("temperature: .nan", "temperature", "expected a number"),
        ("max_tokens: 1.000", "max_tokens", "no separator"),
        ("max_tokens: 2147483648", "max_tokens", "whole number"),
        ("hand_to_human: sim", "hand_to_human", "true or false"),
        ("routing_only: true", "routing_only", "fields such as fallback"),
        ("sub_agents: {name: Ana}", "sub_agents", "start each item with '- '"),
        ("variables: [a]", "variables", "expected a map"),
        ('name: "a\\0"', "name", "U+0000"),
        ('name: "\\ud83e"', "name", "surrogate"),
        ("follow_ups: [allowed_hours: 8h às 20h]", "follow_ups[0].allowed_hours", "08:00-20:00"),
        # YAML would read each of these as something other than what its writer meant.
        ("color: #1a73e8", "color", "'#' starts a comment"),
        ("variables:\n      canal: #vendas", "variables.canal", "'#' starts a comment"),
        ("instruction: {{message}}", "instruction", "in quotes"),
        ("instruction: [urgente]", "instruction", "in quotes"),
        ("instruction: !importante leia", "instruction", "YAML tag"),
        ("act_when:\n      keywords: bpc, loas", "act_when.keywords", "[one, two]"),
        ("act_when:\n      keywords: bpc; loas", "act_when.keywords", "[one, two]"),
        ("variables: {preço: R$ 1,50}", "variables.50", "holds a comma"),
        ("{role: Vendas, suporte}", "suporte", "holds a comma"),
        ("output_schema: {description: Nome, sobrenome}", "output_schema", "holds a comma"),
        ("output_schema: {const: {{a}}}", "output_schema", "in quotes"),
        ("output_schema: {type: a, type: b}", "output_schema", "written twice"),
        # The contract would take each of these for "all".
        ("crm: {move_to: []}", "crm.move_to", "cannot be empty"),
        ("mcp_servers: [{name: a, allow: []}]", "mcp_servers[0].allow", "cannot be empty"),
        ("crm:\n      tools:", "crm.tools", "has no value"),
        ("failure_reply:", "failure_reply", "has no value"),
    ],
)
def test_a_fault_names_its_field_and_the_mend(fields, field, words):
    ((_, path, message),) = faults_in(f"agents:\n  - {fields}\n")
    assert path == f"agents[0].{field}"
    assert words in message


FAULTY = """\
workspace: serafim
timezone: UTC

agents:
  - name: Ana
    instruction: |
      Uma linha.
      Outra.
    sub_agents:
      -
      - name: Bia
        mode: tarefa
        crm:
          tools:
            - add_tag
            - add_tags
"""


def test_every_fault_comes_at_once_with_its_line_and_the_rest_is_read():
    assert [fault[:2] for fault in faults_in(FAULTY)] == [
        (2, "timezone"),
        (10, "agents[0].sub_agents[0]"),
        (12, "agents[0].sub_agents[1].mode"),
        (16, "agents[0].sub_agents[1].crm.tools[1]"),
    ]
    assert load_text(FAULTY).file.agents[0].sub_agents[1].name == "Bia"


def test_a_field_that_is_missing_takes_the_line_of_what_should_hold_it():
    loaded = load_text(FAULTY)
    assert [loaded.line_of(field) for field in ("agents[0].sub_agents[1].retry.attempts", "funnels[0]")] == [11, 1]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("", 1, "must be a map"),
        ("- name: Ana", 1, "must be a map"),
        ("agents:\n\t- name: Ana", 2, "spaces, not tabs"),
        ("workspace:\u00a0a\nagents:\n", 2, "no-break space"),
        ("```yaml\nworkspace: a\n```", 1, "remove the lines of ```"),
        ('// Minha equipe\n{\n  "workspace": "a"\n}', 3, "not '//'"),
        ("agents:\n  - instruction: Diga: oi", 2, "in quotes"),
        ('workspace: "a\nagents: []\n', 3, "from line 1 on"),
        ('{"workspace": "a"\n "agents": []}', 2, "not valid YAML or JSON"),
        ("workspace: a\n---\nworkspace: b", 2, "a single document"),
        ("workspace: a\nagents: \x1b", 2, "U+001B"),
        ('workspace: "\\U99999999"', 1, "not valid YAML or JSON"),
    ],
)
def test_text_that_gives_no_tree_is_one_fault_with_its_line(text, line, words):
    ((at, field, message),) = faults_in(text)
    assert (at, field) == (line, "")
    assert words in message


def test_indentation_pasted_from_a_web_page_is_named_as_the_cause():
    ((line, _, message),) = faults_in("agents:\n\u00a0\u00a0- name: Ana")
    assert (line, "no-break space" in message) == (2, True)
