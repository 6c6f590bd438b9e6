"""`repasse serve` with the channels service, and `repasse connections`."""

import json

from tests.channels.stand_ins.whatsapp import WhatsApp
from tests.support.commands import CHECKOUT, Shell
from tests.support.ports import free_port


async def test_from_one_process_to_a_number_that_answers(forker, tmp_path, stand_in):
    whatsapp, port = await stand_in(WhatsApp()), free_port()
    file = {
        "workspace": "loja",
        "agents": [{"id": "ana", "name": "Ana", "model": "scripted/ana"}],
        "scripts": [{"name": "ana", "rules": [{"say": "Olá!"}]}],
        "connections": [{"name": "vendas", **whatsapp.connection}],
    }
    (tmp_path / "team.json").write_text(json.dumps(file))
    settings = {"REPASSE_CHANNELS_PORT": str(port), "REPASSE_ALLOWED_TOOL_HOSTS": "127.0.0.1"}
    serving, repasse = Shell(forker, tmp_path, settings), Shell(forker, tmp_path)
    async with serving.started("serve", "--port", "0", until="repasse apply FILE") as server:
        await repasse("apply", "team.json")
        # Nothing listens at the public address, so the health comes from the local server.
        shown = (await repasse("connections", "loja", "--url", public := f"https://127.0.0.1:{free_port()}")).out
        assert f"vendas (whatsapp): waiting for its first webhook\n  Webhook: {public}/channels/loja/vendas\n" in shown
        assert "Callback URL" in shown and whatsapp.verify_token not in shown
        assert (await repasse("connections", "loja", "--url", f"{public}/channels/loja/vendas")).out == shown
        assert "give the whole address" in (await repasse("connections", "loja", "--url", "127.0.0.1", status=2)).err

        whatsapp.webhook_url = f"http://127.0.0.1:{port}/channels/loja/vendas"
        await whatsapp.tell(whatsapp.text("Oi"))
        assert (await whatsapp.next_sent())["text"]["body"] == "Olá!"
        assert f"working\n  Webhook: {whatsapp.webhook_url}\n" in (await repasse("connections", "loja")).out
        await whatsapp.post(whatsapp.text("Oi"), headers={})
        assert "its last webhook was refused" in (await repasse("connections", "loja")).out
        assert await server.stop() == 0


async def test_a_plain_server_takes_webhooks_unless_it_is_told_not_to(forker, tmp_path):
    repasse = Shell(forker, tmp_path)
    async with repasse.started("serve", "--port", "0", until="repasse apply FILE"):
        await repasse("apply", str(CHECKOUT / "examples" / "shop.yaml"))
        shown = (await repasse("connections", "loja")).out
        assert "Webhook: http://127.0.0.1:" in shown and "the secret WA_APP is not set" in shown
    async with repasse.started("serve", "--port", "0", "--no-channels", until="repasse apply FILE"):
        assert "no channels service" in (await repasse("connections", "loja", status=1)).err


async def test_the_service_alone_needs_its_port(forker, tmp_path):
    repasse = Shell(forker, tmp_path, {"REPASSE_SERVICE_TOKEN": "token"})
    assert "set REPASSE_CHANNELS_PORT" in (await repasse("serve", "channels", "--port", "0", status=1)).err
