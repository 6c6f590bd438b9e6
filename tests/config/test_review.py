"""A team in plain words, with its cost in model calls."""

import pytest

from repasse.config.rules.review import review
from tests.config.teams import (
    MODEL,
    falls_to,
    fields_of,
    llm,
    loop,
    owner,
    parallel,
    router,
    sequential,
    team,
)

pytestmark = pytest.mark.one_database

A, B = llm("A"), llm("B")
TASK = "AGENT_MODE_TASK"

COSTS = {
    "one agent": (llm(), 1, 1),
    "a mend for the schema, in each of two attempts": (llm(output_schema="{}", retry={}), 1, 4),
    "a mend in the last step, for the workflow's schema": (sequential(A, B, output_schema="{}"), 2, 3),
    "an orchestrator that may answer by itself": (llm("Ana", A, sequential(A, B)), 1, 3),
    "two tasks, each with its transfer, then the answer": (llm("Ana", llm("A", mode=TASK), llm("B", mode=TASK)), 1, 5),
    "by stage, then the fallback": (router(owner("A", "*"), owner("B", "Closer")), 1, 2),
    "by subject, with a correction and the fallback": (router(A, B), 2, 4),
    "by subject, with no correction": (router(A, corrections=0), 2, 2),
    "by keyword": (router(llm(act_when={"keywords": ["bpc"]}), shortcuts={"keywords": True}), 1, 3),
    "learned": (router(A, B, shortcuts={"learn": True}), 1, 4),
    "a wrong guess": (router(A, B, shortcuts={"speculate": True}), 2, 5),
    "steps and branches": (sequential(A, parallel(A, B)), 3, 3),
    "a stand-in": (sequential(falls_to("A", "B"), B), 2, 3),
    "a loop": (loop(sequential(A, B), rounds=4), 8, 8),
    "a loop that may exit": (loop(sequential(A, B), rounds=4, allow_exit=True), 2, 8),
    "no more than the budget": (loop(A, rounds=50, allow_exit=True, max_model_calls=7), 1, 7),
}


@pytest.mark.parametrize("name", COSTS)
def test_the_least_and_the_most_model_calls(name):
    root, least, most = COSTS[name]
    (tree,) = review(team(root))
    assert (tree.least_model_calls, tree.most_model_calls) == (least, most)


@pytest.mark.parametrize(
    ("root", "english", "portuguese"),
    [
        (
            llm("Ana", A, B, hand_to_human=True),
            "Answers the contact, or transfers to A or B. Can call in a person. "
            "Amounts, links and codes in its replies are checked.",
            "Responde ao contato ou transfere para A ou B. Pode chamar uma pessoa. "
            "Valores, links e códigos das suas respostas são verificados.",
        ),
        (
            router(owner("Sofia", "SDR*"), A),
            "Only routes, and never speaks to the contact. The deal's stage chooses Sofia, with no model call. "
            "Its model chooses A. If nothing decides, Sofia answers.",
            "Apenas encaminha, e nunca fala com o contato. A etapa do negócio escolhe Sofia, sem chamar o modelo. "
            "Seu modelo escolhe A. Se nada decidir, quem responde é Sofia.",
        ),
        (
            parallel(A, B, llm("{0}"), output_key="notas"),
            "Runs A, B and {0} at once, and joins their results. Saves its result as {{notas}}.",
            "Executa A, B e {0} ao mesmo tempo e junta os resultados. Guarda o resultado em {{notas}}.",
        ),
        (
            loop(A, allow_exit=True),
            "Repeats A, each round on the last one's result. Rounds: up to 3, as it may exit early.",
            "Repete A, cada rodada sobre o resultado da anterior. Rodadas: até 3, pois pode encerrar antes.",
        ),
    ],
)
async def test_a_summary_comes_in_english_or_portuguese(tenant, root, english, portuguese):
    reviews = [await tenant.ReviewFile(file=team(root), language_code=code) for code in ("", "pt-BR")]
    assert [each.agents[0].summary for each in reviews] == [
        f"{english} A pause lasts until a person ends it, even if the contact comes back months later. "
        "After a lost deal and 30 days of silence, a message opens a new one.",
        f"{portuguese} Uma pausa dura até uma pessoa encerrá-la, mesmo que o contato volte meses depois. "
        "Depois de um negócio perdido e 30 dias de silêncio, uma mensagem abre um novo.",
    ]


async def test_a_faulty_draft_is_reviewed_as_a_tree_with_its_findings(tenant):
    await tenant.edit(team(llm("Ana", sequential(llm("Bia", model="")), llm("Caio", role="", mode=TASK, top_p=2))))
    reviewed = await tenant.ReviewFile()
    steps, caio = reviewed.agents[0].sub_agents
    (bia,) = steps.sub_agents
    assert (steps.model, bia.model, bia.field) == ("", MODEL, "agents[0].sub_agents[0].sub_agents[0]")
    assert bia.summary == "Does its part of Passos. Amounts, links and codes in its replies are checked."
    assert caio.summary == "Does a task for Ana and hands the result back."
    assert fields_of(reviewed.faults) == ["agents[0].sub_agents[1].top_p"]
    assert fields_of(reviewed.warnings) == ["agents[0].sub_agents[1].description"]


def test_fallback_models_are_inherited_only_together_with_the_model():
    root = llm("Ana", llm("A", model=""), B, fallback_models=["openai/a", "openai/b"], answer_within={"seconds": 90})
    (tree,) = review(team(root))
    told = ["goes on with openai/a or openai/b." in agent.summary for agent in (tree, *tree.sub_agents)]
    assert told == [True, True, False]
    assert "waits up to 1.5 min" in tree.summary
