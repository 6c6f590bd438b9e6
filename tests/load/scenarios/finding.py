"""The time of `SearchMessages` among many messages, beside its time among a tenth as many, on each database."""

import itertools
import random
import statistics
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path

from repasse.router.conversations.tables import conversations, messages
from repasse.runtime.database import long_transactions
from repasse.runtime.settings import Settings
from repasse.v1.router_pb2 import AUTHOR_CONTACT, Message, SearchMessagesRequest
from tests.load.copies import settle
from tests.load.engine import deployed, published
from tests.support.storage import sql

_EACH, _WORDS, _VOCABULARY = 10, 12, 50_000
_RARE_MESSAGES = 10
_QUERIES = {
    "A rare word": "raridade",
    "A common word": "w1",
    "One in a hundred messages has it": "w100",
    "A rare and a common word": "raridade par",
    "Two common words": "w1 w2",
    "Two common words that never meet": "par ímpar",
}
_WARM_UP_CALLS = 5


async def run(bench):
    rows = []
    for database in ("PostgreSQL", "SQLite"):
        async with AsyncExitStack() as stack:
            stores = [await _Store().open(stack, bench, database, count) for count in bench.sizes.searched_messages]
            for _, name, store in itertools.product(range(_WARM_UP_CALLS + bench.sizes.searches), _QUERIES, stores):
                await store.time(name)
        rows += [{"database": database, **store.figures()} for store in stores]
    return rows


class _Store:
    async def open(self, stack, bench, database, count):
        folder = tempfile.mkdtemp(dir=bench.folder)
        url = bench.postgres.new_database() if database == "PostgreSQL" else None
        deployment = await stack.enter_async_context(deployed(folder, url, bench.model.url, together=True))
        self._engine, self._count = await stack.enter_async_context(published(*deployment)), count
        self.settings = Settings(database_url=url, data_dir=Path(folder, ".repasse"))
        await self._fill()
        before, start = await self._bytes(), time.monotonic()
        while (await self._search("")).incomplete:
            pass
        self._indexing = {"seconds": time.monotonic() - start, "bytes": (await self._bytes() - before) / count}
        if url:
            await settle(url)
        self._ms, self._found = {name: [] for name in _QUERIES}, {}
        return self

    async def _fill(self):
        """With words by Zipf's law, in rows as an earlier release left them: none is indexed."""
        chance, ranks = random.Random(0), range(1, _VOCABULARY + 1)
        weights, start = list(itertools.accumulate(1 / rank for rank in ranks)), time.time_ns() // 1_000 - 10**14

        def message(number):
            words = [f"w{rank}" for rank in chance.choices(ranks, cum_weights=weights, k=_WORDS - 1)]
            words += ["ímpar" if number % 2 else "par", "raridade" * (number % (self._count // _RARE_MESSAGES) == 0)]
            body = Message(id=f"msg_{number:030x}", author=AUTHOR_CONTACT, text=" ".join(words))
            at = start + number * 10**7
            return body.id, f"conv_{number // _EACH:030x}", at, at, AUTHOR_CONTACT, body.SerializeToString()

        def conversation(number):
            at = start + (number + 1) * _EACH * 10**7
            return f"conv_{number:030x}", self._engine.workspace, f"contact_{number:030x}", at, at

        for table, names, row_of, count in (
            (messages, "id conversation_id place sequence author body", message, self._count),
            (conversations, "id workspace contact_id clock answered_through", conversation, self._count // _EACH),
        ):
            for first in range(0, count, 10_000):
                rows = [row_of(number) for number in range(first, min(first + 10_000, count))]
                async with long_transactions(self.settings, ["router"], writes=True) as transactions:
                    await transactions["router"].insert_many([table.c[name] for name in names.split()], rows, None)

    async def _bytes(self):
        on_sqlite = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        size = "SELECT pg_database_size(current_database())" if self.settings.database_url else on_sqlite
        return (await sql(self, "router", size))[0][0]

    def _search(self, query):
        request = SearchMessagesRequest(workspace=self._engine.workspace, query=query)
        return self._engine.client.router.SearchMessages(request)

    async def time(self, name):
        start = time.perf_counter()
        self._found[name] = len((await self._search(_QUERIES[name])).results)
        self._ms[name].append((time.perf_counter() - start) * 1000)

    def figures(self):
        ms = {name: statistics.median(times[_WARM_UP_CALLS:]) for name, times in self._ms.items()}
        return {"messages": self._count, "ms": ms, "found": self._found, "indexing": self._indexing}
