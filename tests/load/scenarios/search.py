"""The time of a search in a large knowledge base, by words and then by words and meaning, and its memory."""

import asyncio
import random
import statistics
from itertools import accumulate, count, product

import psutil

from repasse.runtime.times import seconds_in
from repasse.v1.config_pb2 import PublishRequest
from repasse.v1.workspace_pb2 import WorkspaceFile
from tests.load import workload
from tests.load.mock_model import DIMENSIONS
from tests.support.waiting import eventually

_VOCABULARY = 30_000
_HEADING_WORDS, _PASSAGE_WORDS, _QUERY_WORDS = 4, 110, 8
_PASSAGES_IN_A_DOCUMENT = 2_500
_READY_SECONDS = 1_200


async def run(bench):
    chance, sizes = random.Random(0), bench.sizes
    passages = _passages(chance, sizes.passages)
    texts = [f"# {' '.join(words[:_HEADING_WORDS])}\n\n{' '.join(words[_HEADING_WORDS:])}.\n\n" for words in passages]
    asked = [
        (" ".join(words[:_HEADING_WORDS]), " ".join(chance.sample(words, _QUERY_WORDS)))
        for words in chance.sample(passages, sizes.searches)
    ]
    async with bench.repasse() as engine:
        executor = psutil.Process(engine.pids["executor"])
        await engine.converse(["first"], 1)
        idle_mb, rows = executor.memory_info().rss / 2**20, []
        for by, model in (("Words", ""), ("Words and meaning", "mock/embedder")):
            file = _file(engine.workspace, texts, model)
            request = PublishRequest(workspace=engine.workspace, file=file)
            version = (await engine.client.config.Publish(request, timeout=120)).version.number
            await _until_ready(engine, version, asked[0][1])
            searches = [await _search(engine, f"v{version}-{at}", query) for at, (_, query) in enumerate(asked)]
            assert all(searches), "a search fell back to words alone"
            times = [ms for ms, _ in searches]
            found = [heading in sections for (heading, _), (_, sections) in zip(asked, searches, strict=True)]
            rows.append(
                {
                    "by": by,
                    "p50_ms": statistics.median(times),
                    "p95_ms": statistics.quantiles(times, n=20, method="inclusive")[-1],
                    "found": statistics.mean(found),
                    "memory_mb": executor.memory_info().rss / 2**20,
                }
            )
    chars = sum(map(len, texts))
    return {"passages": len(texts), "chars": chars, "dimensions": DIMENSIONS, "idle_mb": idle_mb, "rows": rows}


def _passages(chance, many):
    """Made-up words, as frequent as Zipf's law has those of a language after its 20 commonest."""
    syllables = [consonant + vowel for consonant, vowel in product("bdfjlnprtv", "aeiou")]
    vocabulary = chance.sample(["".join(parts) + "x" for parts in product(syllables, repeat=3)], _VOCABULARY)
    weights = list(accumulate(1 / (rank + 20) for rank in range(_VOCABULARY)))
    return [chance.choices(vocabulary, cum_weights=weights, k=_HEADING_WORDS + _PASSAGE_WORDS) for _ in range(many)]


def _file(workspace, texts, model):
    documents = [
        {"path": f"{start}.md", "content": "".join(texts[start : start + _PASSAGES_IN_A_DOCUMENT]).encode()}
        for start in range(0, len(texts), _PASSAGES_IN_A_DOCUMENT)
    ]
    agent = {
        "id": "triage",
        "name": "librarian",
        "model": f"mock/{workload.MODEL}",
        "instruction": workload.SPECIALIST_PROMPT,
        "knowledge": ["library"],
    }
    knowledge = [{"name": "library", "documents": documents}]
    return WorkspaceFile(workspace=workspace, agents=[agent], knowledge=knowledge, embedding_model=model)


async def _until_ready(engine, version, query):
    """Until the router has the version, the index is built and the vectors are stored and loaded."""
    addresses = (f"early-{version}-{number}" for number in count())

    async def has_version():
        return (await engine.send(next(addresses), workload.question(0))).version == version

    await eventually(has_version)
    async with asyncio.timeout(_READY_SECONDS):
        while not await _search(engine, next(addresses), query):  # noqa: ASYNC110
            await asyncio.sleep(0.5)


async def _search(engine, address, query):
    """The tool call's time in the trail, and the sections found. None unless it searched in full."""
    turn = await engine.client.send(engine.workspace, f"Look up: {query}.", contact=address)
    steps = {step.WhichOneof("kind"): step for step in turn.trail}
    if "remark" in steps or "knowledge_search" not in steps:
        return None
    sections = [source.section for source in steps["knowledge_search"].knowledge_search.sources]
    return seconds_in(steps["tool_call"].duration) * 1000, sections
