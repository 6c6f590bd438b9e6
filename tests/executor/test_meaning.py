"""Search by meaning: vectors made once in the background, and words alone whenever they fail."""

import asyncio
import json
import math
import subprocess
import sys
from array import array

import numpy as np
import pytest
from prometheus_client import REGISTRY

from repasse.config.storage import embeddings
from repasse.executor.knowledge import embedding
from repasse.executor.knowledge import semantic as meaning
from repasse.executor.knowledge.fusion import CANDIDATES, fuse
from repasse.executor.knowledge.vectors import SHORTLIST, Vectors, pack
from repasse.internal.v1.config_pb2 import CheckEmbeddingsRequest
from repasse.v1.config_pb2 import GetVersionRequest, PublishSandboxRequest
from repasse.v1.workspace_pb2 import WorkspaceFile
from tests.executor.runs import MODELS, Executor, calling, never
from tests.support.fake_model import Answer
from tests.support.fake_model_embeddings import vectors_of
from tests.support.stack import running
from tests.support.waiting import eventually

MODEL = "chat/embedder"
LAW = (
    "# Férias\n\nTrinta dias.\n\n# Dispensa da gestante\n\nHá estabilidade.\n\n# Horas extras\n\nPagam metade a mais.\n"
)


@pytest.fixture(scope="module")
async def stack(fake_server, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(embedding, "POLL_SECONDS", 0.02)
        patch.setattr(embeddings, "FIRST_WAIT_SECONDS", 0.005)
        patch.setattr(meaning, "RECHECK_SECONDS", 0)
        patch.setattr(meaning, "LOAD_SECONDS", 30)
        folder = tmp_path_factory.mktemp("data")
        async with running(["config", "executor"], data_dir=folder, providers=fake_server.providers) as stack:
            yield stack


class Office:
    def __init__(self, stack, fake, workspace):
        self.fake = fake
        self.stack, self.workspace, self._run = stack, workspace, Executor(stack, MODELS[0], workspace)

    async def publish(self, text=LAW, model=MODEL):
        agent = {"id": "a", "name": "A", "model": MODELS[0], "instruction": "Ajude.", "knowledge": ["leis"]}
        base = {"name": "leis", "documents": [{"path": "leis.md", "content": text.encode()}]}
        await self.stack.publish(WorkspaceFile(agents=[agent], knowledge=[base], embedding_model=model), self.workspace)
        self.file = (await self.stack.config.GetVersion(GetVersionRequest(workspace=self.workspace))).version.file

    async def until(self, holds=lambda state: not state.unfinished):
        hashes = [self.file.knowledge[0].documents[0].sha256]
        request = CheckEmbeddingsRequest(workspace=self.workspace, model=self.file.embedding_model, sha256s=hashes)

        async def check():
            return holds(await self.stack.peers.config_internal.CheckEmbeddings(request))

        await eventually(check)

    async def search(self, query, **fields):
        """The sections found, and what the trail remarks."""
        own = {"knowledge": self.file.knowledge, "embedding_model": self.file.embedding_model}
        self.fake.replay(calling("search_knowledge", query=query), "Oi")
        ran = await self._run(**own | fields)
        sections = [source.section for source in ran.steps("knowledge_search")[0].sources]
        return sections, " ".join(remark.detail for remark in ran.steps("remark"))


@pytest.fixture
async def office(stack, fake):
    office = Office(stack, fake, await stack.new_workspace())
    yield office
    await office.publish(model="")


def sent(fake):
    return [text for texts in fake.embedded for text in texts]


async def test_other_words_find_a_passage_only_with_an_embedding_model(office, fake):
    labels = {"provider": "chat", "purpose": "query", "outcome": "ok"}
    await office.publish(model="")
    assert (await office.search("demitida grávida"), fake.embedded) == (([], ""), [])
    await office.publish()
    await office.until()
    before = REGISTRY.get_sample_value("repasse_embedding_calls_total", labels) or 0
    sections, remarks = await office.search("demitida grávida")
    assert (sections[0], remarks) == ("Dispensa da gestante", "")
    assert REGISTRY.get_sample_value("repasse_embedding_calls_total", labels) == before + 1


async def test_a_passage_is_embedded_once_across_versions_edits_and_the_sandbox(office, fake, stack):
    await office.publish()
    await office.until()
    fake.embedded.clear()
    sandbox = (await stack.config.PublishSandbox(PublishSandboxRequest(workspace=office.workspace))).sandbox
    await office.publish(LAW.replace("Trinta", "Vinte"))
    await office.until()
    await office.publish()
    sections, remarks = await office.search("grávida", workspace=sandbox)
    assert (sections[0], remarks) == ("Dispensa da gestante", "")
    assert sent(fake) == ["# Férias\n\nVinte dias.", "Férias", "grávida"]


async def test_a_long_document_is_embedded_in_turns_that_repeat_nothing(office, fake, monkeypatch):
    monkeypatch.setattr(embedding, "TURN_SECONDS", 0)
    await office.publish("".join(f"# Título {number}\nTexto.\n" for number in range(40)))
    await office.until()
    assert [len(texts) for texts in fake.embedded] == [1, 32, 32, 16]
    assert len(set(sent(fake))) == 81


async def test_words_alone_answer_until_the_vectors_are_ready(office, fake):
    released = asyncio.Event()

    async def slowly(texts):
        await released.wait()
        return vectors_of(texts)

    fake.embed = slowly
    await office.publish()
    waiting = "searched by words alone: the vectors of 1 of 1 documents are not ready"
    assert await office.search("férias") == (["Férias"], waiting)
    released.set()
    await office.until()
    assert (await office.search("férias"))[1] == ""


@pytest.mark.parametrize("embed", [never, lambda texts: Answer(status=503)], ids=["slow", "down"])
async def test_words_alone_answer_while_the_provider_is_away_and_it_is_not_asked_each_time(
    office, fake, monkeypatch, embed
):
    await office.publish(model=f"chat/{office.workspace}")
    await office.until()
    monkeypatch.setattr(meaning, "QUERY_SECONDS", 0.05)
    fake.embed = embed
    found = [await office.search("férias") for _ in range(3)]
    assert [sections for sections, _ in found] == [["Férias"]] * 3
    assert ["failed" in found[0][1], found[2][1].endswith("is down")] == [True, True]


NONSENSE = {
    "vectors for": lambda texts: vectors_of([*texts, "more"]),
    "dimensions, not 96": lambda texts: vectors_of(texts, 64),
    "not finite": lambda texts: [[math.nan] * 96 for _ in texts],
    "is zero": lambda texts: [[0] * 96 for _ in texts],
    "malformed": lambda texts: Answer(raw=json.dumps({"data": [{"index": 1, "embedding": "?"}]})),
}


@pytest.mark.parametrize("words", NONSENSE)
async def test_nonsense_from_the_provider_spoils_nothing(office, fake, monkeypatch, words):
    monkeypatch.setattr(embeddings, "MAX_ATTEMPTS", 2)
    fake.embed = lambda texts: vectors_of(texts) if texts == ["size"] else NONSENSE[words](texts)
    await office.publish()
    await office.until(lambda state: state.given_up)
    sections, remarks = await office.search("férias")
    assert (sections, words in remarks, "publish again" in remarks) == (["Férias"], True, True)
    fake.embed = vectors_of
    await office.publish()
    await office.until()
    assert (await office.search("grávida"))[0][0] == "Dispensa da gestante"
    fake.embed = NONSENSE[words]
    sections, remarks = await office.search("férias")
    assert (sections, words in remarks) == (["Férias"], True)


async def test_a_small_server_that_answers_in_numbers_gets_what_it_can_take(office, fake):
    def embed(texts):
        if len(texts) > 2 or max(map(len, texts)) > 300:
            return Answer(status=400)
        return Answer(
            raw=json.dumps({"data": [{"index": at, "embedding": v} for at, v in enumerate(vectors_of(texts))]})
        )

    fake.embed = embed
    await office.publish(LAW + "Sempre. " * 150)
    await office.until()
    assert (await office.search("demitida grávida"))[0][0] == "Dispensa da gestante"


async def test_vectors_past_the_limit_are_not_held(office, monkeypatch):
    monkeypatch.setattr(meaning, "HELD_BYTES", 200)
    await office.publish()
    await office.until()
    sections, remarks = await office.search("férias")
    assert (sections, "the limit of 200 bytes" in remarks) == (["Férias"], True)


def test_the_shortlist_keeps_the_nearest_of_vectors_that_lean_one_way():
    random = np.random.default_rng(0)
    rows = random.normal(size=(4 * SHORTLIST, 200)) + 3
    vectors = Vectors(bytearray(b"".join(pack([row]) for row in rows)), 200)
    for number in range(0, len(rows), 400):
        query = array("f", rows[number] + random.normal(size=200))
        assert next(iter(vectors.nearest(query))) == number


def test_a_passage_far_ahead_by_its_words_keeps_its_lead():
    by_words = {500: 20.0} | dict.fromkeys(range(1, CANDIDATES), 1.0)
    by_meaning = {number: 0.9 - number / 1_000 for number in range(CANDIDATES)}
    assert 500 in fuse(by_words, by_meaning)[:2]


def test_an_executor_starts_without_numpy():
    code = "import sys, repasse.executor.service, repasse.config.service; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
