"""Other people's tools, and the examples in the docs, against the HTTP API."""

import asyncio
import json
import shutil
import subprocess

import aiohttp
import pytest

from tests.router.office import PHONE, agent
from tests.router.sale import FUNNEL
from tests.support.commands import CHECKOUT
from tests.support.ports import free_port

pytestmark = pytest.mark.parametrize("served", ["in process"], indirect=True)

TOOLS = CHECKOUT / ".tools/openapi/bin"
PROGRAM = """
import io, sys
from generated import AuthenticatedClient, models, types
from generated.api.crm_service import get_contact, move_deal
from generated.api.files import download_file, upload_file
from generated.api.router_service import send_message

url, key, workspace = sys.argv[1:]
client = AuthenticatedClient(url, key)
sent = models.SendMessageRequest(workspace=workspace, text="Oi", contact=models.Sender(address="ana"))
turn = send_message.sync(client=client, body=sent).turn
move = models.MoveDealRequest(workspace=workspace, address="ana", funnel="Comercial", stage="SDR", value_cents="1500")
deal = move_deal.sync(client=client, body=move).deal
error = get_contact.sync(client=client, body=models.GetContactRequest(workspace=workspace, address="nobody"))
stored = upload_file.sync(workspace, client=client, body=types.File(io.BytesIO(b"pedido")))
content = download_file.sync_detailed(workspace, stored.media_id, client=client).content
print(turn.replies[0].text, turn.status, deal.value_cents, deal.move_time.year > 2000, error.reason, content)
"""


async def run(*command, **options):
    return await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, timeout=100, **options)


async def test_buf_curl_calls_it_and_reads_its_errors(office, need):
    need(shutil.which("buf"), "buf")

    def call(rpc, **fields):
        options = "--schema", CHECKOUT / "protos", "--header", f"Authorization: Bearer {office.key}"
        data = json.dumps({"workspace": office.workspace, **fields})
        return run("buf", "curl", "--protocol", "connect", *options, "--data", data, f"{office.url}/repasse.v1.{rpc}")

    done = await call("RouterService/SendMessage", text="Oi", contact={"address": PHONE})
    assert json.loads(done.stdout)["turn"]["replies"][0]["text"] == "ok"
    error = json.loads((await call("CrmService/GetContact", address="nobody")).stderr)
    assert (error["code"], error["details"][0]["type"]) == ("not_found", "google.rpc.ErrorInfo")


@pytest.mark.slow
async def test_a_validator_accepts_openapi_json_and_a_client_generated_from_it_works(office, need, tmp_path):
    need(TOOLS.exists(), "what `bash .ci/tools` adds to .tools/openapi")
    async with aiohttp.request("GET", f"{office.url}/openapi.json") as response:
        (described := tmp_path / "openapi.json").write_bytes(await response.read())
    assert (await run(TOOLS / "openapi-spec-validator", described)).stdout.endswith("OK\n")
    (tmp_path / "options.json").write_text('{"post_hooks": []}')
    options = "--meta", "none", "--output-path", "generated", "--config", "options.json", "--fail-on-warning"
    done = await run(TOOLS / "openapi-python-client", "generate", "--path", described, *options, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    done = await run(TOOLS / "python", "-c", PROGRAM, office.url, office.key, office.workspace, cwd=tmp_path)
    assert done.stdout == "ok TURN_STATUS_COMPLETED 1500 True CONTACT_NOT_FOUND b'pedido'\n", done.stderr


async def test_a_paid_charge_wins_the_deal_and_thanks_the_client_once(office, need, model):
    await office.publish(agent("Sofia", funnel="Comercial"), funnels=[FUNNEL])
    await office.send("Quero o plano", channel="site")
    port, contact = free_port(), await office.contact()
    env = {"REPASSE_URL": office.url, "REPASSE_API_KEY": office.key, "WORKSPACE": office.workspace}
    env |= {"ASAAS_TOKEN": "token", "PORT": str(port)}
    command = need(shutil.which("node"), "node"), CHECKOUT / "examples/payments/asaas.js"
    receiver = await asyncio.create_subprocess_exec(*command, env=env, stdout=subprocess.PIPE)

    async def tell(event, token="token", reference=contact.id, id_="pay_1", value=1500.1):
        body = {"event": event, "payment": {"id": id_, "value": value, "externalReference": reference}}
        async with aiohttp.request(
            "POST", f"http://127.0.0.1:{port}", json=body, headers={"asaas-access-token": token}
        ) as got:
            return got.status

    try:
        await receiver.stdout.readline()
        ignored = [await tell("PAYMENT_RECEIVED", "wrong"), await tell("PAYMENT_CREATED")]
        assert (ignored, await tell("PAYMENT_RECEIVED", reference=56984), await office.stage()) == (
            [401, 200],
            200,
            "Novo",
        )
        assert [await tell(event) for event in ("PAYMENT_CONFIRMED", "PAYMENT_RECEIVED")] == [200, 200]
        (deal,) = (await office.contact()).deals
        history = await office.history()
        assert [await tell("PAYMENT_RECEIVED", id_="pay_2", value=50) for _ in range(2)] == [200, 200]
    finally:
        receiver.kill()
        await receiver.wait()
    assert [one.value_cents for one in (await office.contact()).deals] == [5_000, 150_010]
    (thanks,) = await office.take(1)
    assert (deal.stage, deal.value_cents, thanks.reply.text) == (
        "Ganho",
        150_010,
        "Recebemos o seu pagamento. Obrigado!",
    )
    assert (history, thanks.channel, len(model.calls)) == (["Quero o plano", "ok", thanks.reply.text], "site", 1)
