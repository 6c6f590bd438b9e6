"""Knowledge bases: cutting documents, matching words, and the search tool."""

import asyncio
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repasse.executor.knowledge import search
from repasse.executor.knowledge.index import Document, Index, build
from repasse.executor.knowledge.search import KnowledgeSearcher
from repasse.executor.models.providers import Providers
from repasse.extraction.passages import PASSAGE_CHARS, passages_of
from repasse.team.terms import terms
from repasse.v1.config_pb2 import GetVersionRequest
from repasse.v1.turn_pb2 import REMARK_KIND_OUTAGE
from repasse.v1.workspace_pb2 import WorkspaceFile
from tests.executor.runs import calling
from tests.support.workers import busy_worker, is_gone

MANUAL = """# Previdência

## Pensão por morte

É paga aos dependentes de quem faleceu.

## Aposentadoria

### Documentos

Carteira de trabalho e comprovantes.

```sh
# não é um título
```

## Honorários ##

Cobramos 30% dos atrasados.
"""


# Each passage is also found by every heading above it, so this takes minutes to index.
SLOW = "".join(f"{'#' * level} {'ab ' * 66}\n" for level in range(1, 6)) + "###### c\nd\n" * 400_000


async def publish(run, workspace=None, **bases):
    """Publishes each base's documents, and gives the bases as the router would send them."""
    knowledge = [
        {
            "name": name,
            "description": f"Sobre {name}.",
            "documents": [{"path": path, "content": text.encode()} for path, text in documents.items()],
        }
        for name, documents in bases.items()
    ]
    agent = {"id": "a", "name": "A", "model": run.model, "instruction": "Ajude.", "knowledge": list(bases)}
    workspace = workspace or run.workspace
    await run.stack.publish(WorkspaceFile(agents=[agent], knowledge=knowledge), workspace)
    return (await run.stack.config.GetVersion(GetVersionRequest(workspace=workspace))).version.file.knowledge


def sources(ran):
    (search,) = ran.steps("knowledge_search")
    return [(source.knowledge, source.document, source.section) for source in search.sources]


@pytest.mark.parametrize(
    "forms",
    [
        "pensão pensões PENSAO pensoes",
        "informação informações informacao informacoes informar",
        "aposentar aposentado aposentadas",
        "hospital hospitais",
        "imóvel imóveis imoveis",
        "difícil difíceis",
        "civil civis",
        "táxi táxis",
        "lençol lençóis",
        "viagem viagens",
        "mês meses",
        "mãe mães maes",
        "pão pães",
        "país países",
        "lei leis",
        "urgência urgencias",
        "pagar pago paguei pagamentos",
        "remarcar remarquei remarcação",
        "CPF cpfs",
        "1º 1° 1o",
    ],
)
def test_the_forms_of_a_word_are_one_term(forms):
    assert len(set(terms(forms))) == 1


def test_different_words_stay_apart():
    words = "mãe mão pai país pensão prisão imóvel móvel civil 2025 2026"
    assert len(set(terms(words))) == len(words.split())


def test_a_passage_knows_its_headings():
    found = list(passages_of("manual.md", [MANUAL]))
    assert [passage.section for passage in found] == ["Pensão por morte", "Documentos", "Honorários"]
    assert found[1].headings == "Previdência\nAposentadoria\nDocumentos"


def test_a_pdfs_passages_know_their_page():
    index = Index(build([Document("base", "Contrato.PDF", ["# Objeto", "", "Multa por rescisão"])]))
    assert [hit.source.section for hit in index.search("multas", 5)] == ["page 3"]


def test_a_long_section_is_cut_between_sentences():
    found = list(passages_of("a.txt", ["Esta frase tem seis palavras apenas. " * 200]))
    assert len(found) == 5
    assert all(passage.text.startswith("Esta") and passage.text.endswith("apenas.") for passage in found)


@given(st.lists(st.sampled_from(["# t\n", "### u", "```\n", "\n", "\n\n", " ", "a. ", "b" * 700, "c d " * 200])))
def test_passages_are_bounded_and_lose_no_text(parts):
    text = "".join(parts)
    found = [passage.text for passage in passages_of("a.md", [text])]
    assert all(0 < len(passage) <= PASSAGE_CHARS for passage in found)
    assert "".join("".join(found).split()) == "".join(text.split())


