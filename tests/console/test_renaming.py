"""What follows a new name."""

import copy
import re

import pytest

from repasse.client.files import load_text
from repasse.config.rules.validation import validate
from repasse.console.editor.merging import merge_with_renames
from repasse.console.editor.renaming import follow_renames
from repasse.team.rows import completed, without_ids

_FILE = """
workspace: office
contact_fields: [{key: _field}]
funnels:
  - {name: _funnel, stages: [{name: _stage, requires: [_field]}, Last], vocabulary: [_later]}
tools:
  - name: _tool
    description: Looks up.
    method: post
    url: https://erp.example/{{contact.fields._field}}
    headers: {X-Id: "{{ contact.fields._field }}"}
    body: '{"id": "{{contact.fields._field}}"}'
mcp_servers: [{name: _server, url: "https://mcp.example"}]
skills: [{name: -skill, description: When., body: How.}]
knowledge: [{name: _base, documents: [{path: a.txt, content: YQ==}]}]
files: [{name: _file, description: Prices., path: a.txt, content: YQ==}]
agents:
  - id: x_root
    name: Desk
    model: scripted/_script
    memory: {model: scripted/_script}
    funnel: _funnel
    routing_only: {fallback: _agent}
    follow_ups: [{stages: [_stage], after: 1h, move_to: _later, instruction: "{{contact.fields._field}} {{_key}}"}]
    sub_agents:
      - name: _agent
        output_key: _key
        act_when: {stages: [_stage, _later]}
        crm: {move_to: [_later]}
        tools: [_tool]
        mcp_servers: [_server]
        skills: [-skill]
        knowledge: [_base]
        files: [_file]
      - {name: Other, model: a/b, fallback_models: [scripted/_script], on_error: fallback, fallback_agent: _agent,
         instruction: "{{_key}}", user_message_template: "{{contact.fields._field}}"}
connections:
  - name: sales
    agent: x_root
    whatsapp: {phone_number_id: 1, access_token: a, app_secret: b, verify_token: c,
               templates: [{name: back, stages: [_stage], parameters: ["{{contact.fields._field}}"]}]}
scripts:
  - name: _script
    rules:
      - {transfer_to: _agent, stages: [_stage]}
      - agent: _agent
        calls:
          - {tool: _tool}
          - {tool: move_deal, arguments: '{"stage": "_later"}'}
          - {tool: load_skill, arguments: '{"name": "-skill"}'}
          - {tool: send_file, arguments: '{"name": "_file"}'}
          - {tool: update_contact, arguments: '{"fields": {"_field": "1"}}'}
"""
_SLOTS = {
    "_field": "contact_fields[0].key",
    "_funnel": "funnels[0].name",
    "_stage": "funnels[0].stages[0].name",
    "_later": "funnels[0].vocabulary[0].name",
    "_tool": "tools[0].name",
    "_server": "mcp_servers[0].name",
    "-skill": "skills[0].name",
    "_base": "knowledge[0].name",
    "_file": "files[0].name",
    "x_root": "agents[0].id",
    "_agent": "agents[0].sub_agents[0].name",
    "_key": "agents[0].sub_agents[0].output_key",
    "_script": "scripts[0].name",
}
OLD = completed(load_text(_FILE).file)


@pytest.mark.parametrize("name", _SLOTS)
def test_all_that_referred_to_a_name_follows_it(name):
    new = copy.deepcopy(OLD)
    *steps, field = re.findall(r"\w+", _SLOTS[name])
    holder = new
    for step in steps:
        holder = holder[int(step)] if step.isdigit() else getattr(holder, step)
    setattr(holder, field, "renamed")
    follow_renames(OLD, new)
    new = without_ids(new)
    assert new == load_text(re.sub(rf"(?<!\w){name}\b", "renamed", _FILE)).file
    assert validate(new).faults == []


def owners(stages, renamed, *claims):
    old = load_text("workspace: a\nagents: [{id: a, name: A, funnel: F}]").file
    old.funnels.add(name="F", stages=[{"name": name} for name in stages])
    for index, patterns in enumerate(claims):
        old.agents[0].sub_agents.add(name=str(index), act_when={"stages": patterns})
    new = copy.deepcopy(old := completed(old))
    for stage, name in zip(new.funnels[0].stages, renamed, strict=True):
        stage.name = name
    follow_renames(old, new)
    assert merge_with_renames(old, new, old, "").file == new
    return [list(child.act_when.stages) for child in new.agents[0].sub_agents]


def test_a_renamed_stage_keeps_its_agent_whatever_pattern_gave_it():
    stages = ["SDR 1", "SDR 2"]
    assert owners(stages, ["SDR 1", "SDR 3"], ["SDR*"]) == [["SDR*"]]
    assert owners(stages, ["SDR 1", "Closer"], ["SDR*"]) == [["SDR*", "Closer"]]
    assert owners(stages, ["Intake", "Closer"], ["SDR*"]) == [["Intake", "Closer"]]
    assert owners(stages, ["SDR 1", "Closer"], ["SDR*"], ["sdr2"]) == [["SDR*"], ["Closer"]]
    assert owners(stages, ["SDR 2", "SDR 1"], ["SDR 1"], ["SDR 2"]) == [["SDR 2"], ["SDR 1"]]


def test_a_name_that_another_row_still_bears_is_left_to_that_row():
    assert owners(["A", "A"], ["A", "B"], ["A"]) == [["A"]]
