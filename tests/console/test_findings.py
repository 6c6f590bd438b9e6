"""Faults and warnings in the editor's own words."""

from repasse.client.files import load_text
from repasse.console.editor.wording import LABELS
from repasse.v1.config_pb2 import FindingReason, ReviewFileRequest

# Has every reason, and one fault with none: the schema that is not JSON.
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


async def test_every_reason_is_told_in_portuguese_and_other_findings_in_english(person, office, stack):
    file = load_text(FAULTY).file
    file.agents[1].name = "x" * 201
    await office.put_in_draft(file)
    review = await stack.config.ReviewFile(ReviewFileRequest(workspace=office.workspace))
    findings = [*review.faults, *review.warnings]
    assert {finding.reason for finding in findings} == set(FindingReason.values())
    assert all(f"enum.{name}" in LABELS for name in FindingReason.keys()[1:])

    page = await (await person.open("/review")).submit("Português")
    [in_english] = page.texts("li/span[@lang='en']")
    assert [in_english.lower()] == [finding.message.lower() for finding in findings if not finding.reason]
    for told in (
        "Desk › Sub-agente de fallback Este campo é obrigatório.",
        "Desk › Temperatura Use um valor de 0 a 2.",
        "Desk › sofia › Nome “sofia” já está em uso.",
        "Desk › sofia › Sub-agentes Adicione um sub-agente: este tipo exige pelo menos 2.",
        "se chama “contact.nome”. Você quis dizer “contact.name”?",
        "“Closr” não existe, ou mudou de nome. Você quis dizer “Closer”?",
        "O segredo TOKEN não foi definido.",
    ):
        assert told in page.text