async def test_a_row_of_a_long_table_comes_with_the_names_of_its_columns(run, fake):
    rows = "".join(f"| Exame {number} | R$ {number}1,00 | R$ {number}2,00 |\n" for number in range(100))
    header = "| Serviço | Particular | Convênio |\n|---|--:|--:|\n"
    fake.replay(calling("search_knowledge", query="exame 70"), "Oi")
    await run(knowledge=await publish(run, base={"a.md": f"# Preços\n\nEm reais.\n\n{header}{rows}"}))
    best = fake.calls[1].tool_results[0].split("[Source")[1]
    assert best.startswith(f": a.md, Preços]\n{header}")
    assert "| Exame 70 | R$ 701,00 | R$ 702,00 |" in best


@given(st.integers(0, 3_000), st.lists(st.integers(0, 280), min_size=1, max_size=30))
def test_a_table_is_cut_between_rows_and_each_piece_has_its_header_once(before, lengths):
    header, rows = "a | b\n--- | ---\n", [f"{number} | {'Sim. ' * n}fim" for number, n in enumerate(lengths)]
    text = "x" * before + "\n\n" + header + "\n".join(rows) + "\n\n" + "Depois. " * 300
    found = [passage.text for passage in passages_of("a.md", [text])]
    assert all(piece.count(header) == ("fim" in piece) for piece in found)
    assert [line for piece in found for line in piece.split("\n") if "fim" in line] == rows


def test_in_a_large_index_common_words_still_rank_what_the_rare_ones_find(monkeypatch):
    monkeypatch.setattr("repasse.executor.knowledge.index._MAX_SCORED", 150)
    texts = ["prazo geral"] * 120 + ["recurso geral"] * 110 + ["recurso prazo"] + ["outro"] * 300
    built = Index(build([Document("base", "a.txt", texts)]))
    assert [hit.text for hit in built.search("prazo do recurso", 2)] == ["recurso prazo", "recurso geral"]


@given(st.text() | st.sampled_from(['" OR *', "NEAR(a b)", "text: NOT", "-^", "de a o"]))
def test_a_query_is_only_ever_words(query):
    index = Index(build([Document("base", "a.txt", [query, "outra coisa"])]))
    assert (query.strip() in [hit.text for hit in index.search(query, 5)]) == bool(terms(query))


async def test_the_model_gets_the_best_passages_and_the_trail_their_sources(run_on_each_api, fake):
    bases = await publish(run_on_each_api, inss={"manual.md": MANUAL}, loja={"faq.txt": "Traga os documentos."})
    fake.replay(calling("search_knowledge", query="quais os documentos das aposentadorias?"), "Oi")
    ran = await run_on_each_api(knowledge=bases)
    assert sources(ran) == [("inss", "manual.md", "Documentos"), ("loja", "faq.txt", "")]
    assert ran.steps("knowledge_search")[0].query == "quais os documentos das aposentadorias?"
    assert fake.calls[1].tool_results[0].startswith("[Source: manual.md, Documentos]\n")
    assert "Carteira de trabalho" in fake.calls[1].tool_results[0]
    assert ("Sobre inss." in str(fake.calls[0].body), "Carteira" in str(fake.calls[0].body)) == (True, False)


async def test_a_search_gives_five_passages_with_the_rare_word_first(run, fake):
    text = "".join(f"# {number}\nO prazo do {'recurso' if number == 7 else 'pedido'}.\n" for number in range(20))
    fake.replay(calling("search_knowledge", query="prazos de recursos"), "Oi")
    found = sources(await run(knowledge=await publish(run, base={"a.md": text})))
    assert (len(found), found[0][2]) == (5, "7")


