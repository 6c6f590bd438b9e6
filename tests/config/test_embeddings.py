"""The work of embedding, as executors lease it."""

import asyncio

import pytest

from repasse.config.storage import embeddings
from repasse.internal.v1.config_pb2 import ClaimEmbeddingRequest, ReleaseEmbeddingRequest
from tests.config.teams import with_documents

MODEL = "openai/text-embedding-3-small"


def library(*names, model=MODEL):
    file = with_documents(*({"path": f"{name}.md", "content": name.encode()} for name in names))
    file.embedding_model = model
    return file


@pytest.fixture
async def claim(stack):
    async def claim():
        return (await stack.peers.config_internal.ClaimEmbedding(ClaimEmbeddingRequest())).job

    yield claim
    while (job := await claim()).fence:
        await stack.peers.config_internal.ReleaseEmbedding(ReleaseEmbeddingRequest(job=job, done=True))


@pytest.fixture
def release(stack):
    return lambda job, **fields: stack.peers.config_internal.ReleaseEmbedding(
        ReleaseEmbeddingRequest(job=job, **fields)
    )


async def test_workspaces_take_turns_with_one_lease_each(tenant, neighbour, claim, release):
    await tenant.Publish(file=library("a", "b", "c"))
    (job,) = [job for job in await asyncio.gather(*(claim() for _ in range(4))) if job.fence]
    await neighbour.Publish(file=library("d", "e"))
    order = []
    while job.fence:
        order.append(job.workspace)
        await release(job, done=True)
        job = await claim()
    assert order == [tenant.workspace, neighbour.workspace] * 2 + [tenant.workspace]


async def test_a_lease_that_ends_passes_on_until_the_attempts_are_used_up(tenant, claim, release, monkeypatch):
    monkeypatch.setattr(embeddings, "LEASE_SECONDS", 0)
    monkeypatch.setattr(embeddings, "MAX_ATTEMPTS", 2)
    await tenant.Publish(file=library("a"))
    first, second, third = [await claim() for _ in range(3)]
    assert (first.path, second.path, third.path) == ("a.md", "a.md", "")
    await release(first, done=True)
    assert (await tenant.CheckEmbeddings(model=MODEL, sha256s=[first.sha256])).unfinished == 1
    await tenant.Publish(file=library("a"))
    assert (await claim()).path == "a.md"


async def test_a_document_that_stops_its_executor_goes_behind_the_others(tenant, claim, release, monkeypatch):
    await tenant.Publish(file=library("a", "b"))
    with monkeypatch.context() as patch:
        patch.setattr(embeddings, "LEASE_SECONDS", 0)
        fatal = await claim()
    await release(other := await claim(), done=True)
    assert other.path != fatal.path
    assert "executor stopped" in (await tenant.CheckEmbeddings(model=MODEL, sha256s=[fatal.sha256])).error
    await release(again := await claim(), done=True)
    assert (again.path, again.attempts) == (fatal.path, 2)


async def test_a_failure_rests_the_whole_workspace(tenant, claim, release):
    await tenant.Publish(file=library("a", "b"))
    await release(job := await claim(), error="busy", retry_after_seconds=600)
    assert not (await claim()).fence
    state = await tenant.CheckEmbeddings(model=MODEL, sha256s=[job.sha256])
    assert (state.error, state.given_up) == ("busy", False)
    await tenant.Publish(file=library("a", model=""))


async def test_only_what_is_current_here_or_in_the_sandbox_is_embedded(tenant, claim, release):
    await tenant.Publish(file=library("replaced"))
    await tenant.edit(library("tried"))
    await tenant.PublishSandbox()
    await tenant.Publish(file=library("current"))
    await tenant.edit(library("drafted"))
    paths = []
    while (job := await claim()).fence:
        paths.append(job.path)
        await release(job, done=True)
    assert sorted(paths) == ["current.md", "tried.md"]


async def test_vectors_belong_to_one_workspace_and_model_and_never_change(tenant, neighbour):
    await tenant.WriteVectors(model=MODEL, vectors={"a": b"123"})
    await tenant.WriteVectors(model=MODEL, vectors={"a": b"456", "b": b"789"})
    assert (await tenant.sandbox.ReadVectors(model=MODEL, keys=["b", "c", "a"])).vectors == [b"789", b"", b"123"]
    missing = await tenant.FindMissingVectors(model=MODEL, keys=["a", "c"])
    assert (missing.keys, missing.dimensions) == (["c"], 3)
    for other, model in ((neighbour, MODEL), (tenant, "openai/other")):
        assert (await other.ReadVectors(model=model, keys=["a"])).vectors == [b""]
