"""Real processes of the channels service, which are killed and stopped."""

import asyncio
import signal
from contextlib import AsyncExitStack

import pytest

from tests.channels.desk import NAME, Desk, url_of
from tests.channels.stand_ins.server import Hold, until
from tests.channels.stand_ins.whatsapp import WhatsApp
from tests.support.ports import free_port
from tests.support.processes import KEY_VARIABLES, ServiceProcess
from tests.support.stack import SERVICES


@pytest.fixture(scope="module")
async def stack(services, postgres, tmp_path_factory):
    storage = {"database_url": postgres.new_database(), "media_url": tmp_path_factory.mktemp("media").as_uri()}
    async with services(SERVICES, **storage) as stack:
        yield stack


@pytest.fixture
def replica(stack, tmp_path):
    env = KEY_VARIABLES | {
        "REPASSE_ADDRESS": stack.address,
        "REPASSE_DATABASE_URL": stack.settings.database_url.get_secret_value(),
        "REPASSE_ALLOWED_TOOL_HOSTS": "127.0.0.1",
        "REPASSE_LEASE_SECONDS": "2",
    }
    return lambda n: ServiceProcess("channels", tmp_path, env | {"REPASSE_CHANNELS_PORT": str(free_port())}, replica=n)


@pytest.fixture
async def desk(stack, model):
    return Desk(stack, await stack.new_workspace(), "chat/any")


def port_of(process):
    return process.env["REPASSE_CHANNELS_PORT"]


async def test_two_replicas_keep_each_senders_order_and_send_a_slow_reply_once(replica, stand_in, desk):
    async with replica(0) as one, replica(1) as other:
        await desk.connect(whatsapp := await stand_in(WhatsApp()), port=port_of(one))
        urls = [f"{url_of(port_of(process), desk.workspace)}/{NAME}" for process in (one, other)]
        whatsapp.script, phones = [hold := Hold()], [f"553198888000{n}" for n in range(4)]

        async def write(phone):
            for number in range(6):
                webhook = whatsapp.text(f"m{number}", phone)
                assert await asyncio.gather(*(whatsapp.post(webhook, url=url) for url in urls)) == [200, 200]

        await asyncio.gather(*map(write, phones))
        await hold.reached.wait()
        # Long enough for the router to offer it again, and for a lease that nobody renewed to end.
        await asyncio.sleep(3)
        hold.released.set()
        replies = 0
        for phone in phones:
            await desk.reaches("sent", phone)
            assert [message.text for message in await desk.heard(phone)] == [f"m{number}" for number in range(6)]
            replies += (await desk.history(phone)).count("ok")
        assert len(whatsapp.sent) == replies


async def test_a_crash_loses_nothing_and_repeats_only_the_send_that_it_cut(replica, stand_in, desk):
    async with replica(0) as process:
        await desk.connect(whatsapp := await stand_in(WhatsApp()), port=port_of(process))
        await whatsapp.tell(whatsapp.text("Oi"))
        await desk.reaches("sent")
        table = await desk.upload(b"%PDF-1.4", "document", "application/pdf", "a.pdf")
        whatsapp.script, whatsapp.download_script = [None, hold := Hold()], [asyncio.Event()]
        await desk.write("Eis", attachments=[table])
        await whatsapp.tell(whatsapp.file("document", b"%PDF-1.4", "application/pdf"), whatsapp.text("Chegou?"))
        await hold.reached.wait()
        await until(lambda: whatsapp.downloads)
        process.kill()
        await process.start()
        _, file, question = await desk.heard()
        assert (await desk.download(file.attachments[0]), question.text) == (b"%PDF-1.4", "Chegou?")
        await until(lambda: len(whatsapp.sent) > 4)
        bodies = [sent.get("text", {}).get("body", "file") for sent in whatsapp.sent]
        assert bodies[:5] == ["ok", "Eis", "file", "file", "ok"]


async def test_a_replica_that_is_told_to_stop_finishes_its_send(replica, stand_in, desk):
    async with replica(0) as process:
        await desk.connect(whatsapp := await stand_in(WhatsApp()), port=port_of(process))
        whatsapp.script = [hold := Hold()]
        await whatsapp.tell(whatsapp.text("Oi"))
        await hold.reached.wait()
        process.signal(signal.SIGTERM)
        await until(lambda: "stopping" in process.log())
        hold.released.set()
        assert await process.wait() == 0
        await process.start()
        await desk.reaches("sent")
        assert len(whatsapp.sent) == 1


async def test_a_send_that_outlasts_an_outage_of_the_router_is_not_repeated_by_another_replica(
    services, stand_in, model, postgres, tmp_path
):
    settings = {"database_url": postgres.new_database(), "media_url": tmp_path.as_uri(), "lease_seconds": 1}
    core_port, port, holds = free_port(), free_port(), [Hold() for _ in range(6)]

    def replica(port):
        return services(("channels",), address=f"127.0.0.1:{core_port}", channels_port=port, **settings)

    async with AsyncExitStack() as replicas:
        async with services(SERVICES, port=core_port, **settings) as core:
            desk = Desk(core, await core.new_workspace(), "chat/any")
            for each in (port, free_port()):
                await replicas.enter_async_context(replica(each))
            await desk.connect(whatsapp := await stand_in(WhatsApp()), port=port)
            whatsapp.script = list(holds)
            for number, hold in enumerate(holds):
                await whatsapp.tell(whatsapp.text("Oi", f"553198888000{number}"))
                await hold.reached.wait()
        await asyncio.sleep(1.5)
        async with services(SERVICES, port=core_port, **settings):
            await asyncio.sleep(4)
            assert len(whatsapp.sent) == len(holds)
            for hold in holds:
                hold.released.set()
            await replicas.aclose()
