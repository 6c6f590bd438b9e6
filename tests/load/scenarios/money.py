"""The input bill of whole conversations, by a simulation of Anthropic's and OpenAI's prompt caches."""

import sys
import tempfile
from collections import Counter
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import ClientSession, ClientTimeout

from tests.load import workload
from tests.load.engine import TITLE
from tests.load.sale import DAY, MINUTE, Sale, instruction_of, on_peer, on_repasse
from tests.release.released import COMMITS, Release, git
from tests.support.fake_model import FakeModel
from tests.support.processes import Deployment, provider_variables
from tests.support.prompt_cache import AnthropicCache, OpenAiCache, blocks_of

BASELINE = COMMITS["version 2"]
PROVIDERS = {
    "Anthropic": ("claude/claude-haiku-5-5", AnthropicCache),
    "OpenAI": ("responses/gpt-6-luna", OpenAiCache),
}
QUICK = Sale("1 minute", (MINUTE,))
PACES = QUICK, Sale("10 minutes", (10 * MINUTE,)), Sale("1 day", (DAY,))
TWO_AGENTS = Sale("1 minute, two agents taking turns", (MINUTE,), agents=("Sofia", "Aurora"))
VARIANTS = (
    TWO_AGENTS,
    Sale("1 minute, the record changing", (MINUTE,), saves=True),
    Sale("1 day, the record changing", (DAY,), saves=True),
    Sale("1 minute, with no `memory`", (MINUTE,), summarises=False),
    Sale("1 minute and 10 in turn", (10 * MINUTE, MINUTE)),
    Sale("1 minute and 1 day in turn", (DAY, MINUTE)),
)


async def run(bench):
    played, real = {}, {}
    longest = max(bench.sizes.sale_turns)
    async with FakeModel() as model:
        for title in (TITLE, BASELINE) if bench.baseline else (TITLE,):
            async with _serving(bench, model, title) as client:
                played[title] = {
                    (sale, provider): await on_repasse(client, model, name, sale, longest)
                    for sale in (*PACES, *VARIANTS)
                    for provider, (name, _) in PROVIDERS.items()
                }
                if bench.llama:
                    real[title] = await _replay(bench.llama, await on_repasse(client, model, "chat/x", QUICK, longest))
        for peer in (peer for peer in bench.postgres_peers if peer.sells):
            database = bench.postgres.new_database()
            async with peer.running(f"{model.url}/v1", database, bench.folder, workload.WINDOW) as engine:
                sales = {sale: await on_peer(engine, model, sale, longest) for sale in (*PACES, TWO_AGENTS)}
            played[peer.title] = {(sale, provider): sales[sale] for sale in sales for provider in PROVIDERS}
    cases = [(sale, turns) for sale in PACES for turns in bench.sizes.sale_turns]
    return {
        "rows": [
            _row(played, provider, sale, turns)
            for provider in PROVIDERS
            for sale, turns in (*cases, *((sale, longest) for sale in VARIANTS))
        ],
        "own_tokens": {title: _own_tokens(played[title]) for title in played if title in (TITLE, BASELINE)},
        "llama": real,
    }


@asynccontextmanager
async def _serving(bench, model, title):
    folder = Path(tempfile.mkdtemp(dir=bench.folder))
    deployment = Deployment(folder / "data", env=provider_variables(**model.providers), together=True)
    if title == BASELINE:
        (process,) = deployment.processes
        release = Release("version 2", git("archive", BASELINE), folder)
        process.command[:1], process.env = release.command, process.env | release.env
    async with deployment, deployment.client() as client:
        yield client


def _row(played, provider, sale, turns):
    engines, cache = {}, PROVIDERS[provider][1]
    for title, sales in played.items():
        if requests := sales.get((sale, provider), [])[:turns]:
            # A peer's requests ask for no caching, so it also gets Anthropic's automatic kind where that is cheaper.
            extras = [{}] if title in (TITLE, BASELINE) else [{}, {"cache_control": {}}]
            engines[title] = min((_priced(cache(), requests, extra) for extra in extras), key=lambda sum_: sum_["bill"])
    return {"provider": provider, "gap": sale.title, "turns": turns, "engines": engines}


def _priced(cache, turns, extra):
    return sum((cache.send(body | extra, now) for now, bodies in turns for body in bodies), Counter())


def _own_tokens(sales):
    """In each agent's first call: all but its instruction and the messages."""
    own = {}
    for agent, (_, (body,)) in zip(TWO_AGENTS.agents, sales[TWO_AGENTS, "Anthropic"], strict=False):
        blocks = blocks_of(body)
        said = (block.text.partition("\n\n<")[0] for block in blocks if block.role in ("user", "assistant"))
        theirs = instruction_of(agent) + "".join(text for text in said if not text.startswith("<"))
        own[agent] = (sum(len(block.text) for block in blocks) - len(theirs)) / 4
    return own


async def _replay(url, turns):
    """Sends the requests to a llama.cpp server in order, and adds up what it reports."""
    used = Counter()
    async with ClientSession(raise_for_status=True, timeout=ClientTimeout()) as session:
        for number, (_, bodies) in enumerate(turns):
            print(f"llama.cpp: turn {number + 1} of {len(turns)}", file=sys.stderr)
            for body in bodies:
                sent = body | {"max_tokens": 1, "cache_prompt": number > 0}
                async with session.post(f"{url}/chat/completions", json=sent) as response:
                    usage = (await response.json())["usage"]
                used.update(input=usage["prompt_tokens"], read=usage["prompt_tokens_details"]["cached_tokens"])
    return used
