"""The offices' teams: each is its example, with what the month needs."""

import copy
import json
from collections.abc import Iterable, Iterator

from repasse.v1.workspace_pb2 import ScriptCall, ScriptRule, WorkspaceFile

from ...client.files import load_text
from . import stories
from .steps import Step, Writes

CONNECTION = "whatsapp"
SECRETS = "WHATSAPP_TOKEN", "WHATSAPP_SEGREDO", "WHATSAPP_VERIFICACAO", "ASSINATURA_DO_WEBHOOK"
_HISTORY_MESSAGES = 8
"""So few that a conversation of the month's can have a summary."""

_OF_BOTH = """
currency: {code: BRL, per_dollar: 5.4}
webhooks:
  - {name: financeiro, url: "http://OUTSIDE/erp", secret: "{{secret.ASSINATURA_DO_WEBHOOK}}", events: [limit.reached]}
connections:
  - name: whatsapp
    whatsapp:
      phone_number_id: "100000000000001"
      api_url: http://OUTSIDE/whatsapp
      access_token: "{{secret.WHATSAPP_TOKEN}}"
      app_secret: "{{secret.WHATSAPP_SEGREDO}}"
      verify_token: "{{secret.WHATSAPP_VERIFICACAO}}"
      templates:
        - name: retomar_atendimento
          parameters: ["{{contact.name}}"]
          text: Olá, {{1}}! Desculpe a demora. Podemos continuar a nossa conversa?
        - name: contrato_pendente
          only_by_name: true
          parameters: ["{{contact.name}}"]
          text: Olá, {{1}}! O seu contrato ainda aguarda a assinatura. Para não receber avisos, responda PARE.
        - name: documentos_do_caso
          only_by_name: true
          text: Olá! Se ainda não enviou a carteira de trabalho e os holerites, pode mandar por aqui.
"""
_OF_SERAFIM = """
contact_fields:
  - {key: holerite, type: file, description: O último holerite.}
knowledge:
  - {name: escritorio, description: "Horário, endereço, prazos e documentos."}
tools:
  - {name: agendar, description: Marca uma conversa com a advogada., method: post, url: "http://OUTSIDE/agenda"}
  - name: reduzir_honorarios
    description: Reduz os honorários deste caso.
    method: post
    url: http://OUTSIDE/descontos
    parameters: {type: object, properties: {percentual: {type: number}, motivo: {type: string}}}
    approval: {within: 24h}
"""
_DOCUMENT = """# Perguntas frequentes

## Horário

Atendemos de segunda a sexta, das 9h às 18h.

## Endereço

O escritório fica na Rua do Exemplo, 100. Não é preciso vir até aqui: tudo pode ser feito pelo celular.

## Prazo para entrar com a ação

São dois anos, contados da saída da empresa.

## Documentos

Carteira de trabalho, os três últimos holerites e o termo de rescisão, se houver.
"""
_WEEKDAYS, _SATURDAYS_TOO = "das 9h às 18h.", "das 9h às 18h, e aos sábados até o meio-dia."


def furnished(example: WorkspaceFile, steps: Iterable[Step], outside: str) -> WorkspaceFile:
    """`steps` give its script the month's lines, if it still has a script."""
    file, is_serafim = copy.deepcopy(example), example.workspace == "serafim"
    file.MergeFrom(load_text((_OF_BOTH + _OF_SERAFIM * is_serafim).replace("OUTSIDE", outside)).file)
    if is_serafim:
        file.knowledge[0].documents.add(path="perguntas.md", content=_DOCUMENT.encode())
        _, aurora = file.agents[0].sub_agents
        for agent in file.agents[0].sub_agents:
            agent.knowledge.append(file.knowledge[0].name)
        aurora.tools.extend(tool.name for tool in file.tools)
        aurora.checks.claims.add(says=["agendei"], needs="agendar")
    for script in file.scripts:
        rules = [*_rules(steps), *(stories.AFTER_AN_APPROVAL if is_serafim else ()), *copy.deepcopy(script).rules]
        script.ClearField("rules")
        script.rules.extend(rules)
    return file


def for_the_month(file: WorkspaceFile) -> WorkspaceFile:
    """Follow-ups would fall due at random as the clock jumps, and nobody here writes in bursts."""
    [root] = file.agents
    file.ClearField("webhooks")
    root.ClearField("follow_ups")
    root.debounce.SetInParent()
    root.history_messages, root.bot_cap.turns = _HISTORY_MESSAGES, stories.BOT_TURNS
    summaries = (ScriptRule(contains=[each.opening, each.summary], say=each.summary) for each in stories.SUBJECTS)
    root.memory.model = f"scripted/{file.scripts.add(name='resumos', rules=summaries).name}"
    return file


def open_on_saturdays(draft: WorkspaceFile) -> None:
    """The change that waits in Review. A script reads no document, so its answer changes too."""
    [document] = draft.knowledge[0].documents
    document.sha256, document.content = "", _DOCUMENT.replace(_WEEKDAYS, _SATURDAYS_TOO).encode()
    for rule in (rule for script in draft.scripts for rule in script.rules):
        rule.say = rule.say.replace(_WEEKDAYS, _SATURDAYS_TOO)


def _rules(steps: Iterable[Step]) -> Iterator[ScriptRule]:
    said = {step.text: step for step in steps if isinstance(step, Writes) and step.reply is not None}
    # A short text may be part of a longer one.
    for text, step in sorted(said.items(), key=lambda pair: -len(pair[0])):
        calls = [
            ScriptCall(tool=tool, arguments=json.dumps(arguments, ensure_ascii=False))
            for tool, arguments in step.calls.items()
        ]
        # A turn fails when the script calls a tool that there is not, and has nothing to say.
        yield ScriptRule(
            contains=[text], calls=calls or ([] if step.reply else [ScriptCall(tool="processos")]), say=step.reply or ""
        )
