"""How an agent works, in plain English or Brazilian Portuguese."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

from repasse.v1 import workspace_pb2 as pb

from ....runtime.errors import InvalidArgument
from ....team import agents
from ....team.folding import fold
from ..tree import AgentNode

Language = Literal["en", "pt"]
Sentence = tuple[str, Sequence[object]]
"""A key of `_SENTENCES`, and the items that fill its blank as a list."""

_SENTENCES = {
    "answers": ("Answers the contact.", "Responde ao contato."),
    "single_turn": (
        "Answers from this turn's messages alone, without the history.",
        "Responde só com as mensagens deste turno, sem o histórico.",
    ),
    "task": ("Does a task for {} and hands the result back.", "Cumpre uma tarefa para {} e devolve o resultado."),
    "routed_task": ("Answers the contact from a brief by {}.", "Responde ao contato a partir de um resumo de {}."),
    "step": ("Does its part of {}.", "Faz a sua parte em {}."),
    "blind_step": ("Does its part of {}, without the history.", "Faz a sua parte em {}, sem o histórico."),
    "routes": ("Only routes, and never speaks to the contact.", "Apenas encaminha, e nunca fala com o contato."),
    "by_stage": (
        "The deal's stage chooses {}, with no model call.",
        "A etapa do negócio escolhe {}, sem chamar o modelo.",
    ),
    "by_keyword": ("A keyword can decide with no model call.", "Uma palavra-chave pode decidir sem chamar o modelo."),
    "by_model": ("Its model chooses {}.", "Seu modelo escolhe {}."),
    "may_transfer": ("Answers the contact, or transfers to {}.", "Responde ao contato ou transfere para {}."),
    "learns": (
        "It learns from its model, and decides with no model call where they agree {}% of the time.",
        "Aprende com o modelo, e decide sem chamá-lo onde os dois concordam em {}% das vezes.",
    ),
    "speculates": (
        "Whoever spoke last starts working while it decides.",
        "Quem falou por último já começa a trabalhar enquanto ele decide.",
    ),
    "fallback": ("If nothing decides, {} answers.", "Se nada decidir, quem responde é {}."),
    "sequential": (
        "Runs {}, in that order; the last result counts.",
        "Executa {}, nessa ordem; vale o último resultado.",
    ),
    "parallel": ("Runs {} at once, and joins their results.", "Executa {} ao mesmo tempo e junta os resultados."),
    "loop": (
        "Repeats {}, each round on the last one's result.",
        "Repete {}, cada rodada sobre o resultado da anterior.",
    ),
    "rounds": ("Rounds: {}.", "Rodadas: {}."),
    "most_rounds": ("Rounds: up to {}, as it may exit early.", "Rodadas: até {}, pois pode encerrar antes."),
    "empty": ("Has no sub-agent to run yet.", "Ainda não tem subagentes para executar."),
    "stages": ("Acts when the deal is in {}.", "Atua quando o negócio está em {}."),
    "is_fallback": ("Also acts when nothing else decides.", "Também atua quando nada mais decide."),
    "uses": ("Can use {}.", "Pode usar {}."),
    "human": ("Can call in a person.", "Pode chamar uma pessoa."),
    "silence": ("Can leave a message unanswered.", "Pode deixar uma mensagem sem resposta."),
    "schedules": ("Can schedule a message for a later date.", "Pode agendar uma mensagem para outra data."),
    "choices": ("Can offer options to tap.", "Pode oferecer opções para tocar."),
    "sends": ("Can send {}.", "Pode enviar {}."),
    "connected": ("Answers whoever writes to {}.", "Atende quem escreve para {}."),
    "staff_notes": (
        "The staff's notes are read by it and by any agent below it.",
        "As notas da equipe são lidas por ele e por qualquer agente abaixo dele.",
    ),
    "memory": (
        "Keeps a summary of long conversations, which costs a model call now and then.",
        "Mantém um resumo das conversas longas, o que custa uma chamada ao modelo de vez em quando.",
    ),
    "json": ("Its result is JSON that matches a schema.", "Seu resultado é um JSON que segue um esquema."),
    "saves": ("Saves its result as {}.", "Guarda o resultado em {}."),
    "next_models": ("If its model is down, it goes on with {}.", "Se o seu modelo cair, continua com {}."),
    "waits": (
        "In an outage, a queued message waits up to {} min for a model.",
        "Numa queda, uma mensagem na fila espera até {} min por um modelo.",
    ),
    "never_waits": (
        "In an outage, a queued message does not wait for a model.",
        "Numa queda, uma mensagem na fila não espera por um modelo.",
    ),
    "retries": ("Gets {} attempts.", "Tem {} tentativas."),
    "skipped": ("If it fails, the work goes on without it.", "Se falhar, o trabalho continua sem ele."),
    "stand_in": ("If it fails, {} takes over.", "Se falhar, {} assume."),
    "follows_up": ("Follows up a silence in {}.", "Faz follow-up após um silêncio em {}."),
}
_CHOICES = ("by_stage", "by_model", "may_transfer", "stages", "next_models", "follows_up", "connected")
_AND, _OR = (" and ", " e "), (" or ", " ou ")


def language_of(code: str) -> Language:
    """Takes a BCP 47 tag, whose region makes no difference."""
    match code.lower().replace("_", "-").partition("-")[0]:
        case "" | "en":
            return "en"
        case "pt":
            return "pt"
    raise InvalidArgument.at("language_code", "use en or pt-BR")


def summary_of(node: AgentNode, language: Language, connections: Sequence[str] = ()) -> str:
    column = 1 if language == "pt" else 0
    connected: list[Sentence] = [("connected", connections)] if connections else []
    return " ".join(
        _SENTENCES[key][column].format(_joined(items, (_OR if key in _CHOICES else _AND)[column]))
        for key, items in (*_work(node), *_details(node), *connected)
    )


def _work(node: AgentNode) -> Iterator[Sentence]:
    agent = node.agent
    names = [child.name for child in agent.sub_agents]
    if agents.is_llm(agent):
        yield from _llm_work(node)
    elif not names:
        yield "empty", ()
    elif agent.type == pb.AGENT_TYPE_LOOP:
        yield "loop", names
        yield "most_rounds" if agent.allow_exit else "rounds", [agent.max_iterations or ""]
    else:
        yield "parallel" if agent.type == pb.AGENT_TYPE_PARALLEL else "sequential", names


def _llm_work(node: AgentNode) -> Iterator[Sentence]:
    agent, routes = node.agent, agents.is_routing_only(node.agent)
    offered = [child.name for child in agents.offered_children(agent)]
    if routes:
        yield "routes", ()
    if by_stage := [child.name for child in agent.sub_agents if child.act_when.stages]:
        yield "by_stage", by_stage
    if not routes:
        yield ("may_transfer", offered) if offered else _own_work(node)
        return
    if agent.shortcuts.keywords:
        yield "by_keyword", ()
    if agent.shortcuts.learn:
        yield "learns", [math.floor(round(agents.learn_agreement(agent) * 100, 6))]
    if offered:
        yield "by_model", offered
    if agent.shortcuts.speculate:
        yield "speculates", ()
    if agent.routing_only.fallback:
        yield "fallback", [agent.routing_only.fallback]


def _own_work(node: AgentNode) -> Sentence:
    blind = node.agent.mode == pb.AGENT_MODE_SINGLE_TURN
    parent = node.parent.agent if node.parent else None
    if parent is not None and not agents.is_llm(parent):
        return "blind_step" if blind else "step", [parent.name]
    if parent is not None and node.agent.mode == pb.AGENT_MODE_TASK:
        return "routed_task" if agents.is_routing_only(parent) else "task", [parent.name]
    return "single_turn" if blind else "answers", ()


def _details(node: AgentNode) -> Iterator[Sentence]:
    agent = node.agent
    fallback = node.parent.agent.routing_only.fallback if node.parent else ""
    equipment = [*agent.tools, *(server.name for server in agent.mcp_servers), *agent.skills, *agent.knowledge]
    minutes = agents.answer_within(agent) / 60
    details: list[tuple[object, str, Sequence[object]]] = [
        (agent.act_when.stages, "stages", agent.act_when.stages),
        (fallback and fold(fallback) == fold(agent.name), "is_fallback", ()),
        (equipment, "uses", equipment),
        (agent.hand_to_human, "human", ()),
        (agent.may_stay_silent, "silence", ()),
        (agent.may_schedule, "schedules", ()),
        (agent.may_offer_choices, "choices", ()),
        (agent.files, "sends", agent.files),
        (agent.read_staff_notes, "staff_notes", ()),
        (agent.HasField("memory"), "memory", ()),
        (agent.output_schema, "json", ()),
        (agent.output_key, "saves", ["{{" + agent.output_key + "}}"]),
        (agents.is_llm(agent) and node.fallback_models, "next_models", node.fallback_models),
        (agent.HasField("answer_within"), "waits" if minutes else "never_waits", [f"{minutes:.4g}"]),
        (agents.attempts(agent) > 1, "retries", [agents.attempts(agent)]),
        (agent.on_error == pb.ON_ERROR_CONTINUE, "skipped", ()),
        (agent.on_error == pb.ON_ERROR_FALLBACK, "stand_in", [agent.fallback_agent]),
        (agent.follow_ups, "follows_up", [stage for rule in agent.follow_ups for stage in rule.stages]),
    ]
    return ((key, items) for applies, key, items in details if applies)


def _joined(items: Sequence[object], last: str) -> str:
    *others, final = [str(item) or "?" for item in items] or ["?"]
    return f"{', '.join(others)}{last}{final}" if others else final
