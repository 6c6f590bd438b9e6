"""The time of turns and list calls with many contacts stored, beside their time with a tenth as many."""

import random
import statistics
import time
from collections import defaultdict

from repasse.v1 import crm_pb2, router_pb2
from tests.load.copies import connected, settle
from tests.load.engine import FUNNEL, STAGE
from tests.load.workload import question

_TURNS = 5
_TAG = "qualified"
_WARM_UP_CALLS = 10


async def run(bench):
    large = bench.sizes.contacts
    async with bench.repasse() as small_engine, bench.repasse() as large_engine:
        stores = [await Store.filled(small_engine, large // 10), await Store.filled(large_engine, large)]
        counts = [await store.counts() for store in stores]
        for _ in range(_WARM_UP_CALLS + bench.sizes.calls):
            for store in stores:
                await store.time_calls()
    return [
        {**count, "ms": {call: statistics.median(ms[_WARM_UP_CALLS:]) for call, ms in store.times.items()}}
        for store, count in zip(stores, counts, strict=True)
    ]


class Store:
    def __init__(self, engine, addresses):
        self._engine, self._addresses, self._random = engine, addresses, random.Random(0)
        self.times = defaultdict(list)

    @classmethod
    async def filled(cls, engine, contacts):
        addresses = [f"55119{number:08}" for number in range(contacts)]
        await engine.converse(addresses[:1], _TURNS)
        tagging = crm_pb2.AddTagRequest(workspace=engine.workspace, address=addresses[0], tag=_TAG)
        await engine.client.crm.AddTag(tagging)
        await engine.copy(addresses[0], addresses[1:])
        await settle(engine.database_url)
        return cls(engine, addresses)

    async def counts(self):
        async with connected(self._engine.database_url) as connection:
            contacts, messages = await connection.fetchrow(
                "SELECT count(DISTINCT c.contact_id), count(*) FROM router_messages m "
                "JOIN router_conversations c ON c.id = m.conversation_id WHERE c.workspace = $1",
                self._engine.workspace,
            )
        return {"contacts": contacts, "messages": messages}

    async def time_calls(self):
        engine, router, crm = self._engine, self._engine.client.router, self._engine.client.crm
        own = {"workspace": engine.workspace}
        in_funnel = {**own, "funnel": FUNNEL}
        writer, looked_up = self._random.sample(self._addresses, 2)
        newcomer = f"55219{len(self.times['Turn, new contact']):08}"

        await self._time("Turn, new contact", engine.send(newcomer, question(0)))
        await self._time("Turn, stored contact", engine.send(writer, question(0)))
        request = router_pb2.ListConversationsRequest(**own, address=looked_up)
        found = await self._time("`ListConversations` by address", router.ListConversations(request))
        lists = {
            "`ListMessages`": (
                router.ListMessages,
                router_pb2.ListMessagesRequest(**own, conversation_id=found.conversations[0].id),
            ),
            "`ListConversations`": (router.ListConversations, router_pb2.ListConversationsRequest(**own)),
            "`ListContacts`": (crm.ListContacts, crm_pb2.ListContactsRequest(**own)),
            "`ListContacts` by tag": (crm.ListContacts, crm_pb2.ListContactsRequest(**own, tag=_TAG)),
            "`ListDeals`": (crm.ListDeals, crm_pb2.ListDealsRequest(**in_funnel)),
            "`ListDeals` by stage": (crm.ListDeals, crm_pb2.ListDealsRequest(**in_funnel, stage=STAGE)),
            "`ListDealMoves`": (crm.ListDealMoves, crm_pb2.ListDealMovesRequest(**own)),
            "`CountDeals`": (crm.CountDeals, crm_pb2.CountDealsRequest(**in_funnel)),
        }
        for name, (call, request) in lists.items():
            assert (await self._time(name, call(request))).ByteSize(), f"{name} found nothing"

    async def _time(self, name, call):
        start = time.perf_counter()
        response = await call
        self.times[name].append((time.perf_counter() - start) * 1000)
        return response
