"""Faults and warnings in the editor's own words."""

import re

from repasse.client.files import load_text
from repasse.console.editor.wording import LABELS
from repasse.translation import speaking, translated
from tests.translation.messages import in_source

FAULTY = """
workspace: office
funnels: [{name: Sales, stages: [{name: Triage}, {name: Closer}]}]
mcp_servers: [{name: erp}, {name: files, url: "https://example.com/{{secret.TOKEN}}"}]
agents:
  - id: Front Desk
    name: Desk
    model: anthropic/claude-haiku-5-5
    temperature: 3
    max_iterations: 2
    instruction: "Hello {{contact.nome}}"
    input_schema: not JSON
    funnel: Sales
    routing_only: {}
    follow_ups: [{stages: [Closr], after: 1h}]
    sub_agents:
      - {name: Sofia, model: nowhere/x, act_when: {stages: [Triage], always: true}}
      - {name: sofia, type: parallel}
  - id: other
    name: Other
    type: loop
    sub_agents: [{name: A}, {name: B, model: chat/x, instruction: "{{deal.stage}}"}]
  - id: third
    name: Third
    model: chat/x
    funnel: Sales
    sub_agents: [{name: All, act_when: {stages: [Triage, Closer]}}, {name: Idle, role: Waits}]
"""


def test_a_finding_names_other_controls_by_their_labels():
    sentences = [text for _, text in in_source()["config"] if isinstance(text, str)]
    for language in ("en", "pt-BR"):
        with speaking(language):
            labels = set(map(translated, [*LABELS.values(), "Secrets"]))
            named = {name for sentence in sentences for name in re.findall("“([^%”]+)”", translated(sentence))}
            assert named
            assert named <= labels
            assert [sentence for sentence in sentences if "`" in translated(sentence)] == []


async def test_findings_are_told_in_portuguese_at_their_controls(person, office):
    await office.put_in_draft(load_text(FAULTY).file)
    page = await (await person.open("/review")).submit("Português")
    for told in (
        "Desk › Sub-agente de reserva Este campo é obrigatório.",
        "Desk › Temperatura Use um valor de 0 a 2.",
        "Desk › sofia › Nome “sofia” já está em uso.",
        "Desk › sofia › Sub-agentes Adicione um sub-agente: este tipo exige pelo menos 2.",
        "se chama “contact.nome”. Você quis dizer “contact.name”?",
        "“Closr” não existe, ou mudou de nome. Você quis dizer “Closer”?",
        "Desk › Contrato de entrada Isto não é um JSON válido. Confira aspas, vírgulas e chaves perto da linha 1.",
        "Desk › Identificador “Front Desk” não serve: use de 1 a 63 minúsculas",
        "O segredo TOKEN não foi definido.",
    ):
        assert told in page.text
