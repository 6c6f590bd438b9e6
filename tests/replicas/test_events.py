"""A cursor misses nothing past a long transaction, a pooler, a restored database or a service that is away."""

import asyncio
from contextlib import aclosing, asynccontextmanager, suppress

import asyncpg

from repasse.client import Client, Unavailable
from repasse.crm.service import MIGRATIONS
from repasse.crm.storage import events
from repasse.runtime.database import open_database
from repasse.runtime.events.reading import OLDEST, Reader
from repasse.runtime.events.writing import new_event
from repasse.runtime.settings import Settings
from repasse.v1.crm_pb2 import CreateContactRequest
from repasse.v1.events_pb2 import ListEventsRequest
from repasse.v1.router_pb2 import PauseConversationRequest
from tests.router.office import Offices, agent
from tests.support.pgbouncer import find_pgbouncer, pgbouncer
from tests.support.ports import free_port
from tests.support.stack import ADMIN_KEY, running

AWKWARD = "o'brien\\'); COMMIT; -- $1 ação"


@asynccontextmanager
async def log_in(url):
    async with open_database(Settings(database_url=url), "crm", MIGRATIONS) as database:
        reader = Reader(database, events.WRITER)

        async def add(*types):
            async with database.transaction() as transaction:
                for type_ in types:
                    events.add(transaction, AWKWARD, type_, type_)

        async def read(after):
            page = await reader.read(AWKWARD, after, 5_000)
            return [event.type for event in page.events], page.end

        yield add, read


async def test_an_event_that_commits_late_comes_late_and_holds_back_no_other(postgres, need):
    need(find_pgbouncer(), "PgBouncer")
    url = postgres.new_database()
    with pgbouncer(url) as pooled:
        async with log_in(pooled) as (add, read):
            slow = await asyncpg.connect(url)
            await slow.execute("BEGIN")
            _, row = events.WRITER.new_row(AWKWARD, "", [new_event("late")])
            await slow.execute(f"INSERT INTO crm_events ({', '.join(row)}) VALUES ($1, $2, $3, $4)", *row.values())
            await add(*(many := [str(number) for number in range(2_001)]))
            found, cursor = await read(OLDEST)
            assert found == many
            await slow.execute("COMMIT")
            await slow.close()
            found, cursor = await read(cursor)
            assert found == ["late"]

    # No backup is older than an empty database.
    async with log_in(postgres.new_database()) as (add, read):
        await add("restored")
        assert (await read(cursor))[0] == ["restored"]


async def test_a_follower_goes_on_without_the_crm_and_through_a_restart_of_the_router(tmp_path, model_server, model):
    ports = {name: free_port() for name in ("config", "crm", "router")}
    addresses = {f"{name}_address": f"127.0.0.1:{port}" for name, port in ports.items()}

    def serving(name, *others):
        return running(
            [*others, name], port=ports[name], data_dir=tmp_path, providers=model_server.providers, **addresses
        )

    async def take(count):
        found = []
        while len(found) < count:
            found += [event.type for event in (await anext(batches)).events]
        return found

    async with (
        asyncio.timeout(90),
        serving("config") as config,
        Client(key=ADMIN_KEY, settings=Settings(**addresses)) as client,
    ):
        workspace = (await Offices(config)(agent("Sofia"))).workspace
        async with aclosing(client.events(workspace)) as batches:
            async with serving("router", "executor"):
                async with serving("crm"):
                    turn = await client.send(workspace, "oi", contact="first")
                    assert await take(3) == ["contact.created", "message.received", "turn.ended"]
                now = await client.router.ListEvents(ListEventsRequest(workspace=workspace, cursor="now"))
                assert now.incomplete
                # The pause is stored whether or not its answer needs the CRM.
                with suppress(Unavailable):
                    await config.peers.router.PauseConversation(
                        PauseConversationRequest(workspace=workspace, conversation_id=turn.conversation_id)
                    )
                assert await take(1) == ["conversation.updated"]
            async with serving("crm") as crm:
                await crm.crm.CreateContact(CreateContactRequest(workspace=workspace, address="second"))
                async with serving("router", "executor"):
                    assert await take(1) == ["contact.created"]
                    later = await client.router.ListEvents(ListEventsRequest(workspace=workspace, cursor=now.cursor))
                    assert [event.type for event in later.events] == ["conversation.updated", "contact.created"]
