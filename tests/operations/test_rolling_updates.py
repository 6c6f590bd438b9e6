"""Stopping, starting and adding replicas while messages flow."""

import asyncio
import signal
import sys
from contextlib import aclosing

import psutil
import pytest

from repasse.client import Client, pages
from repasse.config.service import open_service as open_config
from repasse.runtime.rpc.server import serving
from repasse.runtime.settings import Settings
from repasse.v1.config_pb2 import ListWorkspacesRequest
from repasse.v1.crm_pb2 import ListNotesRequest
from repasse.v1.router_pb2 import ListMessagesRequest, SendMessageRequest
from repasse.v1.turn_pb2 import REMARK_KIND_RESTART, TURN_STATUS_COMPLETED
from tests.operations import office
from tests.operations.health import health_of
from tests.operations.name_server import name_server
from tests.operations.office import WORKSPACE
from tests.support.ports import free_port
from tests.support.processes import KEY_VARIABLES, Deployment, ServiceProcess
from tests.support.stack import ADMIN_KEY, KEYS, SERVICES, running
from tests.support.waiting import eventually


@pytest.mark.timeout(400)
async def test_restarting_every_replica_in_turn_under_load_fails_no_message(tmp_path, postgres):
    # All eight also start at once on an empty database, and so race to migrate it.
    deployment = Deployment(tmp_path, postgres.new_database(), replicas=dict.fromkeys(SERVICES, 2))
    turns = {f"55319888800{n:02}": [] for n in range(4)}
    finished = asyncio.Event()

    async def converse(contact):
        while not finished.is_set():
            turns[contact].append(await client.send(WORKSPACE, f"anote {len(turns[contact])}", contact=contact))

    async def everyone_is_answered_again():
        before = {contact: len(so_far) for contact, so_far in turns.items()}

        async def answered():
            return all(len(turns[contact]) > count for contact, count in before.items())

        await eventually(answered, 90)

    async with deployment, deployment.client() as client:
        await office.publish(client)
        async with asyncio.TaskGroup() as load:
            for contact in turns:
                load.create_task(converse(contact))
            for process in deployment.processes:
                await everyone_is_answered_again()
                assert await process.stop() == 0, process.log()
                await process.start()
            await everyone_is_answered_again()
            finished.set()

        for contact, own in turns.items():
            assert {turn.status for turn in own} == {TURN_STATUS_COMPLETED}
            assert REMARK_KIND_RESTART not in {step.remark.kind for turn in own for step in turn.trail}
            history = ListMessagesRequest(workspace=WORKSPACE, conversation_id=own[0].conversation_id)
            texts = [item.text async for page in pages(client.router.ListMessages, history) for item in page.messages]
            assert texts == [text for n in range(len(own)) for text in (f"anote {n}", "Anotado.")]
            notes = pages(client.crm.ListNotes, ListNotesRequest(workspace=WORKSPACE, address=contact))
            assert sum([len(page.notes) async for page in notes]) == len(own)
    for process in deployment.processes:
        assert "Traceback" not in process.log()
        assert " ERROR " not in process.log()


async def test_on_sigterm_a_service_turns_not_serving_finishes_its_turn_and_exits(tmp_path):
    server = ServiceProcess(None, tmp_path, KEY_VARIABLES | {"REPASSE_SHUTDOWN_DELAY_SECONDS": "1"})
    # A fork leaves without waiting for its threads, and would hide one that keeps the process alive.
    server.forker = None

    async def not_serving():
        return await health_of(server.address) == "NOT_SERVING"

    async with server, Client(server.address, ADMIN_KEY, retry=False) as client:
        await office.publish(client)
        events = client.stream(WORKSPACE, "devagar", contact="5531988880001")
        await anext(events)
        server.signal(signal.SIGTERM)
        await eventually(not_serving)
        *_, turn = [event async for event in events]
        assert [reply.text for reply in turn.replies] == ["Demorei."]
        assert await server.wait() == 0


async def test_a_router_that_cannot_finish_a_turn_releases_it_to_another_before_the_lease_ends(postgres):
    shared = {"database_url": postgres.new_database(), "lease_seconds": 3600}
    async with running(["config", "crm", "executor"], **shared) as rest:
        workspace = await rest.publish(office.read_file())
        request = SendMessageRequest(workspace=workspace, text="devagar", request_id="1", contact={"address": "ana"})
        async with (
            running(["router"], address=rest.address, shutdown_seconds=0, **shared) as old,
            aclosing(old.router.StreamMessage(request)) as events,
        ):
            await anext(events)
        async with running(["router"], address=rest.address, **shared) as new:
            turn = (await new.router.SendMessage(request)).turn
    assert [reply.text for reply in turn.replies] == ["Demorei."]
    assert REMARK_KIND_RESTART in {step.remark.kind for step in turn.trail}


async def test_an_aged_connection_is_replaced_without_cutting_its_calls(tmp_path):
    def ports_connected_to(address):
        port = int(address.rpartition(":")[2])
        return {
            link.laddr.port for link in psutil.Process().net_connections() if link.raddr and link.raddr.port == port
        }

    async with (
        running(data_dir=tmp_path, connection_age_seconds=0.2) as stack,
        Client(stack.address, ADMIN_KEY, retry=False) as client,
    ):
        await office.publish(client)
        first = ports_connected_to(stack.address)
        turn = await client.send(WORKSPACE, "devagar", contact="5531988880001")
        assert [reply.text for reply in turn.replies] == ["Demorei."]
        assert first
        assert first.isdisjoint(ports_connected_to(stack.address))


async def test_calls_spread_over_the_replicas_and_reach_one_that_joins_dns_later(need, tmp_path):
    need(sys.platform == "linux", "Linux, with its many loopback addresses,")
    hosts, port = ["127.0.0.1"], free_port()

    def replica(host):
        # Each has a database of its own, so an answer shows which one gave it.
        settings = Settings(**KEYS, data_dir=tmp_path / host, connection_age_seconds=1, shutdown_seconds=0)
        return serving([open_config], settings, host, port)

    async def workspaces_seen():
        return len((await client.config.ListWorkspaces(ListWorkspacesRequest())).workspaces)

    async def calls_alternate():
        return [await workspaces_seen() for _ in range(4)] in ([0, 1, 0, 1], [1, 0, 1, 0])

    async with (
        name_server(hosts) as dns,
        replica(hosts[0]),
        Client(f"dns://{dns}/config.repasse.test.:{port}", ADMIN_KEY, retry=False) as client,
    ):
        await office.publish(client)
        async with replica("127.0.0.2"):
            assert [await workspaces_seen() for _ in range(4)] == [1] * 4
            hosts.append("127.0.0.2")
            await eventually(calls_alternate)