async def test_an_agent_searches_only_its_own_bases_as_last_published(run, fake):
    fake.answer = lambda call: "Oi" if call.tool_results else calling("search_knowledge", query="pensoes")
    inss, loja = await publish(run, inss={"manual.md": MANUAL}, loja={"faq.txt": "Abrimos às 8h."})
    assert sources(await run(knowledge=[inss])) == [("inss", "manual.md", "Pensão por morte")]
    assert "No passage matches" in (await run(knowledge=[loja])).tool_call.result
    changed = await publish(run, loja={"faq.txt": "Não tratamos de pensão."})
    assert sources(await run(knowledge=changed)) == [("loja", "faq.txt", "")]


async def test_another_workspace_cannot_search_a_document_by_its_hash(run, fake, stack):
    fake.answer = lambda call: "Oi" if call.tool_results else calling("search_knowledge", query="pensão")
    bases = await publish(run, inss={"manual.md": MANUAL})
    assert sources(await run(knowledge=bases))
    ran = await run(knowledge=bases, workspace=await stack.new_workspace())
    assert (ran.tool_call.failed, ran.steps("remark")[0].kind, ran.outcome.text) == (True, REMARK_KIND_OUTAGE, "Oi")


@pytest.mark.parametrize(
    ("limit", "value", "words"), [("BUILD_SECONDS", 0.05, "the limit of 0.05 s"), ("MAX_CHARS", 9, "9 characters")]
)
async def test_documents_past_a_limit_are_an_outage_and_are_not_indexed_again(
    run, fake, monkeypatch, limit, value, words
):
    monkeypatch.setattr(search, limit, value)
    fake.answer = lambda call: "Oi" if call.tool_results else calling("search_knowledge", query="d")
    bases = await publish(run, base={"a.md": SLOW[:200_000]})
    for _ in range(2):
        ran = await run(knowledge=bases)
        assert (words in str(ran.steps("remark")[0]), ran.tool_call.failed, ran.outcome.text) == (True, True, "Oi")
        monkeypatch.setattr(search, "_WORKERS", None)


async def test_another_workspace_searches_while_an_index_is_being_built(run, stack):
    searcher, other = KnowledgeSearcher(stack.peers, Providers(stack.settings)), await stack.new_workspace()
    slow, quick = await publish(run, base={"a.md": SLOW}), await publish(run, other, base={"a.md": MANUAL})
    held = asyncio.create_task(searcher.search(run.workspace, slow, "d", 5))
    worker = await busy_worker()
    assert len((await searcher.search(other, quick, "pensão", 5)).hits) == 1
    assert not held.done() and not is_gone(worker)
    # A build outlives its caller, for the sake of the next search.
    for load in searcher._indexes._loading.values():
        load.cancel()
    await asyncio.wait([held])


async def test_slow_searches_hold_one_thread_even_when_their_callers_leave(run, stack, monkeypatch):
    searcher, other, released = (
        KnowledgeSearcher(stack.peers, Providers(stack.settings)),
        await stack.new_workspace(),
        threading.Event(),
    )
    bases = await publish(run, base={"a.md": MANUAL})
    await publish(run, other, base={"a.md": MANUAL})
    await searcher.search(run.workspace, bases, "pensão", 5)
    search, held = Index.search, []
    monkeypatch.setattr(Index, "search", lambda *given: released.wait(60) if given[1] == "slow" else search(*given))
    for _ in range(40):
        held.append(asyncio.create_task(searcher.search(run.workspace, bases, "slow", 5)))
        await asyncio.sleep(0)
        held[-1].cancel()
    try:
        assert len((await searcher.search(other, bases, "pensão", 5)).hits) == 1
        assert not held[0].done()
    finally:
        released.set()
        await asyncio.wait(held)


async def test_indexes_are_held_by_their_size(run, stack, monkeypatch):
    monkeypatch.setattr(search, "HELD_BYTES", 1_000_000)
    searcher = KnowledgeSearcher(stack.peers, Providers(stack.settings))
    bases = await publish(run, a={"a.md": "um"}, b={"b.md": "dois"}, large={"c.md": "três " * 120_000})
    held = []
    for base in bases:
        await searcher.search(run.workspace, [base], "dois", 5)
        held.append(len(searcher._indexes._entries))
    assert held == [1, 2, 1]
