"""The README's steps and code run as written, and the manual's links lead somewhere."""

import asyncio
import json
import os
import re
import shlex
import subprocess
from pathlib import Path
from textwrap import dedent

import aiohttp
import pytest

from repasse.client.files import load_file
from repasse.v1.config_pb2 import CreateWorkspaceRequest
from tests.channels.stand_ins.whatsapp import PHONE, WhatsApp
from tests.support.fake_model import KEY, FakeModel
from tests.support.ports import free_port
from tests.support.stack import ADMIN_KEY, SERVICES, running
from tests.support.waiting import eventually

CHECKOUT = Path(__file__).parents[2]
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]


def block(language):
    return dedent(re.search(rf"```{language}\n(.*?)```", PAGES[0].read_text(), re.DOTALL)[1])


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


async def test_the_first_team_answers_the_first_call(tmp_path):
    (tmp_path / "loja.yaml").write_text(block("yaml").partition("connections:")[0])
    loaded = load_file(tmp_path / "loja.yaml")
    assert loaded.faults == []
    port, (curl,) = free_port(), re.findall(r"```sh\n(curl .*?)```", PAGES[0].read_text(), re.DOTALL)
    async with (
        FakeModel() as fake,
        running(
            ("http", *SERVICES), data_dir=tmp_path, providers={"anthropic": fake.providers["claude"]}, http_port=port
        ) as stack,
    ):
        await stack.config.CreateWorkspace(CreateWorkspaceRequest(workspace="loja"))
        await stack.publish(loaded.file, "loja")
        env = {"KEY": ADMIN_KEY, "PATH": os.environ["PATH"]}
        shell = await asyncio.create_subprocess_shell(curl.replace("8082", str(port)), env=env, stdout=subprocess.PIPE)
        (reply,) = json.loads((await shell.communicate())[0])["turn"]["replies"]
    assert (reply["agent"], reply["text"]) == ("Sofia", "ok")


async def test_its_steps_lead_to_a_number_that_answers(repasse):
    """Only the addresses differ from what a reader types: Meta's, the model's and the ports."""
    steps = re.search(r"^## From nothing.*?^## ", PAGES[0].read_text(), re.DOTALL | re.MULTILINE)[0]
    assert len(re.findall(r"^\d+\. ", steps, re.MULTILINE)) < 10
    async with FakeModel() as fake, WhatsApp() as meta:
        port, secrets = free_port(), iter([meta.access_token, meta.app_secret, meta.verify_token])
        steps = steps.replace("8081", str(port)).replace("https://YOUR_HOST", f"http://127.0.0.1:{port}")
        lines = re.findall(r"^ +((?:\w+=\S+ )*)repasse (.*)", steps.replace("=...", f"={KEY}"), re.MULTILINE)
        (variables, serve), *commands = [(before, shlex.split(after, comments=True)) for before, after in lines]
        env = dict(variable.split("=") for variable in variables.split()) | {"REPASSE_CHANNELS_PORT": str(port)}
        env |= {"ANTHROPIC_BASE_URL": fake.url, "REPASSE_ALLOWED_TOOL_HOSTS": "127.0.0.1"}
        api_url = meta.connection["whatsapp"]["api_url"]
        repasse.write("loja.yaml", block("yaml").replace('"1234"', f'"{meta.number_id}"\n      api_url: {api_url}'))

        async with repasse.started(*serve, "--port", "0", env=env, until="repasse apply FILE"):
            for _, command in commands:
                done = await repasse(*command, stdin=next(secrets) if "secrets" in command else "")
            meta.webhook_url = re.search(r"Webhook: (\S+)", done.out)[1]

            async def is_verified():
                query = {"hub.mode": "subscribe", "hub.verify_token": meta.verify_token, "hub.challenge": "1158"}
                async with aiohttp.request("GET", meta.webhook_url, params=query) as response:
                    return await response.text() == "1158"

            await eventually(is_verified)
            await meta.tell(meta.text("Oi, quero comprar."))
            sent = await meta.next_sent()
    assert (sent["to"], sent["text"]["body"], meta.violations) == (f"+{PHONE}", "ok", [])
    assert "Descubra o que Ana procura" in fake.calls[-1].system


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_index_lists_every_page():
    index = PAGES[0].read_text().partition("## Manual")[2]
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(CHECKOUT)})" not in index] == []
