"""A reply, a tool call and a cut-off response on each API, and embeddings, against the server in `REPASSE_LIVE_URL`."""

import os

import pytest

from repasse.executor.knowledge.vectors import Vectors, pack
from repasse.executor.models.meter import Meter, RunUsage
from repasse.executor.models.providers import Providers
from repasse.internal.v1.ledger_pb2 import SpendLimits
from repasse.runtime.settings import Settings
from repasse.v1.workspace_pb2 import CRM_TOOL_ADD_TAG
from tests.executor.runs import Executor
from tests.support.stack import running

pytestmark = [pytest.mark.live, pytest.mark.timeout(300)]

APIS = ("chat", "responses", "anthropic")
LIMITS = {"seconds": 240, "temperature": 0, "max_tokens": 2_000}


def setting(name):
    return os.environ.get(f"REPASSE_LIVE_{name}") or pytest.fail(f"set REPASSE_LIVE_{name}", pytrace=False)


@pytest.fixture(params=APIS)
async def run(request):
    api, root = request.param, setting("URL").rstrip("/").removesuffix("/v1")
    provider = {"api": api, "base_url": root if api == "anthropic" else f"{root}/v1", "api_key": setting("KEY")}
    async with running(["executor"], providers={"live": provider}) as stack:
        yield Executor(stack, f"live/{setting('MODEL')}")


async def test_a_reply(run):
    history = [{"text": "Hello."}, {"assistant": True, "text": "Hello! How can I help?"}]
    ran = await run(instruction="Be brief.", history=history, input="What is the capital of France?", **LIMITS)
    assert "paris" in ran.outcome.text.lower(), ran.outcome
    (call,) = ran.steps("model_call")
    assert min(call.input_tokens, call.output_tokens) > 0


async def test_a_tool_call_and_a_reply_after_its_result(run):
    ran = await run(
        instruction="Use your tool once, then confirm in a sentence.",
        input='Call add_tag with the tag "urgent".',
        crm_tools=[CRM_TOOL_ADD_TAG],
        **LIMITS,
    )
    assert ran.kind == "text", ran.outcome
    assert ran.outcome.changes[0].add_tag
    # A small model may first echo the tool's result, and be asked again. But the server takes every request.
    assert all(call.input_tokens for call in ran.steps("model_call"))
    assert "tool_response" not in ran.outcome.text


async def test_a_reply_that_is_cut_off_is_not_sent(run):
    ran = await run(input="Tell a long story about a fox.", **LIMITS | {"max_tokens": 16})
    assert "max_tokens" in ran.outcome.failure.message, ran.outcome


async def test_embeddings_put_like_meanings_together():
    if not (name := os.environ.get("REPASSE_LIVE_EMBEDDING_MODEL")):
        pytest.skip("set REPASSE_LIVE_EMBEDDING_MODEL")
    url = os.environ.get("REPASSE_LIVE_EMBEDDING_URL") or setting("URL")
    provider = {"api": "chat", "base_url": f"{url.rstrip('/').removesuffix('/v1')}/v1", "api_key": setting("KEY")}
    providers = Providers(Settings(providers={"live": provider}))
    try:
        embedder = providers.embedder_for(RunUsage(Meter(peers=None), "serafim", "", SpendLimits()), f"live/{name}")
        texts = ["We open at nine.", "Dismissal during pregnancy", "Parking is free."]
        passages = await embedder.embed(texts, "passages", 120)
        (query,) = await embedder.embed(["fired while expecting a baby"], "query", 120, len(passages[0]))
    finally:
        await providers.close()
    vectors = Vectors(bytearray(b"".join(pack([vector]) for vector in passages)), len(query))
    assert next(iter(vectors.nearest(query))) == 1
